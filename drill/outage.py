"""A provider outage that outlasts every retry. The drill cannot wait for hours, so it brings each wait forward."""

from drill.chains import CHAINS
from drill.evidence import Conduct, Outage
from drill.traffic import Round, Traffic
from portal.local.waiting import wait_for

TRIES = 14
"""That each number turns away: the first three calls, and then more than a message's eight attempts."""
NOTICE_SECONDS = 60
_NOTICES = """
    SELECT name, count(notifications.id) FROM senders
    LEFT JOIN notifications ON type = 'sender_down' AND strpos(data::text, name) > 0
    WHERE name = ANY(%s) GROUP BY name
"""


def stage(traffic: Traffic, under_way: Round, chain: str) -> Outage:
    """Posts the round into an outage of all the organization's numbers, which must have had no trouble before."""
    provider, database, numbers = traffic.provider, traffic.database, list(CHAINS[chain])
    provider.forced = dict.fromkeys(numbers, Conduct.OUT_OF_SERVICE)
    under_way.finish()
    database.until(
        lambda: all(provider.turned_away[each] >= TRIES for each in numbers), "the outage to outlast the retries"
    )
    wait_for(lambda: all(count for _, count in database.rows(_NOTICES, numbers)), NOTICE_SECONDS)
    provider.forced = dict.fromkeys(numbers, Conduct.ACCEPT)
    traffic.settle(chain)
    provider.forced = {}
    return Outage(under_way.unstopped, dict(database.rows(_NOTICES, numbers)))
