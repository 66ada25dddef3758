"""Finding a table's header, and which column holds what."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from portal.core.codes import Labelled
from portal.core.errors import RefusedError
from portal.core.i18n import _, lazy
from portal.core.text import fold, one_line
from portal.imports.reading.files import PHONE_CELL, Record, Sheet

ROWS_SEARCHED = 50
MAX_HEADER_LENGTH = 100
_FILLER_WORDS = {"de", "do", "da", "para", "por", "of", "cliente", "paciente", "contato", "com", "ddd", "opcional"}
_FORMAT_HINT = re.compile(r"\b(s n|sim nao|dd mm aaaa|aaaa mm dd)$")


class Column(Labelled):
    NAME = "nome", lazy("Name")
    PHONE = "telefone", lazy("Phone")
    BIRTH_DATE = "data_nascimento", lazy("Birth date")
    CONSENT = "consentimento_whatsapp", lazy("WhatsApp consent")
    EMAIL = "email", lazy("E-mail")


REQUIRED = (Column.NAME, Column.PHONE)
# Written as `_key` leaves a header: "Data de Nasc." is "datanasc".
_SYNONYMS = {
    Column.NAME: r"nome(completo)?|(full)?name",
    Column.PHONE: r"(numero|no?)?(tel|(tele)?fone|cel(ular)?|whats(app)?|zap){1,2}[0-9]?|(phone|mobile)(number)?",
    Column.BIRTH_DATE: r"(data|dt|d)?(nasc|nascto|nascimento|aniversario)|birth(date|day)|datebirth",
    Column.CONSENT: r"(consentimento|consent|optin)(whatsapp)?|(aceita|autoriza|autorizacao)whatsapp|whatsappconsent",
    Column.EMAIL: r"(endereco)?email(address)?",
}
# These count only where no header is plainer: beside "Nome", "Cliente" is usually a code.
_LOOSE_SYNONYMS = {Column.NAME: {"cliente", "paciente"}, Column.PHONE: {"contato"}}


class ColumnsError(RefusedError):
    """The user can mend this by saying which column is which. `columns` is the best guess."""

    def __init__(self, message: str, headers: list[str], columns: dict[Column, int]) -> None:
        super().__init__(message)
        self.headers = headers
        self.columns = columns


@dataclass(frozen=True)
class Layout:
    sheet: Sheet
    top: list[Record]
    """The first rows that hold anything."""
    header_line: int
    """0 when the table has no header."""
    titles: list[str]
    candidates: dict[Column, list[int]]
    fault: RefusedError | None
    """What cut the reading of `top` short."""

    @property
    def headers(self) -> list[str]:
        return [
            one_line(title)[:MAX_HEADER_LENGTH] or _("Column %(letter)s", letter=_letter(index))
            for index, title in enumerate(self.titles)
        ]

    @property
    def fit(self) -> tuple[int, int, int]:
        """Orders the ways to cut one file, the likeliest last."""
        width = len(self.titles)
        return len(self.candidates), sum(len(cells) == width > 1 for _line, cells in self.top), width

    @property
    def may_hold_contacts(self) -> bool:
        return _has_required(self.candidates) or any(_has_phone(cells) for _line, cells in self.top)

    def ignored(self, columns: Mapping[Column, int]) -> list[str]:
        filled = {index for line, cells in self.top if line >= self.header_line for index in _filled(cells)}
        return [header for index, header in enumerate(self.headers) if index in filled - set(columns.values())]

    def columns(self, by_hand: Mapping[Column, int] | None) -> dict[Column, int]:
        headers = self.headers
        if by_hand is None:
            columns = {column: indexes[0] for column, indexes in self.candidates.items()}
        else:
            columns = {column: index for column, index in by_hand.items() if 0 <= index < len(headers)}
        if problem := self._missing(columns) or (self._ambiguous() if by_hand is None else _shared(columns, headers)):
            raise ColumnsError(problem, headers, columns)
        return columns

    def _missing(self, columns: Mapping[Column, int]) -> str | None:
        missing = ", ".join(column for column in REQUIRED if column not in columns)
        if not missing:
            return None
        if not self.header_line:
            return _("The table has no header. Add a first row that names the columns: %(missing)s.", missing=missing)
        return _(
            "Required column not found: %(missing)s. Row %(line)s has: %(headers)s. Rename or add the column.",
            missing=missing,
            line=self.header_line,
            headers=", ".join(self.headers[:12]),
        )

    def _ambiguous(self) -> str | None:
        for column, indexes in self.candidates.items():
            if len(indexes) > 1:
                headers = self.headers
                return _(
                    "More than one column could be %(column)s: %(headers)s. Keep one, and rename or delete the others.",
                    column=column,
                    headers=", ".join(headers[index] for index in indexes[:12]),
                )
        return None


def survey(sheet: Sheet) -> Layout:
    """Finds the header: the first row that names both required columns, or else the row most like one."""
    top: list[Record] = []
    fault = None
    try:
        top.extend(itertools.islice(sheet.records(), ROWS_SEARCHED))
    except RefusedError as error:  # It may only mean that this is the wrong separator.
        fault = error
    for line, cells in top:
        if is_header(cells):
            return Layout(sheet, top, line, cells, recognise(cells), fault)

    above_data = list(itertools.takewhile(lambda record: not _has_phone(record[1]), top))
    likely = [record for record in above_data if len(_filled(record[1])) > 1 or recognise(record[1])]
    if not likely and len(above_data) < len(top):
        return Layout(sheet, top, 0, [""] * max(len(cells) for _line, cells in top), {}, fault)
    line, cells = max(
        likely or top, key=lambda record: (len(recognise(record[1])), len(_filled(record[1]))), default=(0, [])
    )
    return Layout(sheet, top, line, cells, recognise(cells), fault)


def is_header(cells: list[str]) -> bool:
    return not _has_phone(cells) and _has_required(recognise(cells))


def recognise(cells: list[str]) -> dict[Column, list[int]]:
    titles = {index: fold(cells[index][:MAX_HEADER_LENGTH]) for index in _filled(cells)}
    keys = {index: _key(title) for index, title in titles.items()}
    found = {
        column: [index for index, key in keys.items() if re.fullmatch(_SYNONYMS[column], key)]
        or [index for index, title in titles.items() if title in _LOOSE_SYNONYMS.get(column, ())]
        for column in Column
    }
    return {column: indexes for column, indexes in found.items() if indexes}


def _key(title: str) -> str:
    if title == "whatsapp s n":
        return "consentimento"
    return "".join(word for word in _FORMAT_HINT.sub("", title).split() if word not in _FILLER_WORDS)


def _shared(columns: Mapping[Column, int], headers: list[str]) -> str | None:
    indexes = list(columns.values())
    for index in indexes:
        if indexes.count(index) > 1:
            return _(
                "The column “%(header)s” was chosen twice. Choose a different column for each field.",
                header=headers[index],
            )
    return None


def _has_required(found: Mapping[Column, object]) -> bool:
    return all(column in found for column in REQUIRED)


def _has_phone(cells: list[str]) -> bool:
    return any(map(PHONE_CELL.fullmatch, cells))


def _filled(cells: list[str]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell.strip()]


def _letter(index: int) -> str:
    rest, last = divmod(index, 26)
    return (_letter(rest - 1) if rest else "") + chr(ord("A") + last)
