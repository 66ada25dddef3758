from datetime import UTC, date, datetime

import pytest

from portal.core import clock, retries, text


@pytest.mark.parametrize(
    ("function", "given", "expected"),
    [
        (text.clean, "a\x00b\ud800\n\tç", "ab\n\tç"),
        (text.one_line, " a\r\n \x00 b\x0bc ", "a b c"),
        (text.fold, "D'Ávila,  João", "davila joao"),
        (text.is_email, "ana+loja@example.com.br", True),
        (text.is_email, "ana@example.com\nBcc: x", False),
        (text.is_email, "ana@localhost", False),
    ],
    ids=lambda value: getattr(value, "__name__", ascii(value)),
)
def test_text(function, given, expected):
    assert function(given) == expected


def test_days_are_sao_paulos():
    late_evening = datetime(2026, 10, 21, 2, 59, tzinfo=UTC)
    assert clock.day_of(late_evening) == date(2026, 10, 20)
    assert clock.end_of_day(late_evening) == datetime(2026, 10, 21, 3, tzinfo=UTC)


def test_waits_triple_up_to_an_hour():
    assert [retries.wait_after(failures).seconds for failures in (1, 2, 3, 7, 1000)] == [5, 15, 45, 3600, 3600]
