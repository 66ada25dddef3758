"""The one rule for phones."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.core import phones

PREFIXES = [
    *(
        "{}",
        "({})",
        "0{}",
        "(0{})",
        "00{}",
        "015 {}",
        "0 15 {}",
        "0 (21) {}",
        "(031{})",
        "041 {}",
        "015 0{}",
        "0015 {}",
    ),
    *("(0XX{})", "0xx{}", "0 xx {}", "0(xx){}", "(xx{})", "(0**{})", "55 {}", "55 0{}", "055 {}", "+0{}", "+015 {}"),
    *("+55 {}", "(+55) {}", "+55 0{}", "+55 (0){}", "+55 (0xx{})", "+55 015 {}", "+55 55 {}", "0055 {}", "00 21 55 {}"),
]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_what_is_dialled_before_a_brazilian_number_is_dropped(prefix):
    for area in ("11", "15", "41", "55", "99"):
        for number in ("99999-0102", "9 8888 0102", "8888-0102", "3333.0102", "5555-0102"):
            stored = f"+55{area}{''.join(filter(str.isdigit, number))}"
            assert phones.normalize(f"{prefix.format(area)} {number}") == stored


@pytest.mark.parametrize(
    "written",
    [
        "\u202a+55 41 99999\u20110102\u202c",
        "\u2066(41)\u00a099999\u20140102\u2069",
        "\ufeff41\u202f99999\u22120102\u200b",
        "41 99999\u00ad0102\u200e",
        "\uff0b\uff15\uff15 \uff08\uff14\uff11\uff09 99999\uff0d0102",
        "\t+55 41\n99999-0102 ",
        "4\ufe0f\u20e31\ufe0f\u20e3 99999-0102",
        "41999990102.0",
    ],
)
def test_what_pasting_adds_is_dropped(written):
    assert phones.normalize(written) == "+5541999990102"


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("+1 541 555 0102", "+15415550102"),
        ("\u202a+1 541 555 0102", "+15415550102"),
        ("\n+41 79 555 01 02", "+41795550102"),
        ("+44 7977 123456", "+447977123456"),
        ("0044 7977 123456", "+447977123456"),
        ("351912000112", "+351912000112"),
        ("00351 912 000 112", "+351912000112"),
        ("+5500900000001", "+5500900000001"),
        ("015 41 09999-0102", "+5541099990102"),
    ],
)
def test_other_numbers_keep_their_country(written, stored):
    assert phones.normalize(written) == stored


@pytest.mark.parametrize(
    "written", ["", "99999-0102", "0xx 9999-0102", "41 9xx99-0102", "41 99999-0102 r. 2", "41 99999-0102 / 3333-0102"]
)
def test_what_is_not_one_phone_is_refused(written):
    assert phones.normalize(written) is None


@settings(derandomize=True, max_examples=500)
@given(st.sampled_from(["", "+", "("]), st.text("0159", min_size=10, max_size=15))
def test_any_10_to_15_digits_are_accepted_as_the_contract_says(start, digits):
    assert phones.normalize(start + digits)


@pytest.mark.parametrize(
    "written",
    [
        *("(41) 99999-9999", "(41) 9999-9999", "(00) 00000-0000", "(11) 11111-1111", "(41) 3333-3333"),
        *("(41) 90000-0000", "(41) 98888-8888", "(41) 91234-5678", "(41) 1234-5678", "(41) 12345-6789"),
        *("1234567890", "0123456789", "999999999999999", "015 41 00000-0000", "+351 999 999 999"),
    ],
)
def test_a_filler_is_known(written):
    assert phones.is_filler(phones.normalize(written))


@pytest.mark.parametrize(
    "written",
    [
        *("(41) 99999-0000", "(41) 99999-9998", "(41) 99000-0000", "(41) 3333-0000", "(41) 3000-0000"),
        *("(41) 98888-7777", "(41) 2345-6789", "(99) 99999-1234", "+351 912 345 678", "+852 8888 8888"),
    ],
)
def test_a_memorable_number_is_no_filler(written):
    assert not phones.is_filler(phones.normalize(written))
