"""Says which parts of the story never happened, so that the drill cannot pass by trying nothing.

The faults need no entry here: each ends the drill if it is not seen to strike.
"""

from collections.abc import Iterator

from drill import chains
from drill.evidence import STOPS, VOLTAR
from drill.judge import REASONS_OF_STOPS, Judge
from drill.provider import MISCONDUCTS

WITHHOLDINGS = ("step_skipped", "condition_unmet", "no_consent", "consent_revoked")


def parts(judge: Judge) -> dict[str, bool]:
    """Each, and whether it happened."""
    return dict((*_sending(judge), *_not_sending(judge), *_changes(judge)))


def gaps(judge: Judge) -> list[str]:
    return [part for part, has_happened in parts(judge).items() if not has_happened]


def _sending(judge: Judge) -> Iterator[tuple[str, bool]]:
    calls, sends = judge.evidence.calls, judge.evidence.records.sends
    conducts = {(call.number, call.conduct) for made in calls.values() for call in made}
    for number in chains.PROVIDER_OF:
        yield f"a delivery from {number}", any(its == number and conduct.delivers for its, conduct in conducts)
    automations = {key.automation for key in judge.deliveries}
    for automation in chains.AUTOMATIONS:
        yield f"a delivery of {automation}", automation in automations
    yield "a delivery of a campaign", bool(automations - set(chains.AUTOMATIONS))
    by_provider = {(chains.PROVIDER_OF[number], conduct) for number, conduct in conducts}
    receipts = {
        (chains.PROVIDER_OF[made[-1].number], send.state) for key, made in calls.items() for send in sends.get(key, ())
    }
    for provider, misconducts in MISCONDUCTS.items():
        for conduct in misconducts:
            yield f"{conduct.name.lower()} by {provider}", (provider, conduct) in by_provider
        for state in ("delivered", "read"):
            yield f"a receipt of {provider} that says {state}", (provider, state) in receipts
    lost = sum("worker_lost" in judge.reasons_for(key) for key in judge.messages)
    yield "more deliveries than calls lost with their worker", len(judge.deliveries) > lost


def _not_sending(judge: Judge) -> Iterator[tuple[str, bool]]:
    met = {call.met for made in judge.evidence.calls.values() for call in made}
    for stop in STOPS:
        stopped = (key for key, kinds in judge.stopped_by.items() if stop in kinds)
        yield f"a message stopped by {stop}", any(judge.reasons_for(key) & REASONS_OF_STOPS[stop] for key in stopped)
        yield f"{stop} during a call that then asked for a retry", stop in met
    withheld = {
        each.withheld_for for key, each in judge.messages.items() if each.withheld_for in judge.reasons_for(key)
    }
    for reason in WITHHOLDINGS:
        yield f"a message withheld for {reason}", reason in withheld
    yield "somebody held out", any("held_out" in judge.reasons_for(key) for key in judge.messages)
    yield (
        "a message that is not yet due",
        any(each.due_at > judge.evidence.ended_at for each in judge.messages.values()),
    )


def _changes(judge: Judge) -> Iterator[tuple[str, bool]]:
    evidence = judge.evidence
    delivered = [
        (judge.messages[key], call)
        for key in judge.deliveries.keys() & judge.messages.keys()
        for call in evidence.calls[key]
        if call.conduct.delivers
    ]
    returned = {
        (each.event.organization, each.event.phone): each.acknowledged_at
        for each in evidence.postings
        if each.event.kind == VOLTAR and each.acknowledged_at
    }
    yield (
        "a delivery after VOLTAR",
        any(
            judge.posted_at[each.key] > returned.get((each.key.organization, each.phone), evidence.ended_at)
            for each, _ in delivered
        ),
    )
    yield "a delivery in a new wording", any(call.edition for _, call in delivered)
    yield (
        "a delivery from a shop's new number",
        any(call.number != evidence.editions[each.key.organization][0].numbers[each.shop] for each, call in delivered),
    )
    yield "a delivery that had met the outage", any(judge.deliveries[key] for key in evidence.outage.keys)
    yield "an import", bool(evidence.rows)
    yield (
        "a delivery that a restore forgot, and held back",
        any(
            restore.backed_up_at < call.arrived_at < restore.ended_at and "restored" in judge.reasons_for(each.key)
            for restore in evidence.restores
            for each, call in delivered
        ),
    )
    restored_at = max((each.ended_at for each in evidence.restores), default=evidence.ended_at)
    yield "a delivery after a restore", any(call.arrived_at > restored_at for _, call in delivered)
