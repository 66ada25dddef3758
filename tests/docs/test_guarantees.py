import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_test_that_the_page_names_exists():
    tables = (ROOT / "docs/guarantees.md").read_text().partition("## Rules and their tests")[2]
    last_cells = re.findall(r"^\|.+\|(.+)\|$", tables, re.MULTILINE)
    named = set(re.findall(r"`(\w+)`", " ".join(last_cells)))
    sources = "\n".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    assert len(named) > 90
    assert named - set(re.findall(r"^def test_(\w+)", sources, re.MULTILINE)) == set()
