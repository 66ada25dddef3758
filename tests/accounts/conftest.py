import pytest

from tests.support.people import address, system_administrator


@pytest.fixture
def staff(shop):
    return shop.member("staff")


@pytest.fixture
def email(shop, staff):
    return address(shop, "staff")


@pytest.fixture
def root(app, db, clock):
    return system_administrator(app, db)
