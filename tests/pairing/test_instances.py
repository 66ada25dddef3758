"""Instances that the portal creates with the operator's global key."""

import pytest

from portal.going_live.queries import SET_UP_WITHIN
from portal.pairing import service
from portal.senders.models import Sender
from tests.pairing.helpers import down_notices
from tests.support.browser import words
from tests.support.evolution import GLOBAL_KEY
from tests.support.providers import API_KEY, HANG_UP
from tests.support.shop import work

pytestmark = pytest.mark.usefixtures("sweeping")

NEW = "/senders/new?provider=evolution"
EXISTING = {"name": "Real", "gap_seconds": "0", "instance": "loja1", "api_key": API_KEY, "webhook_secret": "hook"}


@pytest.fixture(autouse=True)
def _global_key(evolution, configure):
    configure(EVOLUTION_GLOBAL_KEY=GLOBAL_KEY)


def create(shop):
    return shop.admin.open(NEW).submit(name="Real")


def real(shop):
    return shop.one(Sender, Sender.name == "Real")


def created(evolution):
    return [name for name in evolution.instances if name != "loja1"]


def test_the_form_asks_for_no_setting_and_a_double_click_makes_one_instance(shop, evolution):
    tab = shop.admin.open(NEW)
    assert not {"instance", "api_key", "webhook_secret"} & tab.values.keys()
    pages = [tab.submit(name="Real").page for _ in range(2)]
    sender, values = real(shop), real(shop).provider_settings()
    assert {page.request.path for page in pages} == {f"/senders/{sender.id}/pair"}
    assert created(evolution) == [values["instance"]]
    instance = evolution.instances[values["instance"]]
    assert (instance.token, instance.state, instance.webhook["url"]) == (values["api_key"], "close", sender.webhook_url)
    assert (sender.fault, sender.warning) == ("sender_disconnected", None)


def test_the_global_key_only_creates_and_is_not_stored(shop, evolution):
    create(shop).submit()
    work()
    assert [each.path for each in evolution.requests if each.headers["apikey"] == GLOBAL_KEY] == ["/instance/create"]
    assert GLOBAL_KEY not in str(real(shop).provider_settings())
    assert "pertence ao servidor" in words(shop.admin.post(NEW, EXISTING, name="Outro", api_key=GLOBAL_KEY))
    assert len(shop.all(Sender)) == 2


@pytest.mark.parametrize("got_through", [True, False])
def test_a_lost_answer_neither_orphans_nor_duplicates(shop, evolution, got_through):
    evolution.script.append(lambda request: (got_through and evolution.answer(request), HANG_UP)[1])
    tab = create(shop)
    assert "talvez não tenha sido criada" in tab.words and len(created(evolution)) == got_through
    assert "Aguardando o celular" in tab.submit().words
    assert created(evolution) == [real(shop).options["instance"]]


def test_after_a_crash_before_the_call_the_notice_leads_to_where_it_is_created(shop, evolution, clock, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(service, "create_instance", lambda *arguments: 1 / 0)
        shop.admin.open(NEW).submit(name="Real", status=500)
    work()
    assert down_notices(shop) == [], "whoever is pairing it needs no alarm"
    clock.shift(SET_UP_WITHIN)
    work()
    [notice] = down_notices(shop)
    assert "Aguardando o celular" in shop.admin.open(notice["path"]).submit().words
    assert len(created(evolution)) == 1


def test_a_wrong_global_key_is_the_operators_to_mend(shop, evolution, configure):
    configure(EVOLUTION_GLOBAL_KEY="wrong")
    tab = create(shop)
    assert "não está configurado" in tab.words and created(evolution) == []
    configure(EVOLUTION_GLOBAL_KEY=GLOBAL_KEY)
    assert "Aguardando o celular" in tab.submit().words


def test_editing_keeps_the_instance_and_pairing_needs_no_global_key(shop, configure):
    create(shop)
    configure(EVOLUTION_GLOBAL_KEY="")
    before, path = real(shop).provider_settings(), f"/senders/{real(shop).id}"
    tab = shop.admin.open(f"{path}/edit")
    assert "instance" not in tab.values and "Remetente salvo" in tab.submit(gap_seconds="30").words
    assert real(shop).provider_settings() == before
    assert "Aguardando o celular" in words(shop.admin.post(f"{path}/pair"))


def test_an_existing_instance_can_still_be_used(shop, evolution):
    assert "api_key" in shop.admin.open(f"{NEW}&instance=existing").values
    shop.admin.post(NEW, EXISTING)
    assert (real(shop).options, created(evolution)) == ({"instance": "loja1"}, [])


@pytest.mark.parametrize("exists", [True, False])
def test_naming_another_tenants_instance_reaches_nothing(shop, new_shop, evolution, exists):
    create(shop)
    [theirs], other = created(evolution), new_shop()
    if not exists:
        del evolution.instances[theirs]
    evolution.requests.clear()
    other.admin.post(NEW, EXISTING, instance=theirs)
    assert "credenciais" in words(other.admin.post(f"/senders/{real(other).id}/pair"))
    assert {each.headers["apikey"] for each in evolution.requests} == {API_KEY}
    assert [evolution.instances[name].state for name in created(evolution)] == ["close"] * exists


def test_the_guided_path_creates_the_instance_and_comes_to_its_pairing(shop, evolution):
    page = shop.admin.open("/senders/go-live?provider=evolution").submit(name="Real").page
    assert len(created(evolution)) == 1 and real(shop).has_active_agent
    assert "2. Credenciais conferidas Feito" in words(page) and f"/senders/{real(shop).id}/pair" in page.text
    assert "instance" in shop.admin.open("/senders/go-live?provider=evolution&instance=existing").values
