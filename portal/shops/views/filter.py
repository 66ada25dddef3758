"""The shop filter. A choice made on one list holds on the next, until it is cleared."""

from flask import abort, g, request, session
from werkzeug.datastructures import ImmutableMultiDict

from portal.accounts.guards import actor
from portal.accounts.rules import REMEMBERED_SHOP
from portal.connections.rules import MAX_ID_LENGTH
from portal.core.text import one_line
from portal.shops.queries import shops_of
from portal.visibility.limits import limit_to
from portal.web.requests import db


def shop_names() -> dict[str, str]:
    """The person's shops, by `EMP_ID`."""
    if "shop_names" not in g:
        scope = actor().scope
        g.shop_names = shops_of(db(), scope) if scope else {}
    names: dict[str, str] = g.shop_names
    return names


def stated_shop() -> str:
    """The shop that the address names, if any. Somebody else's does not exist."""
    if (shop := one_line(request.args.get("shop", ""))[:MAX_ID_LENGTH]) and not actor().reaches([shop]):
        abort(404)
    return shop


def remembered_shop() -> str:
    """The stated shop, or else the last one chosen. The page's links and filters then take it as stated."""
    remembered = session.get(REMEMBERED_SHOP)
    if "shop" in request.args:
        chosen = [actor().affiliation_id, stated_shop()]
        if chosen != remembered and "X-Requested-With" not in request.headers:  # A page that refreshes chooses nothing.
            session[REMEMBERED_SHOP] = chosen
    elif remembered and remembered[0] == actor().affiliation_id and remembered[1] in shop_names():
        request.args = ImmutableMultiDict([*request.args.items(multi=True), ("shop", remembered[1])])
    return stated_shop()


def filter_by_shop(*, remembered: bool = True) -> str:
    """Narrows all that the request reads from here on to the chosen shop, and returns it.

    A download or a change passes `remembered=False`, so that only its own address decides what it covers.
    """
    shop = remembered_shop() if remembered else stated_shop()
    limit_to(db(), actor().company_ids, shop)
    return shop
