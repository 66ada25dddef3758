from datetime import date, timedelta

import pytest

from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core.errors import RefusedError
from portal.journeys.models import Decision, Diagnostic
from portal.journeys.services import contacts as contact_service
from portal.journeys.services import manual
from portal.messages.models import Send
from tests.journeys.helpers import (
    BIRTHDAY,
    CANCELLATION,
    DAY,
    DELIVERY,
    HOUR,
    PRESCRIPTION,
    RELEASE,
    SALE,
    add_contact,
    automation,
    count_statements,
    decisions,
    edit,
    items,
    process,
    recipes,
    start_sends,
    steps,
    work_at,
)
from tests.support.browser import words
from tests.support.shop import ago, phone, work
from tests.whatsapp_inbound.hooks import post, upsert


def second_step_if(trigger=SALE, options=None, **conditions):
    journey = steps(0, HOUR, 2 * HOUR)
    journey[1]["conditions"] = conditions
    return automation(trigger, steps=journey, **options or {})


def tag(shop, *tags):
    contact_service.set_tags(shop.db, shop.actor, shop.all(Contact)[0], tags)


def finish(shop, clock):
    clock.shift(timedelta(hours=3))
    work()
    return shop.texts()


@pytest.mark.parametrize(
    ("conditions", "refusal"),
    [
        ({"items_contain": ["óculos de sol", "LENTE DE CONTATO"]}, None),
        ({"items_contain": ["armacao"], "items_lack": ["multifocal"]}, None),
        ({"items_contain": ["1,67"]}, None),
        ({"items_contain": ["contato armação"]}, "Nenhum item do pedido contém “contato armação”."),
        ({"items_lack": ["sol", "Armacão"]}, "Um item do pedido contém “sol” ou “Armacão”."),
        ({"total_at_least": "1234.50", "total_below": 1234.51}, None),
        ({"total_at_least": "1234.51"}, "O total do pedido é menor que R$ 1.234,51."),
        ({"total_below": "1.234,50"}, "O total do pedido é de R$ 1.234,50 ou mais."),
        ({"tags_any": ["convenio", "outra"], "tags_none": ["vip"]}, None),
        ({"tags_any": ["conv"]}, "O contato não tem a etiqueta “conv”."),
        ({"items_contain": ["lente"], "tags_none": ["CONVÊNIO"]}, "O contato tem a etiqueta “CONVÊNIO”."),
    ],
)
def test_all_conditions_must_hold_on_entry_and_the_reason_names_the_one_that_did_not(new_shop, conditions, refusal):
    shop = new_shop(automation(SALE, conditions=conditions))
    contact = add_contact(shop, tags=["Convênio"])
    shop.send(changes=items("Lente de  Contato mensal", "Armação 1.67"))
    assert shop.texts() == ([] if refusal else ["Oi"])
    edit(shop, conditions={})  # The page says what held then.
    for path in (f"/contacts/{contact.id}", f"/events/{shop.one(Decision).event_id}"):
        assert (refusal or "Entrou na automação") in words(shop.admin.get(path))


def test_a_step_s_condition_is_judged_when_it_is_due_and_the_run_goes_on(new_shop, clock):
    shop = new_shop(second_step_if(options={"conditions": {"tags_none": ["vip"]}}, tags_none=["vip"]))
    shop.send()
    waiting = f"/messages/{shop.all(Send)[1].id}"
    assert "Só sai se o contato não tem a etiqueta “vip”" in words(shop.admin.get(waiting))
    tag(shop, "VIP")
    assert finish(shop, clock) == ["Passo 1", "Passo 3"]
    assert "a jornada continua. O contato tem a etiqueta “vip”." in words(shop.admin.get(waiting))


@pytest.mark.parametrize(
    ("reply", "is_skipped"),
    [
        ({"text": "Obrigada!"}, True),
        ({"jid": "554199990001@s.whatsapp.net"}, True),
        ({"message": {"audioMessage": {"seconds": 3}}}, True),
        ({"message": {"reactionMessage": {"text": "👍"}}}, False),
        ({"jid": "5541999990002@s.whatsapp.net"}, False),
        ({"age": 3600}, False),
    ],
)
def test_unless_replied_counts_what_that_phone_wrote_since_the_first_message(
    new_shop, evolution, clock, reply, is_skipped
):
    shop = new_shop(second_step_if(unless_replied=True), provider="evolution")
    post(shop, upsert("Bom dia"))
    clock.shift(0.5)  # The provider's time for a prompt reply then lies before the message's own.
    shop.send()
    post(shop, upsert(**reply))
    assert ("Passo 2" not in finish(shop, clock)) is is_skipped


def test_a_reply_to_another_organization_counts_for_nothing(new_shop, evolution, clock):
    shop, other = new_shop(second_step_if(unless_replied=True)), new_shop(provider="evolution")
    shop.send()
    post(other, upsert())
    assert "Passo 2" in finish(shop, clock)


def test_a_reply_to_the_first_release_spares_the_reminder_of_the_second(new_shop, evolution, clock):
    shop = new_shop(second_step_if(RELEASE, {"skip_repeats": True}, unless_replied=True), provider="evolution")
    shop.send(RELEASE)
    clock.shift(60)
    post(shop, upsert("Passo amanhã"))
    clock.shift(600)
    shop.send(RELEASE)
    assert finish(shop, clock) == ["Passo 1", "Passo 3"]


@pytest.mark.parametrize(
    ("events", "is_skipped"),
    [
        ([(SALE, {"order": "2"})], True),
        ([(SALE, {"order": "2"}), (CANCELLATION, {"order": "2"})], False),
        ([(SALE, {"order": "2", "occurred_at": "2026-10-01T12:00:00-03:00"})], False),
        ([(SALE, {"order": "2", "who": 2, "changes": {"customer.phone": phone(1), "customer.name": "Rui"}})], False),
        ([(SALE, {})], False),
    ],
    ids=["another", "cancelled", "earlier", "a relative's", "its own"],
)
def test_unless_bought_counts_the_contact_s_other_standing_sales_since(new_shop, clock, events, is_skipped):
    shop = new_shop(second_step_if(DELIVERY, unless_bought=True))
    shop.send(DELIVERY)
    clock.shift(60)
    for kind, fields in events:
        shop.send(kind, **fields)
    assert ("Passo 2" not in finish(shop, clock)) is is_skipped


def test_a_step_waits_for_an_acknowledged_sale_that_would_skip_it(new_shop, clock):
    shop = new_shop(second_step_if(DELIVERY, unless_bought=True))
    shop.send(DELIVERY)
    clock.shift(timedelta(hours=1))
    shop.accept(SALE, order="2")
    assert (start_sends(shop), shop.outcomes()[1]) == ([], ("scheduled", "event_pending"))
    work()
    assert shop.outcomes()[1] == ("cancelled", "step_skipped")


def test_a_person_s_resend_is_not_skipped(new_shop, evolution, clock):
    shop = new_shop(second_step_if(options={"skip_repeats": True}, unless_replied=True), provider="evolution")
    shop.send()
    clock.shift(timedelta(hours=1))
    evolution.script.append((400, {"response": {"message": [{"exists": False}]}}))
    work()
    post(shop, upsert("Não recebi"))
    manual.resend(shop.db, shop.actor, shop.all(Send)[1])
    work()
    assert shop.texts() == ["Passo 1", "Passo 2"]


def test_a_birthday_follows_the_tags_until_it_has_begun(new_shop, clock):
    shop = new_shop(automation(BIRTHDAY, steps=steps(9 * HOUR, DAY + 9 * HOUR), conditions={"tags_any": ["vip"]}))
    add_contact(shop, birth_date=date(1990, 10, 25))
    assert (decisions(shop), shop.pending()) == (["condition_unmet"], [])
    tag(shop, "vip")
    tag(shop)
    assert {send.explanation.partition(". ")[2] for send in shop.all(Send)} == {"O contato não tem a etiqueta “vip”."}
    tag(shop, "vip")
    work_at(clock, "2026-10-25 09:00")
    tag(shop)
    work_at(clock, "2026-10-26 09:00")
    assert (shop.texts(), shop.pending()) == (["Passo 1", "Passo 2"], [])


def test_no_expiry_is_owed_for_a_prescription_that_the_conditions_leave_out(new_shop):
    shop = new_shop(automation(PRESCRIPTION, conditions={"items_contain": ["multifocal"]}))
    shop.send(DELIVERY, changes=recipes(None))

    def is_owed():
        return bool(shop.all(Diagnostic, Diagnostic.resolved_at.is_(None)))

    assert not is_owed()
    for text, expected in (("lente", True), ("multifocal", False)):
        edit(shop, conditions={"items_contain": [text]})
        assert is_owed() is expected


def test_conditions_cost_a_fixed_number_of_queries_for_a_batch(new_shop, clock):
    def statements(people):
        shop = new_shop(second_step_if(options={"skip_repeats": True}, unless_replied=True, unless_bought=True))
        for who in range(people):
            shop.accept(who=who, order=str(who), occurred_at=ago(minutes=90))
        process(shop)
        return count_statements(lambda: start_sends(shop))

    assert statements(8) == statements(2)


@pytest.mark.parametrize(
    ("trigger", "conditions", "why"),
    [
        (SALE, {"item_contains": ["a"]}, "Não existe uma condição chamada item_contains"),
        (SALE, {"unless_replied": True}, "só vale para uma mensagem"),
        (BIRTHDAY, {"total_below": 10}, "precisa de um pedido"),
        *((SALE, {"items_contain": each}, "de 1 a 20 textos") for each in ([], ["+"], [1], True, ["a" * 81])),
        *((SALE, {"total_below": each}, "valor em reais") for each in ("-1", "1,2,3", "dez", True, "0.125", 1e30)),
    ],
)
def test_a_condition_that_cannot_work_is_refused_by_name(shop, trigger, conditions, why):
    with pytest.raises(RefusedError, match=why):
        shop.provision(automations=[automation(trigger, conditions=conditions)])
    assert len(shop.all(Automation)) == 1


def test_a_file_turns_nothing_on_by_itself_and_each_trigger_has_its_purpose(new_shop):
    triggers = (SALE, RELEASE, DELIVERY, PRESCRIPTION, BIRTHDAY)
    shop = new_shop(*(second_step_if(each, unless_replied=False) for each in triggers))
    stored = shop.all(Automation)
    assert [each.purpose for each in stored] == ["service"] * 3 + ["marketing"] * 2
    assert not any(each.skip_repeats or each.latest_step_only or each.steps[1].conditions for each in stored)


@pytest.mark.parametrize("arrivals", [(SALE, None, DELIVERY), (SALE, DELIVERY), (DELIVERY, None, SALE)])
def test_a_sale_enters_on_its_own_items_and_total_in_any_order_and_batching(new_shop, arrivals):
    shop = new_shop(automation(SALE, conditions={"items_contain": ["multifocal"], "total_at_least": 1000}))
    told = {
        SALE: items("Multifocal") | {"occurred_at": ago(hours=1)},
        DELIVERY: items("Armação") | {"order.total_amount": 5},
    }
    for kind in arrivals:
        shop.accept(kind, changes=told[kind]) if kind else work()
    work()
    assert shop.texts() == ["Oi"]


def test_a_birthday_s_refusal_is_noted_again_when_another_condition_fails(new_shop):
    shop = new_shop(automation(BIRTHDAY, conditions={"tags_any": ["vip"], "tags_none": ["devedor"]}))
    add_contact(shop, birth_date=date(1990, 10, 25))
    for tags in (["novo"], ["vip", "devedor"], ["devedor", "vip"]):
        tag(shop, *tags)
    assert [each.condition for each in shop.all(Decision)] == [{"tags_any": ["vip"]}, {"tags_none": ["devedor"]}]


def test_activation_says_that_stored_prescriptions_must_meet_the_conditions(new_shop):
    shop = new_shop(automation(SALE), automation(PRESCRIPTION, active=False, conditions={"items_contain": ["sol"]}))
    shop.send(DELIVERY)
    asked = shop.admin.open(f"/automations/{shop.all(Automation)[1].id}/activate")
    assert "Só entram as que atenderem" in asked.words
    asked.submit()
    assert (shop.pending(), decisions(shop)[-1]) == ([], "condition_unmet")
