from collections import defaultdict
from datetime import date, timedelta

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from portal.accounts.guards import allow, organization_id
from portal.accounts.rules import MEMBERS
from portal.core import clock
from portal.core.database import during
from portal.scores import queries
from portal.scores.models import Score
from portal.scores.rules import Tally
from portal.shops.views.filter import filter_by_shop
from portal.web.paging import by_time
from portal.web.requests import date_argument, db, this_page
from portal.whatsapp_inbound.score_replies import HAS_COMMENT, comments_on

blueprint = Blueprint("scores", __name__)
blueprint.add_app_template_global(lambda scores: comments_on(db(), scores), "comments_on")
MONTHS = 12


def _months_until(day: date) -> list[date]:
    """The first day of each, the latest first."""
    months = [day.replace(day=1)]
    while len(months) < MONTHS:
        months.append((months[-1] - timedelta(days=1)).replace(day=1))
    return months


def _span(first: date, last: date) -> clock.Period:
    """From the start of one month to the end of another."""
    return clock.Period(first, (last + timedelta(days=31)).replace(day=1) - timedelta(days=1))


@blueprint.get("/scores")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    filter_by_shop()
    months, counted = _months_until(clock.day_of(clock.now())), queries.counted(db(), organization_id())
    chosen = month if (month := date_argument("month")) in months else None
    year = _span(months[-1], months[0])
    by_month: dict[date, Tally] = defaultdict(Tally)
    by_shop: dict[str | None, Tally] = defaultdict(Tally)
    for (company_id, month), tally in queries.tallies(db(), counted, year).items():
        by_month[month] += tally
        if chosen in (None, month):
            by_shop[company_id] += tally
    listed = counted.where(during(Score.given_at, _span(chosen, chosen) if chosen else year))
    return render_template(
        "scores/index.html",
        months=months,
        chosen=chosen,
        total=sum(by_shop.values(), Tally()),
        by_month=sorted(by_month.items(), reverse=True),
        by_shop=sorted(by_shop.items(), key=lambda pair: (-pair[1].answers, pair[0] or "")),
        page=by_time(listed.where(HAS_COMMENT) if request.args.get("commented") else listed, Score, Score.given_at),
        this_page=this_page,
    )
