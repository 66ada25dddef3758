from random import Random

from drill import chains, coverage
from drill.evidence import STOPS, VOLTAR, Evidence, Records
from drill.judge import Judge
from drill.story import Story

NOW = 1_800_000_000


def told(seed, events=300):
    return Story(Random(seed)).next_round(events, list(chains.CHAINS), NOW, ambushes=True, replies=True, fresh=False)


def test_a_seed_fixes_a_story_of_the_size_asked_for_with_every_part():
    plan = told(1)
    events = {event.id: event for script in plan.scripts for event in script}.values()
    messages = [message for event in events for message in event.calls_for]
    assert plan == told(1) != told(2)
    assert 300 <= sum(event.is_from_rb for event in events) < 320
    assert {event.kind for event in events} >= {*STOPS, VOLTAR}
    assert {message.key.automation for message in messages} == set(chains.AUTOMATIONS)
    assert len({(message.key.organization, message.shop) for message in messages}) == len(chains.PROVIDER_OF)


def test_a_text_names_its_message_and_edition():
    [step] = chains.setup("boreal", 2)["automations"][-1]["steps"]
    text = chains.TEMPLATE_BODY.replace("{{1}}", step["template"]["parameters"][0]).format(nome="Ana Bace")
    assert chains.read_text(text) == (("boreal", chains.BIRTHDAY, 0, "Ana Bace"), 2)


def test_a_run_in_which_nothing_happened_breaks_no_promise_and_meets_no_part_of_the_story():
    judge = Judge(Evidence([], {}, {}, Records({}, {}, {}), NOW))
    assert judge.findings() == {}
    assert coverage.gaps(judge) == list(coverage.parts(judge))
    assert len(coverage.gaps(judge)) > 40
