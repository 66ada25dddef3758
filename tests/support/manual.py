"""Reads the manual, so that tests can run its examples."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def first_example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)[1]
