"""Engine, sessions, and the two conventions that every use case follows: one commit, one lock."""

import enum
import functools
import inspect
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar, cast

import psycopg
from psycopg import sql
from sqlalchemy import (
    BigInteger,
    BindParameter,
    ColumnElement,
    DateTime,
    Engine,
    Enum,
    ForeignKey,
    Identity,
    MetaData,
    Select,
    SQLColumnExpression,
    Text,
    any_,
    bindparam,
    create_engine,
    event,
    func,
    literal,
    make_url,
    select,
    type_coerce,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import DeclarativeBase, Mapped, QueryableAttribute, Session, SessionTransaction, mapped_column

from portal.core import clock, time_outs
from portal.core.errors import NotFoundError
from portal.core.settings import settings

log = logging.getLogger(__name__)
NOTED_HOLD_MS, LONG_HOLD_MS = 25, 250

P = ParamSpec("P")
T = TypeVar("T")
Json = dict[str, Any]
CreatedAt = Annotated[datetime, mapped_column(default=clock.now)]
NOW = bindparam("now", type_=DateTime(timezone=True))
"""The time, in a statement that is kept for reuse."""
Instant = datetime | ColumnElement[datetime]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
            "ck": "%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map = {
        int: BigInteger,
        str: Text,
        datetime: DateTime(timezone=True),
        Json: JSONB(none_as_null=True),
        list[Json]: JSONB(none_as_null=True),
        list[str]: ARRAY(Text),
        list[int]: ARRAY(BigInteger),
        enum.Enum: Enum(enum.Enum, native_enum=False, length=64, values_callable=lambda kind: [m.value for m in kind]),
    }


class Record(Base):
    __abstract__ = True

    id: Mapped[int] = mapped_column(Identity(), primary_key=True, sort_order=-2)


class Owned(Record):
    """A record that belongs to one organization."""

    __abstract__ = True

    organization_id: Mapped[int] = mapped_column(ForeignKey("organizations.id"), sort_order=-1)


OwnedT = TypeVar("OwnedT", bound=Owned)


def owned(model: type[OwnedT], organization_id: int) -> Select[OwnedT]:
    """The start of every query on behalf of an organization."""
    return select(model).where(model.organization_id == organization_id)


def get_owned(session: Session, model: type[OwnedT], organization_id: int, record_id: int) -> OwnedT:
    record: OwnedT | None = session.scalar(*_by_id(model)(organization_id, record_id))
    if record is None:
        raise NotFoundError
    return record


@functools.cache
def _by_id(model: type[Owned]) -> Callable[[int, int], tuple[Select[Any], dict[str, Any]]]:
    return built_once(lambda organization_id, record_id: owned(model, organization_id).where(model.id == record_id))


def count_rows(session: Session, query: Select[Any]) -> int:
    return session.scalar(query.with_only_columns(func.count(), maintain_column_froms=True)) or 0


def among(column: QueryableAttribute[Any] | ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """Like IN, with one array parameter: the statement stays the same for any number of values."""
    array = ARRAY(column.type)
    given = type_coerce(values, array) if isinstance(values, BindParameter) else literal(list(values), array)
    return column == any_(given)


def built_once(build: Callable[P, T]) -> Callable[P, tuple[T, dict[str, Any]]]:
    """Has a function give its statement and the parameters for it: `session.execute(*statement_of(7))`.

    Building a statement costs more than running it. So `build` runs once, with a placeholder for each argument, and
    may do nothing with them but put them in SQL. What goes to `among` must be a list.
    """
    names = list(inspect.signature(build).parameters)
    statement = functools.cache(lambda: cast(Any, build)(*(bindparam(f"given_{name}") for name in names)))

    @functools.wraps(build)
    def with_parameters(*args: P.args, **kwargs: P.kwargs) -> tuple[T, dict[str, Any]]:
        given = dict(zip(names, args, strict=False)) | kwargs
        return statement(), {f"given_{name}": given[name] for name in names}

    return with_parameters


@functools.cache
def engine(*, autocommit: bool = False) -> Engine:
    """The autocommit engine serves the webhook, which can afford neither BEGIN, COMMIT nor a ping."""
    created = create_engine(
        make_url(settings().database_url.get_secret_value()).set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT" if autocommit else "READ COMMITTED",
        pool_pre_ping=not autocommit,
        pool_reset_on_return=None if autocommit else "rollback",
        pool_size=8,
        max_overflow=8,
        pool_timeout=10,
        pool_use_lifo=not autocommit,  # The last one has its statements prepared. With no ping, dead ones would hide.
        hide_parameters=True,
        query_cache_size=4000,  # The usual 500 are fewer than the portal has statements.
        connect_args=time_outs.CLIENT_OPTIONS,
    )
    time_outs.install(created, autocommit=autocommit)
    return created


def fetch_bare(statement: str, arguments: Sequence[object]) -> Any:
    """The first row of one self-committing statement. Only SQLAlchemy's pool is used, so errors are psycopg's."""
    pooled = engine(autocommit=True).raw_connection()
    try:
        return cast(psycopg.Connection[Any], pooled.driver_connection).execute(statement, arguments).fetchone()
    except psycopg.Error as error:
        if not time_outs.is_lock_time_out(error):
            pooled.invalidate()
        raise
    finally:
        pooled.close()


def new_session() -> Session:
    return Session(engine(), expire_on_commit=False)


def use_case(function: Callable[Concatenate[Session, P], T]) -> Callable[Concatenate[Session, P], T]:
    """Makes a function all or nothing. Use cases may call one another; the outermost one commits."""

    @functools.wraps(function)
    def run(session: Session, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if is_in_use_case(session):
            return function(session, *args, **kwargs)
        session.info["in_use_case"] = True
        try:
            result = function(session, *args, **kwargs)
            session.commit()
        except BaseException:
            session.rollback()
            raise
        finally:
            session.info["in_use_case"] = False
        return result

    return run


def is_in_use_case(session: Session) -> bool:
    return bool(session.info.get("in_use_case"))


def lock_organization(session: Session, organization_id: int) -> None:
    """Waits for the organization's turn, and holds it until the transaction ends.

    Whatever changes who may be messaged takes this lock, and so does the move of a send to `sending`.
    That is why no send starts after an acknowledged stop. Take it before any row lock.

    The wait ends in a lock time-out after a few seconds, and a holder that falls silent is cut off: see `time_outs`.
    """
    session.flush()
    try:
        session.execute(*_lock(organization_id, f"{time_outs.SILENCE_SECONDS}s"))
    except OperationalError as error:
        if time_outs.is_lock_time_out(error):
            with engine(autocommit=True).connect() as database:
                time_outs.cut_off_frozen_holder(database, organization_id)
        raise
    session.info.setdefault("locked_since", {}).setdefault(organization_id, time.perf_counter())
    if session.info.get("locked") != (turn := (session.get_transaction(), organization_id)):
        session.info["locked"] = turn
        session.expire_all()  # What was read while waiting may be stale.
    run_rechecks(session)


@built_once
def _lock(organization_id: int, silence: str) -> Select[Any, Any]:
    lock = func.pg_advisory_xact_lock(type_coerce(organization_id, BigInteger))
    return select(lock, func.set_config(time_outs.IDLE, silence, True))


@event.listens_for(Session, "after_transaction_end")
def _log_holds(session: Session, transaction: SessionTransaction) -> None:
    if transaction.parent is None:
        for organization_id, since in session.info.pop("locked_since", {}).items():
            if (ms := round((time.perf_counter() - since) * 1000)) >= NOTED_HOLD_MS:
                level = logging.WARNING if ms > LONG_HOLD_MS else logging.INFO
                log.log(level, "Lock held", extra={"fields": {"organization_id": organization_id, "ms": ms}})


def forget_holds(session: Session) -> None:
    """Keeps the transaction's holds so far out of the log. For work that nobody can be waiting for."""
    session.info.pop("locked_since", None)


def recheck_under_lock(session: Session, check: Callable[[], None]) -> None:
    """Has the session's next lock call `check`, which raises if what the caller relied on has changed."""
    session.info.setdefault("rechecks", []).append(check)


def run_rechecks(session: Session) -> None:
    """Runs each waiting check once. Whoever takes the lock that guards a change calls this."""
    for check in session.info.pop("rechecks", ()):
        check()


def copy_rows(session: Session, table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Runs COPY inside the session's transaction, which is several times faster than any INSERT."""
    driver = cast(psycopg.Connection[Any], session.connection().connection.driver_connection)
    with driver.cursor() as cursor:
        copy_into(cursor, table, columns, rows)


def copy_lines(session: Session, table: str, lines: Sequence[str], separator: str) -> None:
    """Runs COPY on rows that are already joined. No value may hold the separator or a line break."""
    driver = cast(psycopg.Connection[Any], session.connection().connection.driver_connection)
    statement = sql.SQL("COPY {} FROM STDIN (DELIMITER {})").format(sql.Identifier(table), separator)
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write("\n".join([*lines, ""]).replace("\\", "\\\\"))


def copy_into(
    cursor: psycopg.Cursor[Any], table: str, columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    names = sql.SQL(",").join(map(sql.Identifier, columns))
    with cursor.copy(sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table), names)) as copy:
        for row in rows:
            copy.write_row(row)


def during(instant: SQLColumnExpression[Any], period: clock.Period) -> ColumnElement[bool]:
    return (instant >= period.start) & (instant < period.end)
