"""Reduces a reply in Portuguese to its clauses, in one spelling and without courtesy or repeated words."""

import re
from itertools import groupby
from typing import NamedTuple

from portal.core.text import fold

_SPELLINGS = {
    "nao": "n nn naum nau num",
    "quero": "qro qero kero",
    "que": "q",
    "de": "d",
    "porque": "pq pois",
    "voces": "vc vcs voce ces",
    "mensagem": "mensagens msg msgs msgm msgns msn mens mensagen mensages menssagem menssagens mesagem mesagens",
    "whatsapp": "zap zapzap whats wpp whatsap watsap",
    "me": "mim mi",
    "esta": "ta",
    "estou": "to tou",
    "receber": "recebe reseber",
    "pra": "pro",
}
_USUAL = {variant: word for word, variants in _SPELLINGS.items() for variant in variants.split()}
_DRAWN_OUT = re.compile(r"([a-z])\1{2,}")
_MARKS = r".,;:!?…\n\u2600-\u27bf\U0001f300-\U0001faff"  # People end a sentence with an emoji too.
_SENTENCE = re.compile(rf"([^{_MARKS}]+)([{_MARKS}]*)")
_MISSPELT_MAIS = re.compile(r"\bmas (?=mensagem|receber|nada|promo|propaganda)")
_CONJUNCTION = re.compile(r"(?<!\bnao) (?:e|porque|entao) ")
_COURTESIES = (
    "(?:por |p |(?:peco|faca|facam) [ao] )?(?:favor|gentileza)(?: de)?|porfavor|pfv?r?|pff|por fv|plis|please",
    "(?:muito )?(?:obrigad[oa]|brigad[oa]|obg|obgd[oa]?|grat[oa])|(?:desde ja )?agradeco|gratidao|valeu|vlw",
    "pel[ao] (?:atencao|compreensao|contato|atendimento|amor de deus)|(?:me )?desculp[ae]",
    "bom dia|boa (?:tarde|noite)|oie?|ola|ei|olha|tudo bem|tchau|abracos?|att",
    "moc[oa]|amig[oa]|querid[oa]|pessoal|gente|prezados|senhores",
    "esta (?:bom|bem)|esta$|ok|okay|blz|beleza|viu|aff?|eu|ja (?:disse|falei|pedi)(?: (?:que|pra|para))?",
)
_COURTESY = re.compile(rf"\b(?:{'|'.join(_COURTESIES)})\b")


class Clause(NamedTuple):
    words: str
    is_question: bool


def clauses_of(text: str) -> list[Clause]:
    found = []
    for sentence, marks in _SENTENCE.findall(text.replace("+", " mais ")):
        words = " ".join(_USUAL.get(word, word) for word in _DRAWN_OUT.sub(r"\1", fold(sentence)).split())
        for part in _CONJUNCTION.split(_MISSPELT_MAIS.sub("mais ", words)):
            if said := " ".join(word for word, _ in groupby(_COURTESY.sub(" ", part).split())):
                found.append(Clause(said, "?" in marks))
    return found
