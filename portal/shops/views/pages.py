"""The list of shops, and each one's page."""

from functools import partial

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from portal.accounts.guards import actor, allow, organization_id
from portal.accounts.rules import ADMINISTRATORS, MEMBERS
from portal.automations import queries as automations
from portal.automations.gaps import gaps_of_shop
from portal.automations.preview import template_warning
from portal.core import clock
from portal.core.database import get_owned
from portal.core.errors import RefusedError
from portal.core.i18n import _, ngettext
from portal.journeys.services import shops as shop_service
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.shops import queries
from portal.shops.forms import DAY_NAMES, ShopForm
from portal.shops.models import Shop
from portal.shops.views.filter import shop_names
from portal.web.pages import confirmation_page, confirmed, done
from portal.web.requests import db
from portal.web.versions import editing

blueprint = Blueprint("shops", __name__, url_prefix="/shops")
blueprint.add_app_template_global(shop_names)
CLOSED_DAYS_SHOWN = 8


def _shop(shop_id: int) -> Shop:
    shop = get_owned(db(), Shop, organization_id(), shop_id)
    return abort(404) if shop.removed_at else shop


def _gaps(shops: list[Shop]) -> dict[Shop, list[str]]:
    """What each shop lacks for the active automations."""
    _held = automations.load_senders(db(), organization_id())
    active = [each for each in automations.automations_of(db(), organization_id()) if each.active]
    return {shop: gaps_of_shop(shop, active) for shop in shops}


@blueprint.get("")
@allow(MEMBERS)
def index() -> ResponseReturnValue:
    shops = sorted(queries.shops_by_id(db(), organization_id()).values(), key=lambda shop: bool(shop.archived_at))
    return render_template("shops/index.html", shops=shops, gaps=_gaps(shops))


@blueprint.get("/<id:shop_id>")
@allow(MEMBERS)
def show(shop_id: int) -> ResponseReturnValue:
    shop, today = _shop(shop_id), clock.day_of(clock.now())
    closed = [(day, name) for day, name in shop.closed.within([today.year, today.year + 1]).items() if day >= today]
    return render_template(
        "shops/show.html", shop=shop, gaps=_gaps([shop])[shop], day_names=DAY_NAMES, closed=closed[:CLOSED_DAYS_SHOWN]
    )


@blueprint.route("/<id:shop_id>/edit", methods=["GET", "POST"])
@allow(ADMINISTRATORS, in_own_shops=True)
def edit(shop_id: int) -> ResponseReturnValue:
    shop = _shop(shop_id)
    form = editing(partial(ShopForm, shop, None if actor().company_ids else senders_of(db(), organization_id())))
    warning = None
    if form.validate_on_submit():
        warning = _template_warning(shop, form.draft().sender_id)
        with form.showing_refusals():
            if warning and not form.without_templates.data:
                raise RefusedError(warning, field="sender_id")
            shop_service.save_shop(db(), actor(), shop, form.draft())
            return done(_("Shop saved."), url_for(".show", shop_id=shop_id))
    return render_template("shops/edit.html", shop=shop, form=form, day_names=DAY_NAMES, lacks_templates=warning)


def _template_warning(shop: Shop, sender_id: int | None) -> str | None:
    """Names the shop's messages that its new number could not deliver."""
    if sender_id is None or sender_id == shop.sender_id:
        return None
    using = (each for each in automations.automations_of(db(), organization_id()) if each.active and each.shop_sender)
    steps = ((each, step) for each in using if each.covers(shop.company_id) for step in each.steps)
    return template_warning(steps, get_owned(db(), Sender, organization_id(), sender_id))


@blueprint.route("/<id:shop_id>/archive", methods=["GET", "POST"])
@allow(ADMINISTRATORS)
def archive(shop_id: int) -> ResponseReturnValue:
    shop, its_page = _shop(shop_id), url_for(".show", shop_id=shop_id)
    if confirmed():
        shop_service.set_archived(db(), actor(), shop, True)
        return done(_("The shop was archived."), its_page)
    pending = shop_service.count_stopped_by_archiving(db(), shop)
    return confirmation_page(
        _("Archive “%(name)s”?", name=shop.name),
        ngettext("%(num)d pending message will be cancelled.", "%(num)d pending messages will be cancelled.", pending),
        _(
            "Its orders start no more journeys, so let its customers collect their glasses first. They get no "
            "birthday greeting until they buy at another shop, or are given one."
        ),
        _("Its history stays, and RB's revocations and cancellations for it still arrive."),
        action=_("Archive"),
        back=its_page,
    )


@blueprint.post("/<id:shop_id>/reopen")
@allow(ADMINISTRATORS)
def reopen(shop_id: int) -> ResponseReturnValue:
    shop_service.set_archived(db(), actor(), _shop(shop_id), False)
    message = _("The shop is open again. Birthdays come back; the cancelled messages about orders do not.")
    return done(message, url_for(".show", shop_id=shop_id))
