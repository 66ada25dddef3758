"""Has `up` run `jornadas daily-backup` once a day, whatever hours the machine is on."""

from datetime import timedelta

from portal.core import clock
from portal.local.supervisor import Child, Part, Supervisor, say
from portal.operations.daily_backups import day_of

AFTER_START = timedelta(minutes=1)
AFTER_FAILURE = timedelta(hours=1)


class BackupTimer:
    """Goes by the date and not by an interval, so a machine that was off or asleep at night catches up."""

    def __init__(self, supervisor: Supervisor, part: Part) -> None:
        self._supervisor, self._part = supervisor, part
        self._not_before = clock.now() + AFTER_START
        self._done_on = self._begun_on = day_of(clock.now() - timedelta(days=1))
        self._child: Child | None = None

    def look(self) -> None:
        now = clock.now()
        if self._child is None:
            if now >= self._not_before and day_of(now) != self._done_on:
                self._begun_on = day_of(now)
                try:
                    self._child = self._supervisor.start_once(self._part)
                except OSError as error:
                    self._fail(f"could not start ({error.strerror})")
        elif (status := self._child.process.poll()) is not None:
            self._child = None
            if status == 0:
                self._done_on = self._begun_on
            else:
                self._fail("failed")

    def _fail(self, how: str) -> None:
        self._not_before = clock.now() + AFTER_FAILURE
        say(f"The daily backup {how}. The portal goes on, and it will be tried again in an hour.")
