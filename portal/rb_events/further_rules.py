"""Every reason to refuse a request that fits the OpenAPI schemas, by name, as the description lists them."""

from portal.rb_events.contract import MAX_DEPTH
from portal.rb_events.patterns import FIRST_YEAR, MAX_HOURS_AHEAD
from portal.rb_events.rules import MAX_BODY_BYTES, Refusal
from portal.rb_events.signature import TOLERANCE_SECONDS

FURTHER_RULES = {
    "encoding": (Refusal.UNSUPPORTED_MEDIA_TYPE, "The body is UTF-8, and is not compressed."),
    "size": (Refusal.PAYLOAD_TOO_LARGE, f"The body has at most {MAX_BODY_BYTES} bytes."),
    "connection": (Refusal.CONNECTION_NOT_FOUND, "A connection has this `publicConnectionId`."),
    "timestamp": (
        Refusal.INVALID_SIGNATURE,
        f"`X-RB-Timestamp` is at most {TOLERANCE_SECONDS} seconds from the portal's clock.",
    ),
    "signature": (Refusal.INVALID_SIGNATURE, "`X-RB-Signature` signs this request with the connection's secret."),
    "depth": (Refusal.INVALID_JSON, f"The body, with any fields of your own, is nested at most {MAX_DEPTH} deep."),
    "idempotency-key": (Refusal.INVALID_IDENTIFIER, "`Idempotency-Key` and `event_id` are the same UUID."),
    "occurrence": (
        Refusal.INVALID_EVENT,
        f"`occurred_at` is at most {MAX_HOURS_AHEAD} hours ahead of the portal's clock, "
        f"and not before {FIRST_YEAR} in UTC.",
    ),
    "birth-date": (
        Refusal.INVALID_EVENT,
        "A message event's `customer.birth_date` is not after today in São Paulo.",
    ),
    "surrogates": (
        Refusal.INVALID_EVENT,
        r"Unpaired surrogates, such as `\ud800`, are dropped, and an id or a name is not blank without them.",
    ),
    "scope": (Refusal.SCOPE_MISMATCH, "`ACES_ID` is the connection's, and `EMP_ID` is one of its shops."),
    "same-bytes": (Refusal.IDEMPOTENCY_CONFLICT, "An `event_id` that was accepted before comes with the same bytes."),
    "available": (Refusal.UNAVAILABLE, "The connection is active and not paused, and the portal can store the event."),
    "rate": (Refusal.RATE_LIMITED, "The connection is within its limit of requests for the minute."),
}
