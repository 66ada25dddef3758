"""Whether a reply in Portuguese asks the shop to stop writing.

An opt-out also silences "your glasses are ready", so a request is plain only if a whole clause makes it and nothing
else in the reply narrows it. Whatever merely comes close is doubtful, and goes to a person.

Every repetition in the patterns is bounded, so the time is linear in the text's length.
"""

import re
from enum import StrEnum

from portal.whatsapp_inbound.clauses import Clause, clauses_of


class Reading(StrEnum):
    EVERYTHING = "everything"
    OFFERS = "offers"
    DOUBTFUL = "doubtful"
    NOTHING = "nothing"


def _any(words: str) -> str:
    """A pattern for one of these expressions, in which `_` stands for a space."""
    return f"(?:{'|'.join(words.split()).replace('_', ' ')})"


# The parts of a request
_THE = _any(
    "[oa]s? d[oae]s? ess[ae]s? est[ae]s? dess[ae]s? dest[ae]s? suas? seus? meus? minhas? tod[oa]s nenhuma? "
    "qualquer tipo mais"
)
_MESSAGES = _any("mensagem notificac(?:ao|oes) comunicac(?:ao|oes) comunicados? whatsapp spam")
_OFFERS = _any("promoc(?:ao|oes) promos? ofertas? propagandas? publicidade anuncios? marketing divulgac(?:ao|oes)")
_PROMOTIONAL = _any(f"(?:de|com|sobre)_{_OFFERS} promociona(?:l|is)")
_NAMED = rf"(?: {_THE}){{0,4}} (?:{_MESSAGES}(?: {_PROMOTIONAL})?|{_OFFERS})"
_WHAT = rf"(?:{_NAMED}|(?: {_THE}){{0,4}} (?:nada|isso|isto|contatos?|coisas|porcarias?|merdas?))"
_MY_NUMBER = _any("numero contato nome telefone celular whatsapp cadastro")
_TRIVIA = _any(
    "mais nao nenhuma? aqui agora ja imediatamente urgente logo definitivamente automaticas? chatas? de_vez "
    f"(?:pra|para)_sempre (?:pra|para)_me de_voces d(?:a|essa|esta)_(?:loja|otica|empresa) (?:por|pelo|no)_whatsapp "
    f"por_aqui (?:n|(?:pra|para)_)(?:esse|este|o_meu|meu)_{_MY_NUMBER} no_meu_{_MY_NUMBER} comigo"
)
_END = rf"(?: {_TRIVIA}){{0,4}}"
_CAN = _any("(?:voces_)?pode(?:m|ria|riam)? da_(?:pra|para) tem_como")
_WANT = _any("quero desejo gostaria(?:_de)? queria prefiro solicito peco(?:_que|_(?:pra|para))?")
_ASK = rf"(?:(?:{_CAN}|{_WANT}|(?:quero|gostaria|queria) que(?: voces)?) )?"
_SEND = _any("mand(?:a|e|em|ar) envi(?:a|e|em|ar)")
_SENDING = _any("mandar? enviar? receber escrever ficar_(?:me_)?(?:mandando|enviando)")
_PESTER = _any("(?:incomod|pertu?r?b|importun|procur|contat|amol)(?:a|e|em|ar) ench(?:a|am|e|er)(?:_o_saco)?")
_STOP = _any("par(?:a|e|em|ar)")
_CANCEL = _any("(?:cancel|desativ|encerr)(?:a|e|em|ar) (?:suspend|interromp)(?:a|e|am|er)")
_REMOVE = _any("(?:tir|retir|apagu?|delet)(?:a|e|em|ar) remov(?:a|am|e|er) exclu(?:a|am|i|ir)")
_ME = rf"(?:me {_REMOVE}|{_REMOVE}(?: me| (?:o )?(?:meu|esse|este) {_MY_NUMBER})?)"
_LIST = (
    rf"(?: {_THE}){{1,3}} (?:listas?|mailing|contatos)(?! de espera)"
    rf"(?: de (?:transmissao|envios?|disparos?|{_MESSAGES}|{_OFFERS}))?"
)
_UNSUBSCRIBE = _any("descadastr(?:a|e|em|ar|o|amento) desinscrev(?:a|e|er) unsubscribe")
_NOT_WANT = _any(
    "(?:nao|nunca)_(?:quero|desejo|autorizo|aceito|gostaria_de|tenho_(?:mais_)?interesse_(?:em|de)) "
    "(?:prefiro|quero|desejo|gostaria_de)_nao"
)

_NAMING = "|".join(
    (
        rf"{_NOT_WANT}(?: mais)?(?: receber| saber| ficar recebendo| que(?: voces)?(?: me)? {_SEND}){_WHAT}",
        rf"{_NOT_WANT}{_NAMED}",
        rf"{_NOT_WANT}(?: mais)? ser(?: mais)? (?:contatad|incomodad)[oa]",
        rf"(?:nao|nunca)(?: e pra| e para)?(?: mais)?(?: me)? {_SEND}(?:{_NAMED}| mais{_WHAT})",
        rf"sem(?: mais)? {_OFFERS}",
        rf"(?:nao|nunca)(?: mais)? me (?:{_PESTER}|escrev(?:a|am)|cham(?:a|e|em) mais)",
        r"(?:nao|nunca)(?: mais)? entr(?:e|em|ar)(?: mais)? em contato",
        rf"(?:{_STOP}|chega|deix(?:e|em|ar)) de(?: me)? (?:{_SENDING}{_WHAT}|{_PESTER}|entrar em contato)",
        rf"(?:pare|parem|parar|{_STOP} com|chega de|{_CANCEL}(?! (?:a|essa|esta|minha) ))"
        rf"(?: o (?:envio|recebimento))?{_NAMED}",
        rf"(?:a )?(?:exclusao|remocao|retirada) d[oe] meu {_MY_NUMBER}{_LIST}",
        rf"(?:{_ME}|sair|ser (?:removid|retirad|excluid)[oa]){_LIST}",
        rf"(?:(?:me|o) )?{_UNSUBSCRIBE}(?: (?:o )?meu {_MY_NUMBER}|{_LIST})?",
        rf"{_CANCEL}(?: a)?(?: minha)? inscricao",
        rf"{_REMOVE} (?:o )?meu (?:numero|contato)",
        rf"{_REMOVE} (?:o )?meu (?:numero|contato|telefone|celular) (?:dai|daqui|do (?:seu )?(?:cadastro|sistema))",
        r"me deix(?:a|e|em|ar) em paz",
    )
)
# These name nothing, so beside other talk they may be about that.
_BARE = "|".join(
    (
        rf"{_NOT_WANT}(?: mais receber| receber mais| receber)",
        rf"(?:nao(?: me)? {_SEND} mais|nunca mais(?: me)? {_SEND})",
        rf"(?:{_STOP}|chega) de(?: me)? {_SENDING}",
    )
)
_NAMING_REQUEST = re.compile(rf"{_ASK}(?:{_NAMING}){_END}")
_BARE_REQUEST = re.compile(
    rf"{_ASK}(?:{_BARE}){_END}|(?:(?:quero|desejo|gostaria de) )?(?:sair|parar)|pare|parem|stop|cancelar"
)
_POLITE_QUESTION = re.compile(rf"{_CAN} |(?:sair|parar|stop|cancelar)$")
_ABOUT_OFFERS = re.compile(rf"\b(?:{_OFFERS}|{_PROMOTIONAL})\b")
_FOR_GOOD = re.compile(rf"\b(?:mais|nunca|{_STOP}|chega|listas?|{_UNSUBSCRIBE}|paz|quero|desejo|autorizo)\b")
_NARROWING = re.compile(
    r"\b"
    + _any(
        "mas porem so somente apenas exceto menos se caso quando enquanto ate depois antes durante hoje amanha noite "
        "madrugada cedo horario domingos? sabados? semana mes ferias outro_numero novo "
        "brincadeira brincando k rs\\w{0,6} "
        "disse falou pediu escreveu errei ignor\\w{1,3} desconsider\\w{1,3} audio e?mail lig(?:a|ue|uem|ar) "
        f"{_SEND} avis\\w{{1,3}} continu\\w{{1,3}} voltar responda digite sobre quero preciso falar atendente "
        "boletos? cobrancas? pedidos? oculos lentes? armac(?:ao|oes) entregas? consultas? exames? "
        "atendid[oa] passo buscar retirar pegar trocas? trocar garantia conserto paguei pagar pagamento"
    )
    + r"\b"
)

# What comes close
_REFUSAL = (
    rf"{_NOT_WANT}|(?:nao|nunca)(?: me)? {_SEND}|par(?:e|em|ar)|para (?:de|com)|chega de|{_CANCEL}|bloque(?:ar|ie)"
    "|cancelamento|diminu(?:a|am|ir)|ficam?(?: me)? (?:mandando|enviando)"
)
_ALMOST = re.compile(
    rf"{_ASK}(?:{_STOP}(?: com isso| tudo)?|{_CANCEL}(?: tudo| isso)?|cancelamento|sair?|chega|basta|(?:me )?{_REMOVE}"
    rf"(?: daqui| disso| dai)?|bloquear|me esquec(?:e|a|am)|nao (?:quero|desejo)(?: mais)?(?: nada| isso| saber)?"
    rf"|nao(?: me)? {_SEND}(?: nada| isso)?|nao quero(?: mais)? contato"
    rf"|nao precisa(?: mais)?(?: me)? (?:mandar|enviar)|sair (?:daqui|disso|do grupo)"
    rf"|(?:e |foi )?engano|que saco|(?:estou )?bloque(?:ando|ado|ei)|nao quero mais nada com voces){_END}"
)
_HINT = re.compile(
    r"\b(?<!nao )(?<!nao me )(?<!nao quero )(?<!nao vou )(?:"
    + "|".join(
        (
            _NAMING,
            rf"(?:{_BARE})(?={_END}$| (?:pra|para|ja|nao|estou|que)\b)",
            # A word of refusal near a word for what the shop sends, however they are joined.
            rf"(?:{_REFUSAL})(?: (?!perder|ficar sem|minha|lente|oculos|armacao)\w+){{0,4}} "
            rf"(?:mensagem|notificac\w+|lembretes?|avisos?|{_OFFERS})",
            rf"(?:{_REMOVE}|exclusao|remocao)(?: \w+){{0,2}} (?:meu|esse|este) (?:numero|contato|telefone|whatsapp)",
            rf"nao precisa(?: mais)?(?: me)? {_SENDING}{_WHAT}|nao pedi(?: pra| para)? receber",
            r"^(?:sair|stop)(?! (?:d[aeo]|n[ao]|as?|com|hoje|amanha|agora|mais)\b)",
            rf"(?:{_STOP}|deixar) de(?: me)? {_SENDING}(?={_END}$)",
            r"como(?: \w+){0,3} (?:sair|saio|parar|paro|cancelo)(?: daqui| disso| isso)?$",
            rf"(?:saio|cancelo|paro|desativo)(?:{_LIST}|{_WHAT})",
            rf"(?:muitas?|tantas?|quanta|cansad[oa] de|cansei de|cansei dess[ae]s?)(?: receber)?(?: {_THE})? "
            rf"(?:mensagem|{_OFFERS})|mensagem (?:demais|todo dia|toda hora)|(?:todo dia|toda hora) mensagem",
            r"nao (?:tenho (?:mais )?interesse|me interessa|estou interessad[oa])(?! (?:n[oa]s?|em|ness[ae]))",
            r"sem interesse|nao (?:autorizei|sou (?:mais )?(?:cliente|ess[ae] pessoa))",
            r"(?<!no )spam|lgpd|procon|descadastr\w{1,8}",
            rf"(?:numero|pessoa|contato) errad[oa]|{_MY_NUMBER} nao (?:pertence|e (?:mais )?d(?:[aeo]|el[ae]))",
            r"^de outra pessoa",
            r"nao conheco (?:ess[ae]|nenhuma?|voces)|aqui nao (?:tem|mora) (?:nenhuma?|ninguem)",
            rf"(?:conseguiu|conseguiram|deu|passou|pegaram)(?: o)? meu {_MY_NUMBER}|faleceu|falecid[oa]",
            rf"{_REMOVE}(?: os?)? meus? (?:dados|cadastro)|{_CANCEL}(?: o)? meu cadastro",
            r"vou(?: te)? (?:bloquear|denunciar)",
        )
    )
    + r")\b"
)


def read(text: str) -> Reading:
    clauses = clauses_of(text)
    requests = [each for each in clauses if _is_request(each)]
    others = [each for each in clauses if not _is_request(each)]
    if requests and (not others or _stand_beside(requests, others)):
        return Reading.OFFERS if all(_ABOUT_OFFERS.search(each.words) for each in requests) else Reading.EVERYTHING
    return Reading.DOUBTFUL if requests or any(_comes_close(each.words) for each in others) else Reading.NOTHING


def _is_request(clause: Clause) -> bool:
    """A question counts only if it is polite, as "podem parar de mandar?" is. Another may be a complaint."""
    if clause.is_question and not _POLITE_QUESTION.match(clause.words):
        return False
    return bool(_NAMING_REQUEST.fullmatch(clause.words) or _BARE_REQUEST.fullmatch(clause.words))


def _stand_beside(requests: list[Clause], others: list[Clause]) -> bool:
    """Whether the requests are plain in spite of what else the reply says."""
    is_firm = any(_NAMING_REQUEST.fullmatch(each.words) and _FOR_GOOD.search(each.words) for each in requests)
    return is_firm and not any(each.is_question or _NARROWING.search(each.words) for each in others)


def _comes_close(words: str) -> bool:
    return bool(_ALMOST.fullmatch(words) or _BARE_REQUEST.fullmatch(words) or _HINT.search(words))
