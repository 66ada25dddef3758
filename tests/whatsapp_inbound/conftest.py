import pytest

from tests.support.shop import Shop
from tests.whatsapp_inbound.hooks import thanks_by_template


@pytest.fixture
def on_meta(new_shop, meta):
    return new_shop(thanks_by_template(), provider="meta")


@pytest.fixture
def on_evolution(new_shop, evolution):
    """Thanks at once, and writes again an hour later."""
    steps = [{"offset_minutes": 0, "text": "Obrigada"}, {"offset_minutes": 60, "text": "Tudo bem?"}]
    return new_shop(Shop.automation("venda_convertida", steps=steps), provider="evolution")
