import io
import json
import zipfile
from datetime import timedelta

import pytest

from portal.contacts.models import Contact
from portal.media import service
from portal.media.models import Media
from portal.media.rules import file_name, type_of
from portal.providers.events import Content
from portal.providers.meta.media import may_get_the_token
from portal.providers.whatsapp import MAX_MEDIA_BYTES
from portal.senders.models import Sender
from portal.whatsapp_inbound.models import PhoneMessage, Thread
from tests.conversations.helpers import path_of, says, thread_text
from tests.journeys.helpers import add_contact
from tests.support.files import PDF, voice_note
from tests.support.pictures import picture
from tests.support.providers import StandIn
from tests.support.shop import work
from tests.whatsapp_inbound.hooks import post

pytestmark = pytest.mark.usefixtures("sweeping")

HTML, SVG = b"<html><script>alert(1)</script>", b'<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>'
KINDS = {
    "image": (picture(), "image/png"),
    "audio": (voice_note(), "audio/ogg; codecs=opus"),
    "document": (PDF, "application/pdf"),
}


@pytest.fixture(params=["meta", "evolution"])
def shop(request):
    """With `sends_file`, which has the customer send one that the provider then holds."""
    shop, provider = request.getfixturevalue(f"on_{request.param}"), request.getfixturevalue(request.param)

    def sends_file(kind, content, claimed, name="receita.pdf"):
        if request.param == "meta":
            says(shop, type=kind, **{kind: {"id": provider.hold(content), "mime_type": claimed, "filename": name}})
        else:
            provider.inbound[message_id := f"file{len(shop.all(Media))}"] = content
            says(shop, id=message_id, message={f"{kind}Message": {"mimetype": claimed, "fileName": name}})

    shop.sends_file, shop.provider = sends_file, provider
    return shop


def fetched(shop, **options):
    return shop.admin.client.get(f"/media/{shop.all(Media)[-1].id}", **options)


def test_photos_voice_notes_and_documents_are_fetched_and_served_inert(shop):
    for kind, (content, claimed) in KINDS.items():
        shop.sends_file(kind, content, claimed)
        assert "Buscando o arquivo" in thread_text(shop.admin, path_of(shop))
        work()
        answer = fetched(shop)
        assert (answer.data, answer.mimetype) == (content, claimed.partition(";")[0])
        assert answer.headers["Content-Disposition"].startswith("attachment" if kind == "document" else "inline")
        assert (
            "sandbox" in answer.headers["Content-Security-Policy"]
            and answer.headers["X-Content-Type-Options"] == "nosniff"
        )
    assert fetched(shop, headers={"Range": "bytes=0-3"}).data == b"%PDF"
    page = shop.admin.get(path_of(shop)).text
    assert all(each in page for each in ('<img src="/media/', "<audio controls", "receita.pdf"))


def test_an_oversized_or_mistyped_file_is_refused_with_a_line(shop):
    shop.sends_file("image", HTML, "image/jpeg")
    shop.sends_file("document", PDF + bytes(MAX_MEDIA_BYTES), "application/pdf")
    work()
    thread = thread_text(shop.admin, path_of(shop))
    assert "não é o que diz ser" in thread and "tem mais de 16 MB" in thread
    assert [each.content for each in shop.all(Media)] == [None, None] and fetched(shop).status_code == 404


def test_a_failed_fetch_is_tried_three_times_says_so_and_can_be_tried_again(shop, clock):
    shop.provider.scripted = "/content"
    shop.provider.script.extend([(502, {})] * 3)
    shop.sends_file("audio", *KINDS["audio"])
    for _try in range(4):
        work()
        clock.shift(60)
    assert "Não foi possível buscar" in thread_text(shop.admin, path_of(shop)) and not shop.provider.script
    shop.admin.open(path_of(shop), "/retry").submit()
    work()
    assert fetched(shop).data == KINDS["audio"][0]


def test_a_fetch_whose_worker_died_is_taken_up_again(shop, clock):
    shop.sends_file("document", *KINDS["document"])
    service._lease(shop.db)
    work()
    assert shop.one(Media).state == "awaited"
    clock.shift(service.LEASE)
    work()
    assert shop.one(Media).state == "stored"


@pytest.mark.parametrize(
    ("content", "name", "kind"), [(picture(), "foto.png", "image"), (PDF, "Orçamento.pdf", "document")]
)
def test_staff_attach_a_photo_or_a_pdf_once(shop, content, name, kind):
    says(shop)
    tab = shop.admin.open(path_of(shop), "text")
    for _click in range(2):
        tab.submit(text="Segue", upload=(io.BytesIO(content), name))
    work()
    [sent] = shop.provider.accepted.values()
    about = sent.get(kind) or sent
    assert (sent.get("type") or sent["mediatype"], about["caption"]) == (kind, "Segue")
    assert kind == "image" or (about.get("filename") or about["fileName"]) == name
    assert fetched(shop).mimetype == {"image": "image/jpeg", "document": "application/pdf"}[kind]


@pytest.mark.parametrize(
    ("content", "why"),
    [(SVG, "Anexe uma foto"), (b"", "Anexe uma foto"), (PDF + bytes(MAX_MEDIA_BYTES), "mais de 16 MB")],
    ids=["svg", "empty", "large"],
)
def test_any_other_attachment_is_refused_and_the_text_is_kept(on_evolution, content, why):
    says(on_evolution)
    page = on_evolution.admin.open(path_of(on_evolution), "text").submit(
        text="Segue", upload=(io.BytesIO(content), "a.pdf")
    )
    assert why in page.words and "Segue" in page.words and on_evolution.outcomes() == []


def test_a_file_is_deleted_after_ninety_days_or_with_its_message(on_evolution, evolution, clock):
    shop = on_evolution
    for message_id in ("old", "regretted"):
        evolution.inbound[message_id] = picture()
        says(shop, id=message_id, message={"imageMessage": {"mimetype": "image/jpeg"}})
    work()
    post(shop, {"event": "messages.delete", "data": {"id": "regretted"}})
    for days, content in ((89, picture()), (1, None)):
        clock.shift(timedelta(days=days))
        work()
        assert shop.one(Media).content == content
    assert "guardados por 90 dias" in thread_text(shop.admin, path_of(shop))


def test_a_file_that_says_it_is_too_large_is_not_fetched(on_evolution, evolution):
    document = {"documentMessage": {"mimetype": "application/pdf", "fileLength": {"low": 20 * 2**20, "high": 0}}}
    says(on_evolution, message={"documentWithCaptionMessage": {"message": document}})
    work()
    assert on_evolution.one(Media).state == "too_large" and not [
        each for each in evolution.requests if "Base64" in each.path
    ]


def test_export_and_erasure_cover_files_but_export_none_from_a_shared_phone(on_evolution, evolution):
    shop = on_evolution
    shop.send()
    path = f"/contacts/{shop.one(Contact).id}"
    evolution.inbound |= {"hers": picture(), "typed": PDF}
    says(shop, id="hers", message={"imageMessage": {"caption": "Receita"}})
    says(shop, id="typed", fromMe=True, message={"documentMessage": {"fileName": "../../a.html"}})
    shop.admin.open(path_of(shop), "text").submit(upload=(io.BytesIO(PDF + b" "), "b.pdf"))
    work()

    def exported():
        archive = zipfile.ZipFile(io.BytesIO(shop.admin.get(f"{path}/data.zip").data))
        return {
            each["path"].partition("-")[2]: archive.read(each["path"])
            for each in json.loads(archive.read("dados.json"))["files"]
        }

    assert exported() == {"arquivo.png": picture(), "a.pdf": PDF, "b.pdf": PDF + b" "}
    add_contact(shop, "Rui Lopes")
    assert exported() == {}
    shop.admin.post(f"{path}/erase", confirmed="yes")
    assert shop.all(Media) == shop.all(PhoneMessage) == shop.all(Thread) == []


def test_metas_token_is_not_taken_to_another_address(on_meta, meta):
    with StandIn() as elsewhere:
        says(on_meta, type="image", image={"id": meta.hold(picture(), url=f"{elsewhere.url}/file")})
        work()
    assert (elsewhere.requests, on_meta.one(Media).state) == ([], "failed")


@pytest.mark.parametrize(
    ("url", "may"),
    [
        ("https://lookaside.fbsbx.com/whatsapp_business/attachments/?mid=1", True),
        ("https://graph.example/file", True),
        ("http://lookaside.fbsbx.com/file", False),
        ("https://lookaside.fbsbx.com:8443/file", False),
        ("https://lookaside.fbsbx.com.example/file", False),
        ("https://notfbsbx.com/file", False),
        ("https://lookaside.fbsbx.com@other.example/file", False),
        ("https://graph.example:8443/file", False),
        ("/file", False),
    ],
)
def test_which_addresses_may_get_the_token(url, may):
    assert may_get_the_token(url, "https://graph.example/v26.0") is may


@pytest.mark.parametrize(
    ("kind", "claimed", "content", "served"),
    [
        ("image", "image/jpeg", picture(), "image/png"),
        ("image", "image/svg+xml", SVG, None),
        ("image", "image/jpeg", PDF, None),
        ("audio", "audio/ogg", picture(), None),
        ("document", "application/octet-stream", PDF, "application/pdf"),
        ("document", "image/jpeg", picture(kind="JPEG"), "image/jpeg"),
        ("document", "application/pdf", HTML, None),
        ("document", "application/pdf", picture(), None),
        ("document", "application/pdf", b"MZ" + bytes(200), None),
        ("document", "text/html", HTML, None),
        ("document", "text/plain", HTML, "text/plain"),
        ("document", "text/plain", b"", None),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_files_type_comes_from_its_bytes(kind, claimed, content, served):
    assert type_of(Content(kind), claimed, content) == served


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("Receita da mãe.PDF", "Receita da mãe.pdf"),
        ("a.pdf\u202eexe.html", "a_pdf_exe.pdf"),
        ('"\r\nX: y', "X_ y.pdf"),
        ("", "arquivo.pdf"),
    ],
)
def test_a_files_name_is_plain_and_ends_as_its_content_requires(given, name):
    assert file_name(given, "application/pdf") == name


def test_a_sender_whose_credentials_cannot_be_read_holds_up_nobody_elses_files(new_shop, evolution):
    broken, well = new_shop(provider="evolution"), new_shop(provider="evolution")
    evolution.inbound["photo"] = picture()
    for shop in (broken, well):
        says(shop, id="photo", message={"imageMessage": {"mimetype": "image/png"}})
    broken.one(Sender).sealed_credentials = well.one(Sender).sealed_credentials
    broken.db.commit()
    work()
    assert (broken.one(Media).tries, well.one(Media).state) == (1, "stored")


def test_a_file_that_meta_no_longer_has_is_not_blamed_on_the_credentials(on_meta):
    says(on_meta, type="image", image={"id": "199999999"})
    work()
    assert "O provedor não o tem mais" in thread_text(on_meta.admin, path_of(on_meta))
