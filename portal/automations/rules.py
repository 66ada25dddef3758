import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from portal.automations.hours import SendingHours
from portal.conditions.rules import Conditions
from portal.contacts.rules import Purpose
from portal.core.codes import Explained
from portal.core.i18n import lazy
from portal.senders.buttons import STOP_OFFERS, Button
from portal.triggers import base as triggers

MINUTES_PER_DAY = 24 * 60
MAX_LATENESS_MINUTES = 365 * MINUTES_PER_DAY
MAX_STEPS = 12
MAX_THANKS_LENGTH = 1000
MAX_HOLDOUT_PERCENT = 50


@dataclass(frozen=True)
class TemplateUse:
    name: str
    language: str
    parameters: Mapping[str, str]
    """A text, which may hold variables, for each of the template's blanks."""
    ai_parameter: str | None = None
    """The blank that the model fills; its text here is the fallback."""


@dataclass(frozen=True)
class Version:
    """A step's own wording as it was submitted for review, and the template that stands for it."""

    template: TemplateUse
    text: str
    picture: str | None
    buttons: tuple[Button, ...]
    ai_instructions: str | None = None
    is_withdrawn: bool = False
    """Such a one never goes. It keeps its step waiting, and its rejection in sight."""

    def says(self, step: "StepDraft") -> bool:
        """Whether it has the step's wording. Each send brings its own picture, so another one needs no review."""
        own_buttons = tuple(each for each in self.buttons if each != STOP_OFFERS)
        is_alike = (self.text, bool(self.picture), own_buttons) == (step.text, bool(step.picture), step.buttons)
        return is_alike and self.ai_instructions in (None, step.ai_instructions)


@dataclass(frozen=True)
class StepDraft:
    offset_minutes: int
    text: str
    """The message; an AI step's fallback; or a template step as plain text, for senders without templates."""
    lateness_minutes: int | None = None
    template: TemplateUse | None = None
    ai_instructions: str | None = None
    id: int | None = None
    """The step that this edits; absent for a new one."""
    conditions: Conditions = field(default_factory=dict, hash=False)
    picture: str | None = None
    """A stored picture's digest."""
    buttons: tuple[Button, ...] = ()
    versions: tuple[Version, ...] = field(default=(), compare=False, repr=False)
    """In order of preference. They follow reviews, and are no part of an edit."""
    score_thanks: str | None = None
    """Set if the step asks for a score. It is empty for one that gives no thanks."""

    @property
    def asks_score(self) -> bool:
        return self.score_thanks is not None

    def in_version(self, version: Version) -> "StepDraft":
        wording = {name: value for name, value in vars(version).items() if name != "is_withdrawn"}
        return dataclasses.replace(self, **wording, versions=())

    def versions_after(self, edit: "StepDraft") -> tuple[Version, ...]:
        """Its versions once it is edited so. Old words may be untrue at a new time, so changing both withdraws them."""
        if edit.text != self.text and edit.offset_minutes != self.offset_minutes:
            return tuple(dataclasses.replace(each, is_withdrawn=True) for each in self.versions)
        return self.versions

    @property
    def content(self) -> object:
        return self.template or self.text, self.ai_instructions

    @property
    def texts(self) -> list[str]:
        """All that may hold variables."""
        own = [self.text, self.ai_instructions or "", *(self.template.parameters.values() if self.template else ())]
        return [*own, *(each.value for each in self.buttons)]

    def wording_key(self, *, by_ai: bool) -> str:
        """Names what a customer gets from this step: its text, or what a model makes of its instruction."""
        words = f"ai {self.ai_instructions}" if by_ai else f"text {self.text}"
        return hashlib.sha256(" ".join(words.split()).encode()).hexdigest()[:32]

    @property
    def wording_keys(self) -> set[str]:
        return {self.wording_key(by_ai=False), self.wording_key(by_ai=bool(self.ai_instructions))}


@dataclass(frozen=True)
class AutomationDraft:
    name: str
    trigger: triggers.Trigger
    sender_id: int | None
    steps: Sequence[StepDraft]
    company_ids: Sequence[str] = ()
    hours: SendingHours = field(default_factory=SendingHours)
    stop_on_delivery: bool = False
    stop_on_new_prescription: bool = False
    purpose: Purpose | None = None
    """Absent for the trigger's own."""
    conditions: Conditions = field(default_factory=dict, hash=False)
    skip_repeats: bool = False
    latest_step_only: bool = False
    shop_sender: bool = False
    """Whether it writes from each shop's number. It then has no `sender_id`."""
    shop_hours: bool = False
    holdout_percent: int = 0

    @property
    def stop_rules(self) -> list[triggers.StopRule]:
        return [rule for rule in triggers.StopRule if getattr(self, rule)]


class Lack(Explained):
    """What keeps an automation from being activated."""

    STEP = "step", lazy("It has no message yet.")
    SENDER = "sender", lazy("It has no sender.")
    SHOP_SENDER = "shop_sender", lazy("None of its shops has a number.")
    AGENT = "agent", lazy("Its sender has no active agent.")
    TEMPLATE = "template", lazy("It uses a template that Meta has not approved, or has changed.")
