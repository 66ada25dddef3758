"""The consent of thousands of contacts at once. Most have only grants, or no entry, and need no adding up."""

from collections.abc import Collection, Container

from sqlalchemy import text
from sqlalchemy.orm import Session

from portal.contacts import ledger
from portal.contacts.rules import Consent, Standing
from portal.core.bulk import array_literal
from portal.core.phones import match_key
from portal.visibility.limits import whole_chain

GRANTED, UNKNOWN = Consent(Standing.GRANTED), Consent(Standing.UNKNOWN)

_SORT = text("""
    WITH asked AS (SELECT CAST(:ids AS bigint[]) AS ids), own AS (
        SELECT contact_id, kind = 'grant' AND source <> 'customer' AS is_plain FROM consent_entries
        WHERE contact_id = ANY ((SELECT ids FROM asked)::bigint[])
    )
    SELECT array_to_json(ARRAY(SELECT contact_id FROM own WHERE is_plain)), array_to_json(ARRAY(
        SELECT contact_id FROM own WHERE NOT is_plain
        UNION ALL
        SELECT contact_id FROM contact_links AS link
        WHERE contact_id = ANY ((SELECT ids FROM asked)::bigint[]) AND EXISTS (
            SELECT FROM consent_entries WHERE (organization_id, customer_id, access_version)
                = (link.organization_id, link.customer_id, link.access_version)
        )
    ))
""")


def consents_of(
    session: Session, organization_id: int, contacts: Collection[ledger.Subject], known_phones: Container[str]
) -> dict[int, Consent]:
    """As `ledger.consents_of`. `known_phones` are those of their phone keys that `consents_of_phones` returns."""
    if not contacts:
        return {}
    consents = dict.fromkeys([each.id for each in contacts], UNKNOWN)
    with whole_chain(session):
        granted, others = map(set, session.execute(_SORT, {"ids": array_literal(consents)}).one())
    consents.update(dict.fromkeys(granted, GRANTED))
    if others or known_phones:
        rest = [each for each in contacts if each.id in others or match_key(each.phone) in known_phones]
        consents.update(ledger.consents_of(session, organization_id, rest))
    return consents
