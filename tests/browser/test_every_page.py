"""Every page, furnished, at desk and phone width and in both languages. The `page` fixture does the judging."""

import pytest

from tests.support.records import furnish, paths_of
from tests.support.shop import work
from tests.support.thorough import first_of

UNLABELLED = """() => [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
    .filter((control) => !control.labels.length && !control.ariaLabel).map((control) => control.name)"""
VARIANTS = ["/automations/new?trigger=receita_vencida", "/senders/new?provider=meta"]


def pages_for(app, role, records, visitor):
    replies = {path: visitor.client.get(path) for path in paths_of(app, role, records) + VARIANTS}
    return [path for path, reply in replies.items() if reply.status_code == 200 and b'name="csrf-token"' in reply.data]


@pytest.mark.parametrize(
    ("role", "width", "language", "least"),
    first_of(
        [
            ("administrator", 360, "pt_BR", 45),
            ("system_administrator", 360, "en", 10),
            ("administrator", 1280, "en", 45),
            ("system_administrator", 1280, "pt_BR", 10),
        ],
        2,
    ),
)
def test_no_page_errs_scrolls_sideways_or_has_an_unlabelled_field(
    app, page, sign_in, shop, smtp, role, width, language, least
):
    records = furnish(shop)
    work()
    sign_in(shop, role)
    visitor = shop.member(role)
    visitor.post("/language", language=language)
    page.set_viewport_size({"width": width, "height": 800})
    paths = pages_for(app, role, records, visitor)
    assert len(paths) >= least
    for path in paths:
        assert page.goto(path).ok, path
        assert page.evaluate(UNLABELLED) == [], path
