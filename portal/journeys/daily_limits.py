"""What a batch's contacts may already have received today, for the rules that count messages."""

import functools
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import contains_eager

from portal.core import clock
from portal.core.database import among
from portal.journeys.facts import Facts
from portal.messages.models import Run, Send
from portal.messages.states import MAY_HAVE_GONE, SendKind
from portal.reasons import Reason


class Today:
    """Each question costs one query, and only if it is asked."""

    def __init__(self, facts: Facts) -> None:
        self._session = facts.session
        self._messages = (
            among(Send.contact_id, (contact.id for contact in facts.contacts))
            & Send.run_id.is_not(None)
            & Send.state.in_(MAY_HAVE_GONE)
            & (Send.happened_at >= clock.at(clock.day_of(facts.now)))
        )

    @functools.cached_property
    def counts(self) -> Counter[int | None]:
        """By contact. A resend takes the place of the message that it repeats."""
        counted = self._messages & Send.started_at.is_not(None) & (Send.reason != Reason.RESENT)
        return Counter(self._session.scalars(select(Send.contact_id).where(counted)))

    @functools.cached_property
    def _greetings(self) -> Sequence[Send]:
        greetings = select(Send).join(Send.run).where(self._messages, Run.order_id.is_(None))
        return self._session.scalars(greetings.options(contains_eager(Send.run))).all()

    def already_greeted(self, send: Send, run: Run) -> Reason | None:
        """Two birthday automations that run side by side both send. One that takes over on the day does not."""
        if run.order_id is not None or send.kind is not SendKind.JOURNEY:
            return None
        since = run.automation.activated_at
        for other in self._greetings:
            if other.run and other.contact_id == run.contact_id and other.run.automation_id != run.automation_id:
                came_first = since is not None and other.happened_at < since
                if came_first or not other.run.automation.active:
                    return Reason.ALREADY_GREETED
        return None
