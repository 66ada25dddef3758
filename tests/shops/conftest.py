import functools

import pytest

from tests.shops.helpers import make_chain


@pytest.fixture
def new_chain(new_shop):
    return functools.partial(make_chain, new_shop)
