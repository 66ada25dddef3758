from collections.abc import Sequence
from dataclasses import dataclass

from flask import Blueprint, abort, flash, redirect, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS
from portal.core import clock
from portal.core.database import get_owned
from portal.core.i18n import _
from portal.journeys.sender_limit import limit_of, marketing_share
from portal.numbers import queries, service
from portal.numbers.models import NumberReport
from portal.numbers.queries import Restriction
from portal.numbers.rules import Quality, Tier
from portal.numbers.use import people_reached
from portal.reasons import FAULT_SENTENCES
from portal.senders.models import Sender
from portal.senders.queries import numbers_of_account
from portal.web.fields import flashing_refusals
from portal.web.requests import choice_argument, db
from portal.web.versions import require_version

blueprint = Blueprint("numbers", __name__, url_prefix="/senders")


@dataclass(frozen=True)
class Standing:
    """What a number's page says of it."""

    is_rated: bool
    report: NumberReport | None
    quality: Quality | None
    tier: Tier | None
    restrictions: Sequence[Restriction]
    people_reached: int
    shared_with: Sequence[Sender]
    limit: int | None

    @property
    def marketing_share(self) -> int | None:
        return marketing_share(self.limit) if self.limit else None

    @property
    def failure(self) -> str | None:
        return FAULT_SENTENCES[self.report.fault] if self.report and self.report.fault else None


@blueprint.app_template_global()
def standing_of(sender: Sender) -> Standing:
    numbers = numbers_of_account(db(), sender)
    return Standing(
        queries.is_rated(sender),
        queries.report_on(db(), sender),
        queries.quality_of(db(), sender),
        queries.tier_of(db(), sender),
        queries.restrictions_on(db(), sender),
        people_reached(db(), numbers, clock.now()),
        [each for each in numbers if each is not sender],
        limit_of(db(), sender),
    )


@blueprint.post("/<id:sender_id>/quality")
@allow(ADMINISTRATORS)
def simulate_quality(sender_id: int) -> ResponseReturnValue:
    sender = get_owned(db(), Sender, organization_id(), sender_id)
    if (quality := choice_argument("quality", Quality)) is None:
        abort(400)
    require_version(lambda: str(queries.quality_of(db(), sender)))
    with flashing_refusals():
        service.simulate_quality(db(), actor(), sender, quality)
        if quality is Quality.GREEN:
            flash(_("The simulated quality is high again."), "success")
        else:
            flash(_("Fall simulated. The administrators' notice is under Notifications."), "success")
    return redirect(url_for("senders.show", sender_id=sender_id))
