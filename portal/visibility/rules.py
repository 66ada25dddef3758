"""Which rows of each table belong to a shop. A table that is not named here is empty for a limited person.

A condition is SQL. `:shops` stands for the shops on show, and `:limit` for all of the person's. A table that it names
is narrowed too, and must come earlier in `RULES`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    of_shops: str = ""
    """Holds for a limited person, and for anybody who filters a list by shop."""
    if_limited: str = ""
    open_by_reference: bool = False
    """Whether a hidden row is still read when a visible one refers to it."""


OWN_SHOP = "company_id = ANY (:shops)"


def _follows(parent: str, column: str) -> str:
    return f"EXISTS (SELECT FROM {parent} WHERE {parent}.id = {column})"


_OF_AN_IMPORT = Rule(if_limited=_follows("imports", "import_id"))

RULES = {
    "shops": Rule(if_limited="company_id = ANY (:limit)"),
    # A shop's old message still names the automation that has since been given to other shops.
    "automations": Rule("(cardinality(company_ids) = 0 OR company_ids && :shops)", open_by_reference=True),
    "campaigns": Rule(_follows("automations", "automation_id")),
    "contacts": Rule("company_ids && :shops"),
    "contact_merges": Rule(if_limited=_follows("contacts", "contact_id")),
    "distinct_pairs": Rule(if_limited=_follows("contacts", "newer_id")),
    "contact_notes": Rule(OWN_SHOP),
    "events": Rule(OWN_SHOP),
    "orders": Rule(OWN_SHOP),
    "replies": Rule(OWN_SHOP),
    "phone_messages": Rule(OWN_SHOP),
    "threads": Rule(OWN_SHOP),
    "sends": Rule(OWN_SHOP),
    "scores": Rule(OWN_SHOP),
    "calls": Rule(OWN_SHOP),
    "media": Rule(
        if_limited="""
            COALESCE((SELECT true FROM replies WHERE replies.id = reply_id),
                     (SELECT true FROM phone_messages WHERE phone_messages.id = phone_message_id),
                     (SELECT true FROM sends WHERE sends.id = send_id))"""
    ),
    "tallies": Rule(OWN_SHOP),
    # What somebody with a wider view uploaded, or was told, may speak of other shops.
    "imports": Rule(OWN_SHOP, "limited_to <@ :limit"),
    "notifications": Rule(if_limited="limited_to <@ :limit"),
    "import_batches": _OF_AN_IMPORT,
    "import_file_parts": _OF_AN_IMPORT,
    "import_overwritten": _OF_AN_IMPORT,
    "import_refused_rows": _OF_AN_IMPORT,
    "diagnostics": Rule(_follows("events", "event_id")),
    "event_attempts": Rule(if_limited=_follows("events", "event_id")),
    # Not an EXISTS, for which PostgreSQL would first read all of the shops' orders.
    # One that was entered with no shop is of its contact's, which reminds of it.
    "prescriptions": Rule(
        if_limited="""
            (company_id = ANY (:limit) OR (SELECT true FROM orders WHERE orders.id = order_id)
             OR company_id IS NULL AND rb_id IS NULL
                AND (SELECT company_id = ANY (:limit) FROM contacts WHERE contacts.id = contact_id))"""
    ),
    "send_attempts": Rule(if_limited=_follows("sends", "send_id")),
    "runs": Rule(if_limited="EXISTS (SELECT FROM sends WHERE sends.run_id = runs.id)"),
    # One with no event or prescription is the business of the contact's own shop, or of the campaign's.
    "decisions": Rule(
        if_limited=f"""
            (automation_id IS NULL OR {_follows("automations", "automation_id")}) AND CASE
                WHEN event_id IS NOT NULL THEN {_follows("events", "event_id")}
                WHEN prescription_id IS NOT NULL THEN {_follows("prescriptions", "prescription_id")}
                WHEN (SELECT company_ids <> '{{}}' AND company_ids <@ :limit FROM automations
                      WHERE automations.id = automation_id
                        AND automations.id IN (SELECT automation_id FROM campaigns)) THEN true
                ELSE (SELECT company_id = ANY (:limit) FROM contacts WHERE contacts.id = contact_id) END"""
    ),
    # What was recorded at a shop or came with its event, what the customer said to all, and all of those contacts
    # that no other shop has. Whether consent stands is read from the whole ledger: see `contacts.ledger`.
    "consent_entries": Rule(
        """
        (company_ids && :shops
         OR (SELECT true FROM events WHERE events.rb_event_id = consent_entries.rb_event_id
                                       AND events.organization_id = consent_entries.organization_id)
         OR (SELECT true FROM consent_entries AS attached JOIN events USING (rb_event_id, organization_id)
             WHERE attached.id = consent_entries.refers_to_id)
         OR (SELECT source = 'customer' OR contacts.company_ids <@ :shops
             FROM contacts WHERE contacts.id = contact_id))"""
    ),
    "consent_notes": Rule(if_limited=_follows("consent_entries", "entry_id")),
}

SHARED = frozenset(
    {
        # Accounts. `accounts.queries.managed_by` says whom an administrator sees.
        *("account_tokens", "affiliations", "organizations", "sign_in_failures", "sign_ins", "submissions", "users"),
        # The set-up that explains a message. Its own pages are closed to limited people.
        *("agents", "connections", "holds", "sender_warnings", "senders", "steps", "templates"),
        *("pictures", "retentions", "saved_replies"),
        # Ids and times that no page lists, without which a page would misjudge a customer's standing.
        *("contact_links", "conversations", "erased_identities"),
    }
)
"""The tables that everybody reads whole."""
