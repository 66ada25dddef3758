from datetime import timedelta
from enum import StrEnum

from portal.core.actor import Actor
from portal.core.codes import Labelled
from portal.core.i18n import lazy


class Role(Labelled):
    SYSTEM_ADMINISTRATOR = "system_administrator", lazy("System administrator")
    ADMINISTRATOR = "administrator", lazy("Administrator")
    STAFF = "staff", lazy("Staff")
    VIEWER = "viewer", lazy("Viewer")


SYSTEM = frozenset({Role.SYSTEM_ADMINISTRATOR})
ADMINISTRATORS = frozenset({Role.ADMINISTRATOR})
STAFF = ADMINISTRATORS | {Role.STAFF}
MEMBERS = STAFF | {Role.VIEWER}

MIN_PASSWORD_LENGTH = 10
MAX_PASSWORD_LENGTH = 256
SIGN_IN_LIFETIME = timedelta(days=14)
SETUP_LINK_LIFETIME = timedelta(hours=1)

FAILURE_WINDOW = timedelta(minutes=15)
FAILURES_PER_ACCOUNT_AND_ADDRESS = 5
# Wider nets, so that one stranger cannot lock a user out and one clumsy user cannot lock out a shop.
FAILURES_PER_ACCOUNT = 50
FAILURES_PER_ADDRESS = 100

RECOVERY_CODES = 10

AFFILIATION_ARGUMENT = "as"
"""In a link's query: the affiliation whose page it opens, whichever is selected."""
REMEMBERED_SHOP = "shop"
"""In the session: the shop filter, and the affiliation that chose it."""


def grantable_roles(actor: Actor) -> list[Role]:
    return [role for role in Role if actor.scope is None or role in MEMBERS]


class TokenKind(StrEnum):
    RECOVERY = "recovery"
    NEW_EMAIL = "new_email"
    SECOND_STEP = "second_step"

    @property
    def lifetime(self) -> timedelta:
        return timedelta(minutes=10) if self is TokenKind.SECOND_STEP else timedelta(hours=1)


class AffiliationChange(StrEnum):
    DEACTIVATED = "deactivated"
    REACTIVATED = "reactivated"
    DELETED = "deleted"

    @property
    def label(self) -> str:
        return str(_AFFILIATION_CHANGES[self][0])

    @property
    def consequence(self) -> str:
        return str(_AFFILIATION_CHANGES[self][1])


_AFFILIATION_CHANGES = {
    AffiliationChange.DEACTIVATED: (
        lazy("Affiliation deactivated"),
        lazy("It gives no access until it is reactivated. The account and its other affiliations stay as they are."),
    ),
    AffiliationChange.REACTIVATED: (lazy("Affiliation reactivated"), lazy("It gives access again.")),
    AffiliationChange.DELETED: (
        lazy("Affiliation deleted"),
        lazy("Its access and its notifications end for good. The account and its other affiliations stay as they are."),
    ),
}


class AccountChange(Labelled):
    PASSWORD_CHANGED = "password_changed", lazy("Your Jornadas password was changed")
    SECOND_FACTOR_ON = "second_factor_on", lazy("Your two-step verification was turned on")
    SECOND_FACTOR_OFF = "second_factor_off", lazy("Your two-step verification was turned off")
    SECOND_FACTOR_RESET = "second_factor_reset", lazy("The portal's operator turned off your two-step verification")
    DELETED = "deleted", lazy("Your Jornadas account was deleted")
