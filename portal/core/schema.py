"""Runs the migrations that ship with the package."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, text

from portal.core import time_outs
from portal.core.database import engine


def alembic_config(connection: Connection | None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "migrations:.")
    return config


def revisions() -> list[str]:
    """The revisions that this installation knows, newest first."""
    return [script.revision for script in ScriptDirectory.from_config(alembic_config(None)).walk_revisions()]


def current_revision() -> str | None:
    with engine().connect() as connection:
        return MigrationContext.configure(connection).get_current_revision()


def migrate() -> None:
    with engine().begin() as connection:
        # A migration takes as long as it needs, and so does the wait for another's.
        connection.execute(text(f"SET LOCAL lock_timeout = 0; SET LOCAL {time_outs.IDLE} = 0"))
        # Several machines may deploy at once. Organizations lock on their ids, which start at 1.
        connection.execute(text("SELECT pg_advisory_xact_lock(0)"))
        command.upgrade(alembic_config(connection), "head")
