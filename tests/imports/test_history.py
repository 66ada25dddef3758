"""Purchases, prescriptions, shops, RB codes and tags in a file. Today is 20 October 2026."""

import io
import json
from datetime import date
from decimal import Decimal

import pytest

from portal.automations.models import Automation
from portal.automations.views import listing
from portal.contacts.models import Contact, Link
from portal.imports.models import Import
from portal.journeys import passes
from portal.orders.models import Order, Prescription
from portal.privacy import erasure, export
from tests.imports.helpers import HISTORY, REMINDER, counts, exported, purchases, refusals, row, undo
from tests.journeys.helpers import (
    DELIVERY,
    PRESCRIPTION,
    SALE,
    automation,
    decisions,
    due,
    recipes,
    work_at,
)
from tests.shops.helpers import by_shop, limited, make_chain
from tests.support.shop import phone, work


@pytest.fixture
def shop(new_shop):
    return new_shop(automation(PRESCRIPTION, **REMINDER))


def test_a_person_takes_a_row_for_each_purchase(shop, history):
    later = row(
        shop="Loja Sul", bought="10/09/2026", total="80", product="Estojo", issued="", expires="", tags="Lentes"
    )
    history(shop, row(tags="vip, lentes"), later, later)
    contact = shop.one(Contact)
    assert (contact.company_id, contact.company_ids, contact.tags) == ("2", ["2", "1"], ["vip", "lentes"])
    assert purchases(shop) == [("2026-03-31", Decimal("1234.50"), ["Armação"]), ("2026-09-10", 80, ["Estojo"])]
    assert (shop.one(Link).customer_id, shop.one(Prescription).order.total) == ("1", Decimal("1234.50"))
    assert counts(shop, "created merged purchases prescriptions links") == [1, 2, 2, 1, 1]


def test_a_purchase_fires_no_order_trigger_and_only_reminders_ahead_are_scheduled(new_shop, history, clock):
    shop = new_shop(automation(SALE), automation(DELIVERY), automation(PRESCRIPTION, **REMINDER))
    history(shop, row(), row(2, "Enzo Reis", issued="", expires="01/11/2026"), row(3, "Gil Paz", consent=""))
    assert sorted(decisions(shop)) == ["already_past", "enrolled", "no_consent"]
    work_at(clock, "2027-03-01 09:00")
    assert shop.texts() == ["Dora 31/03/2027"]


def test_a_reminder_can_give_the_details_of_its_rows_purchase(new_shop, history, clock):
    text = "{rb.items} por {rb.order_total} em {rb.order_issued_at}, {loja}"
    shop = new_shop(automation(PRESCRIPTION, text, conditions={"items_contain": ["armacao"]}))
    history(shop, row(shop="2"), row(2, "Enzo Reis", product="Estojo"))
    work_at(clock, "2027-03-31 00:00")
    assert shop.texts() == ["Armação por R$ 1.234,50 em 31/03/2026, Loja Sul"]


def test_the_same_file_twice_changes_nothing(shop, history):
    rows = row(tags="vip"), row(bought="01/02/2020", issued="01/02/2020", expires=""), row(2, "Enzo Reis", code="")
    history(shop, *rows)
    before = exported(shop), shop.outcomes(), decisions(shop)
    history(shop, *rows)
    assert counts(shop, "created updated unchanged merged") == [0, 0, 2, 1]
    assert (exported(shop), shop.outcomes(), decisions(shop)) == before


def test_history_joins_the_contacts_that_the_portal_has(shop, bring, history):
    bring(shop, f"Dora Leme;{phone(1)};;S;\n")
    history(shop, row(tags="vip"))
    history(shop, row(tags="VIP, lentes"))
    contact = shop.one(Contact)
    assert (contact.company_ids, contact.tags, due(shop)) == (["1"], ["vip", "lentes"], ["2027-03-01 09:00"])


def test_a_newer_imported_prescription_stops_the_older_ones_reminders_until_it_is_undone(new_shop, history):
    shop = new_shop(automation(PRESCRIPTION, **REMINDER, stop_on_new_prescription=True))
    shop.send(DELIVERY, changes={"customer.name": "Dora Leme", **recipes("2027-01-31", issued_at="2026-01-31")})
    path = history(shop, row())
    assert due(shop) == ["2027-03-01 09:00"]
    undo(shop, path)
    assert due(shop) == ["2027-01-01 09:00"]


def test_no_validity_is_presumed_until_the_uploader_states_one(shop, upload, history):
    history(shop, row(expires=""))
    assert (shop.one(Prescription).expires_on, due(shop)) == (None, [])
    path = upload(shop, row(expires=""), header=HISTORY)
    shop.admin.open(path, "validity_months").submit(validity_months="12")
    work()
    shop.admin.post(f"{path}/confirm")
    work()
    assert (shop.one(Prescription).expires_on, due(shop)) == (date(2027, 3, 31), ["2027-03-01 09:00"])
    undo(shop, path)
    assert (shop.one(Prescription).expires_on, due(shop)) == (None, [])


def test_an_unknown_shop_and_too_many_tags_are_row_errors(shop, history):
    history(shop, row(tags=", ".join(f"a{number}" for number in range(30))))
    history(shop, row(tags="outra"), row(2, "Enzo Reis", shop="Norte"))
    assert refusals(shop) == {
        2: "Com estas etiquetas, o contato passaria do limite",
        3: "“Norte” não é uma das suas lojas",
    }


@pytest.mark.parametrize("for_excel", [False, True])
def test_importing_the_export_changes_nothing_here_and_copies_it_elsewhere(shop, new_shop, bring, history, for_excel):
    history(
        shop,
        row(product="=1+1", tags="lente 1,67, vip"),
        row(expires="30/09/2026"),
        row(2, "Gil", bought="", total="", product="", shop=""),
    )
    shop.send(DELIVERY, who=3, changes=recipes("2027-10-01", "2027-04-01"))
    file = exported(shop, for_excel)
    assert len(file.splitlines()) == 6
    bring(shop, file.encode())
    assert counts(shop, "created updated errors") == [0, 0, 0]
    bring(other := new_shop(), file.encode())
    assert exported(other, for_excel) == file


def test_the_subjects_export_and_erasure_cover_it(shop, history):
    history(shop, row())
    document = json.loads(export.export(shop.db, shop.actor, shop.one(Contact)))
    assert [(each["bought_on"], each["items"][0]["description"]) for each in document["orders"]] == [
        ("2026-03-31", "Armação")
    ]
    assert [each["expires_on"] for each in document["prescriptions"]] == ["2027-03-31"]
    erasure.erase(shop.db, shop.actor, shop.one(Contact))
    work()
    assert (shop.one(Order).items, shop.one(Prescription).expires_on, shop.all(Link), due(shop)) == (None, None, [], [])


class TestCheckPage:
    def test_it_says_what_the_file_will_set_going(self, shop, upload):
        rows = [
            row(1),
            row(2, consent=""),
            row(3, issued="", expires="19/10/2026"),
            row(4, expires="20/10/2027"),
            row(5, expires=""),
        ]
        page = " ".join(shop.admin.get(upload(shop, "".join(rows), header=HISTORY)).text.split())
        assert "2 receitas vencem nos próximos 12 meses; 1 já venceu." in page
        assert "sem consentimento para mensagens: 1" in page and "que ficam sem lembrete: 1" in page
        assert shop.all(Order) == []

    @pytest.mark.parametrize(
        ("automations", "warning"),
        [
            ((), "Nenhuma automação de receita está ativa"),
            ([automation(PRESCRIPTION, "{rb.order_number}")], "{rb.order_number}, que nenhuma"),
        ],
    )
    def test_it_warns_when_no_reminder_will_go(self, new_shop, upload, automations, warning):
        shop = new_shop(*automations)
        assert warning in shop.admin.get(upload(shop, row(), header=HISTORY)).text

    def test_a_correction_of_the_columns_is_remembered_for_the_same_header_here_only(
        self, shop, new_shop, upload, clock
    ):
        header, rows = "Nome;Celular;Até\n", f"Dora Leme;{phone(1)};31/03/2027\n"
        path = upload(shop, rows, header=header)
        assert "31/03/2027" in (page := shop.admin.get(path).text) and "Colunas ignoradas: Até." in page
        assert "Outra coluna já é" in shop.admin.open(path, "column-2").submit({"column-2": "telefone"}).words
        shop.admin.open(path, "column-2").submit({"column-2": "validade_receita"})
        work()
        clock.shift(60)
        assert "com este mesmo cabeçalho" in shop.admin.get(upload(shop, rows, header=header)).text
        upload(shop, rows, header=header.replace("Até", "Fim"))
        upload(other := new_shop(), rows, header=header)
        assert [each.count("prescriptions") for each in (*shop.all(Import), *other.all(Import))] == [1, 1, 0, 0]


class TestLimitedUploader:
    @pytest.fixture
    def chain(self, new_shop):
        chain = make_chain(new_shop, by_shop(PRESCRIPTION, **REMINDER), by_shop(SALE))
        chain.send(SALE, who=7, changes={"customer.name": "Dora Leme", **recipes()})
        return chain

    @staticmethod
    def check(staff, rows):
        file = (io.BytesIO((HISTORY + rows).encode()), "clientes.csv")
        path = staff.post("/contacts/imports", {"file": file, "company_id": "2", "sender_id": ""}).request.path
        work()
        return path

    def test_rows_go_to_their_own_shop_and_no_other(self, chain):
        staff = limited(chain, "staff")
        path = self.check(staff, row(1, shop="") + row(2, "Enzo Reis", shop="1"))
        assert "Centro" not in staff.get(path).text
        staff.post(f"{path}/confirm")
        work()
        assert refusals(chain) == {3: "“1” não é uma das suas lojas"}
        assert [(each.company_id, each.sender.name) for each in chain.pending()] == [("2", "sul")]
        assert "Armação" in staff.get("/contacts/export.csv?history=1").text
        assert "Armação" not in limited(chain, "staff", shops=["1"]).get("/contacts/export.csv?history=1").text

    def test_a_code_tells_nothing_of_another_shops_contact(self, chain):
        staff = limited(chain, "staff")
        path = self.check(staff, row(1, shop="", code="7"))
        pages = staff.get(path).text + staff.get(f"{path}/refused.csv").text
        assert "0007" not in pages and counts(chain, "errors") == [1]


def test_activation_leaves_many_stored_prescriptions_to_the_worker(new_shop, history, monkeypatch):
    monkeypatch.setattr(listing, "ENROLLED_AT_ONCE", 2)
    monkeypatch.setattr(passes.EnrolPrescriptions, "batch", 2)
    shop = new_shop(automation(PRESCRIPTION, **REMINDER, active=False))
    history(shop, *map(row, range(1, 6)), row(6, issued="", expires="01/01/2020"))
    shop.admin.post(f"/automations/{shop.one(Automation).id}/activate", enrol_stored="y", confirmed="yes")
    assert len(shop.pending()) == 2
    work()
    assert due(shop) == ["2027-03-01 09:00"] * 5


def test_results_count_a_purchase_that_has_no_amount(new_shop, history, clock):
    shop = new_shop(automation(SALE))
    shop.send(SALE, changes={"customer.name": "Dora Leme"})
    clock.shift(3 * 24 * 3600)
    history(shop, row(bought="22/10/2026", total=""))
    assert "1 pedido" in shop.admin.get("/results").text
