import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from portal.automations.hours import SendingHours
from portal.core.codes import Explained, Labelled
from portal.core.i18n import lazy

MINUTES_PER_DAY = 24 * 60
MAX_LATENESS_MINUTES = 365 * MINUTES_PER_DAY
MAX_STEPS = 12


class Trigger(Labelled):
    SALE = "venda_convertida", lazy("Sale converted")
    RELEASE = "mercadoria_liberada", lazy("Goods released")
    DELIVERY = "venda_entregue", lazy("Sale delivered")
    PRESCRIPTION = "receita_vencida", lazy("Prescription expired")
    BIRTHDAY = "aniversario", lazy("Birthday")

    @property
    def counts_from_a_date(self) -> bool:
        """Its anchor is a midnight known in advance, so a step may come before it."""
        return self in (Trigger.PRESCRIPTION, Trigger.BIRTHDAY)

    @property
    def precedes_delivery(self) -> bool:
        return self in (Trigger.SALE, Trigger.RELEASE)

    @property
    def offset_days(self) -> tuple[int, int]:
        """The earliest and latest day of a step. Half a year each way keeps one birthday apart from the next."""
        return {Trigger.BIRTHDAY: (-180, 180), Trigger.PRESCRIPTION: (-730, 1825)}.get(self, (0, 1825))


@dataclass(frozen=True)
class TemplateUse:
    name: str
    language: str
    parameters: Mapping[str, str]
    """A text, which may hold variables, for each of the template's blanks."""
    ai_parameter: str | None = None
    """The blank that the model fills; its text here is the fallback."""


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

    @property
    def content(self) -> object:
        return self.template or self.text, self.ai_instructions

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
    trigger: Trigger
    sender_id: int | None
    steps: Sequence[StepDraft]
    company_ids: Sequence[str] = ()
    hours: SendingHours = field(default_factory=SendingHours)
    stop_on_delivery: bool = False
    stop_on_new_prescription: bool = False


class Lack(Explained):
    """What keeps an automation from being activated."""

    STEP = "step", lazy("It has no message yet.")
    SENDER = "sender", lazy("It has no sender.")
    AGENT = "agent", lazy("Its sender has no active agent.")
    TEMPLATE = "template", lazy("It uses a template that Meta has not approved, or has changed.")
