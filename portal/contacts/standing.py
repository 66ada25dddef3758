"""A contact's standing as an SQL condition, for choosing among many contacts.

It says what `ledger.consents_of` and `rules.consent_from` say, and a test holds the two to each other. The view
`whole_ledger` is the ledger under a name that no limit to shops narrows, since a refusal at one shop holds at all.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import BindParameter, Boolean, ColumnElement, LargeBinary, Text, bindparam, text, type_coerce
from sqlalchemy.orm import Session

from portal.accounts.models import Organization
from portal.contacts.rules import LIFTED_BY, REFUSALS, Kind, Standing
from portal.core import crypto, phones

REFUSES_OFFERS = "refuses_offers"
_BLOCK_BYTES = 64
# `ledger.phone_hasher`: an HMAC, which PostgreSQL has only in an extension.
_PHONE_HASH = "sha256(:outer_key || sha256(:inner_key || convert_to(contacts.phone_key, 'UTF8')))"
_LIFTING_SOURCES = ", ".join(
    f"('{refused}', '{lifting}')" for refused, sources in LIFTED_BY.items() for lifting in sorted(sources)
)
_OWN = "FROM whole_ledger AS entry WHERE entry.contact_id = contacts.id"
_OF_ITS_CUSTOMERS = """
    FROM contact_links AS link JOIN whole_ledger AS entry USING (organization_id, access_version, customer_id)
    WHERE link.contact_id = contacts.id AND entry.customer_id IS NOT NULL"""
_OF_ITS_PHONE = f"FROM whole_ledger AS entry WHERE entry.phone_hash = {_PHONE_HASH}"
_COVERS_IT = """
    entry.organization_id = contacts.organization_id AND contacts.id <> ALL (coalesce(entry.spared_ids, '{}'))
    AND contacts.phone !~ :filler
    AND NOT EXISTS (SELECT FROM contact_links AS link
                    WHERE link.contact_id = contacts.id AND link.access_version = entry.access_version)
    AND NOT EXISTS (SELECT FROM contact_links AS link
                    WHERE (link.organization_id, link.access_version, link.customer_id)
                        = (entry.organization_id, entry.access_version, entry.customer_id))
    AND NOT EXISTS (SELECT FROM erased_identities AS erased
                    WHERE (erased.organization_id, erased.access_version, erased.customer_id)
                        = (entry.organization_id, entry.access_version, entry.customer_id)
                      AND erased.erased_at >= entry.created_at
                      AND erased.contact_id IS DISTINCT FROM entry.contact_id)"""
# `%s` takes the kinds of refusal that count.
_STANDING = f"""
    WITH about AS (
        SELECT entry.* {_OWN}
        UNION ALL SELECT entry.* {_OF_ITS_CUSTOMERS}
        UNION ALL SELECT entry.* {_OF_ITS_PHONE} AND {_COVERS_IT}
    ), counted AS (
        SELECT * FROM about
        WHERE NOT EXISTS (SELECT FROM about AS undoing WHERE undoing.kind = 'withdrawal'
                                                         AND undoing.refers_to_id = about.id)
    )
    SELECT CASE WHEN bool_or(refusal.kind = 'revocation' AND refusal.source = 'customer') THEN 'opted_out'
                WHEN bool_or(refusal.kind = 'revocation') THEN 'revoked'
                WHEN count(*) > 0 THEN '{REFUSES_OFFERS}'
                WHEN EXISTS (SELECT FROM counted WHERE kind = 'grant' AND source <> 'customer') THEN 'granted'
                ELSE 'unknown' END
    FROM counted AS refusal
    WHERE refusal.kind IN (%s) AND refusal.observed_at IS NOT NULL AND NOT EXISTS (
        SELECT FROM counted AS lifting
        WHERE (lifting.kind IN ('grant', 'lifting') OR (refusal.kind, lifting.kind) = ('offers_off', 'offers_on'))
          AND (refusal.source, lifting.source) IN ({_LIFTING_SOURCES})
          AND coalesce(lifting.written_at > refusal.written_at, lifting.observed_at > refusal.observed_at))"""
# Most contacts have grants of their own and nothing else. Small indexes tell which, and spare them the whole rule.
_HAS_MORE_THAN_GRANTS = f"""
    EXISTS (SELECT {_OWN} AND entry.kind <> 'grant')
    OR EXISTS (SELECT {_OF_ITS_CUSTOMERS})
    OR EXISTS (SELECT {_OF_ITS_PHONE} AND entry.phone_hash IS NOT NULL)"""
_HAS_GRANT = f"EXISTS (SELECT {_OWN} AND entry.source <> 'customer')"
_WITH_GRANTS_ALONE = {Standing.GRANTED: _HAS_GRANT, Standing.UNKNOWN: f"NOT {_HAS_GRANT}"}


def has_standing(session: Session, organization_id: int, standing: Standing) -> ColumnElement[bool]:
    """Holds for the organization's contacts whose ledger adds up to that. The query must not rename `contacts`."""
    usual, in_full = _WITH_GRANTS_ALONE.get(standing, "false"), _standing_by([Kind.REVOCATION])
    holds = f"CASE WHEN {_HAS_MORE_THAN_GRANTS} THEN ({in_full}) = '{standing}' ELSE {usual} END"
    return type_coerce(text(holds).bindparams(*_parameters(session, organization_id)), Boolean)


def standing_for_offers(session: Session, organization_id: int) -> ColumnElement[str]:
    """A contact's `Standing`, or `REFUSES_OFFERS` for one who has refused those and no more."""
    value = f"""CASE WHEN {_HAS_MORE_THAN_GRANTS} THEN ({_standing_by(REFUSALS)})
                     WHEN {_HAS_GRANT} THEN '{Standing.GRANTED}' ELSE '{Standing.UNKNOWN}' END"""
    return type_coerce(text(value).bindparams(*_parameters(session, organization_id)), Text)


def _standing_by(kinds: Iterable[Kind]) -> str:
    return _STANDING % ", ".join(f"'{each}'" for each in kinds)


def _parameters(session: Session, organization_id: int) -> list[BindParameter[Any]]:
    organization = session.get_one(Organization, organization_id)
    key = crypto.unseal(organization.sealed_phone_key, organization.phone_key_place).encode()
    assert len(key) <= _BLOCK_BYTES
    padded = [
        bindparam(name, bytes(each ^ pad for each in key.ljust(_BLOCK_BYTES, b"\0")), LargeBinary, unique=True)
        for name, pad in (("inner_key", 0x36), ("outer_key", 0x5C))
    ]
    return [*padded, bindparam("filler", f"^(?:{phones.FILLER.pattern})$", Text, unique=True)]
