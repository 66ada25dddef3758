"""Tries everything that the portal depends on. A check returns what it found, or raises how to mend it."""

import contextlib
import ssl
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import urlsplit

import httpx
from redis import RedisError
from sqlalchemy.exc import OperationalError, ProgrammingError

from portal.connections.rules import is_loopback
from portal.core import clock, logs, queue, schema
from portal.core.database import new_session
from portal.core.errors import SetupError
from portal.core.settings import settings
from portal.emails.rules import TROUBLE_SENTENCES
from portal.emails.transport import own_name
from portal.operations import backup_log, keys
from portal.providers import llm, smtp

CHECK_THE_MODEL = "Check LLM_BASE_URL, LLM_MODEL, LLM_API_KEY and LLM_LENGTH_FIELD."
MODEL_ADVICE = {
    llm.Unusable.NO_MODEL: "It is half configured. Set both LLM_BASE_URL and LLM_MODEL, or neither.",
    llm.Unusable.MODEL_FAILED: f"It does not answer, or answers with an error. {CHECK_THE_MODEL}",
    llm.Unusable.CUT_OFF: "It ran out of tokens on a one-word answer. Choose an LLM_MODEL that reasons less.",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    is_well: bool
    text: str
    is_warning: bool = False


class Caution(str):
    """What a check found, when it works but the operator should know better."""


def check_schema() -> str:
    revision, known = schema.current_revision(), schema.revisions()
    if revision is not None and revision not in known:
        raise SetupError(f"Revision {revision} comes from a newer Jornadas. Upgrade this installation.")
    if revision != known[0]:
        raise SetupError(f"It is at revision {revision or 'none'}, not {known[0]}. Run `jornadas migrate`.")
    return f"Up to date, at revision {revision}."


def check_keys() -> str:
    try:
        with new_session() as session:
            versions = keys.open_all(session)
    except SetupError as error:
        advice = "Set the keys that it was stored with: `jornadas keys show FILE` prints a backup's keys.env."
        raise SetupError(f"{error} {advice}") from None
    except ProgrammingError:
        raise SetupError("The stored values cannot be read yet. Run `jornadas migrate`.") from None
    found = f"All stored values open ({versions.total()})."
    if older := versions.total() - versions[settings().encryption_key_version]:
        return f"{found} Under another key version: {older}. `jornadas keys rotate` moves them."
    return found


def check_redis() -> str:
    try:
        queue.redis().ping()
    except RedisError as error:
        raise SetupError(f"It does not answer ({logs.describe(error)}). Start it, or check REDIS_URL.") from None
    return "It answers."


def check_smtp() -> str:
    url = secret.get_secret_value() if (secret := settings().smtp_url) else None
    try:
        server = smtp.connect(url, own_name())
    except smtp.SmtpError as error:
        advice = "Check the scheme, host, port, user and password in SMTP_URL."
        raise SetupError(f"{TROUBLE_SENTENCES[error.trouble]} {advice}") from None
    is_encrypted = server.is_encrypted
    with contextlib.closing(server), contextlib.suppress(OSError):
        server.quit()
    if folder := settings().captured_mail_dir:
        return f"Mail is kept in {folder}. Set SMTP_URL to deliver it."
    if urlsplit(url or "").username and not is_encrypted:
        return Caution(
            "The server offers no STARTTLS, so the password travels in clear. "
            "Use an smtps:// or smtp+starttls:// address in SMTP_URL."
        )
    return f"The server accepts the connection. No mail was sent; it would come from {settings().mail_from}."


def check_model() -> str:
    if not (settings().llm_base_url or settings().llm_model):
        return "None is configured, so AI steps send their fixed text."
    answer = llm.complete("Answer with one word.", "Say hello.")
    if isinstance(answer, llm.Unusable):
        raise SetupError(MODEL_ADVICE.get(answer, f"It gave no usable answer ({answer}). {CHECK_THE_MODEL}"))
    return f"{settings().llm_model} answers."


def check_public_url() -> str:
    url = settings().public_url
    if not settings().uses_https and not is_loopback(url):
        raise SetupError("Passwords would travel in clear. Put a TLS proxy in front, and use its https:// address.")
    try:
        page = httpx.get(f"{url}/login", timeout=10, trust_env=False, verify=ssl.create_default_context())
    except httpx.HTTPError as error:
        raise SetupError(
            f"{url} does not answer ({logs.describe(error)}). "
            "Start `jornadas web`, and check CRM_BACKEND_PUBLIC_URL, the proxy and its certificate."
        ) from None
    if page.headers.get("Location") == str(page.url):
        raise SetupError(f"{url} redirects to itself. Make the proxy send `X-Forwarded-Proto: https`.")
    if page.status_code != HTTPStatus.OK or "jornadas=" not in page.headers.get("Set-Cookie", ""):
        raise SetupError(
            f"{url}/login answers {page.status_code}, without the sign-in page. "
            "Check CRM_BACKEND_PUBLIC_URL and where the proxy forwards to."
        )
    if settings().uses_https and not settings().trusted_proxies:
        raise SetupError("All visitors share the proxy's address and its sign-in limit. Set JORNADAS_TRUSTED_PROXIES.")
    return f"{url} shows the sign-in page" + (", on this machine only." if is_loopback(url) else ".")


def check_backup() -> str:
    if settings().demo:
        return "The demo needs none."
    try:
        with new_session() as session:
            found = backup_log.standing(session, clock.now())
    except ProgrammingError:
        return Caution("The record of backups cannot be read yet. Run `jornadas migrate`.")
    last = f"The last one is of {found.last.began_at:%Y-%m-%d %H:%M} UTC." if found.last else "None is recorded."
    if found.failed_at:
        return Caution(f"{last} The daily one failed at {found.failed_at:%Y-%m-%d %H:%M} UTC; its output says why.")
    if found.is_old or not found.last:
        return Caution(f"{last} Run `jornadas backup FILE`, or `jornadas daily-backup FOLDER` every day.")
    return last if found.last.is_encrypted else f"{last} It is not encrypted."


CHECKS: dict[str, Callable[[], str]] = {
    "schema": check_schema,
    "keys": check_keys,
    "redis": check_redis,
    "smtp": check_smtp,
    "model": check_model,
    "public URL": check_public_url,
    "backup": check_backup,
}


def findings() -> Iterator[Finding]:
    for subject, check in CHECKS.items():
        try:
            found = check()
            yield Finding(subject, True, found, isinstance(found, Caution))
        except SetupError as error:
            yield Finding(subject, False, str(error))
        except OperationalError:
            yield Finding(subject, False, "The database does not answer. Start it, or check DATABASE_URL.")
