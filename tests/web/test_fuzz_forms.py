"""Awkward values in every form and query string: none may cause a server error.

Forms are read from the pages, so a new one is tried without being listed.
FUZZ_SEED=2 draws other cases, and FUZZ_SEED=all tries every value in every field, which takes minutes.
"""

import io
import itertools
import os
import re
from collections import deque
from random import Random
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from flask import url_for
from sqlalchemy import text
from werkzeug.exceptions import HTTPException

from portal.accounts.guards import rule_of
from portal.accounts.rules import Role
from portal.accounts.service import setup_link
from portal.automations.models import Automation
from portal.core.database import Base
from portal.imports.service import receive
from portal.messages.models import Send
from portal.messages.states import SendState
from portal.providers.registry import PROVIDERS
from portal.rb_events.models import Event
from portal.reasons import Reason
from portal.senders.models import Sender
from tests.support.browser import PASSWORD, Visitor
from tests.support.forms import Control, Form, Page
from tests.support.records import furnish
from tests.support.shop import START, Shop, phone, work
from tests.support.thorough import first_of
from tests.whatsapp_inbound.hooks import THANKS

SEED = os.environ.get("FUZZ_SEED", "1")
IS_EXHAUSTIVE = SEED == "all"
TEXTS = ["a\x00b", "\x00", "a\ud800", "x" * 20_000, " ", "{nome} {{1}} %s %(a)s <b>'\"\\", "a\r\nb: c", "ß😀\u202e"]
NUMBERS = ["nan", "inf", "-1", "0", "1e400", "²", "٣", str(2**31), str(2**63), "9" * 400, "9" * 5000, "999999"]
MOMENTS = ["0001-01-01", "9999-12-31", "1900-01-01", "2999-12-31", "2026-02-30", "31/12/9999", "24:00", "23:59:60"]
ADDRESSES = ["a@" + "b" * 70 + ".example", "ç@ç.example", "http://[", "//[", "/é\u2028"]
AWKWARD = [[value] for value in TEXTS + NUMBERS + MOMENTS + ADDRESSES] + [[], [""], ["1", "a\x00", "1"]]
SUITED = {"number": NUMBERS, "date": MOMENTS, "time": MOMENTS, "email": ADDRESSES, "hidden": NUMBERS, "select": NUMBERS}
SPREADSHEET = "nome;telefone\nRita Dias;41999990042\nSem Telefone;\n"
LAST_WRITER = text("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")
PLAUSIBLE = {
    "password": PASSWORD,
    "email": "rita@example.com",
    "phone": "41999990042",
    "tel": "41999990042",
    "file": "a.csv",
}


def plausible(name, control):
    """Filled in well enough that the one awkward field is what decides."""
    if any(control.values):
        return control.values
    if control.kind in ("radio", "select"):
        return list(filter(None, control.options))[:1] if control.required or control.kind == "radio" else [""]
    if guess := PLAUSIBLE.get(control.kind) or PLAUSIBLE.get(name):
        return [guess]
    return ["Rita"] if control.required else control.values


def cases(form, fresh, random):
    """Each button as it is, all fields awkward together, and each of the `fresh` ones awkward alone."""
    filled = {name: plausible(name, control) for name, control in form.controls.items()}
    buttons = form.buttons or [(form.action, {})]
    for action, pressed in buttons:
        yield action, filled | pressed
        yield from ((action, filled | {name: random.choice(AWKWARD)}) for name in pressed if name in fresh)
    changes = [dict.fromkeys(filled, values) for values in ([], random.choice(AWKWARD)) if filled]
    for name, control in form.controls.items():
        if name not in fresh:
            continue
        suited = SUITED.get(control.kind, TEXTS)
        suited = random.sample(suited, len(suited) if control.kind in ("number", "date") else 1)
        drawn = [*([value] for value in suited), random.choice(AWKWARD)]
        drawn = AWKWARD if IS_EXHAUSTIVE else first_of(drawn, min(2, len(suited)))
        changes += [{name: values} for values in [["a\x00\ud800"], *drawn]]
    for change in changes:
        action, pressed = buttons[0] if random.random() < 0.7 else random.choice(buttons)
        yield action, filled | pressed | change


def unnumbered(name):
    """A second step's fields are those of the first."""
    return re.sub(r"\d+", "", name)


def encode(fields):
    return urlencode(fields, doseq=True, errors="surrogatepass")


def multipart(form, fields):
    parts = [
        f'name="{name}"; filename="{value}"\r\n\r\n{SPREADSHEET}'
        if name in form.controls and form.controls[name].kind == "file"
        else f'name="{name}"\r\n\r\n{value}'
        for name, values in fields.items()
        for value in values
    ]
    body = "".join(f"--edge\r\nContent-Disposition: form-data; {part}\r\n" for part in parts) + "--edge--\r\n"
    return body.encode(errors="surrogatepass")


@pytest.fixture
def checkpoint(db):
    """Call it to copy every table. It returns a function that puts the copy back."""
    last_writer = None

    def take():
        restore = ["SET LOCAL session_replication_role = replica"]
        db.execute(text("CREATE SCHEMA copy"))
        for name, table in Base.metadata.tables.items():
            columns = ", ".join(f'"{column.name}"' for column in table.columns if column.computed is None)
            db.execute(text(f"CREATE TABLE copy.{name} AS SELECT {columns} FROM {name}"))
            restore += [f"DELETE FROM {name}", f"INSERT INTO {name} ({columns}) TABLE copy.{name}"]
        # As a function, so that its plans are kept.
        db.execute(
            text(
                f"CREATE FUNCTION copy.restore() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {';'.join(restore)}; END $$"
            )
        )
        db.commit()
        return restore_if_written

    def restore_if_written():
        """Most requests are refused, and write nothing."""
        nonlocal last_writer
        if db.scalar(LAST_WRITER) != last_writer:
            db.execute(text("SELECT copy.restore()"))
            db.commit()
            last_writer = db.scalar(LAST_WRITER)
        db.commit()

    yield take
    db.rollback()
    db.execute(text("DROP SCHEMA IF EXISTS copy CASCADE"))
    db.commit()


class Fuzzer:
    """Every request starts from the same cookie and the same rows, so none can spoil the next."""

    def __init__(self, app, visitor, restore, caplog):
        self.app, self.restore, self.caplog = app, restore, caplog
        self.headers = {"X-CSRFToken": visitor.token}
        self.headers["Cookie"] = f"jornadas={visitor.client.get_cookie('jornadas').value}"
        self.client = app.test_client(use_cookies=False)
        self.waiting, self.seen, self.tried, self.failures = deque(), {}, set(), []

    def endpoint(self, url, method):
        try:
            return self.app.url_map.bind("localhost").match(urlsplit(url).path, method)[0]
        except HTTPException:
            return None

    def offer(self, form):
        names = {*form.controls, *(name for _, pressed in form.buttons for name in pressed)}
        key = (self.endpoint(form.action, form.method), form.method)
        known = self.seen.get(key, set())
        fresh = {name for name in names if unnumbered(name) not in known}
        if key[0] and (fresh or key not in self.seen):
            self.seen[key] = known | set(map(unnumbered, fresh))
            self.waiting.append((form, fresh))

    def request(self, method, url, fields=None, **options):
        self.caplog.clear()
        reply = self.client.open(url, method=method, headers=self.headers, **options)
        self.tried.add((self.endpoint(url, method), method))
        # The log also tells of database errors that are answered with 409 or 503.
        if (logged := [record for record in self.caplog.records if record.exc_info]) or reply.status_code == 500:
            cause = logged[0].exc_info[1] if logged else reply.status_code
            shown = {name: [value[:20] for value in values] for name, values in (fields or {}).items()}
            self.failures.append(f"{method} {url[:80]} {cause!r:.200} with {shown}")
        if method == "POST":
            if fields and reply.location and self.endpoint(reply.location, "GET"):
                self.request("GET", reply.location, fields)  # What was stored must also be shown.
            self.restore()
        return reply

    def read(self, url, reply):
        page = Page(url, reply.text if reply.mimetype == "text/html" else "")
        for form in page.forms:
            self.offer(form)
        return page

    def visit(self, url):
        """A link's query string counts as a form."""
        for link in self.read(url, self.request("GET", url)).links:
            parts = urlsplit(link)
            if parts.query and not parts.netloc:
                controls = {name: Control("hidden", [value]) for name, value in parse_qsl(parts.query)}
                self.offer(Form("GET", parts.path or url, controls=controls))

    def submit(self, form, action, fields):
        if form.method == "GET":
            url = f"{urlsplit(action).path}?{encode(fields)}"
            return url, self.request("GET", url, fields)
        if form.is_multipart:
            body = {"data": multipart(form, fields), "content_type": "multipart/form-data; boundary=edge"}
        else:
            body = {"data": encode(fields), "content_type": "application/x-www-form-urlencoded"}
        return action, self.request("POST", action, fields, **body)

    def exhaust(self):
        while self.waiting:
            form, fresh = self.waiting.popleft()
            random = Random(f"{SEED} {self.endpoint(form.action, form.method)} {list(form.controls)}")
            for number, (action, fields) in enumerate(cases(form, fresh, random)):
                url, reply = self.submit(form, action, fields)
                if number == 0 or form.method == "POST":
                    self.read(url, reply)  # A confirmation is a further form.


def is_for(role, rule):
    """Each route goes to one of the three visitors."""
    if not rule.needs_user:
        return role is None
    return role is (Role.ADMINISTRATOR if Role.ADMINISTRATOR in (rule.roles or Role) else Role.SYSTEM_ADMINISTRATOR)


@pytest.fixture
def records(new_shop, smtp, evolution, meta, model):
    """A shop in which most forms show, and for each URL argument the records to try."""
    shop = new_shop(Shop.automation("venda_convertida"), Shop.automation("aniversario", active=False))
    chosen = {name: [record] for name, record in furnish(shop).items()}
    shop.provision(
        senders=[Shop.sender("oficial", "meta"), Shop.sender("loja", "evolution")],
        automations=[Shop.automation("venda_entregue", sender="oficial", active=False, steps=[{"template": THANKS}])],
    )
    for name in ("Rui Melo", "Eva Melo"):
        shop.admin.post("/contacts/new", name=name, phone=phone(2))
    shop.accept(who=2, order="2")  # Blocks: it could be either of the two.
    shop.accept("mercadoria_liberada")
    shop.send(order="3")
    shop.all(Send)[-1].close(SendState.UNKNOWN, Reason.MAYBE_SENT, START)
    shop.db.commit()
    Visitor(shop.app).post("/password/forgot", email=f"eva@{shop.slug}.example.com")
    upload = receive(shop.db, shop.actor, io.BytesIO(SPREADSHEET.encode()), "b.csv", None, False)
    work()
    mails = " ".join(mail.get_body(["plain"]).get_content() for mail in smtp.to(f"eva@{shop.slug}.example.com"))
    chosen |= {"import_id": [upload.id], "token": [re.search(r"/password/reset/(\S+)", mails)[1]]}
    for name, kind in {"sender_id": Sender, "automation_id": Automation, "event_id": Event, "send_id": Send}.items():
        chosen[name] = [record.id for record in shop.all(kind)]
    return shop, chosen


@pytest.mark.parametrize(
    ("role", "fewest_forms"), [(None, 4), (Role.ADMINISTRATOR, 55), (Role.SYSTEM_ADMINISTRATOR, 8)]
)
def test_no_form_or_query_string_causes_a_server_error(app, records, checkpoint, caplog, role, fewest_forms):
    shop, chosen = records
    visitor = shop.member(role) if role else Visitor(app)
    fuzzer = Fuzzer(app, visitor, checkpoint(), caplog)
    with app.test_request_context():
        routes = [
            (route.endpoint, method, url_for(route.endpoint, **dict(zip(route.arguments, values, strict=True))))
            for route in app.url_map.iter_rules()
            if route.arguments <= chosen.keys() and not route.rule.startswith("/api/")
            if is_for(role, rule_of(route.endpoint))
            for method in sorted(route.methods & {"GET", "POST"})
            for values in itertools.product(*(chosen[name] for name in route.arguments))
        ]

    for _, method, url in routes:
        if method == "GET":
            fuzzer.visit(url)
            fuzzer.request("GET", f"{url}?before={2**63}&next=%00&q=%00%ED%A0%80")
    if role is Role.ADMINISTRATOR:
        for provider in PROVIDERS:
            fuzzer.visit(f"/senders/new?provider={provider}")
    fuzzer.exhaust()
    assert len(fuzzer.seen) >= fewest_forms
    # What remains shows only in states that the shop is not in.
    for endpoint, method, url in routes:
        if (endpoint, method) not in fuzzer.tried:
            fuzzer.offer(Form(method, url, controls={"confirmed": Control("hidden", ["yes"])}))
    fuzzer.exhaust()
    assert not fuzzer.failures, "\n".join(fuzzer.failures)


def test_the_first_setup_form_causes_no_server_error(app, checkpoint, caplog):
    fuzzer = Fuzzer(app, Visitor(app), checkpoint(), caplog)
    fuzzer.visit(setup_link())
    fuzzer.exhaust()
    assert ("accounts.setup", "POST") in fuzzer.tried
    assert not fuzzer.failures, "\n".join(fuzzer.failures)
