import threading

import pytest
from aiosmtpd.smtp import AuthResult
from sqlalchemy import text
from werkzeug.serving import make_server

from portal.app import create_app
from portal.core import queue, schema
from portal.core.clock import now
from portal.core.errors import SetupError
from portal.operations import backup_log, preflight
from portal.operations.models import BackupRecord
from tests.support.commands import run
from tests.support.ports import reserve_port
from tests.support.smtp import MailServer


@pytest.fixture
def site(configure):
    server = make_server("127.0.0.1", 0, create_app())
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    configure(CRM_BACKEND_PUBLIC_URL=f"http://127.0.0.1:{server.port}")
    yield server
    server.shutdown()


def test_a_sound_installation_passes(shop, smtp, site):
    backup_log.note(shop.db, BackupRecord(began_at=now()))
    result = run("preflight")
    assert result.exit_code == 0, result.output
    assert [line.split(":")[0] for line in result.stdout.splitlines()] == [f"ok   {name}" for name in preflight.CHECKS]
    assert "All stored values open (3)." in result.stdout


def test_every_failure_is_reported_with_its_remedy(shop, configure, monkeypatch):
    closed_port = reserve_port(shop)
    configure(
        RB_JOURNEYS_SECRETS_ENCRYPTION_KEY="6b" * 32,
        REDIS_URL=f"redis://:hunter2@127.0.0.1:{closed_port}",
        SMTP_URL=f"smtp://ana:hunter2@127.0.0.1:{closed_port}",
        LLM_BASE_URL=f"http://127.0.0.1:{closed_port}",
        LLM_MODEL="stand-in",
        LLM_API_KEY="hunter2",
        CRM_BACKEND_PUBLIC_URL=f"http://127.0.0.1:{closed_port}",
    )
    monkeypatch.setattr(queue, "redis", lambda: queue.connect(timeout=2))
    result = run("preflight")
    assert result.exit_code == 1 and "hunter2" not in result.output
    remedies = ["keys.env", "REDIS_URL", "SMTP_URL", "LLM_BASE_URL", "CRM_BACKEND_PUBLIC_URL"]
    for line, remedy in zip(result.stdout.splitlines()[1:-1], remedies, strict=True):
        assert line.startswith("FAIL") and remedy in line


@pytest.mark.parametrize(("revision", "remedy"), [("0001", "jornadas migrate"), ("9999", "Upgrade")])
def test_a_schema_behind_or_ahead_fails(db, revision, remedy):
    def stamp(value):
        db.execute(text("UPDATE alembic_version SET version_num = :value"), {"value": value})
        db.commit()

    stamp(revision)
    try:
        with pytest.raises(SetupError, match=remedy):
            preflight.check_schema()
    finally:
        stamp(schema.revisions()[0])


@pytest.mark.parametrize(("status", "remedy"), [("308 Moved", "X-Forwarded-Proto"), ("200 OK", "where the proxy")])
def test_a_redirect_loop_or_another_site_at_the_public_url_fails(site, status, remedy):
    def other(environ, start_response):
        start_response(status, [("Location", f"http://127.0.0.1:{site.port}/login")] if "308" in status else [])
        return []

    site.app = other
    with pytest.raises(SetupError, match=remedy):
        preflight.check_public_url()


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_password_in_clear_is_a_warning_and_no_failure(shop, site, configure):
    with MailServer(authenticator=lambda *given: AuthResult(success=True), auth_require_tls=False) as server:
        configure(SMTP_URL=f"smtp://ana:hunter2@127.0.0.1:{server.port}")
        result = run("preflight")
    assert result.exit_code == 0 and "hunter2" not in result.output
    assert "WARN smtp: The server offers no STARTTLS, so the password travels in clear." in result.stdout


def test_a_faulty_sender_fails_with_the_right_spelling(db, configure):
    configure(MAIL_FROM="Ótica Aurora, Centro <p@example.com>")
    result = run("preflight")
    assert result.exit_code == 1 and "MAIL_FROM" in result.stderr and '"Ótica Aurora, Centro" <' in result.stderr


def test_the_model_is_tried(model, configure):
    assert (preflight.check_model(), len(model.requests)) == ("stand-in answers.", 1)
    model.script.append((401, {"error": {"message": "Incorrect key"}}))
    with pytest.raises(SetupError, match="LLM_API_KEY"):
        preflight.check_model()
    configure(LLM_MODEL="")
    with pytest.raises(SetupError, match="half configured"):
        preflight.check_model()
