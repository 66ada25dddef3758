"""What arrives after a merge, for the contact that went."""

from datetime import date

import pytest

from portal.contacts.models import Note
from portal.journeys import outcomes
from portal.messages.models import Send
from portal.providers.whatsapp import Fault, Outcome, Result
from portal.reasons import Reason
from portal.whatsapp_inbound.models import Reply
from tests.imports.helpers import HISTORY, row, undo
from tests.journeys.helpers import (
    BIRTHDAY,
    CANCELLATION,
    HOUR,
    PRESCRIPTION,
    REVOCATION,
    SALE,
    add_contact,
    automation,
    due,
    offers,
    recipes,
    standings,
    start_sends,
)
from tests.merging.helpers import merge, path_of, present
from tests.shops.helpers import limited, write_to
from tests.support.shop import phone
from tests.whatsapp_inbound.hooks import post, upsert

BORN = date(1990, 11, 5)
OF_THE_DROPPED_PHONE = {"customer": {"phone": phone(2)}}


@pytest.fixture
def merged(new_shop, clock):
    """Two contacts that RB never named, of which the second's phone went."""
    shop = new_shop(automation(BIRTHDAY))
    for who in (1, 2):
        add_contact(shop, number=phone(who), birth_date=BORN)
    merge(shop, phone=0)
    clock.shift(60)
    return shop


def test_rb_s_revocation_by_the_dropped_phone_stops_the_result(merged):
    merged.send(REVOCATION, 7, changes=OF_THE_DROPPED_PHONE)
    assert (standings(merged)[0], due(merged)) == ("revoked", [])


def test_rb_s_word_on_another_customer_with_the_dropped_phone_is_a_relative_s(merged):
    merged.send()
    merged.send(REVOCATION, 7, changes=OF_THE_DROPPED_PHONE)
    merged.send(who=2, order="200")
    assert (standings(merged)[0], len(present(merged))) == ("granted", 2)


def test_two_new_customers_in_one_batch_do_not_both_become_the_result(merged):
    merged.accept(who=2)
    merged.send(who=7, order="200", changes={"customer.phone": phone(2)})
    assert len(present(merged)) == 2


def test_rb_s_first_event_with_the_dropped_phone_finds_the_result(merged):
    merged.send(who=2, changes={"customer.birth_date": BORN.isoformat()})
    assert (len(present(merged)), due(merged)) == (1, ["2026-11-05 00:00"])


def test_a_refusal_of_offers_in_the_answer_to_a_call_under_way_holds_for_the_result(new_shop):
    shop = new_shop(automation(BIRTHDAY))
    add_contact(shop)
    add_contact(shop, number=phone(2), birth_date=date(1990, 10, 20))
    [call] = start_sends(shop)
    merge(shop, phone=0)
    outcomes.record(shop.db, call, Outcome(Result.NOT_SENT, fault=Fault.OPTED_OUT))
    assert offers(shop)[0] == "refused"


def test_a_limited_person_s_merge_moves_what_they_cannot_see(new_chain):
    chain = new_chain()
    pair = [add_contact(chain, number=phone(who), company_id="2", company_ids=["2"]) for who in (1, 2)]
    chain.db.add(Note(organization_id=chain.id, contact_id=pair[1].id, text="Da rede"))
    assert write_to(chain, "principal", "Oi", who=2).company_id == "1"
    limited(chain, "staff").open(path_of(*pair)).submit(phone=pair[0].id)
    assert {chain.one(model).contact_id for model in (Note, Reply)} == {pair[0].id}


@pytest.mark.parametrize("keeps", [0, 1])
@pytest.mark.parametrize(("bought", "expected"), [("31/03/2026", ["2027-03-31 00:00"]), ("20/10/2026", [])])
def test_a_file_s_prescription_of_another_purchase_outlives_rb_s_order(new_shop, clock, bring, keeps, bought, expected):
    shop = new_shop(automation(PRESCRIPTION))
    bring(shop, row(bought=bought), header=HISTORY)
    shop.send(who=2, changes=recipes("2027-03-31", issued_at="2026-03-31"))
    merge(shop, phone=keeps)
    clock.shift(60)
    shop.send(CANCELLATION)
    assert due(shop) == expected


@pytest.mark.parametrize("keeps", [0, 1])
def test_a_consent_that_a_later_file_repeated_outlives_the_undo_of_the_first(shop, clock, bring, keeps):
    consenting, silent = f"Rui Luz;{phone(1)};;S;\n", f"Bia Luz;{phone(1)};;;\n"
    first = bring(shop, silent + consenting if keeps else consenting + silent)
    clock.shift(60)
    second = bring(shop, consenting)
    clock.shift(60)
    merge(shop)
    undo(shop, first)
    assert standings(shop)[0] == "granted"
    for path in (second, first):
        undo(shop, path)
    assert standings(shop)[0] == "unknown"


@pytest.mark.parametrize("ending", ["staff", "customer"])
def test_a_doubtful_reply_from_a_dropped_phone_that_a_relative_has_holds_the_result(new_shop, evolution, clock, ending):
    shop = new_shop(automation(SALE, "Oferta", HOUR, purpose="marketing"), provider="evolution")
    shop.send(who=2)
    add_contact(shop, number=phone(1))
    merge(shop, phone=0)
    add_contact(shop, name="Rui Luz", number=phone(1))
    post(shop, upsert("vocês mandam muita mensagem"))
    clock.shift(3600)
    assert (start_sends(shop), shop.one(Send).reason) == ([], Reason.STOP_IN_DOUBT)
    if ending == "staff":
        shop.admin.post(f"/replies/{shop.one(Reply).id}/reading", reading="nothing")
    else:
        post(shop, upsert("VOLTAR"))
    assert shop.one(Send).id in [call.send_id for call in start_sends(shop)]
