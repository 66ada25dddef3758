"""Who is acting, as every use case and the audit trail know it."""

from dataclasses import dataclass

from portal.core.errors import NotFoundError


@dataclass(frozen=True)
class Actor:
    scope: int | None
    """The organization acted in; a system administrator has none."""
    affiliation_id: int | None = None
    """Absent for the operator at the terminal and for the worker."""

    @property
    def organization_id(self) -> int:
        if self.scope is None:
            raise NotFoundError
        return self.scope
