from wtforms import DateField, RadioField
from wtforms.validators import Optional

from portal.calls.rules import Outcome
from portal.core.i18n import lazy
from portal.web.fields import Form, ParagraphField, choices


class CallForm(Form):
    outcome = RadioField(
        lazy("What happened"),
        choices=choices({each: each.label for each in Outcome}),
        description=lazy("“Asked to stop” records a revocation, and cancels the customer's pending messages."),
    )
    again_on = DateField(lazy("Day to call again"), [Optional()], description=lazy("Only for “Call again”."))
    note = ParagraphField(lazy("Note (optional)"), max_length=1000)
