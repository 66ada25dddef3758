"""The command: runs the drill, prints what happened, and exits with 1 if a promise was broken or not tried."""

import dataclasses
import sys
import time
from collections import Counter

import click

from drill import coverage, memory
from drill.judge import Judge
from drill.provider import Provider
from drill.run import LONG, SHORT, run
from drill.site import running_site
from portal.core import logs

SHOWN_CASES = 5
SHOWN_LOG_LINES = 40
MOST_EVENTS = 1_000_000


@click.command()
@click.option("--seed", default=1, show_default=True, help="Chooses the events, the faults and the provider's conduct.")
@click.option("--long", is_flag=True, help="Thousands of events, and each fault three times.")
@click.option(
    "--events",
    type=click.IntRange(SHORT.events, MOST_EVENTS),
    metavar="N",
    help="At least so many of RB's events. The import and the campaign grow with them.",
)
@click.option("--without-recheck", is_flag=True, help="Cut the last recheck out of the workers. The drill must fail.")
def main(seed: int, long: bool, events: int | None, without_recheck: bool) -> None:
    """Break a throw-away installation while it works, and check that it kept its promises."""
    logs.configure("error")  # The processes under test have a log of their own.
    began, size = time.monotonic(), LONG if long else SHORT
    size = dataclasses.replace(size, events=events or size.events)
    provider = Provider(seed, size.hang_seconds, size.rarity)
    with provider.serving(), running_site(provider.url, size.workers, recheck=not without_recheck) as site:
        try:
            with memory.watched(site) as peaks:
                evidence = run(site, provider, seed, size)
        except Exception:
            click.echo("\n".join([*site.log.read_text().splitlines()[-SHOWN_LOG_LINES:], site.last_crash()]), err=True)
            raise
        site.restart_ended()

    judging_began, judge = time.monotonic(), Judge(evidence)
    findings = judge.findings() | {"ended by itself": site.ended_by_themselves, "never happened": coverage.gaps(judge)}
    _describe(judge)
    now, peaks["drill"] = time.monotonic(), memory.own_peak()
    click.echo(f"Time: {now - began:.0f} s, of which {now - judging_began:.1f} s to judge")
    click.echo(f"Peak memory of one process: {', '.join(f'{kind} {peak:.0f} MB' for kind, peak in peaks.items())}")
    for promise, cases in findings.items():
        if cases:
            click.echo(f"FAILED, {promise} ({len(cases)}): {'; '.join(cases[:SHOWN_CASES])}")
    if any(findings.values()):
        sys.exit(1)
    click.echo(f"Passed with seed {seed}: none lost, none sent twice, none begun after a stop, none unaccounted for.")


def _describe(judge: Judge) -> None:
    evidence = judge.evidence
    fates = (
        "delivered" if judge.deliveries[key] else min(judge.reasons_for(key) - {"enrolled"}, default="step_removed")
        for key in judge.messages
    )
    tallies = {
        "events from RB": (each.event.kind for each in evidence.postings if each.event.is_from_rb),
        "replies and receipts": (each.event.kind for each in evidence.postings if each.event.number),
        "requests": (str(status or "no answer") for each in evidence.postings for status in each.statuses),
        "provider calls": (call.conduct.name.lower() for calls in evidence.calls.values() for call in calls),
        "messages judged": fates,
    }
    for title, names in tallies.items():
        counts = Counter(names)
        click.echo(f"{counts.total()} {title} ({', '.join(f'{name}: {n}' for name, n in counts.most_common())})")
    click.echo(f"{len(evidence.rows)} rows imported")


if __name__ == "__main__":
    main()
