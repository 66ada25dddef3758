"""A workbook is read by a capped child process."""

import io
import os
import signal
import subprocess
import sys
import zipfile

import pytest

from portal.core import children
from portal.imports.models import Import
from portal.imports.reading import limits
from tests.support.processes import all_end
from tests.support.sheets import Shared, archive, read, refusal, workbook

SHEET = {"A1": ["nome", "telefone"], "A2": ["Ivo", 4733221100]}
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps the memory")


def with_sheet(xml):
    packed = zipfile.ZipFile(io.BytesIO(workbook(Plan1=SHEET)))
    return archive({name: packed.read(name) for name in packed.namelist()} | {"xl/worksheets/Plan1.xml": xml})


def far_cell(address):
    """Only the library sees where it lies, since the address comes after a long attribute."""
    cells = f'<c r="A1"><v>1</v></c><c x="{"x" * 300}" r="{address}"><v>1</v></c>'
    return with_sheet(f"<worksheet><sheetData><row>{cells}</row></sheetData></worksheet>")


@linux_only
def test_a_workbook_that_aborts_the_library_is_refused_and_the_next_is_read(shop, upload):
    path = upload(shop, far_cell("BZ1048576"))
    assert "mais de 1.024 MB de memória" in shop.admin.get(path).text
    upload(shop, workbook(Plan1=SHEET))
    assert [(each.state, each.readings) for each in shop.all(Import)] == [("unreadable", 1), ("checked", 1)]


@pytest.mark.parametrize("address", ["E1000000", "XFD1048576"])
def test_the_span_is_the_one_that_the_library_found(address):
    assert "spans more than 4,000,000 cells" in refusal(far_cell(address))


def test_a_workbook_may_span_the_limit_exactly():
    assert [row.line for row in read(workbook(Plan1=SHEET | {"A1000000": ["Eva", 4733221101, "", "x"]}))] == [2, 10**6]


@linux_only
def test_a_text_repeated_past_the_memory_is_refused():
    rows = {f"A{line}": [Shared(0)] for line in range(1, 300)}
    assert "1,024 MB of memory" in refusal(workbook(shared=["x" * 5_000_000], Plan1=rows))


def test_a_reading_that_takes_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_SECONDS", 0)
    rows = "<row><c><v>1.5</v></c></row>" * 1_000_000
    assert "more than 0 seconds" in refusal(with_sheet(f"<worksheet><sheetData>{rows}</sheetData></worksheet>"))


def test_a_reader_killed_from_outside_is_not_the_files_fault(monkeypatch):
    def killed(*arguments, start=children.start, **options):
        child = start(*arguments, **options)
        child.kill()
        return child

    monkeypatch.setattr(children, "start", killed)
    with pytest.raises(ChildProcessError):
        read(workbook(Plan1=SHEET))


def test_the_reader_gets_no_setting(servers, monkeypatch):
    given = []

    def note(*arguments, start=subprocess.Popen, **options):
        given.append(options["env"])
        return start(*arguments, **options)

    monkeypatch.setattr(subprocess, "Popen", note)
    read(workbook(Plan1=SHEET))
    assert "SECRET_KEY" in os.environ and set(*given) <= {"PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH"}


def test_a_busy_child_ends_with_its_parent():
    child = "import os, portal.core.children as c; c.follow_parent(); print(os.getpid(), flush=True)\nwhile True: pass"
    parent = f"""
from portal.core import children
with children.start(["-c", {child!r}], {{}}) as child:
    print(int(child.stdout.readline()), flush=True)
    child.wait()
"""
    with subprocess.Popen([sys.executable, "-c", parent], stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.send_signal(signal.SIGKILL)
    assert all_end([pid])
