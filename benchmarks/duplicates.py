"""A page of likely duplicates among a million contacts, and one merge."""

import time
from collections.abc import Callable, Iterator

from benchmarks.harness import Result, connect, expect, fresh_organization, medians
from benchmarks.imports import GIVEN_NAMES, SURNAMES
from portal.contacts.models import Contact
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.core.text import fold
from portal.merging import queries, service
from portal.web.paging import PAGE_SIZE

# All have a birth date and half an e-mail. One in five shares a relative's phone, and one in a thousand is a duplicate.
_CONTACTS = """
    INSERT INTO contacts (id, organization_id, name, name_key, phone, phone_key, observed, created_at, birth_date,
                          email)
    SELECT n, 1, initcap(name), name, phone, phone, '{}', now(), date '1950-01-01' + (who::bigint * 37 %% 20011)::int,
           CASE WHEN who %% 2 = 0 THEN 'cliente' || who || '@example.com' END
    FROM generate_series(1, %(rows)s) AS n,
         LATERAL (SELECT CASE WHEN n %% 1000 = 0 THEN n - 998 ELSE n END) AS person (who),
         LATERAL (SELECT (%(given)s::text[])[1 + who %% 11] || ' ' || (%(family)s::text[])[1 + who / 11 %% 10] || ' '
                             || (%(family)s::text[])[1 + who / 110 %% 10],
                         '+55419' || (60000000 + (who - (who %% 10 = 4)::int)::bigint * 7919 %% 40000000)
                 ) AS said (name, phone)
"""


def run(quick: bool) -> Iterator[Result]:
    rows = 10_000 if quick else 1_000_000
    actor = Actor(fresh_organization())
    names = {"given": [fold(name) for name in GIVEN_NAMES], "family": [fold(name) for name in SURNAMES]}
    with connect() as connection:
        connection.execute(_CONTACTS, {"rows": rows, **names})
        connection.execute("VACUUM ANALYZE contacts")
    with new_session() as session:
        pairs = list(queries.likely_duplicates(session, actor, PAGE_SIZE).pairs)

        def merge() -> None:
            pair = pairs.pop()
            newer, older = (session.get_one(Contact, each.id) for each in (pair.newer, pair.older))
            service.merge(session, actor, newer, older)

        page, merged = medians(_timed(lambda: queries.likely_duplicates(session, actor, PAGE_SIZE)), _timed(merge))
    expect("SELECT count(*) > 0 FROM contact_merges", True)
    yield Result(f"A page of likely duplicates among {rows:,} contacts", "s", page / 1000, at_most=3)
    yield Result("Merging two of them", "ms", merged, at_most=250)


def _timed(action: Callable[[], object]) -> Callable[[], float]:
    def milliseconds() -> float:
        started = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - started)

    return milliseconds
