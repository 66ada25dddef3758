"""What a ready-made journey is, and how it becomes an automation. `gallery` holds the journeys."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import time

from sqlalchemy.orm import Session

from portal.automations import service, variables
from portal.automations.hours import SendingHours
from portal.automations.models import Automation
from portal.automations.proposals import BLANKS, LANGUAGE
from portal.automations.rules import MINUTES_PER_DAY, AutomationDraft, StepDraft, TemplateUse
from portal.automations.wording import sender_to_show
from portal.conditions.rules import Conditions
from portal.contacts.rules import Purpose
from portal.core.actor import Actor
from portal.core.database import get_owned, lock_organization, use_case
from portal.core.errors import RefusedError
from portal.core.i18n import _
from portal.senders.models import Sender
from portal.senders.queries import senders_of
from portal.shops.queries import open_shops, senders_for
from portal.triggers.base import Trigger

OPT_OUT = "Para não receber mais mensagens, responda SAIR."
MID_MORNING = 10 * 60

DAYTIME = SendingHours(time(8), time(21))
SHOP_HOURS = SendingHours(time(9), time(19), frozenset(range(6)), skip_holidays=True)
"""For messages that invite an answer or a visit. Waiting counts as lateness, and a long weekend takes 62 hours."""
LONGER_CLOSURE_DAYS = 2
"""Added to the lateness limits under a shop's own hours: it may close from Friday until Ash Wednesday."""


@dataclass(frozen=True)
class ReadyMessage:
    template_name: str
    body: str
    day: int = 0
    late_days: int | None = None
    category: str = "UTILITY"
    conditions: Conditions = field(default_factory=dict, hash=False)
    score_thanks: str | None = None

    @property
    def text(self) -> str:
        return f"{self.body}\n\n{OPT_OUT}"

    @property
    def blanks(self) -> dict[str, str]:
        """Each blank of the template, and the variable that fills it."""
        return {BLANKS[name]: name for name in variables.names_in(self.body)}

    @property
    def template_text(self) -> str:
        return variables.render(self.text, {name: "{{" + blank + "}}" for name, blank in BLANKS.items()})

    def step(self, trigger: Trigger, sender: Sender | None) -> StepDraft:
        offset = self.day * MINUTES_PER_DAY + (MID_MORNING if trigger.counts_from_a_date else 0)
        template = self._template_use(sender) if sender and sender.uses_templates else None
        lateness = self.late_days and self.late_days * MINUTES_PER_DAY
        return StepDraft(
            offset, self.text, lateness, template, conditions=self.conditions, score_thanks=self.score_thanks
        )

    def _template_use(self, sender: Sender) -> TemplateUse:
        """Names its template, even one that does not exist yet: the automation then needs no edit once approved."""
        submitted = sender.template(self.template_name, LANGUAGE)
        keys = submitted.layout.keys if submitted else list(self.blanks)
        if not self.blanks.keys() >= set(keys):
            raise RefusedError(
                _(
                    "The sender's template %(name)s has other blanks than the text offered here. Correct it at "
                    "Meta and sync, or build the automation by hand.",
                    name=self.template_name,
                )
            )
        return TemplateUse(self.template_name, LANGUAGE, {key: "{" + self.blanks[key] + "}" for key in keys})


@dataclass(frozen=True)
class Journey:
    name: str
    purpose: str
    trigger: Trigger
    hours: SendingHours
    messages: Sequence[ReadyMessage]
    stop_on_delivery: bool = False
    stop_on_new_prescription: bool = False
    conditions: Conditions = field(default_factory=dict, hash=False)
    day_choices: Sequence[int] = ()
    """If any, the shop picks among them the day of its only message."""
    with_directions: ReadyMessage | None = None
    """Takes the first message's place where the shops' address and hours can be given."""

    def giving_directions(self) -> "Journey":
        return dataclasses.replace(self, messages=[self.with_directions or self.messages[0], *self.messages[1:]])

    def after(self, days: int | None) -> "Journey":
        """This journey with its message on the day that the shop picked."""
        if not self.day_choices:
            return self
        if days not in self.day_choices:
            raise RefusedError(_("Choose after how many days the message goes."))
        return dataclasses.replace(self, messages=[dataclasses.replace(each, day=days or 0) for each in self.messages])

    def for_shops(self, senders: Sequence[Sender]) -> AutomationDraft:
        """The draft that writes from each shop's number. One that keeps business hours keeps each shop's."""
        shop_hours, steps = self.hours == SHOP_HOURS, []
        for each in self.messages:
            late_days = each.late_days and each.late_days + shop_hours * LONGER_CLOSURE_DAYS
            steps.append(dataclasses.replace(each, late_days=late_days).step(self.trigger, _to_word_for(each, senders)))
        return dataclasses.replace(self.draft(None), steps=steps, shop_sender=True, shop_hours=shop_hours)

    def draft(self, sender: Sender | None) -> AutomationDraft:
        return AutomationDraft(
            str(self.name),
            self.trigger,
            sender.id if sender else None,
            [message.step(self.trigger, sender) for message in self.messages],
            hours=self.hours,
            stop_on_delivery=self.stop_on_delivery,
            stop_on_new_prescription=self.stop_on_new_prescription,
            purpose=Purpose.MARKETING if any(each.category == "MARKETING" for each in self.messages) else None,
            conditions=self.conditions,
            skip_repeats=True,
            latest_step_only=True,
        )


def _to_word_for(message: ReadyMessage, senders: Sequence[Sender]) -> Sender | None:
    return sender_to_show(StepDraft(0, "", template=TemplateUse(message.template_name, LANGUAGE, {})), senders)


def suits_shop_numbers(session: Session, actor: Actor) -> bool:
    """Whether the organization has more than one number. A sandbox counts only once a shop has a number."""
    senders = senders_of(session, actor.organization_id)
    real = [each for each in senders if not each.is_sandbox]
    has_any = any(shop.sender_id for shop in open_shops(session, actor))
    return len(real) > 1 or (has_any and len(senders) > 1)


def as_offered(session: Session, actor: Actor, journey: Journey, by_shop: bool) -> Journey:
    """The journey with the shops' directions if it is for a chain, or if every shop has them already."""
    shops = open_shops(session, actor)
    return (
        journey.giving_directions()
        if by_shop or (shops and all(each.address and each.hours for each in shops))
        else journey
    )


@use_case
def add(session: Session, actor: Actor, journey: Journey, sender_id: int | None) -> Automation:
    """Creates its automation, inactive so that somebody reads it before any customer does.

    Given no sender, it uses the shop's number if that suits the organization.
    """
    lock_organization(session, actor.organization_id)
    by_shop = sender_id is None and suits_shop_numbers(session, actor)
    journey = as_offered(session, actor, journey, by_shop)
    if by_shop:  # Until shops have their numbers, any sender shows whether templates will be needed.
        numbers = [shop.sender for shop in open_shops(session, actor) if shop.sender]
        draft = journey.for_shops(numbers or senders_for(session, actor))
    else:
        draft = journey.draft(get_owned(session, Sender, actor.organization_id, sender_id) if sender_id else None)
    name = service.free_name(session, actor.organization_id, draft.name)
    return service.save_automation(
        session, actor, None, dataclasses.replace(draft, name=name, company_ids=actor.company_ids)
    )
