from datetime import timedelta

import pytest

from tests.conversations.helpers import listed, path_of, says
from tests.shops.helpers import CENTRE
from tests.support.browser import words
from tests.support.shop import Shop, work

EVENING = timedelta(hours=8)  # From Tuesday's noon.


@pytest.fixture
def shop(new_shop, evolution):
    shop = new_shop(provider="evolution", out_of_hours_answer="A {loja} volta {reabertura}.")
    shop.provision(
        connection={"rb_aces_id": "70", "companies": {"1": CENTRE | {"closed_on": ["2026-10-22", "2026-10-23"]}}}
    )
    return shop


def test_it_goes_only_while_closed_once_in_twelve_hours_and_answers_nobodys_question(shop, evolution, clock):
    for hours in (0, 8, 1, 10, 1.5, 10):  # Noon, 20:00, 21:00, 07:00, 08:30 and 18:30.
        clock.shift(timedelta(hours=hours))
        says(shop, "Chegou?")
        work()
    assert evolution.texts == ["A Loja Centro volta amanhã às 9h.", "A Loja Centro volta hoje às 9h."]
    clock.shift(timedelta(hours=3))
    says(shop, "Alô?")
    work()
    assert evolution.texts[2:] == ["A Loja Centro volta segunda (26/10) às 9h."] and "Alô?" in listed(
        shop.member("staff")
    )


@pytest.mark.parametrize(
    "said",
    [
        {"text": "SAIR"},
        {"text": "VOLTAR"},
        {"text": "cancelar"},
        {"text": "chega"},
        {"age": 3600},
        {"message": {"reactionMessage": {"text": "👍"}}},
    ],
    ids=str,
)
def test_what_gets_none(shop, clock, said):
    clock.shift(EVENING)
    says(shop, **said)
    assert shop.outcomes() == []


def test_none_goes_to_who_opted_out_or_while_staff_are_answering(shop, evolution, clock):
    clock.shift(EVENING)
    for text in ("SAIR", "Chegou?", "Alô?"):
        says(shop, text)
        work()
    says(shop, "Boa noite", who=2, fromMe=True)
    says(shop, "Chegou?", who=2)
    assert shop.outcomes() == [("cancelled", "opted_out")] and evolution.texts == []


def test_one_that_could_not_go_in_time_lapses(shop, evolution, clock):
    shop.provision(senders=[Shop.sender("principal", "evolution", active=False)])
    clock.shift(EVENING)
    says(shop)
    work()
    clock.shift(timedelta(hours=14))
    shop.provision(senders=[Shop.sender("principal", "evolution")])
    work()
    assert shop.outcomes() == [("expired", "too_late")] and "limite de atraso" in words(shop.admin.get(path_of(shop)))


def test_it_is_off_until_an_administrator_turns_it_on(new_shop, evolution, clock):
    shop = new_shop(provider="evolution")
    shop.provision(connection={"rb_aces_id": "70", "companies": {"1": CENTRE}})
    clock.shift(EVENING)
    says(shop)
    tab = shop.admin.open("/conversations/settings", "is_on")
    assert "Não é possível usar {nome}" in tab.submit(is_on="y", text="Oi, {nome}").words
    tab.submit(is_on="y")
    says(shop, who=2)
    work()
    assert evolution.texts == [
        "Olá! A Loja Centro está fechada agora. Voltamos amanhã às 9h e respondemos assim que possível."
    ]
