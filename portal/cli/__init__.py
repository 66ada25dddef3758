"""The `jornadas` command. Results go to stdout, and everything else to stderr."""

import click

from portal.core.memory import loading_for_good

with loading_for_good():
    from portal.cli import backups, contacts, emails, events, operations, people, senders, serve
    from portal.cli.common import Commands


@click.group(cls=Commands)
@click.version_option(package_name="jornadas")
def main() -> None:
    """Jornadas: WhatsApp journeys for optical shops."""


for command in (
    serve.up,
    serve.web,
    serve.worker,
    serve.migrate,
    operations.preflight,
    operations.keys,
    backups.backup,
    backups.daily_backup,
    backups.restore,
    backups.hold_back,
    backups.confirm_steps,
    people.provision,
    people.admin,
    events.event,
    emails.email,
    contacts.contacts,
    senders.senders,
):
    main.add_command(command)
