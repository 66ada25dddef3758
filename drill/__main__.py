"""The command: runs the drill, prints what happened, and exits with 1 if a promise was broken."""

import sys
from collections import Counter

import click

from drill.judge import Evidence, Judge
from drill.provider import Provider
from drill.run import LONG, SHORT, run
from drill.site import running_site
from portal.core import logs

SHOWN_CASES = 5
SHOWN_LOG_LINES = 40


@click.command()
@click.option("--seed", default=1, show_default=True, help="Chooses the events, the faults and the provider's conduct.")
@click.option("--long", is_flag=True, help="Thousands of events, and each fault three times.")
@click.option("--without-recheck", is_flag=True, help="Cut the last recheck out of the workers. The drill must fail.")
def main(seed: int, long: bool, without_recheck: bool) -> None:
    """Break a throw-away installation while it works, and check that it kept its promises."""
    logs.configure("error")  # The processes under test have a log of their own.
    size = LONG if long else SHORT
    provider = Provider(seed, size.hang_seconds)
    with provider.serving(), running_site(provider.url, recheck=not without_recheck) as site:
        try:
            evidence = run(site, provider, seed, size)
        except Exception:
            click.echo("\n".join(site.log.read_text().splitlines()[-SHOWN_LOG_LINES:]), err=True)
            raise
        dead = [child.part.name for child in site.children if child.process.poll() is not None]

    judge = Judge(evidence)
    _describe(evidence, judge, provider.sprung)
    findings = judge.findings() | ({"ended by itself": dead} if dead else {})
    for promise, cases in findings.items():
        click.echo(f"FAILED, {promise} ({len(cases)}): {', '.join(cases[:SHOWN_CASES])}")
    if not provider.sprung:
        click.echo("FAILED: no stop met an open call, so the last recheck was not tried.")
    if findings or not provider.sprung:
        sys.exit(1)
    click.echo(f"Passed with seed {seed}: none lost, none sent twice, none begun after a stop, none unaccounted for.")


def _describe(evidence: Evidence, judge: Judge, ambushes: int) -> None:
    answers = Counter(str(status or "no answer") for posting in evidence.postings for status in posting.statuses)
    conducts = Counter(call.conduct.name.lower() for calls in evidence.calls.values() for call in calls)
    fates = Counter(
        "delivered"
        if judge.deliveries.get(text)
        else "stopped"
        if text in judge.stopped_at
        else evidence.states.get(text, "never started")
        for text in judge.owed
    )
    click.echo(f"{len(evidence.postings)} events")
    for title, counts in {"requests": answers, "messages called for": fates, "provider calls": conducts}.items():
        click.echo(
            f"{counts.total()} {title} ({', '.join(f'{name}: {count}' for name, count in counts.most_common())})"
        )
    click.echo(f"{ambushes} stops acknowledged during a call that then asked for a retry")
    click.echo(f"{len(set(evidence.outage.texts))} messages met the outage; notices: {evidence.outage.notices}")


if __name__ == "__main__":
    main()
