from portal.conditions.base import Case, Condition
from portal.conditions.values import Flag
from portal.core.i18n import _, lazy


class UnlessBought(Condition):
    code = "unless_bought"
    label = lazy("Skip it if the customer has bought again")
    kind = Flag()
    on_steps_only = True
    reads_orders = True

    def holds(self, value: bool, case: Case) -> bool:
        others = (each for each in case.orders if each is not case.order and each.cancelled_at is None)
        return not any(each.converted_at and each.converted_at > case.began_at for each in others)

    def clause(self, value: bool) -> str:
        return _("the customer has not bought again")

    def reason(self, value: bool) -> str:
        return _("The customer has bought again since the journey began.")
