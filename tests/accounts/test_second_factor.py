import re
from datetime import timedelta
from types import SimpleNamespace

import pyotp
import pytest
from click.testing import CliRunner

from portal.cli import main
from tests.support.browser import PASSWORD, Visitor, words
from tests.support.people import account, is_signed_in, last_link, signs_in, subjects

PAGE = "/security/second-factor"


def app_on(page):
    return pyotp.TOTP(re.search(r'id="secret" value="(\w+)"', page.text)[1])


def codes_on(page):
    return re.findall(r"<li>([0-9a-f-]{24})</li>", page.text)


@pytest.fixture
def factor(staff, clock, smtp):
    totp = app_on(staff.get(PAGE))
    codes = codes_on(staff.post(PAGE, current_password=PASSWORD, code=totp.now()))
    clock.shift(timedelta(minutes=5))
    return SimpleNamespace(totp=totp, codes=codes)


def enters(app, email, code, password=PASSWORD, status=200):
    visitor = Visitor(app, email, password)
    assert not is_signed_in(visitor)
    visitor.post("/login/code", code=code, status=status)
    return is_signed_in(visitor)


def test_turning_it_on_needs_the_password_and_a_code_and_ends_other_sessions(app, staff, email):
    elsewhere, totp = Visitor(app, email), app_on(staff.get(PAGE))
    assert "não é a sua senha" in words(staff.post(PAGE, current_password="not this one", code=totp.now()))
    assert "código está errado" in words(staff.post(PAGE, current_password=PASSWORD, code="çççççç"))
    assert signs_in(app, email)
    assert len(set(codes_on(staff.post(PAGE, current_password=PASSWORD, code=totp.now())))) == 10
    assert (is_signed_in(staff), is_signed_in(elsewhere), enters(app, email, totp.now())) == (True, False, False)


def test_a_set_up_begun_under_a_key_that_was_dropped_starts_afresh(staff, configure):
    first = app_on(staff.get(PAGE))
    configure(RB_JOURNEYS_SECRETS_ENCRYPTION_KEY="6b" * 32)
    second = app_on(staff.post(PAGE, current_password=PASSWORD, code="wrong"))
    assert second.secret != first.secret
    assert len(codes_on(staff.post(PAGE, current_password=PASSWORD, code=second.now()))) == 10


def test_neither_secret_nor_codes_are_stored_in_clear(db, email, factor):
    stored = repr(vars(account(db, email)))
    assert not [
        secret for secret in (factor.totp.secret, factor.codes[0], factor.codes[0].replace("-", "")) if secret in stored
    ]


@pytest.mark.parametrize(("drift", "accepted"), [(-60, False), (-30, True), (0, True), (30, True), (60, False)])
def test_a_code_works_within_half_a_minute_and_never_twice(app, email, factor, clock, drift, accepted):
    clock.shift(drift)
    code = factor.totp.now()
    clock.shift(-drift)
    assert (enters(app, email, f"{code[:3]} {code[3:]}"), enters(app, email, code)) == (accepted, False)


def test_a_recovery_code_works_once(app, staff, email, factor):
    assert (enters(app, email, factor.codes[3].upper()), enters(app, email, factor.codes[3])) == (True, False)
    assert "restantes: 9" in words(staff.get("/security"))


def test_wrong_codes_are_throttled_although_the_password_is_right(app, email, factor, clock):
    assert not any(enters(app, email, "wrong") for _ in range(5))
    assert not enters(app, email, factor.totp.now(), status=429)
    clock.shift(timedelta(minutes=15))
    assert enters(app, email, factor.totp.now())


def test_the_code_is_asked_only_shortly_after_the_password(app, email, factor, clock):
    late = Visitor(app, email)
    clock.shift(timedelta(minutes=10))
    for visitor in (late, Visitor(app)):
        assert visitor.post("/login/code", code=factor.totp.now()).request.path == "/login"


def test_signing_in_still_returns_to_the_wanted_page(app, email, factor):
    visitor = Visitor(app)
    asked = visitor.post("/login?next=/events", email=email, password=PASSWORD)
    assert visitor.post(asked.request.full_path, code=factor.totp.now()).request.path == "/events"


def test_password_recovery_does_not_bypass_it(app, email, factor, smtp):
    assert subjects(smtp, email) == ["Sua verificação em duas etapas foi ativada"]
    visitor, halfway = Visitor(app), Visitor(app, email)
    visitor.post("/password/forgot", email=email)
    visitor.post(last_link(smtp, email), password="outra frase comprida")
    halfway.post("/login/code", code=factor.totp.now())
    assert not is_signed_in(visitor) and not is_signed_in(halfway)
    assert enters(app, email, factor.totp.now(), "outra frase comprida")


def test_new_recovery_codes_replace_the_old(app, staff, email, factor):
    codes = codes_on(staff.post(f"{PAGE}/codes", current_password=PASSWORD, code=factor.totp.now()))
    assert (enters(app, email, factor.codes[0]), enters(app, email, codes[0])) == (False, True)


def test_turning_it_off_needs_both_factors(app, staff, email, factor):
    staff.post(f"{PAGE}/off", current_password=PASSWORD, code="wrong")
    staff.post(f"{PAGE}/off", current_password="not this one", code=factor.totp.now())
    assert not signs_in(app, email)
    staff.post(f"{PAGE}/off", current_password=PASSWORD, code=factor.totp.now())
    assert signs_in(app, email)


def test_the_operator_resets_it(app, staff, email, factor, smtp):
    first, second = (CliRunner().invoke(main, ["admin", "reset-second-factor", email]) for _ in range(2))
    assert (first.exit_code, second.exit_code) == (0, 1) and "has a second factor" in second.stderr
    assert signs_in(app, email) and not is_signed_in(staff)
    assert "O operador do portal desativou sua verificação em duas etapas" in subjects(smtp, email)
