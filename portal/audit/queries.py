from sqlalchemy import Select, func, select

from portal.audit.models import AuditEntry


def entries(organization_id: int | None, action: str) -> Select[AuditEntry]:
    """An organization's entries. With None, the system's own, and those on what its administrators manage."""
    readable = AuditEntry.organization_id == organization_id
    if organization_id is None:
        readable |= func.split_part(AuditEntry.action, ".", 1).in_(["organization", "affiliation", "user"])
    query = select(AuditEntry).where(readable)
    return query.where(AuditEntry.action == action) if action else query
