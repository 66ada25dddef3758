"""The reason for every decision of the engine, with the sentence that a person reads."""

from portal.core.codes import Explained
from portal.core.i18n import lazy
from portal.providers.whatsapp import Fault


class Reason(Explained):
    # Entering an automation
    ENROLLED = "enrolled", lazy("Entered the automation.")
    ALREADY_ENROLLED = "already_enrolled", lazy("Had already entered this automation, and enters only once.")
    NO_AUTOMATION = "no_automation", lazy("No active automation has this trigger.")
    ALREADY_GREETED = (
        "already_greeted",
        lazy("A previous automation or sender had already written for this birthday."),
    )
    NO_SENDER = (
        "no_sender",
        lazy(
            "The contact has no sender, and the active automations do not single one out. An administrator can "
            "move the contact to a sender."
        ),
    )
    OTHER_SENDER = "other_sender", lazy("The contact does not belong to this automation's sender.")
    OTHER_SHOP = "other_shop", lazy("The automation is limited to other shops.")
    NO_PRESCRIPTION = "no_prescription", lazy("The order came with no prescription.")
    EXPIRY_MISSING = "expiry_missing", lazy("The prescription has no expiry date; RB must send it in a new event.")
    ALREADY_REMINDED = "already_reminded", lazy("Its reminders go, or went, for another record of this prescription.")
    ALREADY_PAST = "already_past", lazy("The time of each of its reminders had passed when the prescription came in.")
    CONDITION_UNMET = "condition_unmet", lazy("Does not meet a condition of the automation.")
    AWAITING_TURN = "awaiting_turn", lazy("Is in the campaign's audience, and waits for a turn.")
    SHARED_PHONE = "shared_phone", lazy("Each phone enters a campaign once, and somebody else has this one's place.")
    NO_MOBILE = "no_mobile", lazy("The contact's phone is not a mobile, and campaigns go only to mobiles.")
    # Waiting
    NOT_DUE = "not_due", lazy("Waiting for its time.")
    PAUSED = "paused", lazy("Waiting: the RB connection is paused.")
    AUTOMATION_INACTIVE = "automation_inactive", lazy("Waiting: the automation is inactive.")
    CAMPAIGN_PAUSED = "campaign_paused", lazy("Waiting: the campaign is paused.")
    SENDER_INACTIVE = "sender_inactive", lazy("Waiting: the sender is inactive.")
    AGENT_INACTIVE = "agent_inactive", lazy("Waiting: the sender has no active agent.")
    SENDER_DOWN = "sender_down", lazy("Waiting: the sender is down.")
    MARKETING_OFF = "marketing_off", lazy("Waiting: Meta has switched marketing off for the sender's account.")
    CHANGE_UNDER_WAY = "change_under_way", lazy("Waiting for a change to many messages to be applied.")
    MODEL_BUSY = "model_busy", lazy("Waiting for its turn with the AI.")
    EVENT_PENDING = (
        "event_pending",
        lazy("Waiting: an event from RB that could stop it has not been processed yet."),
    )
    IMPORT_UNDOING = (
        "import_undoing",
        lazy("Waiting: an import is being undone, and this message rests on what a spreadsheet said."),
    )
    STOP_IN_DOUBT = (
        "stop_in_doubt",
        lazy(
            "Waiting: this is marketing, and a reply from this phone may be a request to stop. "
            "Decide under Conversations."
        ),
    )
    STEPS_UNCONFIRMED = (
        "steps_unconfirmed",
        lazy(
            "Waiting: the portal was restored from a backup, and this may have gone if its step was brought forward "
            "in between. An administrator confirms the steps, from the home page."
        ),
    )
    PREVIOUS_STEP = "previous_step", lazy("Waiting for the previous message of this journey.")
    TWIN_SENDING = "twin_sending", lazy("Waiting to see whether an identical message goes.")
    ANSWERED_LATELY = (
        "answered_lately",
        lazy("Waiting: a phone gets at most one automatic answer in 12 hours."),
    )
    OUTSIDE_HOURS = "outside_hours", lazy("Waiting for the next sending hours.")
    DAILY_CAP = "daily_cap", lazy("Waiting: the contact reached today's limit of messages.")
    SENDER_LIMIT = (
        "sender_limit",
        lazy("Waiting: the number has reached its limit of people in 24 hours. Marketing may use four fifths of it."),
    )
    TEMPLATE_UNAVAILABLE = (
        "template_unavailable",
        lazy("Waiting: Meta has not approved its template, or has paused or changed it."),
    )
    SHOP_LACKS_SENDER = "shop_lacks_sender", lazy("Waiting: its shop has no WhatsApp number.")
    SHOP_LACKS_ADDRESS = "shop_lacks_address", lazy("Waiting: it gives the shop's address, and the shop has none.")
    SHOP_LACKS_HOURS = "shop_lacks_hours", lazy("Waiting: it gives the shop's opening hours, and the shop has none.")
    SHOP_LACKS_REVIEW_URL = (
        "shop_lacks_review_url",
        lazy("Waiting: it gives the shop's review link, and the shop has none."),
    )
    NO_SHOP = "no_shop", lazy("Waiting: it gives a shop's details, and the contact has no shop.")
    WRITING = "writing", lazy("The AI is writing it.")
    RETRYING = "retrying", lazy("It surely did not go, and will be tried again.")
    # Stopped
    NO_CONSENT = "no_consent", lazy("No consent is recorded for this contact.")
    CONSENT_REVOKED = "consent_revoked", lazy("The customer revoked consent.")
    OPTED_OUT = "opted_out", lazy("The customer asked on WhatsApp to get no more messages.")
    OFFERS_REFUSED = "offers_refused", lazy("The customer refused offers, and this is marketing.")
    FILLER_PHONE = (
        "filler_phone",
        lazy("The contact's phone is a filler, such as 99999-9999, and nothing is sent to one. Correct the phone."),
    )
    PHONE_CHANGED = "phone_changed", lazy("The contact's phone was changed before this could go.")
    STEP_SKIPPED = "step_skipped", lazy("Skipped by a condition of this message; the journey goes on.")
    SUPERSEDED = "superseded", lazy("A later message of this journey was due too, and only the latest goes.")
    REPEAT = "repeat", lazy("This same text had been handed over for the customer less than 20 hours before.")
    MARKETING_CAP = (
        "marketing_cap",
        lazy("Skipped: this phone had reached the limit of marketing messages in 30 days. The journey goes on."),
    )
    ORDER_CANCELLED = "order_cancelled", lazy("The order was cancelled.")
    ORDER_DELIVERED = "order_delivered", lazy("The order has been delivered.")
    NEWER_PRESCRIPTION = "newer_prescription", lazy("The customer has a newer prescription.")
    EXPIRY_CORRECTED = "expiry_corrected", lazy("The prescription's expiry date was corrected.")
    PRESCRIPTION_REMOVED = "prescription_removed", lazy("The prescription was removed.")
    VALUE_MISSING = (
        "value_missing",
        lazy("The message gives a detail, such as the order's number, that this imported or typed prescription lacks."),
    )
    BIRTH_DATE_CORRECTED = "birth_date_corrected", lazy("The birth date was corrected.")
    ACCESS_CHANGED = "access_changed", lazy("The RB access changed, and this belongs to the previous one.")
    SHOP_REMOVED = "shop_removed", lazy("Its shop was removed from the RB connection.")
    SHOP_ARCHIVED = "shop_archived", lazy("Its shop has closed, and was archived.")
    STEP_REMOVED = "step_removed", lazy("This message was removed from the automation.")
    AUTOMATION_ARCHIVED = "automation_archived", lazy("The automation was archived.")
    CAMPAIGN_STOPPED = "campaign_stopped", lazy("An administrator stopped the campaign before this could go.")
    CAMPAIGN_ENDED = "campaign_ended", lazy("The campaign reached its end date before this could go.")
    HELD_OUT = (
        "held_out",
        lazy("Held out: it would have gone, but a draw put the customer in the group that gets no message."),
    )
    TO_BE_HELD_OUT = (
        "to_be_held_out",
        lazy("It will not go: a draw put the customer in the group that gets no message."),
    )
    CANCELLED_BY_HAND = "cancelled_by_hand", lazy("An administrator cancelled it.")
    DROPPED_ON_RESUME = (
        "dropped_on_resume",
        lazy("It was overdue when the connection resumed, and an administrator dropped it."),
    )
    ALREADY_RECEIVED = (
        "already_received",
        lazy("This journey had already sent the customer this wording, before the automation was edited."),
    )
    FIRST_ARRIVED = "first_arrived", lazy("A receipt showed that the first message did go, so it was not sent again.")
    MERGED = "merged", lazy("Two contacts were merged, and both had this message. It goes at most once.")
    ERASED = "erased", lazy("The customer's data was erased.")
    TOO_LATE = "too_late", lazy("It could not go within its lateness limit.")
    DAY_ENDED = "day_ended", lazy("Its day ended; birthday messages never go late.")
    WINDOW_CLOSED = (
        "window_closed",
        lazy("Meta delivers free text only within 24 hours of the customer's last message. Use a template."),
    )
    # Handed to the provider
    CALLING = "calling", lazy("Being handed to the provider.")
    ACCEPTED = "accepted", lazy("The provider accepted it.")
    UNDER_REVIEW = (
        "under_review",
        lazy("Meta accepted it, and holds it back while it assesses the template. It is not sent again."),
    )
    DELIVERED = "delivered", lazy("It reached the customer's phone.")
    READ = "read", lazy("The customer opened it.")
    SANDBOX = "sandbox", lazy("Sandbox: it stayed in the portal and was not delivered to anyone.")
    REFUSED = "refused", lazy("It was not delivered.")
    GAVE_UP = "gave_up", lazy("It failed eight times and will not be tried again.")
    MAYBE_SENT = "maybe_sent", lazy("It may have gone, so it is not sent again.")
    WORKER_LOST = (
        "worker_lost",
        lazy("The server stopped in the middle of the call. It may have gone, so it is not sent again."),
    )
    RESTORED = (
        "restored",
        lazy("The portal was restored from a backup. It may have gone after that copy was made, so it is not sent."),
    )
    DUE_EARLIER = (
        "due_earlier",
        lazy(
            "The portal was restored from a backup, and this step had an earlier time. "
            "It may have gone then, so it is not sent."
        ),
    )
    ERASED_WHILE_SENDING = (
        "erased_while_sending",
        lazy("The customer's data was erased in the middle of the call. It may have gone."),
    )
    INTERNAL_ERROR = "internal_error", lazy("A fault in the portal kept it from going; it will be tried again.")
    SETTLED_AS_SENT = "settled_as_sent", lazy("An administrator confirmed that it went.")
    SETTLED_AS_NOT_SENT = "settled_as_not_sent", lazy("An administrator confirmed that it did not go.")
    RESENT = "resent", lazy("An administrator chose to send it again, as a new message.")


CONSENT_REASONS = frozenset({Reason.NO_CONSENT, Reason.CONSENT_REVOKED, Reason.OPTED_OUT, Reason.OFFERS_REFUSED})
SHOP_GAPS = (
    Reason.SHOP_LACKS_SENDER,
    Reason.SHOP_LACKS_ADDRESS,
    Reason.SHOP_LACKS_HOURS,
    Reason.SHOP_LACKS_REVIEW_URL,
    Reason.NO_SHOP,
)
"""Waits that end when somebody fills in a shop."""

FAULT_SENTENCES = {
    Fault.RESTRICTED: lazy("Meta has restricted or blocked this number. See WhatsApp Manager."),
    Fault.ACCOUNT_INCOMPLETE: lazy("The Meta account lacks a payment method, or the number is not registered."),
    Fault.RATE_LIMITED: lazy("The provider asked to slow down."),
    Fault.RECIPIENT_RATE_LIMITED: lazy("Too many messages went to this customer in a short time."),
    Fault.WINDOW_CLOSED: Reason.WINDOW_CLOSED.sentence,
    Fault.WITHHELD: lazy("Meta withheld it, as it limits the marketing that each person gets."),
    Fault.OPTED_OUT: lazy("The customer has turned off offers in WhatsApp's settings."),
    Fault.BAD_PARAMETERS: lazy("Meta refused the values in the template's blanks."),
    Fault.TEMPLATE_UNAVAILABLE: lazy("Meta refused the template."),
    Fault.COUNTRY_REFUSED: lazy("Meta does not let this account write to the customer's country."),
    Fault.MARKETING_OFF: lazy(
        "Marketing through the Cloud API is switched off for this account. See WhatsApp Manager."
    ),
    Fault.FAILING_RECEIPTS: lazy(
        "WhatsApp reported several messages in a row as failed, which is how it restricts a number. "
        "Check the number on its phone."
    ),
    Fault.UNREACHABLE: lazy("The provider could not be reached."),
    Fault.UNAVAILABLE: lazy("The provider is temporarily unavailable."),
    Fault.NO_ANSWER: lazy("The provider did not answer."),
    Fault.UNCLEAR_ANSWER: lazy("The provider's answer was unclear."),
    Fault.NOT_ON_WHATSAPP: lazy("This number cannot receive WhatsApp messages."),
    Fault.REJECTED: lazy("The provider rejected the message."),
    Fault.NOT_CONFIGURED: lazy("The provider is not set up on this server; ask whoever runs the portal."),
    Fault.BAD_CREDENTIALS: lazy("The provider does not accept the sender's credentials."),
    Fault.DISCONNECTED: lazy("The number is disconnected from WhatsApp."),
    Fault.RECONNECTING: lazy("The number is connecting to WhatsApp."),
    Fault.UNSUPPORTED_INSTANCE: lazy(
        "This Evolution instance uses Meta's Cloud API. Create a Meta Cloud API sender and move everything to it."
    ),
}
