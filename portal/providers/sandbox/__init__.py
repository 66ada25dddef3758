"""A provider for trying things out, whose messages stay in the portal."""

from portal.core.i18n import lazy
from portal.providers.base import Provider, Values
from portal.providers.sandbox.transport import Sandbox


class SandboxProvider(Provider):
    code = "sandbox"
    label = lazy("Sandbox (delivers nothing)")
    about = lazy("For trying things out. Messages show as a chat in the portal and reach nobody.")
    delivers = False

    def transport(self, values: Values) -> Sandbox:
        return Sandbox()
