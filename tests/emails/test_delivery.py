import uuid
from datetime import timedelta

import pytest
from click.testing import CliRunner
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError

from portal.cli import main
from portal.core import clock as time
from portal.core import queue
from portal.core.database import new_session, use_case
from portal.core.deadlines import MAIL_SECONDS
from portal.emails import private, service, transport
from portal.emails.compose import compose
from portal.emails.models import DeliveryAttempt, EmailMessage, PrivateMail
from tests.support.shop import work


def attempts(db):
    db.commit()
    columns = select(DeliveryAttempt.status, DeliveryAttempt.failure_reason).order_by(DeliveryAttempt.id)
    return [reason or status for status, reason in db.execute(columns)]


def test_a_mail_has_both_parts_and_its_headers(db, reserve, smtp):
    attempt = reserve(subject="Olá, <b>Eva</b>\r\nBcc: x@example.com")
    work()
    [mail] = smtp.to("eva@example.com")
    db.refresh(attempt)
    assert (mail["Subject"], mail["Bcc"]) == ("Olá, <b>Eva</b> Bcc: x@example.com", None)
    assert (mail["Message-ID"], bool(mail["Date"])) == (attempt.provider_message_id, True)
    assert "Conteúdo." in mail.get_body(["plain"]).get_content()
    assert "&lt;b&gt;Eva" in mail.get_body(["html"]).get_content()
    assert attempts(db) == ["sent"]


@pytest.mark.parametrize(
    ("public_url", "greeting"),
    [
        ("https://jornadas.example.com:8443/portal", "jornadas.example.com"),
        ("https://ótica.example", "xn--tica-pqa.example"),
        ("https://192.0.2.7", "[192.0.2.7]"),
        ("https://[2001:db8::7]", "[IPv6:2001:db8::7]"),
        ("http://127.0.0.1:8000", "example.com"),
    ],
)
def test_the_portal_greets_with_its_public_host(reserve, smtp, configure, public_url, greeting):
    configure(CRM_BACKEND_PUBLIC_URL=public_url)
    reserve()
    work()
    assert smtp.greetings == [greeting]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ('"Ótica Aurora, Centro" <p@example.com>', "Ótica Aurora, Centro"),
        ("Ótica S.A. <p@example.com>", "Ótica S.A."),
        ("p@example.com (Aurora)", "Aurora"),
        ("p@example.com", ""),
    ],
)
def test_each_spelling_of_the_sender_arrives_as_one_address(reserve, smtp, configure, written, name):
    configure(MAIL_FROM=written)
    reserve()
    work()
    [sender] = smtp.to("eva@example.com")[0]["From"].addresses
    assert (sender.display_name, sender.addr_spec) == (name, "p@example.com")


def test_a_server_without_auth_is_recorded_as_such_and_not_tried_again(db, reserve, smtp, configure):
    configure(SMTP_URL=f"smtp://ana:pw@127.0.0.1:{smtp.port}")
    reserve()
    work()
    assert attempts(db) == ["login_not_offered"]


def test_the_lease_outlasts_the_slowest_conversation(db, reserve, clock, configure, monkeypatch):
    def take_all_the_time(mail):
        clock.shift(MAIL_SECONDS)
        with new_session() as other_worker:
            transport.send_next(other_worker)

    configure(RB_JOURNEYS_LEASE_SECONDS=5)
    monkeypatch.setattr(transport, "hand_over", take_all_the_time)
    reserve()
    transport.send_next(db)
    assert attempts(db) == ["sent"]


def test_a_rolled_back_change_sends_nothing(db, reserve, smtp):
    @use_case
    def change(session):
        reserve()
        raise LookupError

    with pytest.raises(LookupError):
        change(db)
    work()
    assert (smtp.received, attempts(db)) == ([], [])


def test_a_lost_job_is_found_again(db, reserve, smtp):
    reserve()
    queue.redis().flushall()
    work()
    assert attempts(db) == ["sent"]


def test_a_key_returns_its_first_attempt_and_refuses_other_data(db, reserve):
    key = uuid.uuid4()
    assert reserve(key=key).id == reserve(key=key).id
    for other in ({"to": "rui@example.com"}, {"subject": "Outro"}, {"campus_ids": [1]}):
        with pytest.raises(service.KeyReusedError):
            reserve(key=key, **other)


@pytest.mark.parametrize(
    ("script", "outcomes"),
    [
        (["defer"], ["deferred", "sent"]),
        (["hang up"], ["server_unreachable", "sent"]),
        (["defer", "defer"], ["deferred", "deferred"]),
        (["refuse"], ["refused"]),
        (["refuse body"], ["refused"]),
        (["hang up on body"], ["outcome_unknown"]),
    ],
)
def test_only_a_temporary_failure_gets_one_second_attempt_after_five_minutes(
    db, reserve, smtp, clock, script, outcomes
):
    smtp.script.extend(script)
    reserve()
    work()
    clock.shift(timedelta(seconds=299))
    work()
    assert attempts(db) == [outcomes[0], *["queued"] * (len(outcomes) - 1)]
    for wait in (timedelta(seconds=1), timedelta(days=1)):
        clock.shift(wait)
        work()
        assert attempts(db) == outcomes
    assert "private" not in str(db.execute(text("SELECT * FROM email_delivery_attempts")).all())


def test_an_attempt_whose_worker_died_is_not_repeated(db, reserve, smtp, clock, monkeypatch):
    reserve()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(transport, "hand_over", lambda mail: exit())
        transport.send_next(db)
    clock.shift(timedelta(minutes=5))
    work()
    assert (attempts(db), smtp.received) == (["outcome_unknown"], [])


def test_the_operator_lists_and_retries_up_to_three_attempts(db, reserve, smtp):
    smtp.script.extend(["hang up on body"] * 3)
    key = str(reserve().delivery_key)

    def retry(*arguments):
        return CliRunner().invoke(main, ["email", "retry", *arguments])

    assert "has not failed" in retry(key).stderr
    work()
    assert retry().stdout == f"{key}\t1/3\toutcome_unknown\taccount_created\teva@example.com\n"
    for _ in range(2):
        assert retry(key).exit_code == 0
        work()
    assert "three attempts" in retry(key).stderr
    assert len({mail["Message-ID"] for mail in smtp.to("eva@example.com")}) == 1
    assert attempts(db) == ["outcome_unknown"] * 3


def copy_of_attempt(number, recipient="recipient_email"):
    return f"""
        INSERT INTO email_delivery_attempts (email_message_id, delivery_key, attempt_number, purpose,
            recipient_email, scope_context, status, provider, queued_at, due_at)
        SELECT email_message_id, delivery_key, {number}, purpose, {recipient}, scope_context, 'queued', 'smtp',
            now(), now() FROM email_delivery_attempts WHERE attempt_number = 1"""


@pytest.mark.parametrize(
    ("script", "statement"),
    [
        ([], "UPDATE email_messages SET subject = 'x'"),
        ([], "DELETE FROM email_messages"),
        ([], "TRUNCATE email_messages CASCADE"),
        ([], "TRUNCATE notifications CASCADE"),
        ([], "UPDATE email_delivery_attempts SET provider_message_id = 'x'"),
        ([], "DELETE FROM email_delivery_attempts"),
        ([], "TRUNCATE email_delivery_attempts"),
        ([], "TRUNCATE audit_entries"),
        ([], "DELETE FROM audit_entries"),
        ([], copy_of_attempt(2)),
        (["defer"], "UPDATE email_delivery_attempts SET recipient_email = 'x@example.com' WHERE status = 'queued'"),
        (["defer"], copy_of_attempt(3)),
        (["refuse"], copy_of_attempt(1)),
        (["refuse"], copy_of_attempt(3)),
        (["refuse"], copy_of_attempt(2, "'x@example.com'")),
        (["refuse"] * 3, copy_of_attempt(4)),
    ],
)
def test_direct_sql_cannot_bend_the_history(db, reserve, smtp, script, statement):
    smtp.script.extend(script)
    key = reserve().delivery_key
    work()
    for _ in script[1:]:
        service.retry(db, key)
        work()
    with pytest.raises(IntegrityError):
        db.execute(text(statement))


def test_private_mail_is_sealed_while_it_waits_and_leaves_nothing(db, smtp, clock, caplog):
    smtp.script.append("defer")
    content = compose("link", "Senha", button=("Abrir", "http://localhost/secret-token"))
    private.send_privately(db, "eva@example.com", content, time.now() + timedelta(hours=1))
    work()
    waiting = str(db.execute(text("SELECT * FROM private_mail")).one()) + caplog.text
    assert "secret-token" not in waiting and "eva@" not in waiting
    clock.shift(timedelta(minutes=1))
    work()
    assert "secret-token" in smtp.to("eva@example.com")[0].get_body(["plain"]).get_content()
    assert [db.query(model).count() for model in (PrivateMail, EmailMessage, DeliveryAttempt)] == [0, 0, 0]


def test_an_expired_link_is_dropped_unsent(db, smtp, clock):
    private.send_privately(db, "eva@example.com", compose("link", "Senha"), time.now())
    work()
    assert (smtp.received, db.query(PrivateMail).count()) == ([], 0)
