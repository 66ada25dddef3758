from dataclasses import dataclass
from typing import Any

from flask import Blueprint, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import ColumnElement

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import MEMBERS
from portal.campaigns.reach import may_be_phoned
from portal.contacts.views.filters import arguments_of
from portal.contacts.views.listing import page_of_audience
from portal.core import clock
from portal.figures.service import ask
from portal.journeys import listing
from portal.opportunities import queries, wording
from portal.opportunities.queries import Opportunities
from portal.opportunities.rules import Kind, Opportunity, Tallies, Tally, opportunities_on
from portal.shops.views.filter import remembered_shop, shop_names
from portal.visibility.limits import whole_chain
from portal.web.requests import date_argument, db

blueprint = Blueprint("opportunities", __name__, url_prefix="/opportunities")


@dataclass(frozen=True)
class Figure:
    """An opportunity as a page shows it, for one shop or for all."""

    opportunity: Opportunity
    tallies: Tallies
    shop: str

    @property
    def tally(self) -> Tally:
        return self.tallies.of(self.opportunity.key, self.shop)

    def url(self, endpoint: str) -> str:
        """Figures that were counted on an earlier day open that day's audience."""
        day = None if self.tallies.day == clock.day_of(clock.now()) else self.tallies.day
        return url_for(endpoint, figure=self.opportunity.key, shop=self.shop, day=day)

    @property
    def campaign_url(self) -> str:
        arguments: dict[str, Any] = arguments_of(self.opportunity.audience)
        return url_for("new_campaign.new", ready=self.opportunity.kind.value, shop=self.shop, **arguments)


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    """One answer holds every shop's figures, so the shop filter only picks among them."""
    shop, counted = remembered_shop(), ask(db(), organization_id(), Opportunities())
    figures, by_shop = [], {}
    if tallies := counted.answer:
        opportunities = opportunities_on(tallies.day).values()
        figures = [Figure(each, tallies, shop) for each in opportunities]
        if not shop and len(shop_names()) > 1:
            next_month = [each for each in opportunities if each.kind is Kind.EXPIRING][1]
            compared = [each for each in opportunities if each.kind is not Kind.EXPIRING or each is next_month]
            by_shop = {its_id: [Figure(each, tallies, its_id) for each in compared] for its_id in shop_names()}
    return render_template("opportunities/index.html", counted=counted, figures=figures, by_shop=by_shop, words=wording)


@blueprint.get("/people")
@allow(MEMBERS)
def people() -> ResponseReturnValue:
    return render_template("opportunities/people.html", **_listed())


@blueprint.get("/calls")
@allow(MEMBERS)
def calls() -> ResponseReturnValue:
    return render_template("opportunities/calls.html", **_listed(may_be_phoned(db(), organization_id())))


def _listed(*also: ColumnElement[bool]) -> dict[str, Any]:
    session, scope, shop = db(), organization_id(), remembered_shop()
    day = date_argument("day") or clock.day_of(clock.now())
    opportunity = opportunities_on(day).get(request.args.get("figure", "expired")) or abort(404)
    counted = ask(session, scope, Opportunities())
    tallies = counted.answer if counted.answer and counted.answer.day == day else None
    audience = opportunity.audience.model_copy(update={"companies": (shop,) if shop else actor().company_ids})
    with whole_chain(session):  # The audience names the shops, and a relative's refusal counts at any.
        page = page_of_audience(audience, *also, looks_ahead=opportunity.kind is not Kind.EXPIRED)
    ids = [contact.id for contact in page]
    last_purchases = queries.last_such_purchases if opportunity.kind is Kind.REFILL else listing.last_purchases
    return {
        "figure": Figure(opportunity, tallies or Tallies(day=day), shop),
        "counted": counted,
        "is_counted": tallies is not None,
        "words": wording,
        "page": page,
        "obstacles": queries.obstacles(session, scope, ids),
        "last_purchases": last_purchases(session, audience, ids),
        "expiries": listing.expiries(session, audience, ids),
    }
