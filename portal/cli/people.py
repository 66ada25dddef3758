"""Setting up organizations and administrators from the terminal."""

import json
from typing import TextIO

import click

from portal.accounts import second_factor
from portal.accounts import service as accounts
from portal.cli.common import on_the_portal
from portal.core.database import new_session
from portal.core.errors import RefusedError
from portal.core.text import one_line
from portal.provisioning import service as provisioning
from portal.provisioning.schema import read_setup


@click.command()
@click.argument("file", type=click.File(encoding="utf-8-sig"))
@on_the_portal
def provision(file: TextIO) -> None:
    """Create or update an organization from a JSON file."""
    try:
        setup = read_setup(file.read())
    except UnicodeDecodeError:
        raise RefusedError("The file is not UTF-8 text. Save it as UTF-8.") from None
    with new_session() as session:
        click.echo(json.dumps(provisioning.provision(session, setup), ensure_ascii=False))


@click.group()
def admin() -> None:
    """Create system administrators, and help a user who is locked out."""


@admin.command()
@click.option("--email")
@click.option("--name")
@click.option("--password", help="Asked for when left out, which keeps it out of the shell's history.")
@on_the_portal
def create(email: str | None, name: str | None, password: str | None) -> None:
    """Create a system administrator. Asks for whatever is left out."""
    email = email or str(click.prompt("E-mail", err=True))
    name = name or str(click.prompt("Name", err=True))
    password = password or str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    with new_session() as session:
        created = accounts.create_system_administrator(session, email, one_line(name) or email, password)
        click.echo(created.user.email)


@admin.command()
@click.argument("email")
@on_the_portal
def reset_second_factor(email: str) -> None:
    """Turn off a user's second factor, and sign them out everywhere."""
    with new_session() as session:
        second_factor.reset(session, email)
    click.echo(f"{email} now signs in with the password alone.")
