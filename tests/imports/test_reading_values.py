from datetime import date, timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from portal.imports.reading import Column, Row, RowError, dates, values
from portal.imports.reading.values import CellError
from tests.support.sheets import TODAY, read

HEADER = "nome;telefone;data_nascimento;consentimento_whatsapp;email\n"


def row(name="Rita Paz", phone="47988887766", birth_date="", consent="", email=""):
    (result,) = read(f"\ufeff{HEADER}{name};{phone};{birth_date};{consent};{email}\n")
    return result


@pytest.mark.parametrize(
    ("field", "written", "value"),
    [
        ("name", "  Rita \u00a0 Paz ", "Rita Paz"),
        ("name", "Ine\u0302s", "Inês"),
        ("name", "Ri\x00ta", "Rita"),
        ("name", "Inês\u200b", "Inês"),
        ("name", "\x1b[32mInês\x1b[0m", "Inês"),
        ("name", "'=Rita", "=Rita"),
        ("name", "'t Hart", "'t Hart"),
        ("phone", "(47) 98888-7766", "+5547988887766"),
        ("phone", "(0XX47) 98888-7766", "+5547988887766"),
        ("phone", "0 15 47 98888-7766", "+5547988887766"),
        ("phone", "47 9 8888 7766", "+5547988887766"),
        ("phone", "047988887766", "+5547988887766"),
        ("phone", "'+5547988887766", "+5547988887766"),
        ("phone", '="47988887766"', "+5547988887766"),
        ("phone", "\u202a+55 47 98888\u20117766\u202c", "+5547988887766"),
        ("phone", "47988887766.0", "+5547988887766"),
        ("phone", "4733221100,00", "+554733221100"),
        ("phone", "5.547.988.887.766,00", "+5547988887766"),
        ("phone", "47,988,887,766", "+5547988887766"),
        ("phone", "4.7988887766E+10", "+5547988887766"),
        ("phone", "55988887766", "+5555988887766"),
        ("phone", "5533221100", "+555533221100"),
        ("phone", "47 8888-7766", "+554788887766"),
        ("phone", "+55 (47) 99000-0000", "+5547990000000"),
        ("phone", "+1 202 555 0143", "+12025550143"),
        ("phone", "351912345678", "+351912345678"),
        ("birth_date", "7/4/1982", "1982-04-07"),
        ("birth_date", "０７／０４／１９８２", "1982-04-07"),
        ("birth_date", "07-04-1982", "1982-04-07"),
        ("birth_date", "07.04.1982", "1982-04-07"),
        ("birth_date", "1982/4/7", "1982-04-07"),
        ("birth_date", "07/04/1982 00:00", "1982-04-07"),
        ("birth_date", "1982-04-07T00:00:00.000Z", "1982-04-07"),
        ("birth_date", "07-abr-1982", "1982-04-07"),
        ("birth_date", "quarta-feira, 7 de abril de 1982", "1982-04-07"),
        ("birth_date", "1º de março de 1982", "1982-03-01"),
        ("birth_date", "April 7, 1982", "1982-04-07"),
        ("birth_date", "  /  /    ", None),
        ("birth_date", "0000-00-00", None),
        ("consent", " SIM ", True),
        ("consent", "VERDADEIRO", True),
        ("consent", "NÃO", False),
        ("consent", "nao", False),
        ("consent", "0", False),
        ("consent", " ", None),
        ("email", " Rita@example.com ", "Rita@example.com"),
        ("email", " ", None),
    ],
)
def test_ordinary_spellings_give_the_value(field, written, value):
    result = row(**{field: written})
    assert isinstance(result, Row)
    assert getattr(result, field) == value


@pytest.mark.parametrize(
    ("field", "written", "cause"),
    [
        ("name", " ", "name is empty"),
        ("name", "10432", "not a name"),
        ("name", "#N/D", "not a name"),
        ("name", "a" * 201, "more than 200 characters"),
        ("phone", "", "phone is empty"),
        ("phone", "5,548E+12", "lost digits"),
        ("phone", "4.79889e+10", "lost digits"),
        ("phone", "5547990000000", "lost digits"),
        ("phone", "98888-7766", "area code"),
        ("phone", "479888877664733221100", "too many digits"),
        ("phone", "479888877665", "not a phone"),
        ("phone", "+55 47 8888-776", "not a phone"),
        ("phone", "083.456.719-09", "not a phone"),
        ("phone", "0000000000", "filler"),
        ("phone", "não tem", "not a phone"),
        ("birth_date", "07/04/82", "four digits"),
        ("birth_date", "07-abr-82", "four digits"),
        ("birth_date", "29/02/1983", "does not exist"),
        ("birth_date", "04/27/1982", "month before the day"),
        ("birth_date", "21/10/2026", "between 1900 and today"),
        ("birth_date", "30/12/1899", "between 1900 and today"),
        ("birth_date", "30048", "Format the column as a date"),
        ("birth_date", "07/04", "not a whole date"),
        ("birth_date", "07/abr", "not a whole date"),
        ("consent", "talvez", "Type S or N"),
        ("consent", "S?", "Type S or N"),
        ("email", "rita@", "not an e-mail"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_cause(field, written, cause):
    result = row(**{field: written})
    assert isinstance(result, RowError)
    assert cause in result.message


def test_one_error_names_every_fault_of_its_row_and_keeps_its_cells():
    result = row(name="'=Rita", phone="123", consent="talvez")
    assert "“123”" in result.message and "“talvez”" in result.message
    assert result.cells == ["=Rita", "123", "", "talvez", ""]


@pytest.mark.parametrize("column", [Column.BIRTH_DATE, Column.BOUGHT_ON, Column.EXPIRES_ON])
@pytest.mark.parametrize("month_first", [False, True])
def test_the_quick_way_with_dates_agrees_with_the_slow_one(column, month_first):
    def outcome(read, *arguments):
        try:
            return read(*arguments)
        except CellError as error:
            return str(error)

    quick = dates.reader_of(column, TODAY, lambda: month_first)
    days = [date(year, 1, 1) + timedelta(n) for year in (1899, 1900, 1949, 1950, 2026) for n in range(365)]
    for cell in (f"{day:{spelling}}" for day in days for spelling in ("%d/%m/%Y", "%m/%d/%Y", "%Y-%m-%d")):
        assert outcome(quick, cell) == outcome(dates.read_date, cell, column, TODAY, lambda: month_first)


def dated(*dates):
    results = read(HEADER + "".join(f"Rita;47988887766;{day}\n" for day in dates))
    return [result.birth_date if isinstance(result, Row) else "refused" for result in results]


def test_in_a_month_first_file_dates_that_read_both_ways_are_refused():
    assert dated("04/07/1982", "05/05/1990", "1990-01-02", "12/25/1990") == [
        "refused",
        "1990-05-05",
        "1990-01-02",
        "refused",
    ]


def test_one_slip_in_a_day_first_file_spoils_only_its_row():
    assert dated("04/07/1982", "25/12/1990", "12/25/1990") == ["1982-07-04", "1990-12-25", "refused"]


NEAR_MOBILE = r"\(?[0-9]{2}\)? ?[89](0{4}|9{4}|1234|2345|[0-9]{4})[- \t]?(0000|9999|5678|6789|[0-9]{4})"


@given(st.lists(st.from_regex(NEAR_MOBILE, fullmatch=True), max_size=3))
@settings(derandomize=True, max_examples=400, deadline=None, suppress_health_check=list(HealthCheck))
def test_a_column_of_phones_reads_as_each_of_them_does(cells):
    def outcome(read):
        try:
            return read()
        except values.CellError as error:
            return str(error)

    assert outcome(lambda: values.read_phones(cells)) == outcome(lambda: list(map(values.read_phone, cells)))
