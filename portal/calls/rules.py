from datetime import date, timedelta

from portal.core.codes import Labelled
from portal.core.i18n import lazy

USUAL_DAYS = 7
FARTHEST_CALL = timedelta(days=365)


class Outcome(Labelled):
    WILL_COME = "will_come", lazy("Will come")
    NO_ANSWER = "no_answer", lazy("No answer")
    SETTLED = "settled", lazy("Settled on the phone")
    CALL_AGAIN = "call_again", lazy("Call again")
    WRONG_NUMBER = "wrong_number", lazy("Wrong number")
    ASKED_TO_STOP = "asked_to_stop", lazy("Asked to stop")


def day_of_return(outcome: Outcome, today: date, chosen: date | None, *, is_about_an_order: bool) -> date | None:
    """When the customer is on the list again, if the reason to call still stands. None means never."""
    return {
        Outcome.CALL_AGAIN: chosen,
        Outcome.NO_ANSWER: today + timedelta(days=1),
        Outcome.WILL_COME: today + timedelta(days=USUAL_DAYS) if is_about_an_order else None,
    }.get(outcome)
