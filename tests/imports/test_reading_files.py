import contextlib
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.core.errors import RefusedError
from portal.imports.reading import Column, ColumnsError, Row, RowError, files, limits
from tests.support.sheets import Shared, archive, read, refusal, table, workbook

HEADER = "nome;telefone;data_nascimento;consentimento_whatsapp"
INES = "Inês Brandão;47988887766;27/04/1982;S"
OTAVIO = "Otávio Sá;4733221100;;N"
CLEAN = f"{HEADER}\n{INES}\n{OTAVIO}\n"
PEOPLE = [
    ("Inês Brandão", "+5547988887766", "1982-04-27", True, None),
    ("Otávio Sá", "+554733221100", None, False, None),
]
SHEET = {
    "A1": HEADER.split(";"),
    "A2": ["Inês Brandão", 47988887766, date(1982, 4, 27), True],
    "A3": ["Otávio Sá", "(47) 3322-1100", None, "N"],
}
SAME_PEOPLE = {
    "commas": CLEAN.replace(";", ","),
    "bars": CLEAN.replace(";", "|"),
    "spaces around separators": CLEAN.replace(";", " ; "),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(";", "\t").encode("utf-16"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "mark and quotes": "\ufeff" + "".join('"' + line.replace(";", '";"') + '"\n' for line in CLEAN.splitlines()),
    "code fence": f"```csv\n{CLEAN}```\n",
    "separator hint": f"sep=;\n{CLEAN}",
    "titles": f"Clientes, por nome\nEmitido em;20/10/2026\n\n{CLEAN}",
    "empty first column": "".join(f";{line}\n" for line in CLEAN.splitlines()),
    "spare separators": f"{HEADER}\n{INES};;\n;;;\n{OTAVIO};\n",
    "header on every page": f"{HEADER}\n{INES}\n{HEADER}\n{OTAVIO}\n",
    "synonyms": f"CLIENTE;Tel. Celular;Dt. Nasc.;Aceita WhatsApp? (S/N)\n{INES}\n{OTAVIO}\n",
    "a code beside the name": f"Cliente;{HEADER}\n1;{INES}\n2;{OTAVIO}\n",
    "a note of two lines": f'{HEADER};obs\n{INES};"ligar à tarde;\nfilha: 47977776655"\n{OTAVIO};\n',
    "workbook": workbook(Plan1=SHEET),
    "workbook with other sheets": workbook(
        Leia={"A1": ["Instruções"]}, Lista=SHEET, Vazia={}, Velha=SHEET, hidden=["Velha"]
    ),
    "workbook formatted far down": workbook(Plan1=SHEET | {"XFD1048576": [None]}),
}
UNREADABLE = {
    "no bytes": (b"", "empty"),
    "only separators": (" \n;;;\n", "empty"),
    "empty workbook": (workbook(Plan1={}), "empty"),
    "PDF": (b"%PDF-1.7\n1 0 obj", "PDF"),
    "picture": (b"\x89PNG\r\n\x1a\n", "picture"),
    "xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".xls"),
    "web page": ("<html><table>", "web page"),
    "noise": (bytes(range(256)), "not a spreadsheet"),
    "other archive": (archive({"lista.csv": CLEAN}), "ZIP"),
    "half a workbook": (workbook(Plan1=SHEET)[:400], "damaged"),
    "two lists": (workbook(Centro=SHEET, Sul=SHEET), "Centro, Sul"),
    "a far cell": (workbook(Plan1=SHEET | {"XFD1048576": ["x"]}), "4,000,000 cells"),
    "no phone column": ("nome;bairro\nRita;Centro\n", "not found: telefone"),
    "no header": (f"{INES}\n{OTAVIO}\n", "no header"),
    "two name columns": ("nome;Nome completo;Fone\nRita;Rita Paz;4733221100\n", "nome: nome, Nome completo"),
    "second table": (f"{CLEAN}telefone;nome\n47977776655;Rita\n", "Row 4 starts a second table"),
    "unclosed quote": (f'{HEADER}\n"{INES}\n{OTAVIO}\n', "opens in row 2"),
    "quote closed by a later cell": (f'{HEADER}\n"{INES}\n"Rita";47977776655;;\n', "opens in row 2"),
    "ditto marks": (f'{HEADER};obs\n{INES};"\n{OTAVIO};"\n', "opens in row 2"),
    "stray quotes in two columns": (f'{HEADER};a;b\n{INES};"x;y\n{OTAVIO};x;y"\n', "opens in row 2"),
    "huge cell": (f"{CLEAN}{'a' * 100_001};47977776655\n", "Row 4 has more than 100,000 characters"),
}


@pytest.mark.parametrize("way", SAME_PEOPLE)
def test_ways_of_saving_give_the_same_people(way):
    assert [row[1:6] for row in read(SAME_PEOPLE[way])] == PEOPLE


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_file_is_refused_with_its_cause(kind):
    file, cause = UNREADABLE[kind]
    assert cause in refusal(file)


def test_a_header_alone_has_no_rows():
    assert read(HEADER) == []


def test_rows_are_numbered_as_the_spreadsheet_shows_them():
    text = f'sep=;\nLista\n\n{HEADER};obs\n{INES};"uma\nnota"\n\n{OTAVIO};\n'
    assert [row.line for row in read(text)] == [4, 6]
    assert [row.line for row in read(workbook(Plan1={"C3": SHEET["A1"], "C4": SHEET["A2"], "C9": SHEET["A3"]}))] == [
        4,
        9,
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("telefone,nome\n47988887766,Paz, Rita\n4733221100,Ivo\n", "more cells than the header"),
        ("telefone,nome,obs\n47988887766,Paz, Rita,\n4733221100,Ivo,\n", "more cells than the header"),
        ("nome,telefone,obs\nPaz, Rita,47988887766\nIvo,4733221100,\n", "not a phone"),
        ('nome,telefone\n"Rita "Ri" Paz",47988887766\nIvo,4733221100\n', "quotation mark"),
        ("Ana,47988887766\nnome,telefone\nIvo,4733221100\n", "above the header"),
    ],
)
def test_a_misshapen_row_is_refused_and_the_next_is_read(text, cause):
    refused, good = read(text)
    assert isinstance(refused, RowError) and cause in refused.message
    assert good == Row(3, "Ivo", "+554733221100", None, None, None)


def test_unknown_columns_are_named():
    found = table("Nome;Vendedor;WhatsApp;;\nRita;Ivo;47988887766;nota;\n")
    assert found.columns == {Column.NAME: 0, Column.PHONE: 2}
    assert found.ignored == ["Vendedor", "Coluna D"]


@pytest.mark.parametrize(
    ("top", "headers", "guess"),
    [
        ("nome;Name;Celular\n", ["nome", "Name", "Celular"], {Column.NAME: 0, Column.PHONE: 2}),
        ("Lista\nQuem;Casa;Bolso\n", ["Quem", "Casa", "Bolso"], {}),
        ("", ["Coluna A", "Coluna B", "Coluna C"], {}),
    ],
)
def test_columns_can_be_chosen_by_hand(top, headers, guess):
    file = f"{top}Paz, Rita;4733221100;47988887766\n".encode()
    with pytest.raises(ColumnsError) as raised:
        table(file)
    assert (raised.value.headers, raised.value.columns) == (headers, guess)
    assert [row[1:3] for row in read(file, {Column.NAME: 0, Column.PHONE: 2})] == [("Paz, Rita", "+5547988887766")]


@pytest.mark.parametrize(("phone", "cause"), [(0, "chosen twice"), (9, "telefone"), (-1, "telefone")])
def test_an_impossible_choice_of_columns_is_refused(phone, cause):
    assert cause in refusal(CLEAN, {Column.NAME: 0, Column.PHONE: phone})


@pytest.mark.parametrize(
    ("limit", "file", "cause"),
    [
        ("MAX_ROWS", CLEAN, "more than 1 rows"),
        ("MAX_ROWS", workbook(Plan1=SHEET), "more than 1 rows"),
        ("MAX_FILE_BYTES", CLEAN, "file is over"),
        ("MAX_UNPACKED_BYTES", workbook(Plan1=SHEET), "Unpacked"),
    ],
    ids=["rows", "workbook rows", "bytes", "unpacked bytes"],
)
def test_a_limit_passed_refuses_the_file(monkeypatch, limit, file, cause):
    monkeypatch.setattr(limits, limit, 1)
    assert cause in refusal(file)


def workbook_with_notes(note, uses):
    rows = {f"A{line}": ["Ivo", 4733221100, Shared(1 if line - 2 < uses else 0)] for line in range(2, 3002)}
    return workbook(shared=["ok", "x" * note, "fim"], Plan1={"A1": ["nome", "telefone", "obs"], **rows})


def test_a_shared_text_counts_once_for_each_cell_that_uses_it(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2 * limits.MEGABYTE)
    assert "larger than 2 MB" in refusal(workbook_with_notes(note=90_000, uses=30))
    assert len(read(workbook_with_notes(note=90_000, uses=3))) == 3000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("sample", range(600, 606))
def test_a_large_file_is_decoded_as_its_start_is(monkeypatch, encoding, sample):
    monkeypatch.setattr(files, "ENCODING_SAMPLE_BYTES", sample)
    text = "nome;telefone\r\n" + "Conceição Araújo;4733221100\r\n" * 50
    assert [row.name for row in read(text.encode(encoding))] == ["Conceição Araújo"] * 50


def test_a_name_in_another_script_garbles_no_accents():
    text = """nome,telefone,consentimento_whatsapp,loja,etiquetas
法骄柑貉法骄柑貉法骄柑貉法骄柑貉,(41) 98888-0001,S,1,vip
João Vaz,(41) 98888-0002,N,Loja Centro,
João Vaz,(41) 98888-0002,N,1,lentes
Inês Brum,(11) 97777-0003,S,1,vip sol
"""
    assert read(text.encode())[0].name == "法骄柑貉" * 4


def test_a_large_file_that_changes_its_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(files, "ENCODING_SAMPLE_BYTES", 600)
    text = "nome;telefone\n" + "Ivo;4733221100\n" * 2000 + "Inês;4733221101\n"
    assert "Save it as .xlsx or CSV UTF-8" in refusal(text.encode("cp1252"))


def test_empty_rows_and_the_header_do_not_count_toward_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert len(read(f"{CLEAN}\n;;;\n")) == 2


@st.composite
def damaged_files(draw):
    file = draw(st.sampled_from(list(SAME_PEOPLE.values())))
    file = file.encode() if isinstance(file, str) else file
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(file)))
        noise = draw(st.binary(max_size=4) | st.text("\";,\t\r\n\x00'=+-/09E²٣", max_size=4).map(str.encode))
        file = file[:at] + noise + file[at + draw(st.integers(0, 4)) :]
    return file


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.binary() | damaged_files())
def test_any_bytes_give_storable_rows_or_a_refusal(file):
    with contextlib.suppress(RefusedError):
        for row in read(file):
            texts = [row.name, row.phone, row.email or ""] if isinstance(row, Row) else [row.message, *row.cells]
            assert b"\x00" not in "".join(texts).encode()


def test_an_earlier_choice_is_asked_for_by_the_header():
    earlier = {("Quem", "Bolso"): {Column.NAME: 0, Column.PHONE: 1}}

    def recall(headers):
        return earlier.get(tuple(headers))

    assert read("Quem;Bolso\nIvo;4733221100\n", recall)[0].name == "Ivo"
    assert [row[1:6] for row in read(CLEAN, recall)] == PEOPLE
    with pytest.raises(ColumnsError) as raised:
        table("Ivo;4733221100\n", lambda headers: pytest.fail("Made-up headers say nothing of a file"))
    assert not raised.value.has_header and raised.value.samples == [["Ivo"], ["4733221100"]]


def test_samples_are_the_first_filled_cells_under_each_header():
    found = table(f"Lista\n{HEADER}\n{OTAVIO}\n{HEADER}\n" + f"{INES}\n" * 4)
    assert found.has_header and found.samples[2:] == [["27/04/1982"] * 3, ["N", "S", "S"]]
