import base64
import hmac
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from portal.providers import smtp, smtp_client
from tests.support.smtp import MailServer, RawMailServer

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")
UP_TO_THE_BODY = ["220 Hello", "250 Hello", "250 Sender", "250 Recipient", "354 Go on"]
OFFERS_TLS = ["220 Hello", "250-Hello\r\n250 STARTTLS"]


def outcome(url, recipient="eva@example.com"):
    try:
        smtp.send(url, smtp.Mail("Ótica <portal@example.com>", recipient, "Olá", "a", "<p>a", "t", datetime.now(UTC)))
    except smtp.SmtpError as error:
        return error.trouble
    return "sent"


@pytest.fixture
def certificate(tmp_path):
    """Self-signed, for the name localhost."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), False).sign(
        key, hashes.SHA256()
    )
    pem = serialization.Encoding.PEM
    path = tmp_path / "server.pem"
    path.write_bytes(
        signed.public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return path, context


@pytest.mark.parametrize(("scheme", "option"), [("smtps", "ssl_context"), ("smtp+starttls", "tls_context")])
def test_tls_verifies_the_certificate_and_the_host_name(certificate, monkeypatch, scheme, option):
    path, context = certificate
    with MailServer(**{option: context}) as server:
        assert outcome(f"{scheme}://localhost:{server.port}") == "tls_failed"
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        assert outcome(f"{scheme}://127.0.0.1:{server.port}") == "tls_failed"
        assert outcome(f"{scheme}://localhost:{server.port}") == "sent"
        assert len(server.received) == 1


def test_starttls_never_falls_back_to_plain_text():
    with MailServer() as server:
        assert (outcome(f"smtp+starttls://127.0.0.1:{server.port}"), server.received) == ("tls_failed", [])


def test_credentials_come_from_the_url():
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"a@b", b"p/w"), handled=False)

    with MailServer(authenticator=check, auth_require_tls=False) as server:
        assert outcome(f"smtp://a%40b:p%2Fw@127.0.0.1:{server.port}") == "sent"
        assert outcome(f"smtp://a%40b:wrong@127.0.0.1:{server.port}") == "login_refused"


def test_an_accented_domain_is_encoded_and_an_accented_mailbox_needs_the_servers_support():
    with MailServer(enable_SMTPUTF8=False) as server:
        url = f"smtp://127.0.0.1:{server.port}"
        assert outcome(url, "eva@ótica.example") == "sent" and server.to("eva@xn--tica-pqa.example")
        assert outcome(url, "joão@example.com") == "address_not_supported"
    assert outcome(url) == "server_unreachable"
    assert outcome(None) == "smtp_not_configured"


def test_a_login_takes_starttls_when_it_is_offered_and_never_goes_on_without_it(certificate, monkeypatch):
    (path, context), encrypted = certificate, []

    def check(server, session, envelope, mechanism, given):
        encrypted.append(session.ssl is not None)
        return AuthResult(success=True)

    with MailServer(tls_context=context, authenticator=check, auth_require_tls=False) as server:
        assert outcome(f"smtp://localhost:{server.port}") == "sent"  # A relay's own certificate does no harm.
        assert (outcome(f"smtp://ana:pw@localhost:{server.port}"), encrypted) == ("tls_failed", [])
        monkeypatch.setenv("SSL_CERT_FILE", str(path))
        assert (outcome(f"smtp://ana:pw@localhost:{server.port}"), encrypted) == ("sent", [True])


@pytest.mark.parametrize("other_mechanism", ["PLAIN", "LOGIN"])
@pytest.mark.parametrize("written", ["ação", "a%C3%A7%C3%A3o"])
def test_a_password_may_have_accents(other_mechanism, written):
    def check(server, session, envelope, mechanism, given):
        return AuthResult(success=given.password == "ação".encode(), handled=False)

    with MailServer(authenticator=check, auth_require_tls=False, auth_exclude_mechanism=[other_mechanism]) as server:
        assert outcome(f"smtp://ana:{written}@127.0.0.1:{server.port}") == "sent"


def test_a_challenge_is_answered_and_a_refused_mechanism_gives_way_to_the_next():
    challenge = f"334 {base64.b64encode(b'<1@example.com>').decode()}"
    login = ["220 Hello", "250-Hello\r\n250 AUTH PLAIN CRAM-MD5", challenge, "535 No", "235 Welcome"]
    with RawMailServer(*login, *UP_TO_THE_BODY[2:], "250 Taken") as server:
        assert outcome(f"smtp://ana:ação@127.0.0.1:{server.port}") == "sent"
    proof = hmac.new("ação".encode(), b"<1@example.com>", "md5").hexdigest()
    assert base64.b64decode(server.heard[2]).decode() == f"ana {proof}"


@pytest.mark.parametrize(
    ("start", "replies", "trouble"),
    [
        ("smtps://", [lambda connection: None], "server_unreachable"),
        ("smtp+starttls://", [*OFFERS_TLS, "220 Go on"], "server_unreachable"),
        ("smtp+starttls://", [*OFFERS_TLS, "454 Not now"], "deferred"),
        ("smtp+starttls://", [*OFFERS_TLS, "502 Never"], "tls_failed"),
        ("smtps://", ["220 This port speaks plain text"], "tls_failed"),
        ("smtp://", ["421 Busy"], "deferred"),
        *[("smtp://", UP_TO_THE_BODY[:count], "server_unreachable") for count in range(5)],
        ("smtp://", [*UP_TO_THE_BODY[:4], "250 Out of turn"], "server_unreachable"),
        ("smtp://", [*UP_TO_THE_BODY[:4], "554 No"], "refused"),
        ("smtp://", UP_TO_THE_BODY, "outcome_unknown"),
        ("smtp://", [*UP_TO_THE_BODY, "Nonsense"], "outcome_unknown"),
        ("smtp://", [*UP_TO_THE_BODY, "250 " + "long" * 3000], "outcome_unknown"),
        ("smtp://", [*UP_TO_THE_BODY, "250 Taken, and no farewell"], "sent"),
        ("smtp://ana:pw@", ["220 Hello", "250 Hello"], "login_not_offered"),
        ("smtp://ana:pw@", ["220 Hello", "250-Hello\r\n250 AUTH XOAUTH2"], "login_not_offered"),
        ("smtp://ana:pw@", ["220 Hello", "250-Hello\r\n250 AUTH PLAIN", "454 Not now"], "deferred"),
    ],
)
def test_the_stage_of_a_failure_says_whether_the_mail_may_have_gone(start, replies, trouble):
    with RawMailServer(*replies) as server:
        assert outcome(f"{start}127.0.0.1:{server.port}") == trouble


def test_a_greeting_may_take_longer_than_connecting_may(monkeypatch):
    def greet_late(connection):
        time.sleep(0.6)
        connection.sendall(b"220 Hello\r\n")

    monkeypatch.setattr(smtp_client, "CONNECT_SECONDS", 0.3)
    with RawMailServer(greet_late, *UP_TO_THE_BODY[1:], "250 Taken") as server:
        assert outcome(f"smtp://127.0.0.1:{server.port}") == "sent"


def endless(first, then, pause):
    def talk(connection):
        connection.sendall(first)
        while True:
            connection.sendall(then)
            time.sleep(pause)

    return talk


@pytest.mark.parametrize(
    ("scheme", "replies", "trouble"),
    [
        ("smtp", [endless(b"220 ", b".", 0.05)], "server_unreachable"),
        ("smtps", [endless(b"\x16\x03\x03\x3f\xff", b".", 0.05)], "server_unreachable"),  # A long TLS record.
        ("smtp", [*UP_TO_THE_BODY, endless(b"", b"250-More\r\n", 0.05)], "outcome_unknown"),
        ("smtp", [*UP_TO_THE_BODY, "250 Taken", endless(b"221 ", b".", 0.05)], "sent"),
    ],
)
def test_a_dripping_server_is_cut_off_at_the_deadline(monkeypatch, scheme, replies, trouble):
    monkeypatch.setattr(smtp, "MAIL_SECONDS", 1.5)
    monkeypatch.setattr(smtp_client, "MAX_REPLY_BYTES", 10**9)
    with RawMailServer(*replies) as server:
        assert outcome(f"{scheme}://127.0.0.1:{server.port}") == trouble


def test_the_deadline_holds_after_starttls(certificate, monkeypatch):
    path, context = certificate

    def drip_in_secret(connection):
        connection.sendall(b"220 Go on\r\n")
        with context.wrap_socket(connection.dup(), server_side=True) as encrypted:
            endless(b"250 ", b".", 0.05)(encrypted)

    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    monkeypatch.setattr(smtp, "MAIL_SECONDS", 1.5)
    with RawMailServer(*OFFERS_TLS, drip_in_secret) as server:
        assert outcome(f"smtp+starttls://localhost:{server.port}") == "server_unreachable"


def test_a_reply_over_the_cap_ends_the_conversation():
    flood = "250-More\r\n" * (smtp_client.MAX_REPLY_BYTES // 10) + "250 Hello"
    with RawMailServer("220 Hello", flood, *UP_TO_THE_BODY[2:], "250 Taken") as server:
        assert outcome(f"smtp://127.0.0.1:{server.port}") == "server_unreachable"


def test_a_line_that_starts_with_a_dot_arrives_whole():
    mail = smtp.Mail("portal@example.com", "eva@example.com", "Olá", "a\n.\n..b", "<p>a", "t", datetime.now(UTC))
    with MailServer() as server:
        smtp.send(f"smtp://127.0.0.1:{server.port}", mail)
    assert server.to("eva@example.com")[0].get_body(["plain"]).get_content().split() == ["a", ".", "..b"]
