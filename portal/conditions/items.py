from portal.conditions.base import Case, Condition
from portal.conditions.values import Texts, any_of
from portal.core.i18n import _, lazy
from portal.orders.items import Descriptions


class ItemsContain(Condition):
    code = "items_contain"
    label = lazy("Some item contains")
    hint = lazy("Separate texts with commas; one is enough. Case and accents do not matter.")
    kind = Texts()
    needs_order = True

    def holds(self, value: list[str], case: Case) -> bool:
        return _contains(case, value)

    def clause(self, value: list[str]) -> str:
        return _("some item contains %(texts)s", texts=any_of(value))

    def reason(self, value: list[str]) -> str:
        return _("No item of the order contains %(texts)s.", texts=any_of(value))


class ItemsLack(Condition):
    code = "items_lack"
    label = lazy("No item contains")
    kind = Texts()
    needs_order = True

    def holds(self, value: list[str], case: Case) -> bool:
        return not _contains(case, value)

    def clause(self, value: list[str]) -> str:
        return _("no item contains %(texts)s", texts=any_of(value))

    def reason(self, value: list[str]) -> str:
        return _("An item of the order contains %(texts)s.", texts=any_of(value))


def _contains(case: Case, texts: list[str]) -> bool:
    return any(map(Descriptions.of(case.items).contain, texts))
