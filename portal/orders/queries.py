from sqlalchemy import exists

from portal.connections.models import Connection
from portal.orders.models import Order

ORDER_STANDS = Order.cancelled_at.is_(None) & exists().where(
    Connection.organization_id == Order.organization_id,
    Connection.access_version == Order.access_version,
    Connection.companies.has_key(Order.company_id),
)
"""Neither cancelled, nor from an earlier RB access, nor of a removed shop."""
