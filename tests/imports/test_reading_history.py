from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portal.imports.reading import HISTORY_COLUMNS, Column, ColumnsError, History, Row, RowError
from portal.imports.reading.block import Block
from portal.imports.reading.rows import RowReader
from tests.support.sheets import TODAY, read, table, workbook

SHOPS = {"1": "Ótica São José", "2": "Centro", "12": "Shopping", "B7": "Shopping"}
RITA = "Rita Paz|47988887766"


def row(validity_months=None, shops=SHOPS, **cells):
    text = f"nome|telefone|{'|'.join(cells)}\n{RITA}|{'|'.join(cells.values())}\n"
    (result,) = read(f"\ufeff{text}", shops=shops, validity_months=validity_months)
    return result


def one_cell(column, written):
    return row(**{"data_compra": "25/03/2024", column: written})


def test_a_whole_row():
    cells = ["centro", "9001", "25/03/2024", "R$ 1.234,50", "Armação", "20/03/2024", "20/03/2025", "VIP, lentes"]
    assert row(**dict(zip(HISTORY_COLUMNS, cells, strict=True))).history == History(
        "2", "9001", "2024-03-25", "1234.50", "Armação", "2024-03-20", "2025-03-20", "VIP;lentes"
    )


@pytest.mark.parametrize("blank", ["", " ", "-", "NULL", "#N/D"])
def test_blank_cells_are_no_history(blank):
    assert row(**dict.fromkeys(HISTORY_COLUMNS, blank)) == Row(2, "Rita Paz", "+5547988887766", None, None, None)


@pytest.mark.parametrize(
    ("column", "written", "value"),
    [
        *(("loja", each, "1") for each in ("1", "01", "1.0", "1,00", " OTICA SAO JOSE", "01 - Ótica São José")),
        ("loja", "b7", "B7"),
        ("loja", "Shopping (12)", "12"),
        *(
            ("codigo_rb", each, "9001")
            for each in (" 9001 ", "9001.0", "9.001", "9 001", "９００１", "9,001.00", '="9001"', "'9001")
        ),
        ("codigo_rb", "009001", "009001"),
        ("codigo_rb", "C-17", "C-17"),
        ("data_compra", "20/10/2026 18:32:10", "2026-10-20"),
        ("data_receita", "5 de março de 2024", "2024-03-05"),
        ("data_receita", "30/12/1899", ""),
        ("validade_receita", "2028-02-29", "2028-02-29"),
        *(
            ("valor_compra", each, "1234.50")
            for each in (
                *("R$ 1.234,50", "R$\u00a01.234,50", "r$1234,50", "1234,5", "1234.50", "1,234.50", "1 234,50"),
                *(
                    "1234.5000",
                    "1234.4999999999998",
                    "1.234,50 R$",
                    "BRL 1,234.5",
                    "001234,50",
                    "1.23450E+03",
                    "１２３４，５０",
                ),
            )
        ),
        ("valor_compra", "R$ 1.234", "1234.00"),
        ("valor_compra", "1.234.567", "1234567.00"),
        ("valor_compra", "500", "500.00"),
        ("valor_compra", "0,5", "0.50"),
        ("valor_compra", "0", "0.00"),
        ("valor_compra", " R$ -   ", ""),
        ("produto", '"Lente\t1,67\r\nazul\u2028fina"', "Lente 1,67 azul fina"),
        ("etiquetas", "VIP, vip; Lente 1,67,, ?", "VIP;Lente 1,67"),
        ("etiquetas", '"VIP\nconvênio"', "VIP;convênio"),
        ("etiquetas", "* myContacts ::: Clientes ::: * starred", "Clientes"),
    ],
)
def test_ordinary_spellings_give_the_value(column, written, value):
    assert one_cell(column, written).history[HISTORY_COLUMNS.index(column)] == value


@pytest.mark.parametrize(
    ("column", "written", "cause"),
    [
        ("loja", "3", "one: 1 (Ótica São José), 2 (Centro), 12 (Shopping), B7 (Shopping)."),
        ("loja", "shopping", "more than one shop: 12 (Shopping), B7 (Shopping)."),
        ("loja", "?", "not one of your shops"),
        ("codigo_rb", "1,23457E+11", "Format the column as text"),
        ("codigo_rb", "9" * 300, "Copy it from RB"),
        ("data_compra", "21/10/2026", "in the future"),
        ("data_compra", "25/03/24", "four digits"),
        ("data_compra", "25/03/1024", "before 1950"),
        ("data_compra", "45376", "Purchase date is the number"),
        ("data_receita", "21/10/2026", "in the future"),
        ("data_receita", "03/25/2024", "month before the day"),
        ("validade_receita", "31/12/9999", "10 years away"),
        ("validade_receita", "12 meses", "not a whole date"),
        *(("valor_compra", each, "thousands or decimals") for each in ("1.234", "1,234", "R$ 1,234")),
        *(("valor_compra", each, "negative") for each in ("-50,00", "R$ -50", "-R$ 50", "(50,00)", "50,00-")),
        *(
            ("valor_compra", each, "not an amount")
            for each in ("US$ 50", "12.34,50", "1.234.50", "1.,50", "3x 100", "1,23E+03", "47988887766")
        ),
        ("valor_compra", "333,3333", "two decimals"),
        ("produto", "x" * 501, "500 characters"),
        ("etiquetas", "x" * 41, "40 characters"),
        ("etiquetas", ", ".join(f"t{n}" for n in range(31)), "30 tags"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_cause(column, written, cause):
    assert cause in one_cell(column, written).message


def test_cells_must_agree():
    assert "no date" in row(data_compra="", valor_compra="50").message
    assert "no date" in row(data_compra="", produto="Armação").message
    assert "before its own date" in row(data_receita="20/03/2024", validade_receita="19/03/2024").message
    assert row(data_compra="", valor_compra="0,00").history is None


def test_one_error_names_every_fault():
    message = row(loja="9", data_compra="ontem", valor_compra="caro").message
    assert all(f"“{each}”" in message for each in ("9", "ontem", "caro")) and "no date" not in message


def test_a_validity_is_only_ever_the_stated_one():
    assert row(data_receita="31/08/2023").history.expires_on == ""
    assert row(6, data_receita="31/08/2023").history.expires_on == "2024-02-29"
    assert row(12, data_receita="31/12/2023").history.expires_on == "2024-12-31"
    assert row(6, data_receita="31/08/2023", validade_receita="30/09/2023").history.expires_on == "2023-09-30"
    assert row(6, data_compra="31/08/2023").history.expires_on == ""


def test_a_shop_needs_shops_to_be_among():
    assert row(shops=None, loja="Centro").history is None
    assert "no shop “Centro”" in row(shops={}, loja="Centro").message


def test_a_workbooks_numbers_and_dates():
    header = ["nome", "telefone", "loja", "codigo_rb", "data_compra", "valor_compra"]
    file = workbook(Plan1={"A1": header, "A2": ["Rita", 47988887766, 2, 9001, date(2024, 3, 5), 1100.1 + 0.1]})
    assert read(file, shops=SHOPS)[0].history == History("2", "9001", "2024-03-05", "1100.20")


def test_a_column_whose_dates_all_read_both_ways_follows_the_others():
    def purchase(born, later):
        text = f"nome|telefone|nascimento|data_compra\n{RITA}|{born}|05/03/2024\n{RITA}||{later}\n"
        return type(read(text)[0])

    assert purchase("25/12/1990", "") is Row
    assert purchase("", "12/25/2024") is RowError
    assert purchase("25/12/1990", "12/25/2024") is RowError
    text = f"nome|telefone|nascimento|data_compra\n{RITA}||05/03/2024\n{RITA}|12/25/1990|\n"
    assert "could be either" in read(text)[0].message


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.sampled_from(list(Column)), st.text("0129.,/-+E R$()x:*;\t\n\x00\x1c\x85\u2028²٣９") | st.text())
def test_any_cell_gives_an_error_or_values_of_one_line(column, written):
    cells = {"nome": "Rita", "telefone": "47988887766", "data_compra": "25/03/2024", column: written}
    block = Block([list(cells.values())], {Column(name): index for index, name in enumerate(cells)})
    (result,) = RowReader(TODAY, SHOPS, 12, lambda column: False).read([2], block)
    texts = block.faults.get(0) or [result.name, result.phone, *(result.history or ())]
    assert len("".join(texts).splitlines()) == 1 and not {"\t", "\x00"} & set("".join(texts))


def understood(headers, cells):
    found = table(f"\ufeffnome|telefone|{headers}\n{RITA}|{cells}\n", shops=SHOPS)
    return {column.value: found.headers[index] for column, index in found.columns.items() if index > 1}


@pytest.mark.parametrize(
    "headers",
    [
        "Filial|Cód. Cliente|Data da venda|Valor total|Descrição do produto|Dt. Receita|Vencimento da receita|Tags",
        "EMP_ID|CLIE_ID|Última compra|Valor da última compra (R$)|Produtos|Receita|Validade|Marcadores",
        "Unidade|Código do cliente|Data|Valor R$|Item|Emissão da receita|Receita válida até|Labels",
    ],
)
def test_synonyms(headers):
    cells = "Centro|9001|25/03/2024|50,00|Armação|20/03/2024|20/03/2025|VIP"
    assert understood(headers, cells) == dict(zip(HISTORY_COLUMNS, headers.split("|"), strict=True))


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("Código|ID", "17|18"),
        ("Empresa|Unidade", "Padaria Sol|apto 12"),
        ("Data", "25/03/2024"),
        ("Valor total|Produto", "50,00|Armação"),
        ("Última compra", "R$ 50,00"),
        ("Receita", "1.500,00"),
        ("Vencimento|Validade", "25/03/2024|25/03/2024"),
        ("Data da compra|Data da venda", "25/03/2024|26/03/2024"),
        ("Telefone de recado|Cód. Produto", "47977776655|88"),
    ],
)
def test_a_header_that_could_mean_something_else_is_ignored(headers, cells):
    assert understood(headers, cells) == {}


def test_the_plainest_of_two_headers_is_taken():
    found = understood("Última compra|Data da venda|Total|Valor da venda", "25/03/2024|24/03/2024|90,00|50,00")
    assert found == {"data_compra": "Data da venda", "valor_compra": "Valor da venda"}


def test_an_amount_chosen_without_a_date_is_refused_once():
    with pytest.raises(ColumnsError, match="precisa da data"):
        table(f"a|b|c\n{RITA}|50\n", {Column.NAME: 0, Column.PHONE: 1, Column.TOTAL: 2})
