"""Who is acting, as every use case and the audit trail know it."""

from collections.abc import Collection
from dataclasses import dataclass

from portal.core.errors import NotFoundError


@dataclass(frozen=True)
class Actor:
    scope: int | None
    """The organization acted in; a system administrator has none."""
    affiliation_id: int | None = None
    """Absent for the operator at the terminal and for the worker."""
    company_ids: tuple[str, ...] = ()
    """The shops that they are limited to. Empty means the whole chain."""

    def reaches(self, company_ids: Collection[str]) -> bool:
        """Whether all these shops are theirs. An empty list stands for the whole chain."""
        return not self.company_ids or (bool(company_ids) and set(company_ids) <= set(self.company_ids))

    def sees(self, company_ids: Collection[str]) -> bool:
        """Whether any of these shops is theirs."""
        return not self.company_ids or not set(company_ids).isdisjoint(self.company_ids)

    @property
    def organization_id(self) -> int:
        if self.scope is None:
            raise NotFoundError
        return self.scope
