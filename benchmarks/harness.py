"""What every benchmark needs: servers, an organization, a way to measure and a way to report."""

import contextlib
import multiprocessing
import os
import secrets
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar
from unittest import mock

import psycopg
from psycopg.errors import DuplicateDatabase
from sqlalchemy import make_url

from portal.accounts.queries import organization_by_slug
from portal.core import queue, schema
from portal.core.database import engine, new_session
from portal.core.settings import settings
from portal.local.throwaway import throwaway_servers
from portal.local.waiting import wait_for
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision

T = TypeVar("T")
ROUNDS = 5
SENDER = "principal"
LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 120
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH")


class Median(float):
    """The median of several rounds, which it keeps."""

    rounds: tuple[float, ...]

    def __new__(cls, figures: Iterable[float]) -> Self:
        rounds = tuple(figures)
        median = super().__new__(cls, statistics.median(rounds))
        median.rounds = rounds
        return median


@dataclass(frozen=True)
class Result:
    """The target bounds the ratio to the baseline, or the figure itself where there is no baseline."""

    name: str
    unit: str
    figure: float
    baseline: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def ratio(self) -> float | None:
        """Where both have rounds, each figure is divided by the baseline that was measured beside it."""
        if self.baseline is None:
            return None
        if not isinstance(self.figure, Median):
            return self.figure / self.baseline
        figures = self.figure.rounds
        baselines = self.baseline.rounds if isinstance(self.baseline, Median) else [self.baseline] * len(figures)
        return Median(figure / baseline for figure, baseline in zip(figures, baselines, strict=True))

    @property
    def is_met(self) -> bool:
        value = self.figure if self.ratio is None else self.ratio
        return (self.at_most is None or value <= self.at_most) and (self.at_least is None or value >= self.at_least)


@contextlib.contextmanager
def installation() -> Iterator[None]:
    """Servers that wait for the disk, and settings that take nothing from a real installation's environment."""
    with throwaway_servers(durable=True) as servers:
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | {
            "DATABASE_URL": servers.database_url,
            "REDIS_URL": servers.redis_url,
            "SECRET_KEY": secrets.token_hex(32),
            "RB_JOURNEYS_SECRETS_ENCRYPTION_KEY": secrets.token_hex(32),
            "CRM_BACKEND_PUBLIC_URL": "http://localhost",
            "RB_JOURNEYS_RATE_LIMIT_PER_MINUTE": "1000000",  # Still counted, but never reached.
        }
        with mock.patch.dict(os.environ, environment, clear=True):
            settings.cache_clear()
            yield


def connect() -> psycopg.Connection[tuple[Any, ...]]:
    """For baselines and for checking results, past all of the portal's code."""
    return psycopg.connect(settings().database_url.get_secret_value(), autocommit=True)


@contextlib.contextmanager
def in_database(name: str) -> Iterator[None]:
    """Has the block use another database, made if need be. In a shared one, a scan would slow two sizes alike."""
    with connect() as connection, contextlib.suppress(DuplicateDatabase):
        connection.execute(f"CREATE DATABASE {name}")
    url = make_url(settings().database_url.get_secret_value()).set(database=name)
    try:
        with mock.patch.dict(os.environ, DATABASE_URL=url.render_as_string(hide_password=False)):
            _forget_database()
            yield
    finally:
        _forget_database()


def _forget_database() -> None:
    engine().dispose()
    engine(autocommit=True).dispose()
    engine.cache_clear()
    settings.cache_clear()


def fresh_organization(*automations: dict[str, Any]) -> int:
    """Migrates an empty database and provisions one organization with a sandbox sender. Returns its id."""
    fresh_database()
    return add_organization("aurora", *automations)


def fresh_database() -> None:
    engine().dispose()
    engine(autocommit=True).dispose()
    queue.redis().flushall()
    with connect() as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public; CHECKPOINT")
    schema.migrate()


def add_organization(slug: str, *automations: dict[str, Any], **sender: object) -> int:
    return provision_parts(
        slug,
        connection={"rb_aces_id": "70", "companies": {"1": "Loja Centro"}},
        senders=[{"name": SENDER, "provider": "sandbox", "agent": {"name": "Aurora"}, **sender}],
        automations=automations,
    )


def provision_parts(slug: str, **parts: object) -> int:
    """Provisions the organization with these parts of the file. Returns its id."""
    with new_session() as session:
        provision(session, Setup.model_validate({"organization": {"slug": slug, "name": "Ótica Aurora"}, **parts}))
        organization = organization_by_slug(session, slug)
        assert organization is not None
        return organization.id


def medians(*measures: Callable[[], float], rounds: int = ROUNDS) -> list[Median]:
    """They take turns, so that a busy minute weighs on a figure and its baseline alike."""
    turns = [[measure() for measure in measures] for _ in range(rounds)]
    return [Median(figures) for figures in zip(*turns, strict=True)]


def p95(delays: Sequence[float]) -> float:
    return statistics.quantiles(delays, n=20, method="inclusive")[-1]


def expect(query: str, *values: object) -> None:
    """A figure counts only if the work was really done: the query's one row must hold these values."""
    with connect() as connection:
        found = connection.execute(query).fetchone()
    if found != values:
        raise AssertionError(f"{query} gave {found}, not {values}")


def wait_until(condition: Callable[[], bool], what: str) -> None:
    if not wait_for(condition, PATIENCE_SECONDS):
        raise TimeoutError(f"Waited {PATIENCE_SECONDS} s in vain for {what}")


def wait_for_none(rows: str) -> None:
    query = f"SELECT 1 FROM {rows} LIMIT 1"
    with connect() as connection:
        wait_until(lambda: connection.execute(query).fetchone() is None, f"the end of {rows}")


def in_child(function: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """Runs the function in a new interpreter. Returns its result and that process's peak memory in MB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        return child.submit(function, *arguments).result(), child.submit(peak_megabytes).result()


def peak_megabytes(pid: int | str = "self") -> float:
    # getrusage would include the parent's peak, which survives exec.
    kibibytes = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    return int(kibibytes) * 1024 / 1e6


def load() -> str:
    return f"{os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"


def table(results: Sequence[Result], judged: bool) -> str:
    """In Markdown, as docs/performance.md has it."""
    rows = [["Benchmark", "Figure", "Baseline", "Ratio", "Target", "Met"], *(_cells(each, judged) for each in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _cells(result: Result, judged: bool) -> list[str]:
    unit = f" {result.unit}" if result.baseline is None else "×"
    bounds = {"≤": result.at_most, "≥": result.at_least}
    target = ", ".join(f"{sign} {bound:.3g}{unit}" for sign, bound in bounds.items() if bound is not None)
    return [
        result.name,
        _with_range(result.figure, f" {result.unit}"),
        "" if result.baseline is None else f"{_rounded(result.baseline)} {result.unit}",
        "" if result.ratio is None else _with_range(result.ratio, "×"),
        target,
        ("yes" if result.is_met else "NO") if target and judged else "",
    ]


def _with_range(number: float, unit: str) -> str:
    rounds = number.rounds if isinstance(number, Median) else ()
    spread = f" ({_rounded(min(rounds))}–{_rounded(max(rounds))})" if len(rounds) > 1 else ""
    return f"{_rounded(number)}{unit}{spread}"


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
