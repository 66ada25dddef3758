"""Figures in an organization too large to count at once."""

from datetime import timedelta

import pytest
from pydantic import BaseModel
from sqlalchemy import func, select, update

from portal.contacts.models import Contact
from portal.core import clock as time
from portal.core.database import new_session
from portal.core.settings import settings
from portal.figures import service as figures
from portal.figures.models import StoredFigures
from portal.journeys import listing
from portal.visibility.limits import limit_to
from tests.opportunities.helpers import customer, link, names_in, rows_of, totals
from tests.shops.helpers import limited
from tests.support.browser import words
from tests.support.shop import work

pytestmark = pytest.mark.usefixtures("sweeping")


class Count(BaseModel):
    people: int


class Named(figures.Question[Count]):
    code = "test: named"
    answer_type = Count
    start: str = ""

    def answer(self, session, organization_id):
        if self.start == "broken":
            raise RuntimeError
        theirs = (Contact.organization_id == organization_id) & Contact.name.startswith(self.start)
        return Count(people=session.scalar(select(func.count()).where(theirs)))


class NamedJustNow(Named):
    code = "test: named just now"
    is_kept_ready = False


@pytest.fixture
def large(shop, monkeypatch):
    monkeypatch.setattr(listing, "COUNTED_AT_ONCE", 1)
    customer(shop, "Ana Paz", expires=[-5])
    customer(shop, "Bia Luz", at="2", expires=[0])
    return shop


def ask(shop, question, limit=(), chosen=""):
    """The count, if there is one, and whether another is under way."""
    with new_session() as session:
        limit_to(session, limit, chosen)
        found = figures.ask(session, shop.id, question)
    return found.answer and found.answer.people, found.is_being_counted


def test_a_small_organization_is_answered_at_once_and_stores_nothing(shop):
    customer(shop, "Ana Paz")
    assert ask(shop, Named()) == (1, False)
    assert shop.all(StoredFigures) == []


def test_each_question_organization_and_view_of_the_shops_has_its_own_answer(large, new_shop):
    other = new_shop()
    for name in ("Caio", "Davi", "Eva"):
        customer(other, name)
    asked = [(large, Named()), (large, Named(start="A")), (other, Named()), (large, Named(start="A"), ["2"])]
    asked += [(large, Named(), ["1", "2"]), (large, Named(), ["1", "2"], "2"), (large, Named(), [], "3")]
    assert [ask(*each) for each in asked] == [(None, True)] * 7
    work()
    assert [ask(*each) for each in asked] == [(count, False) for count in (2, 1, 3, 0, 2, 1, 0)]


@pytest.mark.parametrize(("question", "meanwhile"), [(Named(), 2), (NamedJustNow(), None)])
def test_an_old_answer_is_counted_again_when_asked_for(large, clock, question, meanwhile):
    ask(large, question)
    work()
    customer(large, "Caio Reis")
    clock.shift(timedelta(minutes=29))
    assert ask(large, question) == (2, False)
    clock.shift(timedelta(minutes=1))
    assert ask(large, question) == (meanwhile, True)
    work()
    assert ask(large, question) == (3, False)


def test_an_answer_is_counted_each_dawn_until_nobody_asks(large, clock):
    ask(large, Named())
    work()
    customer(large, "Caio Reis")
    clock.shift(timedelta(hours=17))
    work()
    assert (large.one(StoredFigures).answer, large.one(StoredFigures).counted_at) == ({"people": 3}, time.now())
    clock.shift(figures.KEPT_FOR)
    work()
    assert large.all(StoredFigures) == []


def test_a_count_that_fails_blocks_no_other_and_is_due_again_after_its_lease(large, clock):
    ask(large, Named())
    clock.shift(timedelta(seconds=1))
    ask(large, Named(start="broken"))
    with new_session() as session, pytest.raises(RuntimeError):
        figures.count_next(session)
    assert ask(large, Named(start="broken")) == (None, True)
    work()
    assert ask(large, Named()) == (2, False)
    clock.shift(timedelta(seconds=settings().lease_seconds))
    assert len(large.db.scalars(figures.due(time.now())).all()) == 1


def test_an_answer_of_another_shape_is_counted_again(large):
    ask(large, Named())
    work()
    large.db.execute(update(StoredFigures).values(answer={"other": 1}))
    large.db.commit()
    assert ask(large, Named()) == (None, True)
    work()
    assert ask(large, Named()) == (2, False)


def test_the_page_waits_for_the_worker_and_one_count_serves_every_shop(large):
    page = large.admin.get("/opportunities")
    assert "Contando agora" in words(page) and "data-live" in page.text and not rows_of(page)
    assert names_in(large.admin, "/opportunities/people?figure=expired") == ["Ana Paz"]
    work()
    page = large.admin.get("/opportunities")
    assert "Contado em" in words(page) and "data-live" not in page.text
    assert totals(page) == {"expired": 1, "expiring-2026-10": 1}
    assert totals(large.admin.get("/opportunities?shop=1")) == {"expired": 1}

    staff = limited(large, "staff")
    assert not rows_of(staff.get("/opportunities"))
    work()
    assert totals(staff.get("/opportunities")) == {"expiring-2026-10": 1}


def test_a_figure_counted_before_midnight_opens_that_day_s_people(large, clock):
    clock.shift(timedelta(hours=11, minutes=50))
    large.admin.get("/opportunities")
    work()
    clock.shift(timedelta(minutes=20))
    page = large.admin.get("/opportunities")
    assert totals(page)["expired"] == 1
    assert names_in(large.admin, link(rows_of(page)["expired"], "/opportunities/people")) == ["Ana Paz"]
