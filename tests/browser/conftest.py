"""Real Chromium on the real application. Any console error, policy violation or sideways scroll fails the test."""

import threading

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from tests.support.browser import PASSWORD
from tests.support.processes import PATIENCE

SIDEWAYS = """
addEventListener("load", () => {
  if (document.documentElement.scrollWidth > innerWidth) console.error(`${location.pathname} scrolls sideways`);
});
"""


@pytest.fixture
def site(app, db, clock, configure):
    handlers = []

    def serve(environ, start_response):
        handlers.append(threading.current_thread())
        return app(environ, start_response)

    server = make_server("127.0.0.1", 0, serve, threaded=True)
    configure(CRM_BACKEND_PUBLIC_URL=f"http://127.0.0.1:{server.port}")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    server.server_close()
    for handler in handlers:  # A page's last poll must not run into the next test.
        handler.join(PATIENCE)


@pytest.fixture
def new_page(chromium, site):
    """Opens a browser with cookies of its own."""
    contexts, errors = [], []
    expect.set_options(timeout=PATIENCE * 1000)

    def open_page(viewport):
        contexts.append(context := chromium.new_context(base_url=site, viewport=viewport))
        context.add_init_script(SIDEWAYS)
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        return page

    yield open_page
    for context in contexts:
        context.close()
    # The e-mail log's sandboxed frame rightly refuses the script that this fixture adds to every document.
    assert [error for error in errors if not error.startswith("Blocked script execution")] == []


@pytest.fixture
def page(new_page):
    return new_page({"width": 1280, "height": 800})


@pytest.fixture
def sign_in(page):
    def as_member(shop, role="administrator"):
        shop.member(role)
        page.goto("/login")
        page.get_by_label("E-mail").fill(shop.setup["users"][0]["email"])
        page.get_by_label("Senha").fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "/login" not in url)

    return as_member
