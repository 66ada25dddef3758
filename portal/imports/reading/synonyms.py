"""Which column a header names."""

import re
from collections.abc import Callable
from typing import NamedTuple

from portal.core.text import fold
from portal.imports.reading.fields import AREA_CODE_COLUMNS, PHONE_COLUMNS, Column

MAX_HEADER_LENGTH = 100
_LINKING_WORDS = {"de", "do", "da", "para", "por", "of", "com", "opcional"}
_IMPLIED_WORDS = {"cliente", "paciente", "contato", "ddd"}
_FORMAT_HINT = re.compile(r"\b(s n|sim nao|dd mm aaaa|aaaa mm dd|(em )?(r|rs|brl|reais))$")

Resembles = Callable[[Column, int], bool]
"""Whether the cells at an index look like that column's."""


class _Synonym(NamedTuple):
    pattern: str
    """Matches a header's words run together, with or without the implied ones: "Data de Nasc." is "datanasc"."""
    is_doubtful: bool = False
    """It can mean something else, so the cells must look right too."""
    beside: tuple[Column, ...] = ()
    """It counts only if one of these is there."""


_DATE = "(data|dt)"
_CODE = "(cod|codigo|id)"
_AMOUNT = "(valor|vlr|vl)"
_SALE = "((ultima|ult)?(compra|venda)|(ultimo|ult)?pedido)"
_PRESCRIPTION = "(ultima|ult)?(receita|prescricao)"
_EXPIRY = f"{_DATE}?(validade|vencimento|venc|vencto)"
_PHONE = "(numero|no?)?(tel|(tele)?fone|cel(ular)?|whats(app)?|zap){1,2}[0-9]?"
_OF_A_PURCHASE = (Column.TOTAL, Column.PRODUCT)

# The plainest first. A column takes its first synonym that any header matches, and comes after those in its `beside`.
_SYNONYMS = {
    Column.NAME: (
        _Synonym("nome(completo)?|(full)?name"),
        _Synonym("cliente|paciente"),  # Beside "Nome", "Cliente" is usually a code.
        _Synonym("nomerazao(social)?|(customer|display)name"),
        _Synonym("primeironome|prenome|(first|given)name"),
    ),
    Column.PHONE: (_Synonym(f"{_PHONE}|(phone|mobile)(number)?"), _Synonym("contato")),
    Column.PHONE_2: (
        _Synonym(
            "(tel|(tele)?fone|cel(ular)?)(0[0-9]|fixo|movel|res(idencial)?|comercial|principal|secundario|alternativo)"
            "|telefones|celulares|fones|fixo|outrotelefone"
            "|phone[0-9]{1,2}(value)?|(primary|mobile|cell|home|business|work|other)phone[0-9]?"
        ),
    ),
    Column.AREA_CODE: (_Synonym(f"ddd[0-9]?|ddd({_PHONE}|fixo|res)|codigoarea|areacode", is_doubtful=True),),
    Column.MIDDLE_NAME: (_Synonym("nomemeio|(middle|additional)name"),),
    Column.SURNAME: (_Synonym("sobrenomes?|ultimonome|(last|family|sur)name"),),
    Column.BIRTH_DATE: (_Synonym("(data|dt|d)?(nasc|nascto|nascimento|aniversario)|birth(date|day)|datebirth"),),
    Column.CONSENT: (
        _Synonym("(consentimento|consent|optin)(whatsapp)?|(aceita|autoriza|autorizacao)whatsapp|whatsappconsent"),
    ),
    Column.EMAIL: (_Synonym("(endereco)?email(address)?"), _Synonym("email(1(value)?|principal)", is_doubtful=True)),
    Column.SHOP: (
        _Synonym(f"{_CODE}?(loja|filial)|empid"),
        _Synonym("nome(loja|filial)|(loja|filial)(compra|venda|origem|cadastro)|shop|store"),
        _Synonym(f"({_CODE}|nome)?(empresa|unidade)|branch", is_doubtful=True),
    ),
    # A bare "Código" or "ID" may be a row's or another system's, and would link the contact to a stranger's events.
    Column.RB_CODE: (
        _Synonym(f"{_CODE}(no)?rb|clieid"),
        _Synonym(f"{_CODE}(cliente|cli|clie|paciente)|cliente{_CODE}|customer(id|code)"),
    ),
    Column.TOTAL: (
        _Synonym(f"({_AMOUNT}|{_AMOUNT}?total){_SALE}|purchase(amount|total)"),
        _Synonym(f"{_AMOUNT}total"),
        _Synonym(f"{_AMOUNT}(pago|liquido)?|total|amount", is_doubtful=True),
    ),
    Column.PRODUCT: (
        _Synonym("produtos?|products?"),
        _Synonym("(descricao|desc|nome)(produto|item|mercadoria)|mercadorias?|(produto|item)(comprado|vendido)"),
        _Synonym("item|itens|descricao", is_doubtful=True),
    ),
    Column.BOUGHT_ON: (
        _Synonym(f"{_DATE}(compra|venda)|purchasedate"),
        _Synonym(f"{_DATE}{_SALE}|(comprado|vendido)em|(sale|order)date"),
        _Synonym(f"{_SALE}(em)?|lastpurchase", is_doubtful=True),
        _Synonym(f"{_DATE}|{_DATE}?emissao|date", is_doubtful=True, beside=_OF_A_PURCHASE),
    ),
    Column.ISSUED_ON: (
        _Synonym(f"({_DATE}|{_DATE}?emissao){_PRESCRIPTION}|prescriptiondate"),
        _Synonym(_PRESCRIPTION, is_doubtful=True),
    ),
    Column.EXPIRES_ON: (
        _Synonym(f"{_EXPIRY}{_PRESCRIPTION}|receita(validaate|venceem|validade|vencimento)|prescriptionexpiry"),
        # Alone, these may be an instalment's or a product's.
        _Synonym(f"{_DATE}?validade|validaate", is_doubtful=True, beside=(Column.ISSUED_ON,)),
    ),
    Column.TAGS: (_Synonym("etiquetas?"), _Synonym("tags?|marcador(es)?|labels|groupmembership")),
}
_ANY_PHONE = re.compile("|".join(each.pattern for each in _SYNONYMS[Column.PHONE] + _SYNONYMS[Column.PHONE_2]))
_MUST_BE_SETTLED = {Column.NAME, Column.BIRTH_DATE, Column.CONSENT, Column.EMAIL}
"""Two headers for one of these stop the file. Of two for any other column, neither is taken."""


def recognise(cells: list[str], resembles: Resembles | None = None) -> dict[Column, list[int]]:
    """The indexes that each column could have. Without `resembles`, doubtful headers do not count."""
    keys = {index: _keys(cell) for index, cell in enumerate(cells) if cell.strip()}
    found: dict[Column, list[int]] = {}
    for column, synonyms in _SYNONYMS.items():
        for synonym in synonyms:
            indexes = _matching(synonym.pattern, keys)
            if synonym.is_doubtful:
                indexes = [index for index in indexes if resembles and resembles(column, index)]
            if indexes and (not synonym.beside or found.keys() & synonym.beside):
                found[column] = indexes
                break

    phones, area_codes = (
        found.pop(Column.PHONE, []) + found.pop(Column.PHONE_2, []),
        found.pop(Column.AREA_CODE, []),
    )
    found = {column: indexes for column, indexes in found.items() if len(indexes) == 1 or column in _MUST_BE_SETTLED}
    if Column.BOUGHT_ON not in found:
        found = {column: indexes for column, indexes in found.items() if column not in _OF_A_PURCHASE}
    if _has_whole_name(found, keys):
        found = {column: each for column, each in found.items() if column not in (Column.MIDDLE_NAME, Column.SURNAME)}
    return found | _phone_columns([index for index in phones if index not in area_codes], area_codes, resembles)


def names_a_phone(cells: list[str]) -> bool:
    """Rules out most rows as headers at a fraction of the cost of `recognise`."""
    return any(_ANY_PHONE.fullmatch(key) for cell in cells if cell for key in _keys(cell))


def _phone_columns(phones: list[int], area_codes: list[int], resembles: Resembles | None) -> dict[Column, list[int]]:
    """Leaves out a phone column that holds other things, as "WhatsApp" does when it says who has it."""
    if len(area_codes) > 1:
        # Area codes go with phones in their order, which says nothing unless there are as many.
        paired = len(area_codes) == len(phones) == len(AREA_CODE_COLUMNS)
        phones, area_codes = (sorted(phones), area_codes) if paired else (phones, [])
    elif resembles:
        phones = [index for index in phones if resembles(Column.PHONE, index)] or phones
    pairs = (*zip(PHONE_COLUMNS, phones, strict=False), *zip(AREA_CODE_COLUMNS, area_codes, strict=False))
    return {column: [index] for column, index in pairs}


def _has_whole_name(found: dict[Column, list[int]], keys: dict[int, set[str]]) -> bool:
    """Whether the name's header says that it is whole, or the first name has a column of its own."""
    name = found.get(Column.NAME, [])
    first_name = _matching(_SYNONYMS[Column.NAME][-1].pattern, keys)
    return name == _matching("nomecompleto|fullname", keys) or first_name not in ([], name)


def _matching(pattern: str, keys: dict[int, set[str]]) -> list[int]:
    matches = re.compile(pattern).fullmatch
    return [index for index, spellings in keys.items() if any(map(matches, spellings))]


def _keys(header: str) -> set[str]:
    title = fold(header[:MAX_HEADER_LENGTH])
    if title == "whatsapp s n":
        return {"consentimento"}
    words = [word for word in _FORMAT_HINT.sub("", title).split() if word not in _LINKING_WORDS]
    return {"".join(words), "".join(word for word in words if word not in _IMPLIED_WORDS)}
