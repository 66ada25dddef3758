from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from portal.accounts.guards import signed_in
from portal.submissions import drafts

blueprint = Blueprint("submissions", __name__)
blueprint.before_app_request(drafts.restore)


@blueprint.get("/drafts/<token>")
@signed_in
def draft(token: str) -> ResponseReturnValue:
    return render_template("submissions/draft.html", path=drafts.find(token).path, token=token)
