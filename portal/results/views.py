from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from portal.accounts.guards import allow, organization_id
from portal.accounts.rules import MEMBERS
from portal.automations.queries import automations_of
from portal.connections.queries import shops_of
from portal.orders.variables import money
from portal.results import queries as results
from portal.web.period import LENGTHS, days_argument, recent_period
from portal.web.requests import db, text_argument

blueprint = Blueprint("results", __name__)


@blueprint.get("/results")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    period, shop, days = recent_period(), text_argument("shop"), days_argument("within", results.USUAL_DAYS)
    found = results.results_of(db(), organization_id(), period, shop, days)
    archived = [each for each in automations_of(db(), organization_id(), archived=True) if each.id in found]
    return render_template(
        "results/index.html",
        rows=[
            (each, found.get(each.id, results.Result())) for each in automations_of(db(), organization_id()) + archived
        ],
        shops=shops_of(db(), organization_id()),
        period=period,
        shop=shop or None,
        days=days,
        lengths=LENGTHS,
        money=money,
    )
