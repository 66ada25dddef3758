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
    "|(?:pra|para|p) (?:voces|vcs)|sempre|ne|k+|rs+"
)
_PRAISE = "parabens|(?:muito )?bom|otimo|excelente|perfeito|adorei|amei|atendimento"
_GIVING = "eu|dou|daria|acho que|minha|a|e|eh|nota|merecem?|voces|vcs|sao"
_SCORE = re.compile(
    rf"(?P<before>(?:(?:{_COURTESY}|{_PRAISE}|{_GIVING}) )*)(?:um )?(?P<number>{_NUMBER})"
    r"(?: (?:de )?10)?(?: (?P<after>.+))?"
)
_ONLY_COURTESY = re.compile(rf"(?:(?:{_COURTESY}|{_PRAISE})(?: |$))*")
_NO_OPINION = re.compile(rf"\b(?:{_COURTESY}|{_GIVING}|{_NUMBER}|de)\b")
# Punctuation and emoji end a clause, but not inside 8,5, 10/10 or 9:30, nor after "nota".
_BREAK = re.compile(r"(?<!\d)[^\w ?]+|[^\w ?]+(?!\d)|(?<=\?)")
_NOT_A_SCORE = re.compile(r"\?|\d[,.:-]\d|\d/(?!10\b)|\b0\d/|\b(?!10)\d+ +10\b")


class Given(NamedTuple):
    value: int
    has_comment: bool


def score_in(text: str) -> Given | None:
    """The score that a reply gives. A number that counts anything else, or any doubt, is no score.

    A bare number must open the reply and be a clause of its own. After "nota" it may stand in any clause.
    """
    if re.search(r"(?i)^\s*-\d|r\$|\d\s*%|\d\s*[/,-]\s+\d", text):
        return None
    plain = re.sub(r"(?i)\bnota\s*[:=]", "nota ", text.replace("🔟", "10").replace("\ufe0f\u20e3", ""))
    clauses = [each for each in _BREAK.split(plain) if fold(each)]
    found = [(each, value) for each in clauses if (value := _value_of(each)) is not None]
    if len({value for _, value in found}) != 1:
        return None
    clause, value = found[0]
    if "nota" not in fold(clause).split() and not all(map(_is_courtesy, clauses[: clauses.index(clause)])):
        return None
    return Given(value, bool(_NO_OPINION.sub("", fold(plain)).strip()))


def _value_of(clause: str) -> int | None:
    if _NOT_A_SCORE.search(clause) or (match := _SCORE.fullmatch(fold(clause))) is None:
        return None
    after = match["after"] or ""
    # "Nota 10 para a equipe" gives one, and "nota um pouco baixa" or "nota 8 ou 9" does not.
    is_named = "nota" in match["before"].split() and match["number"] != "um"
    is_named = is_named and not re.match(rf"(?:ou |e |a )?(?:{_NUMBER}|meio)\b", after)
    return _VALUES[match["number"]] if is_named or _is_courtesy(after) else None


def _is_courtesy(words: str) -> bool:
    return _ONLY_COURTESY.fullmatch(fold(words)) is not None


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
