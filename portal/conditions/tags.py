from portal.conditions.base import Case, Condition
from portal.conditions.values import Texts, any_of
from portal.core.i18n import _, lazy
from portal.core.text import fold


class TagsAny(Condition):
    code = "tags_any"
    label = lazy("Has one of these tags")
    hint = lazy("Separate them with commas.")
    kind = Texts()

    def holds(self, value: list[str], case: Case) -> bool:
        return _has_any(case, value)

    def clause(self, value: list[str]) -> str:
        return _("the contact has the tag %(tags)s", tags=any_of(value))

    def reason(self, value: list[str]) -> str:
        return _("The contact does not have the tag %(tags)s.", tags=any_of(value))


class TagsNone(Condition):
    code = "tags_none"
    label = lazy("Has none of these tags")
    kind = Texts()

    def holds(self, value: list[str], case: Case) -> bool:
        return not _has_any(case, value)

    def clause(self, value: list[str]) -> str:
        return _("the contact does not have the tag %(tags)s", tags=any_of(value))

    def reason(self, value: list[str]) -> str:
        return _("The contact has the tag %(tags)s.", tags=any_of(value))


def _has_any(case: Case, tags: list[str]) -> bool:
    return not set(map(fold, tags)).isdisjoint(map(fold, case.contact.tags or ()))
