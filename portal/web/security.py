"""Cookies, CSRF and response headers."""

from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, redirect, request
from flask.typing import ResponseReturnValue
from flask_talisman import Talisman
from flask_wtf import CSRFProtect
from werkzeug import Request
from werkzeug.middleware.proxy_fix import ProxyFix

from portal.core.settings import settings

CONTENT_POLICY = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "font-src": "'self'",
    "img-src": "'self' data:",  # Bootstrap draws its controls with data: images.
    "media-src": "'self'",
    "connect-src": "'self'",
    "frame-src": "'self'",
    "form-action": "'self'",
    "frame-ancestors": "'none'",
    "base-uri": "'none'",
}

csrf = CSRFProtect()
talisman = Talisman()


def needs_https_redirect(incoming: Request) -> bool:
    return settings().uses_https and not (incoming.is_secure or incoming.headers.get("X-Forwarded-Proto") == "https")


def _redirect_to_https() -> ResponseReturnValue | None:
    """Goes to the public URL, never to the Host header. Probes come from inside, over plain HTTP."""
    if not needs_https_redirect(request) or request.blueprint in ("health", "metrics"):
        return None
    return redirect(settings().public_url + request.full_path.rstrip("?"), 308)


def _at_public_host(application: WSGIApplication) -> WSGIApplication:
    """Has requests name the public host.

    Over HTTPS, the CSRF check compares a form's referrer with the Host header, which many proxies replace.
    """
    host = urlsplit(settings().public_url).netloc.lower()

    def call(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["HTTP_HOST"] = host
        return application(environ, start_response)

    return call


def _forbid_caching(response: Response) -> Response:
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def init_app(app: Flask) -> None:
    """Installs the security headers and cookies.

    Call before the guards are installed; `csrf.init_app` comes after them, so a stranger gets 401, not 400.
    """
    app.config.update(
        SECRET_KEY=settings().secret_key.get_secret_value(),
        SESSION_COOKIE_NAME="jornadas",
        MAX_CONTENT_LENGTH=2**20,
        WTF_CSRF_TIME_LIMIT=None,
        WTF_I18N_ENABLED=False,
    )
    talisman.init_app(
        app,
        force_https=False,
        session_cookie_secure=settings().uses_https,
        strict_transport_security=settings().uses_https,
        strict_transport_security_include_subdomains=False,
        content_security_policy=CONTENT_POLICY,
        frame_options="DENY",
        referrer_policy="same-origin",  # Some paths hold tokens.
    )
    if settings().uses_https:
        app.before_request(_redirect_to_https)
        app.wsgi_app = _at_public_host(app.wsgi_app)  # type: ignore[method-assign, assignment]
    app.after_request(_forbid_caching)
    if proxies := settings().trusted_proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=proxies)  # type: ignore[method-assign]
