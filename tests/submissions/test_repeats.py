"""A form that is posted twice acts once, and both posts get the first answer."""

import copy
import io
import re
from concurrent.futures import ThreadPoolExecutor

import pyotp
import pytest
from sqlalchemy import select

from portal.accounts.models import Affiliation
from portal.audit.models import AuditEntry
from portal.automations.models import Automation
from portal.contacts.models import Contact
from portal.core import clock as time
from portal.core.database import lock_organization, new_session
from portal.imports.models import Import
from portal.local.waiting import wait_for
from portal.submissions import repeats, service
from portal.submissions.models import Submission
from tests.support.browser import PASSWORD, Visitor
from tests.support.people import address, is_signed_in
from tests.support.processes import PATIENCE, somebody_waits_for_a_lock
from tests.support.shop import work

pytestmark = pytest.mark.usefixtures("sweeping")

SECRET_PAGE = "/connections/rb/journeys/secret"


def secret_in(tab):
    return re.search(r'id="secret" value="(\w+)"', tab.page.text)[1]


def twice(tab, **fields):
    """As a double click does: the browser never sees the first answer, nor its cookie."""
    client = tab.visitor.client
    cookie = copy.copy(client.get_cookie("jornadas"))
    first = tab.submit(fields)
    client.set_cookie("jornadas", cookie.value)
    return first, tab.submit(fields)


def rotations(shop):
    return len(shop.all(AuditEntry, AuditEntry.action == "connection.secret_rotated"))


def test_the_first_secret_is_seen_and_works(new_shop):
    shop = new_shop(enabled=False)
    first, second = twice(shop.admin.open("/connections/rb/journeys", "secret"))
    shop.secret = secret_in(second)
    shop.enable()
    assert (secret_in(first), rotations(shop), shop.post(shop.event()).status_code) == (shop.secret, 1, 202)


@pytest.mark.parametrize("is_one_tab", [True, False])
def test_two_concurrent_rotations_are_one(shop, is_one_tab):
    tab = shop.admin.open(SECRET_PAGE)
    other = tab if is_one_tab else shop.admin.open(SECRET_PAGE)
    with new_session() as holder, ThreadPoolExecutor() as threads:
        lock_organization(holder, shop.id)
        posts = [threads.submit(each.submit) for each in (tab, other)]
        assert wait_for(somebody_waits_for_a_lock, PATIENCE)
        holder.commit()
    answers = [post.result() for post in posts]
    shown = [secret_in(each) for each in answers if 'id="secret"' in each.page.text]
    assert (len(shown), len(set(shown)), rotations(shop)) == (2 if is_one_tab else 1, 1, 2)
    assert shop.post(shop.event()).status_code == 202


def test_a_kept_answer_is_unreadable_and_soon_forgotten_while_its_repeat_stays_refused(shop, clock):
    tab = shop.admin.open(SECRET_PAGE)
    secret = secret_in(tab.submit())
    [kept] = shop.db.scalars(select(Submission.content))
    assert secret.encode() not in kept
    clock.shift(repeats.ANSWER_LIFETIME)
    work()
    assert list(shop.db.scalars(select(Submission.content))) == [None]
    assert "já foi enviado" in tab.submit(status=409).words and rotations(shop) == 2


def test_a_repeat_of_a_form_whose_server_died_does_not_run(shop, monkeypatch):
    tab = shop.admin.open(f"/automations/{shop.one(Automation).id}", "duplicate")
    monkeypatch.setattr(service, "keep", lambda *arguments: None)
    monkeypatch.setattr(repeats, "PATIENCE_SECONDS", 0)
    tab.submit()
    assert "ainda não tem resposta" in tab.submit(status=409).words and len(shop.all(Automation)) == 2


def test_the_second_factor_s_codes_are_seen_and_its_sign_in_holds(app, shop, clock):
    def codes_in(tab):
        return re.findall(r"<li>([0-9a-f-]{24})</li>", tab.page.text)

    tab = shop.admin.open("/security/second-factor")
    totp = pyotp.TOTP(secret_in(tab))
    first, second = twice(tab, current_password=PASSWORD, code=totp.at(time.now()))
    codes = codes_in(second)
    assert len(codes) == 10 and codes_in(first) == codes
    first, second = twice(shop.admin.open("/security/second-factor/codes"), current_password=PASSWORD, code=codes[0])
    codes = codes_in(second)
    assert len(codes) == 10 and codes_in(first) == codes

    visitor = Visitor(app)
    step = visitor.open("/login").submit(email=address(shop, "administrator"), password=PASSWORD)
    twice(step, code=codes[0])
    assert is_signed_in(visitor)
    step.submit(code=codes[0])  # With the first answer's cookie this time, whose CSRF token is another.
    assert is_signed_in(visitor)


def test_a_second_erasure_says_that_it_is_done(shop):
    shop.send()
    path = f"/contacts/{shop.one(Contact).id}/erase"
    other_tab = shop.admin.open(path)
    for answer in (*twice(shop.admin.open(path)), other_tab.submit()):
        assert "Os dados do contato foram apagados" in answer.words
    assert len(shop.all(AuditEntry, AuditEntry.action == "contact.erased")) == 1


def test_an_upload_counts_once_unless_its_file_differs(shop):
    tab = shop.admin.open("/contacts/imports")
    for content in (b"nome;telefone\n", b"nome;telefone\n", b"nome,telefone\n"):
        tab.submit(file=(io.BytesIO(content), "a.csv"))
    assert len(shop.all(Import)) == 2


def test_the_same_form_with_other_values_or_from_a_new_page_is_no_repeat(shop):
    tab = shop.admin.open("/contacts/new")
    for name in ("Lia", "Rui", "Lia"):
        assert "Contato salvo" in tab.submit(name=name, phone="41999990101").words
    for _ in range(2):
        shop.admin.open(f"/automations/{shop.one(Automation, Automation.active).id}", "duplicate").submit()
    assert (len(shop.all(Contact)), len(shop.all(Automation))) == (2, 3)


def test_a_form_that_ends_its_own_affiliation_still_gives_its_first_answer(shop):
    admin = shop.admin
    shop.provision(users=[{"email": "eva@example.com", "name": "Eva", "role": "administrator", "password": PASSWORD}])
    Visitor(shop.app, "eva@example.com")
    tab = admin.open(f"/people/{shop.all(Affiliation)[0].id}/deactivate")
    for answer in twice(tab, current_password=PASSWORD):
        assert "Vínculo desativado" in answer.words
