import itertools

import pytest

from portal.orders.models import Order
from tests.journeys.helpers import DELIVERY, RELEASE, SALE, items
from tests.support.shop import ago


@pytest.mark.parametrize(
    ("events", "kept"),
    [
        ([(SALE, "Armação Lente Lente"), (RELEASE, "Armação"), (RELEASE, "Estojo")], "Armação Estojo Lente Lente"),
        ([(SALE, "Armação Lente"), (RELEASE, "Estojo"), (DELIVERY, "Armação Multifocal")], "Armação Multifocal"),
        ([(SALE, "Armação"), (DELIVERY, "Lente"), (RELEASE, "Armação")], "Armação Lente"),
        ([(SALE, "Armação"), (DELIVERY, "")], "Armação"),
    ],
)
def test_an_order_keeps_its_latest_whole_list_and_the_releases_since_in_any_order_of_arrival(shop, events, kept):
    for number, arrivals in enumerate(itertools.permutations(enumerate(events))):
        for hour, (kind, listed) in arrivals:
            shop.send(kind, order=str(number), occurred_at=ago(hours=9 - hour), changes=items(*listed.split()))
    assert {" ".join(sorted(item["description"] for item in each.items)) for each in shop.all(Order)} == {kept}
