"""The way from a new organization to its first real message."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from portal.automations.models import Automation
from portal.connections.models import Connection
from portal.core.database import Owned
from portal.core.i18n import lazy
from portal.messages.models import Send
from portal.messages.states import WENT
from portal.providers.registry import PROVIDERS
from portal.senders.models import Agent, Sender
from portal.shops.models import Shop


@dataclass(frozen=True)
class Task:
    title: str
    advice: str
    path: str
    done: bool


def checklist_of(session: Session, organization_id: int) -> list[Task]:
    def has(model: type[Owned], *conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(model.organization_id == organization_id, *conditions)

    delivers = Sender.provider.in_([each for each in PROVIDERS if each.delivers])
    steps = [
        (
            has(Agent, Agent.active.is_(True)),
            lazy("Create an agent"),
            lazy("The name and manner with which the shop speaks."),
            "/senders/agents/new",
        ),
        (
            has(Sender, Sender.agent_id.is_not(None)),
            lazy("Create a sender"),
            lazy("Start with the sandbox, which delivers nothing."),
            "/senders/new",
        ),
        (
            has(Automation, Automation.active.is_(True)),
            lazy("Activate a journey"),
            lazy("Pick a ready-made one; you can change its words."),
            "/automations/ready",
        ),
        (
            has(Connection, Connection.enabled | Connection.last_received_at.is_not(None)),
            lazy("Connect Registro Base"),
            lazy("Generate the credential, give it to RB and activate."),
            "/connections/rb/journeys",
        ),
        (
            has(Send, Send.state.in_(WENT)),
            lazy("See the first message go"),
            lazy("Make a sale in RB, or send a test from the automation's editor."),
            "/automations",
        ),
        (
            has(Automation, Automation.sender.has(delivers)) | has(Shop, Shop.sender.has(delivers)),
            lazy("Move to a real WhatsApp number"),
            lazy("Create its sender, then move everything from the sandbox to it."),
            "/senders/new",
        ),
    ]
    answers = session.execute(select(*(step[0] for step in steps))).one()
    return [Task(title, advice, path, done) for (_, title, advice, path), done in zip(steps, answers, strict=True)]
