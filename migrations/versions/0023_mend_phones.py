"""Mend the phones that were stored with their carrier code

Earlier releases read `015 41 99999-0102` as +1541999990102. Both readings of a phone are frozen here, so that this
migration stays the same when the product's rule changes.
"""

import hmac
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from alembic import op

from portal.core import crypto

revision = "0023"
down_revision = "0022"

NATIONAL = r"[1-9]{2}(?:9[0-9]{8}|[2-9][0-9]{7})"
DIALLED = re.compile(rf"(?:0+|0[1-9]{{2}}0?|0+1[1-9]|(?:0*|0+[1-9]{{2}})55(?:0+|0[1-9]{{2}}|55)?)({NATIONAL})")
WITH_DECIMALS = re.compile(rf"(?:55)?({NATIONAL})\.0+")

# Only the few contacts with no Brazilian phone have their events read.
SUSPECTS = f"""
    SELECT contacts.organization_id, contacts.id, contacts.phone, events.body
    FROM contacts JOIN events ON events.contact_id = contacts.id
    WHERE contacts.phone !~ '^\\+55({NATIONAL.replace("?:", "")})$' AND events.type <> 'consentimento_revogado'
    ORDER BY events.occurred_at, events.id
"""
REVOCATIONS_BY_PHONE = """
    SELECT events.organization_id, events.body
    FROM consent_entries JOIN events USING (rb_event_id, organization_id) WHERE phone_hash IS NOT NULL
"""
MEND = "UPDATE contacts SET phone = :phone, phone_key = :key WHERE id = :id"
# The ledger is append-only, so each entry is restated. A revocation that awaits its customer is replaced on that list
# by the entry that refers to it. One whose customer is linked no longer goes by the phone.
RESTATE = """
    INSERT INTO consent_entries (organization_id, kind, source, observed_at, written_at, contact_id, access_version,
                                 customer_id, phone_hash, spared_ids, refers_to_id, company_ids, created_at)
    SELECT organization_id, kind, source, observed_at, written_at, contact_id, access_version,
           customer_id, hashes.meant, spared_ids, CASE WHEN rb_event_id IS NOT NULL THEN id END, company_ids, created_at
    FROM consent_entries AS entry
    JOIN unnest(CAST(:wrong AS bytea[]), CAST(:meant AS bytea[])) AS hashes (wrong, meant) ON phone_hash = hashes.wrong
    WHERE organization_id = :organization_id AND NOT EXISTS (
        SELECT FROM contact_links AS link
        WHERE (link.organization_id, link.access_version, link.customer_id)
            = (entry.organization_id, entry.access_version, entry.customer_id))
    ORDER BY id
"""


def upgrade() -> None:
    """Pending sends need no change: each takes its contact's phone, and rechecks consent, when it starts."""
    database = op.get_bind()
    latest = {}
    for organization_id, contact_id, phone, body in _streamed(SUSPECTS):
        if (written := _phone_in(body)) and _as_stored(written) == phone:
            latest[contact_id] = organization_id, written
    mended = [
        {"id": contact_id, "phone": meant, "key": _key(meant)}
        for contact_id, (_, written) in latest.items()
        if (meant := _as_meant(written))
    ]
    if mended:
        database.execute(sa.text(MEND), mended)

    revoked = [(organization_id, _phone_in(body)) for organization_id, body in _streamed(REVOCATIONS_BY_PHONE)]
    mistakes: dict[int, set[tuple[str, str]]] = defaultdict(set)
    for organization_id, written in (*latest.values(), *revoked):
        if (meant := _as_meant(written)) and (stored := _as_stored(written)) not in (None, meant):
            mistakes[organization_id].add((stored, meant))
    for organization_id, pairs in mistakes.items():
        _restate_consent(organization_id, sorted(pairs))


def _restate_consent(organization_id: int, pairs: list[tuple[str, str]]) -> None:
    database, own = op.get_bind(), {"organization_id": organization_id}
    sealed = database.scalar(sa.text("SELECT sealed_phone_key FROM organizations WHERE id = :organization_id"), own)
    key = crypto.unseal(sealed, f"organizations/{organization_id}/phone_key").encode()
    wrong, meant = ([hmac.digest(key, _key(pair[side]).encode(), "sha256") for pair in pairs] for side in (0, 1))
    database.execute(sa.text(RESTATE), own | {"wrong": wrong, "meant": meant})


def _streamed(query: str) -> Iterable[Any]:
    return op.get_bind().execute(sa.text(query).execution_options(yield_per=100))


def _phone_in(body: bytes) -> str:
    """Empty for an erased event, and for one that gave no phone."""
    customer = json.loads(body or b"{}", parse_int=bool, parse_float=bool).get("customer")
    phone = customer.get("phone") if isinstance(customer, dict) else None
    return phone if isinstance(phone, str) else ""


def _as_stored(written: str) -> str | None:
    digits = re.sub(r"[^0-9]", "", written)
    if not re.fullmatch(r"[0-9\s().\-–/+]+", written) or not 10 <= len(digits) <= 15:
        return None
    if written.lstrip(" (").startswith("+"):
        return f"+{digits}"
    if len(digits.lstrip("0")) >= 10:
        digits = digits.lstrip("0")
    return f"+55{digits}" if len(digits) <= 11 else f"+{digits}"


def _as_meant(written: str) -> str | None:
    """The Brazilian phone behind what was dialled before it, if there is one."""
    digits = re.sub(r"[^0-9]", "", written)
    is_prefixed = len(digits) > 11 or digits.startswith("0")
    match = WITH_DECIMALS.fullmatch(written.strip()) or (DIALLED.fullmatch(digits) if is_prefixed else None)
    return f"+55{match[1]}" if match else None


def _key(phone: str) -> str:
    is_short_mobile = len(phone) == 13 and phone.startswith("+55") and phone[5] in "6789"
    return f"{phone[:5]}9{phone[5:]}" if is_short_mobile else phone
