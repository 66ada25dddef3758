"""What each picture shows. A scene runs once in each language, and its name is its file's."""

from pathlib import Path

from playwright.sync_api import Locator, Page

from portal.core.i18n import DEFAULT_LANGUAGE, LANGUAGES, _
from portal.help.chapters import FOLDER
from portal.local import demo
from screenshots.camera import Picture

SPREADSHEET = """nome;telefone;consentimento_whatsapp;loja;data_compra;valor_compra;produto
Olga Teles;(23) 99300-0001;S;1;14/03/2025;890,00;Lentes multifocais
Olga Teles;(23) 99300-0001;S;1;02/09/2025;320,00;Óculos de sol
Nelson Brito;(23) 99300-0002;S;2;21/06/2025;459,00;Armação de metal
Zélia Couto;(23) 99300-0003;;3;30/01/2025;210,00;Lentes de contato mensais
Wagner Leal;99300-0004;S;1;11/08/2025;389,00;Armação de acetato
"""
NEW_NUMBER = "WhatsApp da loja"
DOUBTFUL_REPLY = "Chega"


def _follow(page: Page, link: Locator) -> None:
    page.goto(link.first.get_attribute("href") or "")


def _open(page: Page, path: str, *links: str) -> None:
    page.goto(path)
    for name in links:
        _follow(page, page.locator("main").get_by_role("link", name=name))


def _press(page: Page, button: Locator) -> None:
    with page.expect_navigation():
        button.first.click()


def _parts(page: Page, *selectors: str) -> list[Locator]:
    return [page.locator(f"main {selector}").first for selector in selectors]


def _panel(page: Page, title: str) -> Locator:
    return page.locator(".panel", has=page.get_by_role("heading", name=title))


def _open_called_customer(page: Page) -> None:
    page.goto("/calls/recorded")
    _follow(page, page.locator("tbody a[href^='/contacts/']").last)


def _open_campaign(page: Page, stage: str) -> None:
    page.goto("/campaigns")
    _follow(page, page.get_by_role("row").filter(has_text=stage).get_by_role("link"))


def ready_journey(page: Page) -> list[Locator]:
    page.goto("/automations/ready")
    return [_panel(page, _("Thanks for the purchase")).first]


def sandbox_chat(page: Page) -> list[Locator]:
    page.goto("/messages")
    _follow(page, page.locator("main a[href$='/chat']"))
    return _parts(page, ".panel")


def connection(page: Page) -> list[Locator]:
    page.goto("/connections/rb")
    return _parts(page, "form .field", ".field:has([name=shops])")


def invitation(page: Page) -> list[Locator]:
    _open(page, "/people", _("Invite a person"))
    return _parts(page, ".panel")


def going_live(page: Page) -> list[Locator]:
    page.goto("/senders")
    if not page.get_by_role("link", name=NEW_NUMBER).count():
        _open(page, "/senders/go-live", _("Sandbox (delivers nothing)"))
        page.locator("main [name=name]").fill(NEW_NUMBER)
        _press(page, page.get_by_role("button", name=_("Save")))
    _open(page, "/senders", NEW_NUMBER, _("Steps to go live"))
    return _parts(page, ".page-header", ".journey")


def upload(page: Page) -> list[Locator]:
    _open(page, "/contacts", _("Import"))
    return _parts(page, ".columns > :first-child", ".columns > :last-child")


def import_check(page: Page) -> list[Locator]:
    upload(page)
    page.locator("[type=file]").set_input_files(
        {"name": "clientes.csv", "mimeType": "text/csv", "buffer": SPREADSHEET.encode()}
    )
    _press(page, page.get_by_role("button", name=_("Check the file")))
    page.locator("form[action*='/confirm']").wait_for()
    page.wait_for_load_state()
    return _parts(page, ".page-header", ".panel:has(form[action*='/confirm'])")


def _open_conversation(page: Page, words: str) -> None:
    page.goto("/conversations")
    _follow(page, page.locator(".list-pane li", has_text=words).get_by_role("link"))


def conversation(page: Page) -> list[Locator]:
    _open_conversation(page, "Meu filho")
    return _parts(page, ".desk")


def doubtful_reply(page: Page) -> list[Locator]:
    page.goto("/conversations")
    if not page.get_by_text(DOUBTFUL_REPLY, exact=True).count():
        sandbox_chat(page)
        page.locator("main [name=text]").first.fill(DOUBTFUL_REPLY)
        _press(page, page.get_by_role("button", name=_("Simulate the reply")))
        page.goto("/conversations")
    return [page.locator(".list-pane li", has_text=DOUBTFUL_REPLY)]


def counter(page: Page) -> list[Locator]:
    page.goto("/")
    return [*_parts(page, ".page-header"), _panel(page, _("Whom to call"))]


def call_list(page: Page) -> list[Locator]:
    page.goto("/calls")
    return _parts(page, ".page-header", ".panel")


def calls_made(page: Page) -> list[Locator]:
    page.goto("/calls/recorded")
    return _parts(page, ".nav-underline", ".panel")


def filters(page: Page) -> list[Locator]:
    page.goto("/contacts?tags_any=convênio&birthday_month=3")
    return _parts(page, ".filters", "tbody tr:nth-child(2)")


def customer(page: Page) -> list[Locator]:
    _open_called_customer(page)
    return _parts(page, ".page-header", "#notes")


def timeline(page: Page) -> list[Locator]:
    _open_called_customer(page)
    return [*_parts(page, "#timeline h2"), page.locator("#timeline .timeline > li").nth(3)]


def editor(page: Page) -> list[Locator]:
    _open(page, "/automations", "Óculos prontos", _("Edit"))
    for opened in page.locator(".journey > li > details[open] > summary").all():
        opened.click()
    return _parts(page, ".page-header", ".journey")


def score_fields(page: Page) -> list[Locator]:
    _open(page, "/automations", "Adaptação e satisfação", _("Edit"))
    page.locator("#step-2 summary").first.click()
    return _parts(page, "#step-2 > details")


def opportunities(page: Page) -> list[Locator]:
    page.goto("/opportunities")
    return [page.locator("main .panel").nth(1), page.locator("main .panel").nth(2)]


def campaign_check(page: Page) -> list[Locator]:
    _open_campaign(page, _("Draft"))
    _follow(page, page.get_by_role("link", name=_("Check and start")))
    return _parts(page, ".page-header", ".columns")


def campaign(page: Page) -> list[Locator]:
    _open_campaign(page, _("Finished"))
    return _parts(page, ".page-header", ".figures")


def results(page: Page) -> list[Locator]:
    page.goto("/results?days=90")
    return _parts(page, ".page-header", ".panel")


def gain(page: Page) -> list[Locator]:
    campaign(page)
    _follow(page, page.get_by_role("link", name=_("See the results")))
    return [_panel(page, _("What the messages earned")), *_parts(page, ".panel:has(table)")]


def scores(page: Page) -> list[Locator]:
    page.goto("/scores")
    return _parts(page, ".page-header", ".panel")


def attention(page: Page) -> list[Locator]:
    page.goto("/")
    return _parts(page, ".attention")


def unknown_outcome(page: Page) -> list[Locator]:
    page.goto("/messages/unsettled")
    _follow(page, page.locator("tbody a"))
    return _parts(page, ".page-header", ".alert")


def data_buttons(page: Page) -> list[Locator]:
    _open_called_customer(page)
    return _parts(page, "aside > .panel:has(.facts)", "aside > .actions")


def erasure(page: Page) -> list[Locator]:
    _open_called_customer(page)
    _follow(page, page.get_by_role("link", name=_("Erase data (LGPD)")))
    return _parts(page, "h1", ".panel")


def home(page: Page) -> list[Locator]:
    page.goto("/")
    return []


def conversations(page: Page) -> list[Locator]:
    conversation(page)
    return []


def _for_the_manual(language: str) -> list[Picture]:
    folder = FOLDER / "images" / language
    scenes = (
        *(ready_journey, sandbox_chat, connection, invitation, upload, calls_made, filters, customer, timeline),
        *(editor, score_fields, campaign_check, campaign, gain, attention, unknown_outcome, data_buttons, erasure),
    )
    wider = conversation, call_list, opportunities, results, scores
    return [
        *(Picture(scene, language, folder) for scene in scenes),
        *(Picture(scene, language, folder, window=(1260, 800)) for scene in wider),
        Picture(counter, language, folder, demo.STAFF_EMAIL),
    ]


_README = Path(__file__).parents[1] / "docs" / "images"
PICTURES = [
    *(Picture(scene, DEFAULT_LANGUAGE, _README, window=(1366, 860)) for scene in (home, conversations)),
    *(picture for language in LANGUAGES for picture in _for_the_manual(language)),
    # These add records to the demo, which the others must not show.
    *(
        Picture(scene, language, FOLDER / "images" / language)
        for scene in (import_check, doubtful_reply, going_live)
        for language in LANGUAGES
    ),
]
