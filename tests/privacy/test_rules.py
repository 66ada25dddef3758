import pytest

from portal.privacy.rules import Marks, clues_in, mentions, spellings


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["MARINA LÓPES", "no phone"], True),
        (["", "(41) 9999-0001"], True),
        (["Dona Marina", "Lopes Filha"], True),
        (["0 15 41 9.9999–0001 2"], True),
        (["M.", "Casa@Example.com"], True),
        (["M.", "outracasa@example.com"], False),
        (["Davi Lopes", "41999990001", "casa@example.com"], False),
        (["Marina Lopeson", "41999990002"], False),
        (["9999", "0001"], False),
    ],
)
def test_free_text_is_the_persons_unless_it_is_a_relatives(cells, expected):
    person, relatives = Marks(), Marks()
    person.learn("Marina Lopes", "+5541999990001", "casa@example.com")
    relatives.learn("Davi Lopes", "+5541999990001")
    assert mentions(cells, person, relatives) is expected
    assert not expected or any(each <= clues_in(cells) for each in person.clues), "the index would miss it"


def test_only_a_mobile_has_a_second_spelling():
    assert spellings(["+5541999990001", "+554133330000"]) == {"+5541999990001", "+554199990001", "+554133330000"}


def test_a_filler_marks_nobody():
    (marks := Marks()).learn("Dora Leme", "+5541999999999")
    assert not marks.phone_is_in("Enzo Reis;(41) 99999-9999")
