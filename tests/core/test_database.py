import logging
import sys

import pytest
from alembic import command
from sqlalchemy import func, select, text
from sqlalchemy.exc import IntegrityError

from portal.accounts.models import Organization
from portal.core import logs, schema
from portal.core.database import among, built_once, engine, lock_organization, new_session, use_case


@use_case
def add(session, slug):
    session.add(Organization(slug=slug, name="Marina", sealed_phone_key=""))


def slugs():
    with new_session() as session:
        return session.scalars(select(Organization.slug)).all()


def test_models_agree_with_migrations_which_can_run_again(servers):
    schema.migrate()
    with engine().connect() as connection:
        command.check(schema.alembic_config(connection))


def test_the_outermost_use_case_commits_all_or_nothing(db):
    @use_case
    def add_two(session, first, second):
        add(session, first)
        add(session, second)

    with pytest.raises(IntegrityError):
        add_two(db, "a", "a")
    assert slugs() == []
    add_two(db, "a", "b")
    assert sorted(slugs()) == ["a", "b"]


def test_the_organizations_lock_refreshes_what_was_read_and_lasts_until_the_commit(db):
    add(db, "a")
    organization = db.scalar(select(Organization))
    try_lock = select(func.pg_try_advisory_xact_lock(organization.id))
    with new_session() as other:
        other.execute(text("UPDATE organizations SET name = 'Nova'"))
        other.commit()
        lock_organization(db, organization.id)
        assert (organization.name, other.scalar(try_lock)) == ("Nova", False)
        db.commit()
        assert other.scalar(try_lock) is True


@pytest.mark.parametrize("table", ["consent_entries", "audit_entries"])
@pytest.mark.parametrize("statement", ["UPDATE {} SET organization_id = 1", "DELETE FROM {}", "TRUNCATE {} CASCADE"])
def test_history_is_append_only(db, table, statement):
    with pytest.raises(IntegrityError, match="is not allowed"):
        db.execute(text(statement.format(table)))


def test_a_logged_failure_shows_its_kind_and_place_but_no_value(db):
    private = "-".join(["marina", "lopes"])
    add(db, private)
    try:
        add(db, private)
    except IntegrityError as error:
        assert private in str(error)
        record = logging.makeLogRecord({"msg": "It failed", "exc_info": sys.exc_info()})
    line = logs.SafeFormatter().format(record)
    assert '"error": "UniqueViolation (organizations_slug_key)"' in line and "test_database.py" in line
    assert private not in line
    assert logs.describe(ValueError(private)) == "ValueError"


def test_a_statement_that_is_built_once_takes_new_values_each_time(shop, db):
    built = []

    @built_once
    def slugs(ids, other_than):
        built.append(ids)
        return select(Organization.slug).where(among(Organization.id, ids), Organization.slug != other_than)

    assert db.scalars(*slugs([shop.id], "")).all() == [shop.slug]
    assert db.scalars(*slugs([shop.id], other_than=shop.slug)).all() == db.scalars(*slugs([], "")).all() == []
    assert len(built) == 1


def test_a_statement_that_depends_on_a_value_cannot_be_built_once():
    with pytest.raises(TypeError):
        built_once(lambda flag: select(1 if flag else 2))(True)
