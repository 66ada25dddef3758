import re
from datetime import timedelta

import pytest
from sqlalchemy import text

from portal.senders.models import Sender
from tests.going_live.helpers import CURRENT, DONE, FAILED, Guide, notices
from tests.support.browser import words
from tests.support.meta import ACCOUNT
from tests.support.shop import work
from tests.whatsapp_inbound.hooks import batch

pytestmark = pytest.mark.usefixtures("sweeping")

HANDSHAKE_FAILS = (400, {"error": {"code": 2200}})


def refuse_next_registration(meta):
    def refuse(request):
        if request.method == "POST":
            return HANDSHAKE_FAILS
        meta.script.append(refuse)
        return None

    meta.scripted = "/subscriptions"
    meta.script.append(refuse)


def row_versions(shop):
    shop.db.commit()
    return shop.db.execute(text("SELECT kind, xmin::text FROM sender_observations ORDER BY kind")).all()


def test_one_button_has_meta_verify_the_address(connected, meta):
    connected.says("webhook", DONE, "A Meta verificou o endereço do portal.")
    assert meta.callback == connected.sender.webhook_url


def test_another_programs_webhook_is_replaced_only_once_confirmed(guide, meta):
    meta.callback = "https://crm.example.com/hook/private"
    question = guide.press("webhook")
    assert "crm.example.com" in question.words and "private" not in question.page.text
    assert meta.callback.endswith("private") and "pertence ao app inteiro" in question.words
    assert question.submit().page.request.path == guide.path
    guide.says("webhook", DONE)


def test_an_address_that_meta_cannot_call_is_said_before_and_after_trying(guide, meta):
    guide.says("webhook", CURRENT, "http://localhost, não é um endereço público")
    meta.client = None
    guide.press("webhook")
    guide.says("webhook", FAILED, "CRM_BACKEND_PUBLIC_URL")


def test_a_failed_handshake_is_mended_by_hand_with_a_token_shown_once(guide, meta, configure, clock):
    configure(CRM_BACKEND_PUBLIC_URL="https://portal.example.com")
    refuse_next_registration(meta)
    guide.press("webhook")
    guide.says("webhook", FAILED, "A Meta não verificou", "user_preferences")
    assert guide.sender.webhook_url in guide.markup()["webhook"] and "público" not in guide.markup()["webhook"]

    assert guide.handshake("a guess") == 403
    guide.says("webhook", FAILED, "outro token de verificação")

    first_tab, second_tab = (guide.admin.open(f"{guide.path}/verify-token") for _ in range(2))
    token = re.search(r'id="secret" value="([^"]+)"', first_tab.submit().page.text)[1]
    assert token not in second_tab.submit(status=None).page.text + guide.admin.get(guide.path).text
    guide.says("credentials", DONE)
    clock.shift(timedelta(minutes=1))
    assert guide.handshake(token) == 200
    guide.says("webhook", CURRENT, "Conecte o webhook, para que")
    guide.press("webhook")
    guide.says("webhook", DONE)


def test_connecting_names_a_wrong_app_secret(guide, meta):
    meta.app_secret = "reset-at-meta"
    guide.press("webhook")
    guide.says("webhook", FAILED, "a chave secreta não é a do app")
    guide.correct(app_secret="reset-at-meta")
    guide.says("webhook", CURRENT)


def test_a_wrong_signature_explains_an_unverified_step_for_an_hour(guide, clock):
    guide.post_forged()
    guide.says("webhook", FAILED, "a assinatura não confere")
    clock.shift(timedelta(minutes=61))
    guide.says("webhook", CURRENT)


def test_strangers_do_not_undo_a_verified_step(connected):
    connected.post_forged()
    assert connected.handshake("a guess") == 403
    connected.says("webhook", DONE)


def test_opening_the_bare_address_is_no_failure(guide, app):
    assert app.test_client().get(guide.sender.webhook_url).status_code == 403
    guide.says("webhook", CURRENT)


def test_repeated_requests_write_nothing(connected, empty, meta, clock):
    def call():
        assert meta.post(batch()).status_code == 200
        connected.post_forged()
        connected.handshake("a guess")
        return set(row_versions(empty))

    first = call()
    connected.says("webhook", DONE, "já se comunicou")
    assert call() == first
    clock.shift(timedelta(minutes=2))
    assert {kind for kind, _ in call() - first} == {"refused_request", "refused_handshake"}


def test_a_new_public_address_needs_verifying_again(connected, meta, configure, clock):
    meta.post(batch())
    configure(CRM_BACKEND_PUBLIC_URL="http://localhost:8001")
    connected.says("webhook", CURRENT)


def test_evolution_is_done_once_it_has_the_address_and_undone_when_it_loses_it(empty, evolution):
    guide = Guide.begin(empty, "evolution")
    guide.says("webhook", CURRENT, "mesma máquina")
    guide.post_forged()
    guide.says("webhook", FAILED, "outro segredo do webhook")
    guide.press("webhook")
    guide.says("webhook", DONE, "tem o endereço do portal")
    assert evolution.webhook["headers"]["X-Hook-Secret"] == guide.sender.provider_settings()["webhook_secret"]
    evolution.webhook["url"] = "https://crm.example.com/hook"
    guide.press("check")
    guide.says("webhook", FAILED, "outro programa")
    assert guide.admin.get(f"{guide.path}/verify-token").request.path == guide.path


def test_connecting_from_the_numbers_own_page_counts(empty, evolution):
    guide = Guide.begin(empty, "evolution")
    assert "aceitou o webhook" in words(guide.admin.post(f"/senders/{guide.sender_id}/webhook"))
    guide.says("webhook", DONE)


def test_a_provider_that_refuses_or_fails_says_which(empty, evolution):
    guide = Guide.begin(empty, "evolution")
    evolution.script.extend([(401, {}), (502, b"")])
    guide.press("webhook")
    guide.says("webhook", FAILED, "não aceitou o webhook")
    guide.press("webhook")
    guide.says("webhook", FAILED, "Tente de novo em alguns minutos")


def test_fields_that_the_sync_makes_up_for_raise_no_alarm(live, meta):
    meta.fields = ["messages", "user_preferences", "account_update", "message_template_status_update"]
    live.admin.post(f"/senders/{live.first_sender_id}/test")
    work()
    assert (notices(live), Guide(live).states()["webhook"]) == ([], DONE)


def test_an_override_at_the_portal_is_fine_but_the_apps_other_program_is_asked_about(live, meta):
    meta.overrides[ACCOUNT], meta.callback = meta.callback, "https://other.example/hook"
    live.admin.post(f"/senders/{live.first_sender_id}/test")
    assert live.one(Sender).warning is None
    assert "other.example" in Guide(live).press("webhook").words and "other.example" in meta.callback


@pytest.mark.parametrize("button", ["webhook", "go-live/webhook"])
@pytest.mark.parametrize(("code", "said"), [(100, "não deixou o portal definir"), (2200, "A Meta não verificou")])
def test_a_refused_connection_says_why_and_keeps_the_overrides(live, meta, configure, button, code, said):
    configure(CRM_BACKEND_PUBLIC_URL="https://portal.example.com")
    working = dict.fromkeys(("phone_number", ACCOUNT), meta.callback)
    meta.overrides, meta.callback, answer = dict(working), None, meta.answer
    meta.answer = lambda request: (
        (400, {"error": {"code": code}}) if "callback_url" in request.body else answer(request)
    )
    assert said in words(live.admin.post(f"/senders/{live.first_sender_id}/{button}"))
    assert meta.overrides == working


def test_a_wrong_app_secret_is_named_on_the_senders_page_until_it_is_changed(live, meta):
    meta.app_secret = "reset-at-meta"
    page = words(live.admin.post(f"/senders/{live.first_sender_id}/test"))
    assert "não aceita a chave secreta do app" in page and "não aceita as credenciais" not in page
    Guide(live).says("webhook", FAILED, "a chave secreta não é a do app")
    live.admin.open(f"/senders/{live.first_sender_id}/edit").submit(app_secret="reset-at-meta")
    assert live.one(Sender).warning is None
