"""Names in parts, several phones, and the rows that are nobody."""

import pytest

from portal.imports.reading import Column, Row, identity_in
from tests.support.sheets import read, table

MOBILE, LANDLINE = "+5541999990105", "+554133330105"
GOOGLE_NEW = (
    "First Name,Middle Name,Last Name,Phonetic First Name,Name Prefix,Nickname,File As,Organization Name,Birthday,"
    "Notes,Labels,E-mail 1 - Label,E-mail 1 - Value,E-mail 2 - Value,Phone 1 - Label,Phone 1 - Value,Phone 2 - Value\n"
    "Lia,de Sá,Couto,,Dra.,Li,,,1971-03-25,,VIP ::: * myContacts,* Home,lia@example.com ::: l@example.com,,Home,"
    "(41) 3333-0105 ::: +55 41 99999-0105,\n"
    'Rui,,,,,,,,--05-12,"uma\nnota",* myContacts,,,,Home,041 3333-0105,015 41 99999-0106\n'
)
GOOGLE_OLD = (
    "Name,Given Name,Additional Name,Family Name,Yomi Name,Birthday,Group Membership,E-mail 1 - Type,E-mail 1 - Value,"
    "Phone 1 - Type,Phone 1 - Value,Phone 2 - Type,Phone 2 - Value\n"
    "Lia de Sá Couto,Lia,de Sá,Couto,,1971-03-25,* My Contacts ::: VIP,* ,lia@example.com,Mobile,41999990105,Home,"
    "4133330105\n"
    "Rui,Rui,,,,--05-12,* myContacts ::: * starred,,,Home,4133330105 ::: 41999990106,,\n"
).encode("utf-16")


def row(headers, cells):
    (result,) = read(f"\ufeff{headers}\n{cells}\n")
    return result


@pytest.mark.parametrize("file", [GOOGLE_NEW, GOOGLE_OLD], ids=["new", "old"])
def test_google_contacts(file):
    found = table(file)
    lia, rui = found.rows()
    assert lia[1:6] == ("Lia de Sá Couto", MOBILE, "1971-03-25", None, "lia@example.com") and lia.history.tags == "VIP"
    assert rui == Row(3, "Rui", "+5541999990106", None, None, None)
    assert found.notes == {"several_phones": 2, "birthdays_without_year": 1}


@pytest.mark.parametrize(
    ("headers", "cells", "name"),
    [
        ("Nome|Sobrenome", "Lia|Couto", "Lia Couto"),
        ("Sobrenome|Primeiro nome|Nome do meio", "Couto|Lia|de Sá", "Lia de Sá Couto"),
        ("Nome|Sobrenome", "|Couto", "Couto"),
        ("Nome|Sobrenome", "Lia|NULL", "Lia"),
        ("Nome|Sobrenome", "Lia Couto|COUTO", "Lia Couto"),
        ("Nome|Sobrenome", "Ana Rosa|Sá", "Ana Rosa Sá"),
        ("Nome completo|Sobrenome", "Lia Couto Neta|Couto", "Lia Couto Neta"),
        ("Nome|Primeiro nome", "Lia Couto|Lia", "Lia Couto"),
    ],
)
def test_the_whole_name(headers, cells, name):
    assert row(f"{headers}|Celular", f"{cells}|41999990105").name == name


@pytest.mark.parametrize(
    "cell",
    [
        *(f"(41) 3333-0105{between}(41) 99999-0105" for between in (" / ", "/", ", ", "; ", " ", " - ", " ou ", " e ")),
        "4133330105 41999990105",
        "41 99999 0105 41 3333 0105",
        "+55 41 3333-0105 +55 41 99999-0105",
        "(41) 99999-0105 / (41) 98888-0106",
        '"(41) 3333-0105\n(41) 99999-0105"',
        "Res: (0xx41) 3333-0105 Cel: (0xx41) 99999-0105",
        "41/3333-0105 - 41/99999-0105",
        "(41) 3333-0105 / 99999-0105",
        "(41) 99999-9999 / (41) 99999-0105",
        "(41) 99999-0105 (WhatsApp)",
        "（４１）９９９９９－０１０５",
    ],
)
def test_the_first_mobile_of_a_cell(cell):
    assert row("Nome|Telefone", f"Lia|{cell}").phone == MOBILE


@pytest.mark.parametrize(
    ("cells", "phone", "is_noted"),
    [
        ("4133330105|41999990105", MOBILE, True),
        ("41999990105|41988880106", MOBILE, True),
        ("4133330105|4133330106", LANDLINE, True),
        ("4133330105|+351 912 345 670", "+351912345670", True),
        ("4133330105|(41) 99999-9999", LANDLINE, True),
        ("4133330105|99999-0105", LANDLINE, True),
        ("4,13333E+09|41999990105", MOBILE, True),
        ("4133330105|não tem", LANDLINE, False),
        ("(  )     -    |41999990105", MOBILE, False),
        ("41999990105|(41) 9999-0105", MOBILE, False),
        ("(49) 3333-0105/06|", "+554933330105", False),
        ("(41) 3333-0105 ramal 22|", LANDLINE, False),
    ],
)
def test_the_first_mobile_or_else_the_first_good_phone(cells, phone, is_noted):
    found = table(f"\ufeffNome|Telefone|Celular\nLia|{cells}\nRui|41999990107|41999990108\n|41999990109|4133330109\n")
    assert [each.phone for each in found.rows() if each.line == 2] == [phone]
    assert found.notes["several_phones"] == 1 + is_noted


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("|", "phone is empty"),
        ("-|não tem", "“não tem” is not a phone"),
        ("(41) 99999-9999|", "filler"),
        ("4133330105|5,542E+12", "lost digits"),
        ("3333-0105 / 99999-0105|", "area code"),
        ("41999990105 (da vizinha)|", "not a phone"),
        ("(41) 99999-0105 5|", "not a phone"),
        ("(49) 99999-01055|", "not a phone"),
    ],
)
def test_a_row_with_no_phone_to_trust_is_refused(cells, cause):
    assert cause in row("Nome|Telefone|Celular", f"Lia|{cells}").message


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("DDD|Telefone", "41|99999-0105"),
        ("DDD|Telefone|Celular", "(041)|3333-0105|999990105"),
        ("DDD|Telefone", "11|41999990105"),
        ("DDD|Telefone", "41|3333-0105 / 99999-0105"),
        ("DDD|Fone|DDD|Celular", "11|3333-0105|41|99999-0105"),
        ("DDD Celular|Celular", "41|99999-0105"),
        ("DDD + Celular", "41999990105"),
        ("Telefone comercial|Celular", "41988880106|41999990105"),
        ("Fone 1|Fone 2|Fone 3|Fone 4", "4133330105|||41999990105"),
    ],
)
def test_phone_columns(headers, cells):
    assert row(f"Nome|{headers}", f"Lia|{cells}").phone == MOBILE


def test_a_column_that_says_who_has_whatsapp_is_no_phone():
    assert table("Nome;Telefone;WhatsApp\nLia;41999990105;Sim\n").ignored == ["WhatsApp"]


def test_the_identity_of_a_refused_row():
    columns = {Column.NAME: 0, Column.SURNAME: 1, Column.PHONE: 2, Column.PHONE_2: 3}
    assert identity_in(["Lia", "Couto", "4133330105", "41999990105"], columns) == ("Lia Couto", MOBILE)
    assert identity_in(["Lia"], columns) == ("Lia", None)
    assert identity_in(["", "", "4133330105"], columns) == (None, LANDLINE)
    assert identity_in(["Lia"], {}) == (None, None)


@pytest.mark.parametrize(
    "line",
    [
        *("Total;41999990106;", "TOTAL GERAL:;;90,00", "Total de clientes: 1", ";;Subtotal", "1 registro(s) listados"),
        *("Página 1 de 3", "Emitido em 20/10/2026", "```", "-----;-----;-----", ";-;(R$)"),
    ],
)
def test_a_row_that_is_nobody_is_skipped(line):
    found = table(f"Ótica Sol;Fone: (41) 3333-0100\nnome;telefone;obs\n{line}\nLia;41999990105;\n{line}\n")
    assert [each.name for each in found.rows()] == ["Lia"] and found.notes == {"skipped_rows": 2}


def test_a_person_is_never_skipped():
    good, bad = read("plano;nome;telefone\n;Total Ótica Ltda;41999990105\nTotal;Rui Paz;\n")
    assert good.name == "Total Ótica Ltda" and "phone is empty" in bad.message


def test_faults_stay_with_their_rows_in_a_long_file():
    lines = (f"{'' if n % 7 == 0 else 'Lia'};{'' if n % 11 == 0 else 41999910000 + n}\n" for n in range(2, 600))
    rows = read("nome;telefone;obs\n" + "".join(line.replace("\n", ";x\n") for line in lines))
    assert [each.line for each in rows] == list(range(2, 600))
    assert all(isinstance(each, Row) == bool(each.line % 7 and each.line % 11) for each in rows)
    assert all(each.phone == f"+55{41999910000 + each.line}" for each in rows if isinstance(each, Row))
