"""Every call ends, and says truly whether its request left. Each endless reply here would hang an unbounded one."""

import gzip
import itertools
import json
import ssl
import tracemalloc
from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from portal.automations import ai
from portal.messages.models import Send
from portal.providers import http, llm
from portal.providers.evolution import transport as evolution_api
from portal.providers.llm import Unusable
from portal.providers.meta import transport as meta_api
from portal.providers.whatsapp import Fault, Message, Outcome, ProviderError, Result
from tests.support.browser import words
from tests.support.meta import FakeMeta
from tests.support.providers import API_KEY, HANG_UP, Raw, StandIn
from tests.support.shop import Shop

MESSAGE = Message("+5541999990000", "Olá", "attempt-1")
OK = b"HTTP/1.1 200 OK\r\n"


def endless(start, piece, pause=0.01):
    return Raw(itertools.chain([start], itertools.repeat(piece)), pause)


def compressed(body, encoding=b"gzip"):
    return Raw([OK + b"Content-Encoding: %b\r\n\r\n" % encoding + body])


DRIPS = {
    "headers": (OK + b"X-Slow: ", b"a"),
    "body": (OK + b"Content-Length: 999999\r\n\r\n", b" "),
    "chunks": (OK + b"Transfer-Encoding: chunked\r\n\r\n", b"1\r\n \r\n"),
    "interim replies": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
}


@pytest.fixture
def adapter(meta):
    return meta_api.Meta(meta.url, "700200", "900100", API_KEY)


@pytest.fixture
def impatient(monkeypatch):
    for module, name in ((http, "TIMEOUT"), (llm, "TIMEOUT"), (evolution_api, "SEND_TIMEOUT")):
        monkeypatch.setattr(module, name, http.within(0.5))


@pytest.mark.parametrize("drip", DRIPS)
def test_a_reply_that_drips_ends_and_may_have_sent(impatient, meta, adapter, evolution, model, drip):
    for server in (meta, evolution, model):
        server.script.append(endless(*DRIPS[drip]))
    cut_off = Outcome(Result.MAYBE_SENT, None, Fault.NO_ANSWER, "ReadTimeout")
    assert adapter.send(MESSAGE) == cut_off
    assert evolution_api.Evolution(evolution.url, "loja1", API_KEY).send(MESSAGE) == cut_off
    assert llm.complete("Agradeça.", "{}") is Unusable.MODEL_FAILED


@pytest.fixture
def trusted_tls(tmp_path, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=stand-in")
    valid = datetime(2020, 1, 1, tzinfo=UTC), datetime(2099, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *valid)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    certificate, pem = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM), tmp_path / "stand-in.pem"
    pem.write_bytes(certificate + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    http.client.cache_clear()
    yield context
    http.client.cache_clear()


def test_the_deadline_holds_over_tls(trusted_tls, monkeypatch):
    with FakeMeta().use_tls(trusted_tls) as server:
        adapter = meta_api.Meta(server.url, "700200", "900100", API_KEY)
        assert adapter.send(MESSAGE).result is Result.ACCEPTED
        monkeypatch.setattr(http, "TIMEOUT", http.within(0.5))
        server.script.append(endless(*DRIPS["headers"]))
        assert adapter.send(MESSAGE) == Outcome(Result.MAYBE_SENT, None, Fault.NO_ANSWER, "ReadTimeout")


def test_a_reply_without_end_is_cut_at_the_cap(meta, adapter):
    meta.script.append(endless(OK + b"\r\n", b" " * 2**16, pause=0))
    assert adapter.send(MESSAGE) == Outcome(Result.MAYBE_SENT, None, Fault.UNCLEAR_ANSWER, "ReplyTooLargeError")


def test_a_compressed_reply_is_read(meta, adapter):
    meta.script.append(compressed(gzip.compress(json.dumps({"messages": [{"id": "wamid.1"}]}).encode())))
    assert adapter.send(MESSAGE) == Outcome(Result.ACCEPTED, "wamid.1")


def test_a_compressed_reply_is_never_inflated_past_the_cap(meta, adapter):
    bomb = gzip.compress(b" " * 32 * http.MAX_REPLY_BYTES)
    meta.script.extend([compressed(bomb), compressed(gzip.compress(bomb), b"gzip, gzip"), compressed(b"plain")])
    http.client()
    tracemalloc.start()
    outcomes = [adapter.send(MESSAGE) for _ in range(3)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [each.detail for each in outcomes] == ["ReplyTooLargeError", "HTTP 200", "DecodingError"]
    assert {each.result for each in outcomes} == {Result.MAYBE_SENT} and peak < 8 * http.MAX_REPLY_BYTES


def test_the_pages_of_a_listing_share_one_deadline(meta, adapter, monkeypatch):
    monkeypatch.setattr(meta_api, "LISTING_SECONDS", 0.3)
    page = json.dumps({"data": [], "paging": {"next": "more", "cursors": {"after": "1"}}}).encode()
    meta.scripted = "/message_templates"
    meta.script.extend([Raw([OK + b"\r\n", page], 0.05)] * meta_api.MAX_TEMPLATE_PAGES)
    with pytest.raises(ProviderError):
        adapter.templates()
    assert len(meta.requests) < meta_api.MAX_TEMPLATE_PAGES


@pytest.fixture
def proxy(monkeypatch):
    with StandIn() as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, server.url)
        http.client.cache_clear()
        yield server
    http.client.cache_clear()


@pytest.mark.parametrize(
    "reply",
    [(502, b""), (407, b""), HANG_UP, endless(*DRIPS["headers"]), Raw([OK + b"\r\n"])],
    ids=["bad gateway", "wants a login", "hangs up", "drips", "drops the handshake"],
)
def test_a_proxy_that_opens_no_tunnel_sent_nothing(impatient, meta, proxy, reply):
    proxy.script.append(reply)
    outcome = meta_api.Meta(meta.url.replace("http:", "https:"), "700200", "900100", API_KEY).send(MESSAGE)
    assert (outcome.result, outcome.fault) == (Result.NOT_SENT, Fault.UNREACHABLE)
    assert ([each.method for each in proxy.requests], meta.requests) == (["CONNECT"], [])


@pytest.mark.parametrize(("status", "result"), [(407, Result.NOT_SENT), (502, Result.MAYBE_SENT)])
def test_a_proxy_that_was_given_the_request_may_have_passed_it_on(adapter, proxy, status, result):
    proxy.script.append((status, b""))
    assert (adapter.send(MESSAGE).result, proxy.requests[0].method) == (result, "POST")


@pytest.mark.parametrize(
    ("status", "error", "why"),
    [
        (401, {"code": "invalid_api_key"}, Unusable.KEY_REFUSED),
        (403, "Forbidden", Unusable.KEY_REFUSED),
        (429, {"type": "insufficient_quota", "code": "credit_balance_exhausted"}, Unusable.KEY_REFUSED),
        (429, {"code": "insufficient_quota"}, Unusable.KEY_REFUSED),
        (429, {"code": "rate_limit_exceeded"}, Unusable.MODEL_FAILED),
    ],
)
def test_a_model_that_refuses_its_key_is_told_from_one_that_is_busy(new_shop, model, status, error, why):
    steps = [{"ai": {"instructions": "Agradeça.", "fallback": "Obrigada!"}}]
    shop = new_shop(Shop.automation("venda_convertida", steps=steps))
    model.script.append((status, {"error": error}))
    shop.send()
    assert (shop.texts(), shop.one(Send).ai_unusable) == (["Obrigada!"], why)
    assert str(ai.SENTENCES[why]) in words(shop.admin.get(f"/messages/{shop.one(Send).id}"))
