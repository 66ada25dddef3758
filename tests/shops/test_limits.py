"""What a person limited to some shops can do, where shops share a customer, a phone or a number."""

import dataclasses
import re

import pytest
from sqlalchemy import exists, func, select, text, update
from sqlalchemy.orm import aliased

from portal.accounts.models import Affiliation
from portal.audit.models import AuditEntry
from portal.automations.models import Automation
from portal.contacts.models import ConsentEntry, Contact, Link
from portal.dashboard import watch
from portal.journeys.services import automations as automation_service
from portal.messages.models import Run, Send
from portal.messages.states import SendState
from portal.notifications.models import Notification
from portal.orders.models import Order
from portal.providers.whatsapp import Fault
from portal.rb_events import processing
from portal.rb_events.models import Event
from portal.reasons import Reason
from portal.senders.models import Sender
from portal.visibility.limits import limited_to
from portal.whatsapp_inbound.models import Reply
from portal.whatsapp_inbound.queries import UNANSWERED
from tests.journeys.helpers import BIRTHDAY, DAY, REVOCATION, SALE, add_contact, steps, work_at
from tests.shops.helpers import SOUTH, bring, by_shop, contact, limited, through, upload, write_to
from tests.support.browser import count_conversations, count_rows, words
from tests.support.shop import START, phone, work

pytestmark = pytest.mark.usefixtures("sweeping")

DORA = {"customer.name": "Dora Leme", "customer.email": "dora@example.com"}


@pytest.fixture
def chain(new_chain):
    """Dora has bought at the first shop, and has a message pending there."""
    chain = new_chain(by_shop(SALE, steps=steps(0, DAY)), by_shop(BIRTHDAY, offset=600))
    chain.send(order="777", changes=DORA)
    return chain


@pytest.fixture
def staff(chain):
    return limited(chain, "staff")


def test_any_way_of_writing_a_query_is_narrowed(chain):
    chain.send(who=2, EMP_ID="2")
    other, ids = aliased(Order), select(Order.id).cte()
    counts = [
        select(func.count()).where(Order.total > 0),
        select(func.count(other.id)),
        select(func.count()).select_from(ids),
        select(func.count()).select_from(select(Order.id).union(select(other.id)).subquery()),
        select(func.count(Link.id)).where(exists().where(Order.contact_id == Link.contact_id)),
        text("select count(*) from orders"),
    ]
    with limited_to(chain.db, ["2"]):
        chain.db.commit()  # It outlasts a transaction.
        assert [chain.db.scalar(each) for each in counts] == [1] * 6
        assert chain.db.scalar(select(func.count(AuditEntry.id))) == 0
    assert [chain.db.scalar(each) for each in counts] == [2] * 6


def test_a_revocation_at_one_counter_stops_the_messages_of_all(chain, staff):
    chain.send(order="2", EMP_ID="2", changes=DORA)
    staff.post(f"/contacts/{contact(chain).id}/consent", kind="revocation")
    assert chain.pending() == []
    page = words(limited(chain, "staff", ["1"], "Lia Sá").get(f"/contacts/{contact(chain).id}"))
    assert "Não recebe" in page and "Ivo" not in page


def test_a_contact_with_no_shop_is_for_the_unlimited_alone(chain, staff):
    path = f"/contacts/{add_contact(chain, 'Sem Loja', phone(5)).id}"
    staff.get(path, status=404)
    chain.admin.open(f"{path}/edit").submit(company_id="2")
    staff.get(path)
    chain.admin.open(f"{path}/edit").submit(company_id="1")
    staff.get(path, status=404)


def test_entering_a_person_known_elsewhere_shows_none_of_that_history_and_makes_no_copy(chain, staff):
    write_to(chain, "principal", "Segredo")
    page = staff.open("/contacts/new").submit(
        name="dora leme", phone=phone(1), email="x@example.com", birth_date="1990-12-01"
    )
    assert "Contato salvo" in page.words and "Nada aconteceu ainda" in page.words
    assert not re.search("777|Segredo|Centro|principal|RB", page.words)
    dora = contact(chain)
    assert (dora.email, str(dora.birth_date), dora.company_id) == ("dora@example.com", "1990-12-01", "1")
    assert "Já existe" in staff.open("/contacts/new").submit(name="Dora Leme", phone=phone(1)).words


def test_entering_a_relative_does_not_name_the_other_shop_s_customer(chain, staff):
    write_to(chain, "principal", "SAIR")
    page = staff.open("/contacts/new").submit(name="Beto Leme", phone=phone(1))
    assert "Dora" not in page.words and "SAIR" not in page.words and "Não recebe" in page.words


def test_an_import_changes_no_other_shop_s_contact_and_its_undo_takes_back_only_the_entry(chain, staff, clock):
    chain.send(who=2, order="2", changes={"customer.name": "Enzo Reis"})
    clock.shift(60)
    rows = f"Dora Leme;{phone(1)};01/12/1990;S;outra@example.com\nOutro Nome;{phone(2)};;S;\n"
    path = upload(staff, rows)
    check = words(staff.get(path))
    assert "2 a criar 0 a atualizar" in check and "Enzo" not in check and "dora@" not in check

    def people():
        return [
            (each.name, each.email, each.birth_date and each.birth_date.year, each.company_ids)
            for each in chain.all(Contact)
        ]

    before = people()
    staff.post(f"{path}/confirm")
    work()
    assert people() == [
        ("Dora Leme", "dora@example.com", 1990, ["1", "2"]),
        before[1],
        ("Outro Nome", None, None, ["2"]),
    ]
    assert "2 sem alteração" in words(staff.get(upload(staff, rows.replace("outra@", "dora@"))))
    staff.post(f"{path}/undo", confirmed="yes")
    work()
    assert people() == before and "2 removidos" in words(staff.get(path))


@pytest.mark.parametrize("since", ["sale", "import", "entry elsewhere"])
def test_an_undo_leaves_whoever_has_become_a_customer_since(chain, staff, clock, since):
    who, name = (3, "Nova Pessoa") if since == "entry elsewhere" else (1, "Dora Leme")
    chain.admin.post(f"/automations/{chain.all(Automation)[0].id}/deactivate")
    clock.shift(60)
    path = bring(staff, f"{name};{phone(who)};;;\n")
    clock.shift(60)
    if since == "sale":
        chain.send(order="2", EMP_ID="2", changes=DORA)
    elif since == "import":
        bring(staff, f"{name};{phone(who)};;;\n")
    else:
        limited(chain, "staff", ["1"]).open("/contacts/new").submit(name=name, phone=phone(who))
    staff.post(f"{path}/undo", confirmed="yes")
    work()
    assert sorted(contact(chain, who).company_ids) == ["1", "2"]


def test_an_import_by_the_chain_gives_contacts_a_shop_and_stays_the_chain_s(chain, staff):
    path = bring(chain.admin, f"Dora Leme;{phone(1)};;;\nNova Pessoa;{phone(3)};20/10/1990;S;\n")
    assert count_rows(staff.get("/contacts")) == 2 and through(chain)[-1] == ("sul", "sent")
    staff.get(path, status=404)
    assert count_rows(chain.admin.get("/contacts/imports?shop=2")) == 1


def test_on_a_shared_number_a_reply_is_for_the_shop_that_wrote_last(new_chain, clock):
    chain = new_chain(by_shop(SALE), south=SOUTH | {"sender": "principal"})
    chain.send(order="1")
    first = write_to(chain, "principal", "Para o Centro")
    clock.shift(60)
    chain.send(order="2", EMP_ID="2")
    second, stranger = write_to(chain, "principal", "Para a Sul"), write_to(chain, "principal", "Olá", who=9)
    staff = limited(chain, "staff")
    page = words(staff.post(f"/replies/{second.id}", text="Pode vir"))
    assert "Para a Sul" in page and "Pode vir" in page and "Centro" not in page
    assert [each.id for each in chain.all(Reply, UNANSWERED)] == [first.id, stranger.id]
    assert count_conversations(staff.get("/replies/all")) == 1


def test_another_shop_s_customer_who_writes_to_this_number_is_answered_as_a_phone(chain, staff):
    reply = write_to(chain, "sul", "Abrem sábado?")
    page = words(staff.post(f"/replies/{reply.id}", text="Sim"))
    work()
    assert "99999-0001" in page and chain.texts()[-1] == "Sim"
    assert "Dora" not in page + words(staff.get("/messages")) + words(staff.get(f"/messages/{chain.all(Send)[-1].id}"))


def test_a_manager_grants_only_their_own_shops(chain, smtp):
    manager, invitation = limited(chain, "administrator"), {"email": "nova@example.com", "role": "administrator"}
    for shops in ([], ["1"], ["1", "2"]):
        manager.post("/people/new", invitation, company_ids=shops)
        manager.post(f"/people/{manager.id}/shops", company_ids=shops)
    assert [each.company_ids for each in chain.all(Affiliation)] == [["2"]]
    manager.open("/people/new").submit(invitation)
    assert [each.company_ids for each in chain.all(Affiliation)] == [["2"], ["2"]]
    wider = limited(chain, "staff", ["1", "2"])
    manager.get(f"/people/{wider.id}", status=404)


def test_the_chain_keeps_one_administrator_of_all_its_shops(chain):
    own = chain.admin and chain.one(Affiliation)
    limited(chain, "administrator")
    assert "último administrador" in words(chain.admin.post(f"/people/{own.id}/shops", company_ids=["1"]))
    assert "último administrador" in words(chain.admin.get(f"/people/{own.id}/deactivate"))


def test_a_limit_holds_from_the_next_page_and_a_removed_shop_widens_nobody(chain):
    member = limited(chain, "staff", ["1", "2"])
    assert "Dora" in words(member.get("/contacts?shop=1"))
    chain.admin.open(f"/people/{member.id}/shops").submit(company_ids=["2"])
    assert "Dora" not in words(member.get("/contacts"))
    chain.admin.open("/connections/rb").submit(shops="1 = Centro").submit()
    chain.admin.open(f"/people/{member.id}/shops").submit()
    assert "Dora" not in words(member.get("/contacts"))


def test_a_manager_has_automations_of_their_own_and_only_reads_the_chain_s(chain):
    manager, path = limited(chain, "administrator"), f"/automations/{chain.all(Automation)[0].id}"
    assert "Desativar" not in words(manager.get(path))
    manager.post(f"{path}/deactivate", status=403)
    copy = manager.open(path, "duplicate").submit()
    assert "Escolha entre as suas lojas" in copy.submit(company_ids=[]).words
    manager.post(f"/automations/{chain.all(Automation)[-1].id}/activate", confirmed="yes")
    assert [(each.company_ids, each.active) for each in chain.all(Automation)] == [
        ([], True),
        ([], True),
        (["2"], True),
    ]


def test_an_old_message_still_opens_after_its_automation_went_to_other_shops(chain, staff):
    chain.send(who=2, order="2", EMP_ID="2")
    first = chain.all(Automation)[0]
    automation_service.save_automation(
        chain.db, chain.actor, first, dataclasses.replace(first.as_draft(), company_ids=["1"])
    )
    for path in (
        "/messages",
        "/messages/scheduled",
        f"/messages/{chain.pending()[-1].id}",
        f"/contacts/{contact(chain, 2).id}",
    ):
        assert first.name in words(staff.get(path))


def test_a_manager_resends_only_their_own_failures(chain):
    chain.send(who=2, order="2", EMP_ID="2")
    chain.db.execute(update(Send).where(Send.state == "sent").values(state="failed", reason="refused"))
    chain.db.commit()
    limited(chain, "administrator").open("/messages/failed/resend?cause=refused").submit()
    assert [send.company_id for send in chain.all(Send, Send.kind == "resend")] == ["2"]


def test_notices_and_the_summary_count_each_administrator_s_own_shops(new_chain, smtp, clock):
    chain = new_chain(by_shop(SALE, "{link_avaliacao}"))
    boss, centre, south = chain.admin, limited(chain, "administrator", ["1"]), limited(chain, "administrator")

    def inbox(visitor):
        return words(visitor.get("/notifications"))

    chain.rotate()
    for who in (1, 2):
        chain.send(who=who, order=str(who))
    work()
    assert "Até agora" in inbox(centre) and "link" not in inbox(south)
    chain.send(who=3, order="3", EMP_ID="2")
    work_at(clock, "2026-10-21 08:00")
    assert [re.findall(r"avaliação de uma loja: (\d)", inbox(each)) for each in (boss, centre, south)] == [
        ["3"],
        ["2"],
        ["1"],
    ]
    assert inbox(south).count("Até agora: 1.") == 1
    assert ["segredo" in inbox(each) for each in (boss, centre, south)] == [True, False, False]


def test_what_one_was_told_of_the_whole_chain_is_hidden_once_one_is_limited(chain, smtp):
    former = limited(chain, "administrator", [], "Ex Geral")
    chain.admin.get("/")
    chain.rotate()
    assert "segredo" in words(former.get("/notifications"))
    chain.admin.post(f"/people/{former.id}/shops", company_ids=["2"])
    assert "segredo" not in words(former.get("/notifications"))


def test_a_manager_hears_of_their_number_being_down(chain, smtp, clock):
    manager = limited(chain, "administrator")
    south = chain.one(Sender, Sender.name == "sul")
    south.fault, south.down_since = Fault.DISCONNECTED, START
    chain.db.commit()
    chain.accept(who=2, order="2", EMP_ID="2")
    processing.process_batch(chain.db, chain.id)
    watch.report_troubles(chain.db)
    label = "Mensagens retidas enquanto o número está fora do ar"
    assert f"{label} 1" in words(manager.get("/")) and label in words(manager.get("/notifications"))
    assert label not in words(chain.admin.get("/"))


def block(chain, who, company_id, **contact_fields):
    for name in ("Caio", "Bia"):
        add_contact(chain, name, phone(who), **contact_fields)
    chain.send(who=who, order=str(who), EMP_ID=company_id)
    return f"/events/{chain.all(Event)[-1].id}"


def test_a_manager_cannot_settle_an_ambiguity_among_contacts_that_they_do_not_see(chain):
    manager, path = limited(chain, "administrator"), block(chain, 5, "2", company_ids=["1"])
    page = words(manager.post(f"{path}/contact", contact="new"))
    assert "Só um administrador de toda a rede" in page and "Caio" not in page and len(chain.all(Contact)) == 3


def test_a_manager_s_incident_ends_whatever_goes_on_at_another_shop(chain, smtp, clock):
    manager = limited(chain, "administrator")
    block(chain, 4, "1")
    for who in (5, 6):
        path = block(chain, who, "2", company_ids=["2"])
        work()
        manager.post(f"{path}/contact", contact="new")
        work()
        clock.shift(3 * 3600)
        work()
    assert words(manager.get("/notifications")).count("Eventos do RB") == 2


def test_a_notice_opens_what_it_counted_whatever_the_filter(chain, smtp):
    chain.admin.get("/contacts?shop=1")
    block(chain, 5, "2")
    work()
    notice = chain.all(Notification, Notification.type == "events_blocked")[0]
    assert count_rows(chain.admin.post(f"/notifications/{notice.id}/open")) == 1


def test_an_answer_by_the_chain_clears_the_conversation_for_both_shops(new_chain, clock):
    chain = new_chain(by_shop(SALE), south=SOUTH | {"sender": "principal"})
    for company_id in "12":
        chain.send(order=company_id, EMP_ID=company_id)
        reply = write_to(chain, "principal", "Pergunta")
        clock.shift(60)
    chain.admin.post(f"/replies/{reply.id}", text="Resposta")
    assert [count_conversations(chain.admin.get(f"/replies?shop={each}")) for each in "12"] == [0, 0]


def test_a_greeting_is_not_resent_as_another_shop_s(chain, clock):
    born, manager = {"customer.birth_date": "1990-10-20"}, limited(chain, "administrator")
    chain.send(who=2, order="2", EMP_ID="2", changes=born)
    greeting = chain.one(Send, Send.run.has(Run.order_id.is_(None)), Send.state == "sent")
    greeting.close(SendState.FAILED, Reason.REFUSED, START)
    chain.db.commit()
    clock.shift(60)
    chain.send(who=2, order="3", changes=born)
    refused = manager.post(f"/messages/{greeting.id}/resend", confirmed="yes", status=None)
    manager.post("/messages/failed/resend?cause=refused", confirmed="1")
    assert "Só um administrador de toda a rede" in words(refused) and chain.all(Send, Send.kind == "resend") == []


def test_a_revocation_that_the_chain_attached_is_no_longer_loose_at_its_shop(chain, staff):
    chain.send(REVOCATION, who=99, EMP_ID="2")
    assert count_rows(staff.get("/contacts/revocations")) == 1
    chain.admin.post(f"/contacts/revocations/{chain.all(ConsentEntry)[-1].id}/{contact(chain).id}", confirmed="yes")
    assert count_rows(staff.get("/contacts/revocations")) == 0


def test_a_note_stays_at_the_shop_where_it_was_written(chain, staff):
    chain.send(order="2", EMP_ID="2", changes=DORA)
    author, path = limited(chain, "staff", ["1"]), f"/contacts/{contact(chain).id}"
    author.post(f"{path}/consent", kind="revocation", note="Brigou no Centro")
    chain.admin.post(f"/people/{author.id}/shops", company_ids=["2"])
    assert "Brigou" not in words(staff.get(path)) and "Brigou" in words(limited(chain, "viewer", ["1"]).get(path))


def test_a_revocation_s_page_does_not_count_another_shop_s_messages(chain, staff):
    chain.send(REVOCATION, EMP_ID="2")
    path = f"/events/{chain.all(Event)[-1].id}"
    assert "Interrompeu" in words(chain.admin.get(path)) and "Interrompeu" not in words(staff.get(path))


@pytest.mark.parametrize("company_id", ["2", "d'Or \\ 5% & :x"])
def test_a_search_finds_the_shop_s_own_by_the_start_of_any_word(chain, company_id):
    chain.provision(connection={"rb_aces_id": "70", "companies": {company_id: "Outra"}})
    add_contact(chain, "Dora D'Ávila 2", phone(2), company_ids=["1", company_id])
    staff = limited(chain, "staff", [company_id])
    found = [
        count_rows(staff.get(f"/contacts?q={typed}")) for typed in ("dor", "davi+d", "leme", "ora", "dora+2", "lia+2")
    ]
    assert found == [1, 1, 0, 0, 1, 0]
