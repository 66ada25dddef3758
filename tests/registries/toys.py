"""A trigger, a condition and a provider that the product has never heard of."""

from datetime import timedelta

from portal.conditions.base import Condition
from portal.conditions.values import Flag
from portal.connections.rules import EventType
from portal.providers.base import Provider, Setting, Webhook, is_secret
from portal.providers.events import Content, ReplyEvent
from portal.providers.sandbox.transport import Sandbox
from portal.providers.whatsapp import Outcome, Result
from portal.triggers.base import Entrant, Trigger


class Warranty(Trigger):
    """Each item of a delivered order, two days on."""

    code = "garantia"
    label = "Garantia"
    anchor = "Conta do início da garantia de cada item."
    occasion = "Quando começa uma garantia"
    variables = {"item": "Item"}
    event_types = (EventType.DELIVERY,)
    has_order = True

    def sample(self, today):
        return {"item": "Estojo de exemplo"}

    def entrants(self, event, order, prescriptions):
        for item in event.items:
            begins = event.occurred_at + timedelta(days=2)
            yield Entrant(
                event.contact, f"{order.id}:{item}", begins, {"item": item}, order, None, event.id, event.consented_at
            )


class HasEmail(Condition):
    code = "has_email"
    label = "Só quem tem e-mail"
    kind = Flag()

    def holds(self, value, case):
        return case.contact.email is not None

    def clause(self, value):
        return "o contato tem e-mail"

    def reason(self, value):
        return "O contato não tem e-mail."


class PigeonTransport(Sandbox):
    def __init__(self, loft, flown):
        self._loft, self._flown = loft, flown

    def send(self, message):
        self._flown.append((self._loft, message.phone, message.text))
        return Outcome(Result.ACCEPTED, message.attempt_id)


class PigeonWebhook(Webhook):
    proof_header = "X-Ring"
    refusal = "Not our ring."

    def is_authentic(self, values, body, proof):
        return is_secret(values["ring"], proof)

    def read(self, payload):
        yield None, ReplyEvent(payload["id"], payload["from"], None, Content.TEXT, payload["text"])


class Pigeon(Provider):
    code = "pigeon"
    label = "Pombo-correio"
    about = "Entrega em mãos."
    settings = (Setting("loft", "Pombal", secret=False), Setting("ring", "Anilha"))
    webhook = PigeonWebhook()

    def __init__(self):
        self.flown = []

    def transport(self, values):
        return PigeonTransport(values["loft"], self.flown)
