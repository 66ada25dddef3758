"""The filters behind the opportunities, in a count and in the list of contacts."""

import random

from portal.contacts.models import Contact
from portal.journeys import listing
from portal.journeys.audience import Audience
from portal.visibility.limits import limited_to
from tests.campaigns.helpers import import_rows, row
from tests.contacts.helpers import listed
from tests.contacts.test_list import exported
from tests.opportunities.helpers import day, tangled_history
from tests.support.browser import words


def test_a_count_takes_whom_the_filters_take(shop, new_shop):
    chance, sizes = random.Random(0), set()
    tangled_history(new_shop(), chance, 20)
    tangled_history(shop, chance)
    for _ in range(80):
        values = {
            "companies": chance.choice([["1"], ["2", "3"]]),
            "tags_any": ["VIP"],
            "tags_none": chance.choice([["CONVENIO"], ["ninguém"]]),
            "last_purchase_after": day(-chance.randrange(450, 900, 30)),
            "last_purchase_before": day(-chance.randrange(0, 450, 30)),
            "expiry_from": day(chance.randrange(-150, 90, 15)),
            "expiry_to": day(chance.randrange(90, 300, 15)),
            "no_later_expiry": True,
            "items_contain": ["lentes de contato"],
            "total_at_least": 900,
        }
        audience = Audience(**{name: value for name, value in values.items() if chance.random() < 0.35})
        with limited_to(shop.db, audience.companies if chance.random() < 0.3 else ()):
            expected = len(shop.all(Contact, *audience.conditions(shop.db, shop.id)))
            assert listing.count(shop.db, shop.id, audience) == expected, audience
        sizes.add(expected)
    assert len(sizes) > 20


def test_the_list_its_download_and_tagging_all_agree(shop):
    import_rows(
        shop,
        row(1, "Ana Paz", bought=-300, item="Lente de Contato", total="200,00", expiry=-10),
        row(1, "Ana Paz", bought=-10, item="Armação", total="1.200,00", expiry=300),
        row(2, "Bia Luz", bought=-20, item="LENTE-DE-CONTATO", total="1.000,00", expiry=-20),
        row(3, "Caio Reis", item="Lente de grau", total="999,99"),
    )
    filtered = {
        "items_contain=lente de contato": ["Ana Paz", "Bia Luz"],
        "items_contain=armacao, grau": ["Ana Paz", "Caio Reis"],
        "total_at_least=R$ 1.000,00": ["Ana Paz", "Bia Luz"],
        "items_contain=contato&total_at_least=1000": ["Bia Luz"],
        f"items_contain=contato&such_purchase_before={day(-90)}": ["Ana Paz"],
        f"expiry_to={day(0)}": ["Ana Paz", "Bia Luz"],
        f"expiry_to={day(0)}&no_later_expiry=0": ["Ana Paz", "Bia Luz"],
        f"expiry_to={day(0)}&no_later_expiry=y": ["Bia Luz"],
    }
    for number, (query, names) in enumerate(filtered.items()):
        assert sorted(listed(shop.admin, query)) == sorted(exported(shop.admin, query)) == names, query
        shop.admin.open(f"/contacts/tags?{query}").submit(tags=f"grupo {number}")
        assert sorted(listed(shop.admin, f"tags_any=grupo {number}")) == names, query


def test_an_unreadable_item_or_total_never_widens_the_list(shop):
    shop.send()
    for query in ("total_at_least=muito", "items_contain=***", "items_contain=,"):
        page = shop.admin.get(f"/contacts?{query}")
        assert "data-error-summary" in page.text and "Marina" not in words(page), query
        shop.admin.get(f"/contacts/export.csv?{query}", status=409)
