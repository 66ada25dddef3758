import pytest

from portal.accounts import queries
from tests.support.people import account, address


@pytest.fixture
def two(shop, new_shop):
    """One person who administers two shops, with the first selected. `select(shop)` switches, as another tab would."""
    first, second, email = shop, new_shop(name="Ótica Boreal"), address(shop, "administrator")
    admin = first.admin
    second.provision(users=[{"email": email, "name": "Ana", "role": "administrator"}])
    ids = {each.organization_id: each.id for each in queries.affiliations_of(shop.db, account(shop.db, email).id)}
    first.affiliation_id, second.affiliation_id = ids[first.id], ids[second.id]
    admin.select = lambda shop: admin.post(f"/affiliations/{shop.affiliation_id}/select")
    return admin, first, second
