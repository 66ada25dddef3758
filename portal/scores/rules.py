"""Which replies are a score, and what scores add up to."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from portal.core.text import fold

ANSWERED_WITHIN = timedelta(days=3)
COMMENTED_WITHIN = timedelta(minutes=30)
HIGHEST_LOW, LOWEST_HIGH = 6, 9

_NAMES = "zero um dois tres quatro cinco seis sete oito nove dez"
_VALUES = {spelling: n for n, name in enumerate(_NAMES.split()) for spelling in (name, str(n), f"{n:02}")}
_NUMBER = "|".join(_VALUES)
_COURTESY = (
    "oi|ola|bom dia|boa tarde|boa noite|(?:muito )?obrigad[oa]|obg|valeu|com (?:toda )?certeza|claro|sem duvida"
    "|(?:pra|para|p) (?:voces|vcs|mim)|sempre|ne|k+|rs+"
)
_OPINION = (
    "parabens|(?:muito )?(?:bom|ruim)|otimo|excelente|perfeito|adorei|amei|gostei|recomendo|pessimo|horrivel|demorou"
)
_GIVING = "eu|dou|daria|acho que|minha|uma|e|eh|nota|merecem?|(?:voces|vcs)(?: sao)?|atendimento"
_OUT_OF_TEN = "(?: (?:de )?10)?"
_BARE = re.compile(
    rf"(?:(?:{_COURTESY}|{_OPINION}|{_GIVING}) )*(?:um )?({_NUMBER}){_OUT_OF_TEN}"
    rf"(?: (?:{_COURTESY}))*(?: (?:{_OPINION})\b.*)?"
)
_NAMED = re.compile(rf"\bnota (?:e |eh |foi |seria )?({_NUMBER})\b")
# A "nota" is also an invoice. No possessive group: Python misreads those before 3.11.5.
_NOT_NAMED = re.compile(
    rf"\b(?:nao|nem|nunca)\b.* nota |\b(?:da|na|pela|essa|dessa) nota |nota um \w"
    rf"|nota (?:{_NUMBER})(?: (?:de )?10|(?! (?:de )?10)) (?:ou |e |a )?(?:{_NUMBER}|meio|via)\b"
)
_PRELUDE = re.compile(rf"(?:(?:{_COURTESY}|{_OPINION}|atendimento)(?: |$))*")
_SAYS_NOTHING = re.compile(rf"\b(?:{_COURTESY}|{_GIVING}|{_NUMBER}|de)\b")
# Punctuation and emoji end a clause, but not inside 8,5, 10/10 or 9:30.
_BREAK = re.compile(r"(?<!\d)[^\w ?%$]+|[^\w ?%$]+(?!\d)|(?<=\?)")
_OTHER_NUMBER = re.compile(r"[?%$]|\d[,.:-]\d|\d/(?!10\b)|\b0\d/|\b(?!10)\d+ +10\b")
_OTHER_SCALE = re.compile(r"(?<!\w)[+-]\d|\d\s*[/,-]\s+\d+(?![\d%])|[⭐★🌟]|estrela", re.IGNORECASE)
"""A lens's power, a list of numbers, or stars out of five."""


class Given(NamedTuple):
    value: int
    has_comment: bool
    is_named: bool
    """Whether it says "nota", and so can answer no other question."""


def score_in(text: str) -> Given | None:
    """The score that a reply gives. A number that may count anything else is no score.

    A bare number must open the reply. After "nota" it may stand anywhere.
    """
    plain = text.replace("🔟", "10").replace("\ufe0f\u20e3", "")
    plain = re.sub(r"(?i)\bnota\s*[:=]?\s*(?=\d|\b\w)", "nota ", re.sub(r"(?<=\d)[,.]0\b", "", plain))
    if _OTHER_SCALE.search(plain):
        return None
    clauses = ["?" if _OTHER_NUMBER.search(each) else fold(each) for each in _BREAK.split(plain) if fold(each)]
    named = {_VALUES[found] for each in clauses if not _NOT_NAMED.search(each) for found in _NAMED.findall(each)}
    opening = next((each for each in clauses if not _PRELUDE.fullmatch(each)), "")
    bare = {_VALUES[match[1]]} if (match := _BARE.fullmatch(opening)) else set()
    if len(values := named | bare) != 1:
        return None
    given = Given(values.pop(), bool(_SAYS_NOTHING.sub("", fold(plain)).strip()), bool(named))
    # "1) a lente risca" starts a list, and "2, por favor" asks for two.
    return None if given.value in (1, 2) and given.has_comment and not given.is_named else given


@dataclass(frozen=True)
class Tally:
    low: int = 0
    middling: int = 0
    high: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.low + other.low, self.middling + other.middling, self.high + other.high)

    @property
    def answers(self) -> int:
        return self.low + self.middling + self.high

    @property
    def nps(self) -> int | None:
        """The share of nines and tens less the share of scores up to six, from -100 to 100."""
        return round(100 * (self.high - self.low) / self.answers) if self.answers else None
