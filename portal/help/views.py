import mimetypes

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from portal.accounts.guards import signed_in
from portal.core.i18n import language
from portal.help.chapters import NAMES, URL, chapter_in, url_in
from portal.help.parts import part_for

blueprint = Blueprint("help", __name__, url_prefix=URL, static_folder="images")
mimetypes.add_type("image/webp", ".webp")  # Python knows it only from 3.13.


@blueprint.get("")
@signed_in
def index() -> ResponseReturnValue:
    return render_template("help/index.html", chapters=[chapter_in(language.get(), name) for name in NAMES])


@blueprint.get("/<chapter>")
@signed_in
def show(chapter: str) -> ResponseReturnValue:
    if chapter not in NAMES:
        abort(404)
    following = [chapter_in(language.get(), name) for name in NAMES[NAMES.index(chapter) + 1 :][:1]]
    return render_template("help/chapter.html", chapter=chapter_in(language.get(), chapter), following=following)


@blueprint.app_template_global()
def help_for_this_page() -> str | None:
    part = part_for(request.endpoint or "")
    return url_in(language.get(), part) if part else None
