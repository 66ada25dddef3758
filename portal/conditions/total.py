from decimal import Decimal

from portal.conditions.base import Case, Condition
from portal.conditions.values import Amount
from portal.core.i18n import _, lazy
from portal.orders.variables import money


class TotalAtLeast(Condition):
    code = "total_at_least"
    label = lazy("Total of at least (R$)")
    kind = Amount()
    needs_order = True

    def holds(self, value: str, case: Case) -> bool:
        return case.total >= Decimal(value)

    def clause(self, value: str) -> str:
        return _("the total is at least %(amount)s", amount=money(Decimal(value)))

    def reason(self, value: str) -> str:
        return _("The order's total is below %(amount)s.", amount=money(Decimal(value)))


class TotalBelow(Condition):
    code = "total_below"
    label = lazy("Total below (R$)")
    kind = Amount()
    needs_order = True

    def holds(self, value: str, case: Case) -> bool:
        return case.total < Decimal(value)

    def clause(self, value: str) -> str:
        return _("the total is below %(amount)s", amount=money(Decimal(value)))

    def reason(self, value: str) -> str:
        return _("The order's total is %(amount)s or more.", amount=money(Decimal(value)))
