"""Workbooks other than the usual .xlsx, and web pages named .xls."""

import io
import zipfile
from datetime import date

import pytest

from portal.imports.reading import History, Row, limits
from tests.support.other_workbooks import compound_file, ods, xls, xlsb
from tests.support.sheets import archive, read, refusal, workbook

ROWS = [
    ["Nome", "Celular", "Nascimento", "Data da venda", "Valor total"],
    ["Inês Brandão", 47988887766, date(1982, 4, 27), date(2024, 3, 5), 1234.5],
    ["Otávio Sá", "(47) 3322-1100", None, None, None],
]
PEOPLE = [
    Row(2, "Inês Brandão", "+5547988887766", "1982-04-27", None, None, History("", "", "2024-03-05", "1234.50")),
    Row(3, "Otávio Sá", "+554733221100", None, None, None),
]
HEADER = "<tr><th>Nome</th><th>Celular</th><th>Nascimento</th><th>Data da venda</th><th>Valor total</th></tr>"
INES = "<tr><td>Inês Brandão</td><td>47988887766</td><td>27/04/1982</td><td>05/03/2024</td><td>R$ 1.234,50</td></tr>"
OTAVIO = "<tr><td>Otávio Sá</td><td>(47) 3322-1100</td><td>&nbsp;</td><td><br></td><td></td></tr>"
TABLE = f"<table>{HEADER}{INES}{OTAVIO}</table>"
FAR_DOWN = '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
FAR_CELL = (
    '<table:table-row><table:table-cell table:number-columns-repeated="%d"/>'
    '<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'
)


def renamed(old, new):
    packed = zipfile.ZipFile(io.BytesIO(workbook(Plan1={f"A{line}": row for line, row in enumerate(ROWS, 1)})))
    return archive({name.replace(old, new): packed.read(name).decode().replace(old, new) for name in packed.namelist()})


SAME_PEOPLE = {
    "xls": xls(ROWS),
    "xlsb": xlsb(ROWS),
    "ods": ods(ROWS),
    "ods formatted far down": ods(ROWS, FAR_DOWN),
    "workbook part of another name": renamed("workbook.xml", "workbook2.xml"),
    "workbook in another folder": renamed("xl/", "planilha/"),
    "bare table": TABLE,
    "Windows-1252": f"\r\n<html><body>{TABLE}</body></html>".encode("cp1252"),
    "UTF-16": TABLE.encode("utf-16"),
    "mark and a wrong charset": f'\ufeff<meta charset="iso-8859-1">{TABLE}',
    "XHTML": f'<?xml version="1.0" encoding="ISO-8859-1"?><html>{TABLE}</html>'.encode("cp1252"),
    "entities": TABLE.replace("ê", "&ecirc;").replace("ã", "&#227;").replace("R$ ", "R$&nbsp;"),
    "capitals and no end tags": TABLE.replace("</td>", "").replace("</tr>", "").replace("<td>", "<TD align=left>"),
    "cut short": TABLE.removesuffix("</td></tr></table>"),
    "styled text": TABLE.replace("Inês Brandão", "\n <b>I</b>nês<br><font><a href='x'>Brandão</a></font>\n"),
    "scripts and comments": TABLE.replace("Sá", "Sá<script>'<td>'</script><style>a{}</style><!-- <td> -->"),
    "inside a layout table": f"<table><tr><td>{TABLE}</td></tr></table>",
    "header in its own table": f"<table>{HEADER}</table><table>{INES}{OTAVIO}</table>",
    "header with no row": TABLE.replace(HEADER, HEADER.replace("tr>", "thead>")),
}
UNREADABLE = {
    "xls with a password": (xls(ROWS, has_password=True), "password"),
    "xlsx with a password": (compound_file("EncryptedPackage", b"x"), "password"),
    "doc": (compound_file("WordDocument", b"x"), "no spreadsheet"),
    "docx": (archive({"word/document.xml": "<a/>"}), ".docx"),
    "half an xls": (xls(ROWS)[:1200], "damaged"),
    "half an ods": (ods(ROWS)[:300], "damaged"),
    "ods with a far cell": (ods(ROWS, FAR_DOWN + FAR_CELL % 5), "4,000,000 cells"),
    "ods with a very far cell": (ods(ROWS, FAR_DOWN + FAR_CELL % 16_000), "4,000,000 cells"),
    "XML": ('<?xml version="1.0"?><Workbook><Table><Row><Cell>nome</Cell></Row></Table></Workbook>', "XML"),
    "page with no table": ("<html><p>Sessão expirada</p></html>", "no table"),
    "empty table": ("<table><tr><td> </td></tr></table>", "empty"),
    "wide merged cells": ("<table>" + "<tr><td colspan=999999999>x" * 4001, "4,000,000 cells"),
    "huge cell": (TABLE.replace("Sá", "a" * 11_000_000), "Row 3 has more than 100,000 characters"),
}


@pytest.mark.parametrize("way", SAME_PEOPLE)
def test_formats_give_the_same_people(way):
    assert read(SAME_PEOPLE[way]) == PEOPLE


@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_file_is_refused_with_its_cause(kind):
    file, cause = UNREADABLE[kind]
    assert cause in refusal(file)


@pytest.mark.parametrize("way", ["xls", "xlsb", "ods", "bare table"])
@pytest.mark.parametrize(("limit", "cause"), [("MAX_WORKBOOK_CELLS", "cells"), ("MAX_UNPACKED_BYTES", "Unpacked")])
def test_every_format_has_a_workbooks_limits(monkeypatch, way, limit, cause):
    monkeypatch.setattr(limits, limit, 14)
    assert cause in refusal(SAME_PEOPLE[way])


def test_a_report_of_several_pages_is_one_table():
    title, footer = "<tr><td colspan=5>Clientes</td></tr>", "<tr><td colspan=4>Total:</td><td>1.234,50</td></tr>"
    page = f"<table>{title}{HEADER}{INES}</table><hr><table>{HEADER}{OTAVIO}{footer}</table>"
    assert read(page) == [PEOPLE[0]._replace(line=3), PEOPLE[1]._replace(line=5)]


def test_merged_cells_keep_the_others_in_their_columns():
    page = (
        "<table><tr><td colspan=2>Grupo<td>Nome<td>Celular"
        "<tr><td rowspan=2 colspan=2>A<td>Ivo<td>4733221100<br>47988887766<tr><td>Eva<td>4733221101"
        "<tr><td>B<td>C<td>Rui<td>4733221102</table>"
    )
    assert [row[1:3] for row in read(page)] == [
        ("Ivo", "+5547988887766"),
        ("Eva", "+554733221101"),
        ("Rui", "+554733221102"),
    ]


def test_no_row_is_lost_under_tags_that_never_close():
    rows = "".join(f"<tr><td><font><b>Ivo<td><div>47988{n:06}" for n in range(100_001, 103_001))
    assert len(read(f"<table><tr><td>Nome<td>Celular{rows}")) == 3000


def test_a_page_loads_nothing_else(tmp_path):
    (other := tmp_path / "other.txt").write_text("Eva")
    declared = f'<!DOCTYPE html [<!ENTITY outside SYSTEM "{other.as_uri()}"><!ENTITY inside "Rui">]>'
    assert read(declared + TABLE.replace("Sá", "&outside; &inside;"))[1].name == "Otávio &outside; &inside;"
