"""Who may open a route. Every view states its rule; one that states none is closed to all."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from flask import Flask, abort, current_app, g, redirect, request, session, url_for
from flask_login import LoginManager, UserMixin, current_user, login_user
from werkzeug import Response

from portal.accounts import queries, sign_in
from portal.accounts.models import Affiliation, User
from portal.accounts.rules import Role
from portal.core import i18n
from portal.core.actor import Actor
from portal.web.requests import View, client_address, db, wants_json


@dataclass(frozen=True)
class Rule:
    needs_user: bool
    roles: frozenset[Role] | None = None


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
    """Any user, even one who has chosen no affiliation."""
    return _stating(Rule(needs_user=True))(view)


def allow(roles: frozenset[Role]) -> Callable[[View], View]:
    return _stating(Rule(needs_user=True, roles=roles))


def rule_of(endpoint: str) -> Rule | None:
    if endpoint.rpartition(".")[2] == "static":
        return Rule(needs_user=False)
    return getattr(current_app.view_functions[endpoint], "rule", None)


def may_open(endpoint: str) -> bool:
    """Lets pages show a link only to those who can follow it."""
    rule, selected = rule_of(endpoint), g.get("affiliation")
    return rule is not None and (rule.roles is None or (selected is not None and selected.role in rule.roles))


def user() -> User:
    return cast(User, current_user.user)


def affiliation() -> Affiliation:
    return cast(Affiliation, g.affiliation)


def actor() -> Actor:
    return affiliation().actor


def organization_id() -> int:
    return actor().organization_id


def confirm_password(password: str) -> None:
    sign_in.confirm_password(db(), user(), password, client_address())


def begin_session(account: User) -> None:
    session.clear()
    login_user(Visitor(sign_in.start(db(), account), account))
    if chosen := sign_in.default_affiliation(db(), account):
        session["affiliation_id"] = chosen.id


def _load_visitor(token: str) -> Visitor | None:
    account = sign_in.user_of(db(), token)
    return Visitor(token, account) if account else None


def _enforce_rule() -> Response | None:
    rule = rule_of(request.endpoint) if request.endpoint else Rule(needs_user=False)
    i18n.language.set(session.get("language", i18n.DEFAULT_LANGUAGE))
    if rule is None:
        abort(403)
    if request.endpoint and not rule.needs_user:
        return None
    if current_user.is_authenticated:
        i18n.language.set(user().language)
        g.user, g.affiliations = user(), queries.active_affiliations_of(db(), user().id)
        g.affiliation = next((a for a in g.affiliations if a.id == session.get("affiliation_id")), None)
    elif rule.needs_user:
        if wants_json():
            abort(401)
        return redirect(
            url_for("accounts.login", next=request.full_path.rstrip("?") if request.method == "GET" else None)
        )
    if rule.roles is not None:
        if g.affiliation is None and not wants_json():
            return redirect(url_for("accounts.choose_affiliation"))
        if not may_open(str(request.endpoint)):
            abort(403)
    return None


def init_app(app: Flask) -> None:
    login_manager = LoginManager(app)
    login_manager.session_protection = None
    login_manager.user_loader(_load_visitor)
    app.before_request(_enforce_rule)
    app.jinja_env.globals["may_open"] = may_open
