import pytest

from tests.support.browser import words


@pytest.mark.parametrize("typed", ["101", "9" * 400, "-" + "9" * 400], ids=["just over", "huge", "hugely negative"])
def test_a_whole_number_out_of_range_is_told_the_range_and_kept_as_typed(shop, typed):
    page = shop.admin.post("/senders/limit", daily_message_cap=typed)
    assert "entre 1 e 100" in words(page)
    assert f'value="{typed}"' in page.text
