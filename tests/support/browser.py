"""A user at the portal, without a real browser: it keeps cookies, sends CSRF tokens and checks every page."""

import html
import re
from collections import Counter

from tests.support.forms import Page

PASSWORD = "uma frase bem longa"


class Visitor:
    def __init__(self, app, email=None, password=PASSWORD):
        self.client = app.test_client()
        if email:
            reply = self.client.post("/login", data={"csrf_token": self.token, "email": email, "password": password})
            assert reply.location not in (None, "/login"), "could not sign in"
            self.client.get("/conversations/count")  # Their first entry. The home page costs far more.

    @property
    def token(self):
        return re.search(r'name="csrf-token" content="([^"]+)"', self.client.get("/login").text)[1]

    def get(self, path, status=200):
        return _checked(self.client.get(path, follow_redirects=True), status)

    def post(self, path, fields=None, status=200, **more):
        data = {"csrf_token": self.token, **(fields or {}), **more}
        return _checked(self.client.post(path, data=data, follow_redirects=True), status)

    def open(self, path, having=None):
        """A page's form, as another tab would hold it."""
        return Tab(self, self.get(path), having)

    def call(self, path, json=None):
        """The admin API."""
        return self.client.post(path, json=json, headers={"X-CSRFToken": self.token})


class Tab:
    """One posting form of a page: the one with that control or action, or else the first of the page's main part."""

    def __init__(self, visitor, page, having=None):
        self.visitor, self.page, self.words = visitor, page, words(page)
        self._token = re.search(r'name="csrf-token" content="([^"]+)"', page.text)[1]
        forms = Page(page.request.full_path.rstrip("?"), page.text.partition("<main")[2]).forms
        posting = [form for form in forms if form.method == "POST"]
        self.form = next((f for f in posting if having is None or having in f.controls or having in f.action), None)

    @property
    def values(self):
        return {name: control.values for name, control in self.form.controls.items()}

    def submit(self, fields=None, status=200, **more):
        """Returns the page that follows, as a tab."""
        data = {"csrf_token": self._token, **self.values, **(fields or {}), **more}
        return Tab(
            self.visitor, _checked(self.visitor.client.post(self.form.action, data=data, follow_redirects=True), status)
        )


def _checked(response, status):
    assert status is None or response.status_code == status, f"{response.status_code}: {words(response)[:600]}"
    if response.mimetype == "text/html" and "csrf-token" in response.text:
        assert re.search(r"<title>\s*[^\s·<]", response.text), "the page has no title"
        assert response.text.count("<h1") == 1
        assert not [name for name, count in Counter(re.findall(r'\sid="([^"]+)"', response.text)).items() if count > 1]
    return response


def count_rows(response):
    """Of the page's first table."""
    return response.text.partition("<tbody>")[2].partition("</tbody>")[0].count("<tr>")


def count_conversations(response):
    return response.text.count('<li id="thread-')


def words(response):
    """What a person reads in the page's main part."""
    main = response.text.partition("<main")[2].partition(">")[2] or response.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", main)).split())
