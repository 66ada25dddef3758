"""Run through `jornadas migrate`, which supplies the connection."""

from alembic import context

from portal.app import all_tables
from portal.core.references import is_compared

context.configure(target_metadata=all_tables(), include_object=is_compared, **context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
