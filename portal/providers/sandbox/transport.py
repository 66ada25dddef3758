from portal.providers.whatsapp import Fault, Message, Outcome, Result


class Sandbox:
    """Delivers nothing: the message stays in the portal."""

    def send(self, message: Message) -> Outcome:
        return Outcome(Result.ACCEPTED)

    def check(self) -> Fault | None:
        return None

    def connect_webhook(self, url: str) -> None:
        """Does nothing, since a sandbox reports nothing."""
