"""The drill's customers, and the messages that their dates call for."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from drill import chains
from drill.evidence import Key, Message

SAO_PAULO = ZoneInfo("America/Sao_Paulo")
FAR = timedelta(days=100)
_SYLLABLES = "ba", "ce", "di", "fo", "gu", "la", "me", "ni", "po", "ru"


def day_of(instant: float) -> date:
    return datetime.fromtimestamp(instant, SAO_PAULO).date()


def _midnight(day: date) -> float:
    return datetime.combine(day, time.min, SAO_PAULO).timestamp()


def born_on(birthday: date) -> str:
    return birthday.replace(year=1984).isoformat()  # A leap year, so it has every day.


@dataclass(frozen=True)
class Customer:
    chain: str
    number: int

    @property
    def name(self) -> str:
        return "Ana " + "".join(_SYLLABLES[int(digit)] for digit in f"{self.number:02}").title()

    @property
    def phone(self) -> str:
        return f"+55239{self.number:08}"  # Brazil has no area code 23.

    @property
    def shop(self) -> str:
        shops = chains.shops_of(self.chain)
        return shops[self.number % len(shops)]

    def message(self, automation: str, due_at: float, order: str = "", minutes: int = 0, **more: Any) -> Message:
        key = Key(self.chain, automation, minutes, order or self.name)
        return Message(key, self.shop, self.phone, due_at + 60 * minutes, **more)

    def greeting(self, birthday: date, **more: Any) -> Message:
        lapses_at = _midnight(birthday + timedelta(days=1))
        return self.message(chains.BIRTHDAY, _midnight(birthday), lapses_at=lapses_at, **more)

    def reminder(self, expiry: date, **more: Any) -> Message:
        return self.message(chains.PRESCRIPTION, _midnight(expiry), **more)
