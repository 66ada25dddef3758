import pytest

from portal.journeys import listing
from tests.results.helpers import History


@pytest.fixture
def past(new_shop):
    return History(new_shop)


@pytest.fixture
def large(monkeypatch):
    """Makes an organization with a contact too large to count at once."""
    monkeypatch.setattr(listing, "COUNTED_AT_ONCE", 0)
