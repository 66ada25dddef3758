from collections.abc import Callable, Iterable

import click

from benchmarks import (
    campaigns,
    duplicates,
    erasure,
    imports,
    inbox,
    latency,
    neighbours,
    opportunities,
    receipts,
    results,
    scale,
    sending,
    webhook,
)
from benchmarks.harness import Result, installation, load, table

BENCHMARKS: dict[str, Callable[[bool], Iterable[Result]]] = {
    "webhook": webhook.run,
    "inbox": inbox.run,
    "sending": sending.run,
    "receipts": receipts.run,
    "latency": latency.run,
    "neighbours": neighbours.run,
    "campaigns": campaigns.run,
    "imports": imports.run,
    "pages": scale.run_pages,
    "opportunities": opportunities.run,
    "results": results.run,
    "duplicates": duplicates.run,
    "erasure": erasure.run,
    "tick": scale.run_tick,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
@click.option("--quick", is_flag=True, help="Small sizes, to see that everything runs. No target is judged.")
def main(names: tuple[str, ...], quick: bool) -> None:
    """Run the named benchmarks, or all, on throw-away servers. Exits with 1 if a target is missed."""
    load_before = load()
    with installation():
        results = [result for name in names or BENCHMARKS for result in BENCHMARKS[name](quick)]
    click.echo(table(results, judged=not quick))
    click.echo(f"\nLoad before: {load_before}. After: {load()}.")
    if not quick and not all(result.is_met for result in results):
        raise SystemExit(1)


if __name__ == "__main__":
    main(prog_name="scripts/bench")
