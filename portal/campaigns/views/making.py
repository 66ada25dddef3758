from flask import Blueprint
from flask.typing import ResponseReturnValue

from portal.accounts.guards import allow
from portal.accounts.rules import ADMINISTRATORS

blueprint = Blueprint("new_campaign", __name__, url_prefix="/campaigns")


@blueprint.get("/new")
@allow(ADMINISTRATORS, in_own_shops=True)
def new() -> ResponseReturnValue:
    return "Nova campanha"
