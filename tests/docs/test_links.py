"""The docs' links lead somewhere, and the README lists every page."""

import re

from tests.support.manual import DOCS

README = DOCS.parent / "README.md"
PAGES = sorted(DOCS.glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def links(page):
    """Each local link's file and anchor."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_link_leads_to_a_file_and_to_one_heading():
    broken = [
        f"{page.name} -> {target.name}#{anchor}"
        for page in (README, *PAGES)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchors(target).count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES) <= {target for target, _ in links(README)}
