"""Small spreadsheets to read, and what the reader makes of them."""

import io
import zipfile
from datetime import date
from xml.sax.saxutils import escape

import pytest

from portal.core.errors import RefusedError
from portal.core.i18n import speaking
from portal.imports.reading import Table

TODAY = date(2026, 10, 20)
DATE_STYLE = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>'


def table(file, columns=None, **options):
    return Table(io.BytesIO(file.encode() if isinstance(file, str) else file), TODAY, columns, **options)


def read(file, columns=None, **options):
    with speaking("en"):
        return list(table(file, columns, **options).rows())


def refusal(file, columns=None):
    with pytest.raises(RefusedError) as raised:
        read(file, columns)
    return str(raised.value)


def archive(parts):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in parts.items():
            file.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


class Shared(int):
    """A cell that refers to one of the workbook's shared texts."""


def workbook(hidden=(), shared=(), **sheets):
    """Each sheet maps a row's first address to its values: `workbook(Plan1={"A1": ["nome", "telefone"]})`."""
    listed = "".join(
        f'<sheet name="{name}" r:id="{name}" state="{"hidden" if name in hidden else "visible"}"/>' for name in sheets
    )
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = "".join(
        f'<Relationship Id="{name}" Type="{kind}/worksheet" Target="worksheets/{name}.xml"/>' for name in sheets
    )
    root = f'<Relationship Id="root" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
    return archive(
        {
            "_rels/.rels": f"<Relationships>{root}</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/styles.xml": DATE_STYLE,
            "xl/sharedStrings.xml": f"<sst>{''.join(f'<si><t>{text}</t></si>' for text in shared)}</sst>",
            **{f"xl/worksheets/{name}.xml": _sheet(rows) for name, rows in sheets.items()},
        }
    )


def _sheet(rows):
    xml = ""
    for address, values in rows.items():
        letters = address.rstrip("0123456789")
        line = address.removeprefix(letters)
        cells = (_cell(f"{letters[:-1]}{chr(ord(letters[-1]) + n)}{line}", value) for n, value in enumerate(values))
        xml += f'<row r="{line}">{"".join(cells)}</row>'
    return f"<worksheet><sheetData>{xml}</sheetData></worksheet>"


def _cell(address, value):
    if value is None:
        return f'<c r="{address}" s="1"/>'
    if isinstance(value, str):
        return f'<c r="{address}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    if isinstance(value, Shared):
        return f'<c r="{address}" t="s"><v>{value}</v></c>'
    if isinstance(value, date):
        return f'<c r="{address}" s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
    if isinstance(value, bool):
        return f'<c r="{address}" t="b"><v>{value:d}</v></c>'
    return f'<c r="{address}"><v>{value}</v></c>'
