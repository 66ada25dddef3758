import dataclasses
from collections.abc import Iterable
from datetime import datetime, time, timedelta

from sqlalchemy import ForeignKey, Index
from sqlalchemy.engine.default import DefaultExecutionContext
from sqlalchemy.orm import Mapped, attribute_keyed_dict, mapped_column, relationship

from portal.automations import variables
from portal.automations.hours import SendingHours
from portal.automations.rules import AutomationDraft, Lack, StepDraft, TemplateUse, Version
from portal.automations.wording import as_sent, is_deliverable, needs_template, purpose_of
from portal.contacts.models import Contact
from portal.contacts.rules import Purpose
from portal.core.database import CreatedAt, Json, Owned, Record
from portal.core.registry import MemberColumn
from portal.reasons import Reason
from portal.senders import buttons
from portal.senders.models import Sender
from portal.shops.models import Shop, shop_among
from portal.triggers.base import Trigger
from portal.triggers.registry import TRIGGERS


class Step(Record):
    __tablename__ = "steps"

    automation_id: Mapped[int] = mapped_column(ForeignKey("automations.id"), index=True)
    offset_minutes: Mapped[int]
    lateness_minutes: Mapped[int | None]
    text: Mapped[str]
    template: Mapped[Json | None]
    ai_instructions: Mapped[str | None]
    conditions: Mapped[Json] = mapped_column(server_default="{}")
    picture: Mapped[str | None]
    buttons: Mapped[list[Json] | None]
    versions: Mapped[list[Json] | None]
    score_thanks: Mapped[str | None]
    doubted_before: Mapped[datetime | None]
    """After a restore: its message may have gone in the runs anchored before this, whatever its time is now."""
    removed: Mapped[bool] = mapped_column(default=False)
    """The row stays because past sends refer to it."""

    @property
    def offset(self) -> timedelta:
        return timedelta(minutes=self.offset_minutes)

    def as_draft(self) -> StepDraft:
        template = TemplateUse(**self.template) if self.template else None
        return StepDraft(
            self.offset_minutes,
            self.text,
            self.lateness_minutes,
            template,
            self.ai_instructions,
            self.id,
            self.conditions or {},
            self.picture,
            buttons.loaded(self.buttons),
            tuple(map(_version, self.versions or ())),
            self.score_thanks,
        )

    def as_sent(self, sender: Sender | None) -> StepDraft:
        return as_sent(self.as_draft(), sender)

    def take(self, draft: StepDraft) -> None:
        # A copy has its original's versions. A picked template needs none.
        versions = draft.versions if self.id is None else self.as_draft().versions_after(draft)
        self.keep_versions(() if draft.template else versions)
        self.offset_minutes, self.lateness_minutes = draft.offset_minutes, draft.lateness_minutes
        self.text, self.ai_instructions, self.conditions = draft.text, draft.ai_instructions, dict(draft.conditions)
        self.template = dataclasses.asdict(draft.template) if draft.template else None
        self.picture, self.buttons = draft.picture, buttons.stored(draft.buttons)
        self.score_thanks = draft.score_thanks

    def keep_versions(self, versions: Iterable[Version]) -> None:
        """Stores them, each template once."""
        rows: dict[str, Json] = {}
        for each in versions:
            rows.setdefault(each.template.name, dataclasses.asdict(each) | {"buttons": buttons.stored(each.buttons)})
        self.versions = list(rows.values()) or None


def _version(row: Json) -> Version:
    use, its_buttons = TemplateUse(**row["template"]), buttons.loaded(row["buttons"])
    return Version(use, row["text"], row["picture"], its_buttons, row["ai_instructions"], row["is_withdrawn"])


def _purpose_of_trigger(context: DefaultExecutionContext) -> Purpose:
    return (
        TRIGGERS.named(context.current_parameters["trigger"]).purpose if context.current_parameters else Purpose.SERVICE
    )


class Automation(Owned):
    __tablename__ = "automations"
    __table_args__ = (Index(None, "organization_id", "name", unique=True, postgresql_where="archived_at IS NULL"),)

    name: Mapped[str]
    trigger: Mapped[Trigger] = mapped_column(MemberColumn(TRIGGERS))
    sender_id: Mapped[int | None] = mapped_column(ForeignKey("senders.id"))
    shop_sender: Mapped[bool] = mapped_column(server_default="false")
    """Whether it writes from each shop's number, in place of one sender."""
    shop_hours: Mapped[bool] = mapped_column(server_default="false")
    """Whether it keeps each shop's hours. Its own then stand in for a shop that has none."""
    active: Mapped[bool] = mapped_column(default=False)
    company_ids: Mapped[list[str]]
    """Empty means every shop."""
    opens_at: Mapped[time | None]
    closes_at: Mapped[time | None]
    weekdays: Mapped[list[int]]
    skip_holidays: Mapped[bool]
    stop_on_delivery: Mapped[bool]
    stop_on_new_prescription: Mapped[bool]
    purpose: Mapped[Purpose] = mapped_column(default=_purpose_of_trigger)
    conditions: Mapped[Json] = mapped_column(server_default="{}")
    skip_repeats: Mapped[bool] = mapped_column(server_default="false")
    latest_step_only: Mapped[bool] = mapped_column(server_default="false")
    holdout_percent: Mapped[int] = mapped_column(server_default="0")
    """The share of its runs that get no message, so that its results can be compared with theirs."""
    ends_at: Mapped[datetime | None]
    """A campaign's end, after which nothing goes."""
    planning_after: Mapped[int | None]
    """While the yearly runs of existing contacts are being scheduled: the id of the last contact done."""
    created_at: Mapped[CreatedAt]
    activated_at: Mapped[datetime | None]
    archived_at: Mapped[datetime | None]

    sender: Mapped[Sender | None] = relationship()
    all_steps: Mapped[list[Step]] = relationship(lazy="selectin", order_by=Step.id)
    shops: Mapped[dict[str, Shop]] = relationship(
        primaryjoin="and_(Automation.organization_id == foreign(Shop.organization_id), Shop.removed_at.is_(None))",
        collection_class=attribute_keyed_dict("company_id"),
        order_by=Shop.name,
        viewonly=True,
    )
    """All the organization's, by `EMP_ID`."""

    @property
    def steps(self) -> list[Step]:
        return sorted((step for step in self.all_steps if not step.removed), key=lambda step: step.offset_minutes)

    @property
    def hours(self) -> SendingHours:
        return SendingHours(self.opens_at, self.closes_at, frozenset(self.weekdays), self.skip_holidays)

    def hours_at(self, company_id: str | None) -> SendingHours:
        if self.shop_hours and (shop := shop_among(self.shops, company_id)):
            return dataclasses.replace(self.hours, week=shop.week, closed=shop.closed)
        return self.hours

    def shops_number(self, company_id: str | None) -> int | None:
        """That shop's sender, if the automation writes from the shop's number."""
        return shop.sender_id if self.shop_sender and (shop := shop_among(self.shops, company_id)) else None

    def shop_of(self, contact: Contact) -> str | None:
        """The shop that writes where there is no order: the contact's own, or a campaign's that it also belongs to."""
        if not self.trigger.has_audience or self.covers(contact.company_id):
            return contact.company_id
        return next((each for each in self.company_ids if each in (contact.company_ids or ())), contact.company_id)

    def sender_for(self, company_id: str | None, own_sender_id: int | None) -> int | None:
        """The number that a contact of that shop, with that sender of its own, would hear from."""
        return self.shops_number(company_id) or own_sender_id or self.sender_for_those_without

    @property
    def sender_for_those_without(self) -> int | None:
        """A campaign's only number, from which it also writes to contacts that have no sender."""
        senders = self.senders if self.trigger.has_audience else []
        return senders[0].id if len(senders) == 1 else None

    def gaps_at(self, company_id: str | None, steps: Iterable[Step], sender: Sender | None = None) -> list[Reason]:
        """What the shop lacks for these steps to go. A contact with no shop hears from its own sender."""
        texts = [text for step in steps for text in self._as_sent_for(company_id, step, sender).texts]
        if not (self.shop_sender or variables.missing_at(None, texts)):
            return []  # Without loading the shops.
        shop = shop_among(self.shops, company_id)
        lacks_sender = self.shop_sender and shop is not None and shop.sender_id is None
        return [Reason.SHOP_LACKS_SENDER] * lacks_sender + variables.missing_at(shop, texts)

    def _as_sent_for(self, company_id: str | None, step: Step, sender: Sender | None) -> StepDraft:
        if step.versions and sender is None:
            shop = shop_among(self.shops, company_id) if self.shop_sender else None
            sender = shop.sender if shop else self.sender
        return step.as_sent(sender)

    @property
    def served_shops(self) -> list[Shop]:
        return [each for each in self.shops.values() if self.covers(each.company_id) and not each.archived_at]

    @property
    def senders(self) -> list[Sender]:
        """Its one sender, or the numbers of its shops. The archived ones count if it has no other."""
        if not self.shop_sender:
            return [self.sender] if self.sender else []
        shops = self.served_shops or [each for each in self.shops.values() if self.covers(each.company_id)]
        return list(dict.fromkeys(each.sender for each in shops if each.sender))

    @property
    def lacks(self) -> list[Lack]:
        """One shop's number that is not ready keeps no other shop from starting: its messages wait.

        Once it is active, so do those of a step that is yet to be approved, and the automation can still be edited.
        """
        senders, steps = self.senders, [step.as_draft() for step in self.steps]
        judged = [step for step in steps if step.template or not self.active]
        missing = {
            Lack.STEP: not steps,
            Lack.SHOP_SENDER if self.shop_sender else Lack.SENDER: not senders,
            Lack.AGENT: senders and not any(each.has_active_agent for each in senders),
            Lack.TEMPLATE: senders and not any(all(is_deliverable(step, each) for step in judged) for each in senders),
        }
        return [lack for lack, is_missing in missing.items() if is_missing]

    @property
    def lacking_templates(self) -> dict[Sender, list[int]]:
        """Each of its senders that cannot start some steps, with the numbers of those."""
        return {each: numbers for each in self.senders if (numbers := self.steps_needing_template(each))}

    def steps_needing_template(self, sender: Sender | None) -> list[int]:
        """The numbers of the steps that would lack a template on that sender, as the editor counts them."""
        return [
            number for number, step in enumerate(self.steps, 1) if sender and needs_template(step.as_draft(), sender)
        ]

    def purpose_of(self, step: Step | None, sender: Sender | None) -> Purpose:
        if step and (step.template or step.versions):
            return purpose_of(self.purpose, step.as_draft(), sender)
        return self.purpose

    def covers(self, company_id: str | None) -> bool:
        return not self.company_ids or company_id in self.company_ids

    def overlaps(self, other: "Automation") -> bool:
        shares_a_shop = not self.company_ids or any(map(other.covers, self.company_ids))
        return other is not self and other.trigger == self.trigger and shares_a_shop

    def as_draft(self) -> AutomationDraft:
        return AutomationDraft(
            self.name,
            self.trigger,
            self.sender_id,
            [step.as_draft() for step in self.steps],
            self.company_ids,
            self.hours,
            self.stop_on_delivery,
            self.stop_on_new_prescription,
            self.purpose,
            self.conditions,
            self.skip_repeats,
            self.latest_step_only,
            self.shop_sender,
            self.shop_hours,
            self.holdout_percent or 0,
        )


def single_sender(automations: list[Automation], company_id: str | None) -> int | None:
    """The contract's rule for a contact with no sender: the only one among the shop's active automations."""
    senders = {
        each.sender_id for each in automations if each.active and each.covers(company_id) and not each.shop_sender
    }
    return senders.pop() if len(senders) == 1 else None


def first_sender(automations: list[Automation], company_id: str | None) -> int | None:
    """The sender for a contact with none: its shop's, if an active automation writes from it; else `single_sender`."""
    numbers = (each.shops_number(company_id) for each in automations if each.active and each.covers(company_id))
    return (
        next(filter(None, numbers), None)
        or single_sender(automations, company_id)
        or _only_number(automations, company_id)
    )


def _only_number(automations: list[Automation], company_id: str | None) -> int | None:
    """For a contact with no shop: the number that all shops share, if they do."""
    serving = (each for each in automations if company_id is None and each.active and each.covers(None))
    senders = {sender.id for each in serving for sender in each.senders}
    return senders.pop() if len(senders) == 1 else None
