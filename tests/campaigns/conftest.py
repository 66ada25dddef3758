import pytest


@pytest.fixture
def shop(new_shop):
    """With no automation."""
    return new_shop()
