import re
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_file

import portal
from portal.core import i18n

KEYWORDS = {"_": None, "lazy": None, "ngettext": (1, 2)}
METHODS = {".py": "python", ".html": "jinja2.ext:babel_extract", ".txt": "jinja2.ext:babel_extract"}


@pytest.fixture(scope="module")
def texts_in_use():
    found = set()
    for path in Path(portal.__file__).parent.rglob("*"):
        if path.suffix in METHODS:
            for _, message, _, _ in extract_from_file(METHODS[path.suffix], path, KEYWORDS, options={"silent": "no"}):
                found.update(filter(None, [message] if isinstance(message, str) else message))
    return found


def test_every_text_has_its_portuguese(texts_in_use):
    assert len(texts_in_use) > 200
    assert {text for text in texts_in_use if not i18n.catalog("pt_BR").get(text)} == set()


def test_no_translation_outlives_its_text(texts_in_use):
    assert i18n.catalog("pt_BR").keys() - texts_in_use == set()


def test_a_translation_has_the_placeholders_of_its_text():
    for text, translation in i18n.catalog("pt_BR").items():
        assert sorted(re.findall(r"%\S{0,30}?[sd%]", text)) == sorted(re.findall(r"%\S{0,30}?[sd%]", translation))


def test_portuguese_is_the_default_and_a_users_choice_is_kept(shop):
    assert "Conexões" in shop.admin.get("/connections").text
    shop.admin.post("/language", language="en")
    assert "Connections" in shop.member("administrator").get("/connections").text


def test_form_errors_speak_the_readers_language(shop):
    assert "obrigatório" in shop.admin.post("/connections/rb").text
    shop.admin.post("/language", language="en")
    assert "This field is required" in shop.admin.post("/connections/rb").text
