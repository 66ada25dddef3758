"""The guided path for an Evolution instance that the portal creates."""

import pytest

from tests.going_live.helpers import DONE, FAILED, Guide, notices
from tests.support.commands import run
from tests.support.evolution import GLOBAL_KEY
from tests.support.shop import work

pytestmark = pytest.mark.usefixtures("sweeping")


@pytest.fixture
def uncreated(empty, evolution, configure):
    """A number whose instance met a wrong global key, which has been mended since."""
    configure(EVOLUTION_GLOBAL_KEY="wrong")
    empty.admin.open("/senders/go-live?provider=evolution").submit(name="Real")
    configure(EVOLUTION_GLOBAL_KEY=GLOBAL_KEY)
    return Guide(empty)


def test_the_whole_path_with_a_global_key(empty, evolution, configure, app):
    configure(EVOLUTION_GLOBAL_KEY=GLOBAL_KEY)
    empty.admin.open("/senders/go-live?provider=evolution").submit(name="Real")
    guide = Guide(empty)
    evolution.report_to(app)
    work()
    empty.admin.post(f"/senders/{guide.sender_id}/pair")
    evolution.scan(guide.sender.options["instance"])
    empty.admin.get(f"/senders/{guide.sender_id}/pair")
    guide.send_test()
    evolution.send_receipts(1)
    result = run("senders", "check", empty.slug, "Real")
    assert list(guide.states().values())[:-1] == [DONE] * 5
    assert (notices(empty), result.exit_code) == ([], 0), result.output


def test_a_wrong_global_key_is_named_and_checking_again_creates_the_instance(uncreated, evolution):
    uncreated.says("credentials", FAILED, "EVOLUTION_GLOBAL_KEY")
    assert "Copie" not in uncreated.text("credentials")
    uncreated.press("check")
    uncreated.says("credentials", DONE)
    assert uncreated.sender.options["instance"] in evolution.instances


def test_pairing_after_a_failed_creation_mends_the_steps(uncreated, evolution, app):
    evolution.report_to(app)
    uncreated.admin.post(f"/senders/{uncreated.sender_id}/pair")
    evolution.scan(uncreated.sender.options["instance"])
    uncreated.says("credentials", DONE)
    uncreated.says("pairing", DONE)
