import pytest

from portal.app import create_app
from tests.support.browser import Visitor, words


def test_pages_allow_no_inline_code_framing_or_caching(app):
    headers = Visitor(app).get("/login").headers
    assert "default-src 'none'" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["X-Frame-Options"], headers["X-Content-Type-Options"]) == ("DENY", "nosniff")
    assert headers["Cache-Control"] == "no-store"
    assert "Secure" not in headers["Set-Cookie"] and "HttpOnly" in headers["Set-Cookie"]


def test_a_post_without_its_token_changes_nothing(shop):
    page = shop.admin.post("/connections/rb/journeys/pause", csrf_token="wrong", confirmed="yes", status=400)
    assert "O formulário expirou" in words(page)
    assert shop.settings()["enabled"]


def test_an_https_portal_redirects_to_its_own_address_and_secures_its_cookie(configure):
    configure(CRM_BACKEND_PUBLIC_URL="https://portal.example.com")
    client = create_app().test_client()
    plain = client.get("/login?next=/events", headers={"Host": "elsewhere.example.com"})
    assert (plain.status_code, plain.location) == (308, "https://portal.example.com/login?next=/events")
    assert client.get("/healthz").status_code == 200
    behind_proxy = client.get("/login", headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_proxy.headers["Set-Cookie"]
    assert "max-age" in behind_proxy.headers["Strict-Transport-Security"]


@pytest.mark.parametrize("path", ["/nowhere", "/events/999", "/events/99999999999999999999999"])
def test_a_missing_page_is_friendly(shop, path):
    assert "Página não encontrada" in words(shop.admin.get(path, status=404))


def test_a_crash_is_friendly_and_shows_nothing_of_itself(shop, monkeypatch):
    monkeypatch.setattr("portal.rb_events.queries.events", lambda *args, **kwargs: {}["private detail"])
    page = shop.admin.get("/events", status=500)
    assert "Algo deu errado" in words(page) and "private detail" not in page.text


def test_readiness_names_what_is_missing(app, db):
    reply = app.test_client().get("/readyz")
    assert (reply.status_code, reply.json) == (503, {"ready": False, "database": True, "redis": True, "worker": False})
