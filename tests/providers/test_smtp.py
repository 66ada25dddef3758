import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from portal.providers import smtp
from tests.support.smtp import MailServer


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


@pytest.mark.filterwarnings("ignore:Session.login_data")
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
