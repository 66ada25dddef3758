import re

from portal.accounts.guards import rule_of
from portal.accounts.rules import Role
from portal.core.i18n import LANGUAGES
from portal.help.chapters import NAMES, chapter_in, url_in
from portal.help.parts import PARTS, part_for
from tests.support.browser import words


def test_every_page_of_a_shop_has_its_part_and_every_part_exists(app):
    endpoints = set(app.view_functions)
    assert PARTS.keys() - endpoints - app.blueprints.keys() == set()
    for part in PARTS.values():
        assert part.partition("#")[0] in NAMES and all(url_in(language, part) for language in LANGUAGES)
    with app.app_context():
        unexplained = {
            route.endpoint.partition(".")[0]
            for route in app.url_map.iter_rules()
            if "GET" in route.methods and Role.ADMINISTRATOR in (rule_of(route.endpoint).roles or ())
            if not part_for(route.endpoint)
        }
    # Files and JSON are no pages, and the two logs are for whoever runs the portal.
    assert unexplained == {"admin_api", "media", "pictures", "audit", "emails"}


def test_a_page_leads_to_its_part_in_the_readers_language(shop):
    reader = shop.member("viewer")
    for language, anchor, heading in (("pt_BR", "a-lista-de-ligações", "Ajuda"), ("en", "the-call-list", "Help")):
        reader.post("/language", language=language)
        page = reader.get("/calls").text
        assert f'href="/help/counter#{anchor}"' in page and 'href="/help"' in page
        contents = reader.get("/help")
        assert words(contents).startswith(heading)
        assert all(chapter_in(language, name).title in words(contents) for name in NAMES)

        chapter = reader.get("/help/counter").text.partition("<main")[2]
        assert f'<h2 id="{anchor}">' in chapter and 'href="/help/conversations#' in chapter and ".md" not in chapter
        assert 'rel="next" href="/help/customers"' in chapter
        pictures = re.findall(r'<img src="([^"]+)" alt="[^"]+" width="\d+"', chapter)
        assert len(pictures) == chapter.count("<img") > 0
        for picture in pictures:
            assert f"/{language}/" in picture and reader.get(picture).mimetype == "image/webp"
    assert 'rel="next"' not in reader.get(f"/help/{NAMES[-1]}").text
    assert 'data-label="A customer enters"' in reader.get("/help/automations").text
    for path in ("/help/nothing", "/help/..%2Fen%2Flgpd", "/help/lgpd.md"):
        reader.get(path, status=404)
