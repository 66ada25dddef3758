"""Run through `jornadas migrate`, which supplies the connection."""

from alembic import context

from portal.app import all_tables

context.configure(target_metadata=all_tables(), **context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
