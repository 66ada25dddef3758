"""Who may open a route, and for which affiliation. Every view states its rule; one that states none is closed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from flask import Flask, abort, current_app, flash, g, redirect, request, session, url_for
from flask_login import LoginManager, UserMixin, current_user, login_user
from werkzeug import Response

from portal.accounts import queries, sign_in
from portal.accounts.models import Affiliation, User
from portal.accounts.rules import AFFILIATION_ARGUMENT, REMEMBERED_SHOP, Role
from portal.core import crypto, i18n
from portal.core.actor import Actor
from portal.core.database import new_session, recheck_under_lock
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.visibility.limits import limit_of, limit_to
from portal.web import stamps
from portal.web.requests import View, client_address, db, read_id, this_page, wants_json


@dataclass(frozen=True)
class Rule:
    needs_user: bool
    roles: frozenset[Role] | None = None
    needs_whole_chain: bool = False

    def admits(self, affiliation: Affiliation | None) -> bool:
        if self.roles is None or affiliation is None:
            return self.roles is None
        return affiliation.role in self.roles and not (self.needs_whole_chain and affiliation.company_ids)


class Visitor(UserMixin):
    """Flask-Login's user. Its id is the session's token, not the account's."""

    def __init__(self, token: str, user: User) -> None:
        self.id, self.user = token, user


def _stating(rule: Rule) -> Callable[[View], View]:
    def mark(view: View) -> View:
        view.__dict__["rule"] = rule
        return view

    return mark


def public(view: View) -> View:
    return _stating(Rule(needs_user=False))(view)


def signed_in(view: View) -> View:
    """Opens a view to any user, even one who has chosen no affiliation."""
    return _stating(Rule(needs_user=True))(view)


def allow(roles: frozenset[Role], *, in_own_shops: bool = False) -> Callable[[View], View]:
    """Opens a view to these roles. One that staff may not open is for the whole chain's administrators alone.

    With `in_own_shops` it is for limited administrators too, and must change nothing beyond their shops.
    """
    return _stating(Rule(needs_user=True, roles=roles, needs_whole_chain=Role.STAFF not in roles and not in_own_shops))


def rule_of(endpoint: str) -> Rule | None:
    if endpoint.rpartition(".")[2] == "static":
        return Rule(needs_user=False)
    return getattr(current_app.view_functions[endpoint], "rule", None)


def may_open(endpoint: str, affiliation: Affiliation | None = None) -> bool:
    """Lets pages show a link only to those who can follow it. The affiliation defaults to the selected one."""
    rule, selected = rule_of(endpoint), affiliation or g.get("affiliation")
    return rule is not None and rule.admits(selected)


def user() -> User:
    return cast(User, current_user.user)


def affiliation() -> Affiliation:
    return cast(Affiliation, g.affiliation)


def actor() -> Actor:
    return affiliation().actor


def organization_id() -> int:
    return actor().organization_id


def organization_of(affiliation_id: int) -> int | None:
    """For the front, which has a session's cookie and no request yet."""
    with new_session() as database:
        found = database.get(Affiliation, affiliation_id)
        return found.organization_id if found else None


def confirm_password(password: str) -> None:
    sign_in.confirm_password(db(), user(), password, client_address())


def begin_session(account: User) -> None:
    browser = session.get(stamps.BROWSER)
    session.clear()
    session.update({stamps.BROWSER: browser} if browser else {})
    login_user(Visitor(sign_in.start(db(), account), account))
    if chosen := sign_in.default_affiliation(db(), account):
        session["affiliation_id"] = chosen.id


def select_affiliation(affiliation_id: int) -> None:
    sign_in.choose_affiliation(db(), user(), affiliation_id)
    session["affiliation_id"] = affiliation_id
    session.pop(REMEMBERED_SHOP, None)


def sign_in_name() -> str | None:
    return crypto.digest(current_user.id).hex()[:16] if current_user.is_authenticated else None


def speak_visitors_language() -> None:
    i18n.language.set(session.get("language", i18n.DEFAULT_LANGUAGE))


def _load_visitor(token: str) -> Visitor | None:
    account = sign_in.user_of(db(), token)
    return Visitor(token, account) if account else None


def _require_user() -> Response | None:
    rule = rule_of(request.endpoint) if request.endpoint else Rule(needs_user=False)
    speak_visitors_language()
    if rule is None:
        abort(403)
    if request.endpoint and not rule.needs_user:
        return None
    if not current_user.is_authenticated:
        return _turn_away("accounts.login") if rule.needs_user else None
    i18n.language.set(user().language)
    g.user, g.affiliations = user(), queries.active_affiliations_of(db(), user().id)
    _act_as(_own(session.get("affiliation_id")))
    if request.method == "GET" and AFFILIATION_ARGUMENT in request.args and not wants_json():
        return _follow_link()
    if g.affiliation and g.affiliation.entered_at is None:
        sign_in.note_first_entry(db(), g.affiliation)
    return None


def _require_role() -> Response | None:
    if (rule := rule_of(request.endpoint) if request.endpoint else None) is None or rule.roles is None:
        return None
    if request.method == "POST" and not wants_json():
        _act_for_forms_affiliation()
    if g.affiliation is None and not wants_json():
        return _turn_away("accounts.choose_affiliation")
    if not may_open(str(request.endpoint)):
        abort(403)
    return None


def _act_as(acting: Affiliation | None) -> None:
    """From here on, the request reads only that affiliation's shops."""
    g.affiliation = acting
    limit_to(db(), acting.company_ids if acting else ())


def _own(affiliation_id: int | None) -> Affiliation | None:
    return next((each for each in g.affiliations if each.id == affiliation_id), None)


def _turn_away(endpoint: str) -> Response:
    if wants_json():
        abort(401)
    return redirect(url_for(endpoint, next=this_page() if request.method == "GET" else None))


def _follow_link() -> Response:
    if (named := _own(read_id(request.args[AFFILIATION_ARGUMENT]))) is None:
        raise RefusedError(_("This link is for another account, or for an affiliation that is no longer active."))
    select_affiliation(named.id)
    return redirect(this_page(**{AFFILIATION_ARGUMENT: ""}))


def _act_for_forms_affiliation() -> None:
    """Selects the affiliation that the form was shown for, and has the lock check that it is still active."""

    def require_active() -> None:
        if acting is None or not acting.active:
            raise RefusedError(_("This form was opened for an affiliation that is no longer active. Nothing was done."))

    def require_same_shops() -> None:
        if tuple(acting.company_ids) != limit_of(db()):
            raise RefusedError(_("This has changed since you opened the page, so nothing was done. Look at it again."))

    stamp, acting = stamps.posted(), g.affiliation
    if stamp and stamp.user_id:
        acting = _own(stamp.affiliation_id)
        require_active()
    selected = g.affiliation
    _act_as(acting)
    # What a page's script fetches, such as a preview, must not switch the other tabs behind the person's back.
    if acting is not selected and "X-Requested-With" not in request.headers:
        session["affiliation_id"] = acting.id
        flash(_("You are back in %(affiliation)s, where this form was opened.", affiliation=acting.label), "info")
    recheck_under_lock(db(), require_active)
    recheck_under_lock(db(), require_same_shops)


def _form_stamp() -> str:
    if "user" not in g:
        return stamps.issue(None, None, None)
    return stamps.issue(g.user.id, g.affiliation.id if g.affiliation else None, sign_in_name())


def init_app(app: Flask, *before_roles: Callable[[Flask], None]) -> None:
    """Installs the guards.

    `before_roles` install the hooks that run once the user is known, and before their role is judged.
    """
    login_manager = LoginManager(app)
    login_manager.session_protection = None
    login_manager.user_loader(_load_visitor)
    app.before_request(_require_user)
    for install in before_roles:
        install(app)
    app.before_request(_require_role)
    app.jinja_env.globals.update(may_open=may_open, form_stamp=_form_stamp)
