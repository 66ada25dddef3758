"""The manual against itself, the portal's texts and its registries. None of this needs a database."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from portal.automations import variables
from portal.automations.gallery import JOURNEYS
from portal.calls.rules import Outcome
from portal.conditions.registry import CONDITIONS
from portal.contacts.rules import Standing
from portal.core.i18n import LANGUAGES, catalog, speaking
from portal.help.chapters import FOLDER, NAMES, chapter_in, url_in
from portal.imports.reading.fields import Column
from portal.messages.states import SendState
from portal.triggers.registry import TRIGGERS
from screenshots.scenes import PICTURES

ROOT = Path(__file__).parents[2]
DOCS = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def source(language, name):
    return (FOLDER / language / f"{name}.md").read_text()


def section(language, part):
    name, anchor = url_in(language, part).removeprefix("/help/").split("#")
    return source(language, name).split(f"\n## {chapter_in(language, name).sections[anchor]}\n")[1].split("\n## ")[0]


def quoted(text):
    return [name for bold in re.findall(r"\*\*(.+?)\*\*", text) for name in bold.split(" → ")]


def targets(text):
    return re.findall(r"\]\(([^)]+)\)", text)


def first_column(text):
    return "\n".join(re.findall(r"^\|([^|]+)\|", text, re.M))


@pytest.mark.parametrize("name", NAMES)
def test_every_bold_text_is_the_portals_and_the_same_one_in_both_languages(name):
    real = {tuple(re.sub(r"%\(\w+\)[sd]", "…", each) for each in pair) for pair in catalog("pt_BR").items()}
    pairs = zip(quoted(source("en", name)), quoted(source("pt_BR", name)), strict=True)
    assert [pair for pair in pairs if pair not in real] == []


@pytest.mark.parametrize("name", NAMES)
def test_both_languages_have_the_same_sections_steps_rows_and_links(name):
    english, portuguese = source("en", name), source("pt_BR", name)
    shapes = [[token.type for token in MarkdownIt().enable("table").parse(text)] for text in (english, portuguese)]
    assert shapes[0] == shapes[1]
    assert (shapes[0][0], shapes[0][3], shapes[0][6]) == ("heading_open", "paragraph_open", "heading_open")
    assert re.findall("`.+?`", english) == re.findall("`.+?`", portuguese)

    def in_portuguese(target):
        file, _, anchor = target.partition("#")
        there = url_in("pt_BR", f"{file.removesuffix('.md') or name}#{anchor}") if anchor else ""
        return file.replace("/en/", "/pt_BR/") + "".join(there.partition("#")[1:])

    assert [in_portuguese(each) for each in targets(english)] == targets(portuguese)


def test_every_link_and_picture_of_the_manual_or_into_it_exists():
    chapters = sorted(FOLDER.glob("*/*.md"))
    assert chapters == sorted(FOLDER / language / f"{name}.md" for language in LANGUAGES for name in NAMES)
    links = [(file, each) for file in chapters for each in targets(file.read_text())]
    links += [(file, each) for file in DOCS for each in targets(file.read_text()) if re.search("help/|images/", each)]
    shown = set()
    for file, link in links:
        path, _, anchor = link.partition("#")
        target = (file.parent / path).resolve() if path else file
        assert target.is_file(), (file, link)
        assert not anchor or anchor in chapter_in(target.parent.name, target.stem).sections, (file, link)
        shown |= {target} if target.suffix != ".md" else set()
    stored = {*FOLDER.glob("images/*/*"), *ROOT.glob("docs/images/*")}
    assert shown == stored == {picture.file for picture in PICTURES}
    assert sum(file.stat().st_size for file in stored) < 1_500_000
    assert not [file for file in chapters if "![]" in file.read_text()]


def test_the_shops_guide_lists_every_chapter():
    guide = (ROOT / "docs/shop-guide.md").read_text()
    assert re.findall(r"\[([^]]+)\]\(../portal/help/(\w+)/([\w-]+).md\)", guide) == [
        (chapter_in(language, name).title, language, name) for name in NAMES for language in LANGUAGES
    ]


@pytest.mark.parametrize(
    ("part", "labels"),
    [
        ("automations#triggers", [each.label for each in TRIGGERS]),
        ("automations#choose-who-gets-it", [each.label for each in CONDITIONS]),
        ("automations#start-from-a-ready-made-journey", [each.name for each in JOURNEYS.values()]),
        ("customers#record-a-consent-or-a-refusal", [each.label for each in Standing]),
    ],
)
def test_a_table_lists_exactly_what_the_portal_has(part, labels):
    assert sorted(quoted(first_column(section("pt_BR", part)))) == sorted(map(str, labels))


def test_every_state_and_outcome_is_explained_and_every_column_is_read():
    assert {str(each.label) for each in SendState} <= set(quoted(section("pt_BR", "problems#why-a-message-did-not-go")))
    assert {str(each.label) for each in Outcome} <= set(quoted(section("pt_BR", "counter#the-call-list")))
    columns = re.findall("`(.+?)`", first_column(section("en", "history#prepare-the-spreadsheet")))
    assert columns and set(columns) <= {each.value for each in Column}


def test_each_table_of_variables_names_the_triggers_that_supply_them():
    with speaking("en"):
        listed = {str(each.label): {} for each in TRIGGERS}
        for lead, table in re.findall(r"^(.+):\n\n((?:\|.+\n)+)", section("en", "automations#variables"), re.M):
            for trigger in quoted(lead) or listed:
                listed[trigger] |= dict(re.findall(r"`\{(.+)\}` \| \*\*(.+)\*\*", table))
        assert listed == {
            str(each.label): {name: str(label) for name, label in variables.supplied_by(each).items()}
            for each in TRIGGERS
        }
