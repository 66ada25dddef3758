import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from click.testing import CliRunner

from jobs import tasks
from portal.cli import main
from portal.contacts.models import ConsentEntry, Contact
from portal.contacts.rules import Kind
from portal.imports import batching
from portal.imports import work as steps
from portal.imports.models import Batch, FilePart, Import, Overwritten, RefusedRow
from tests.journeys.helpers import BIRTHDAY, SALE, automation, customer_says, due, standings
from tests.support.browser import words
from tests.support.shop import ago, phone, work

pytestmark = pytest.mark.usefixtures("sweeping")

ONE = phone(1)


def counts(shop):
    latest = shop.all(Import)[-1]
    return tuple(latest.count(name) for name in ("created", "updated", "unchanged", "merged", "errors"))


def people(shop):
    rows = zip(shop.all(Contact), standings(shop), strict=True)
    return sorted((each.name, str(each.birth_date or ""), standing) for each, standing in rows)


def undo(shop, path):
    shop.admin.post(f"{path}/undo", confirmed="yes")
    work()
    return words(shop.admin.get(path))


def test_the_check_tells_all_and_changes_nothing(shop, upload):
    shop.send(changes={"customer.birth_date": "1990-01-02"})
    shop.send(who=2, order="2", changes={"customer.name": "Rui Melo"})
    shop.send("consentimento_revogado", who=2)
    rows = (
        f"Marina Lopes;{ONE};03/01/1990;;\nRui Melo;{phone(2)};;S;\nEva;{phone(3)};;;\nIvo;{phone(3)};;N;\nSem;123;;;\n"
    )
    before = people(shop)
    page = words(shop.admin.get(upload(shop, rows)))
    for expected in (
        "02/01/1990 → 03/01/1990",
        "continuam revogados: 1",
        "outro nome no arquivo: 2",
        "Importar 3 contatos",
    ):
        assert expected in page
    assert (counts(shop), people(shop), [each.line for each in shop.db.query(RefusedRow)]) == (
        (2, 1, 1, 0, 1),
        before,
        [6],
    )


def test_the_check_names_all_who_stay_revoked_and_the_result_counts_them(shop, bring, upload):
    rows = "".join(f"Pessoa {who} Luz;{phone(who)};;S;\n" for who in range(12))
    bring(shop, rows.replace(";S;", ";N;"))
    page = words(shop.admin.get(upload(shop, rows)))
    assert all(f"Pessoa {who} Luz" in page for who in range(12)) and "Só os primeiros" not in page
    assert "continuam revogados: 12" in words(shop.admin.get(bring(shop, rows)))


def test_the_template_uploaded_as_it_came_is_said_to_have_no_contact(shop, upload):
    path = upload(shop, shop.admin.get("/contacts/imports/template.csv").data)
    assert "nenhum contato abaixo" in words(shop.admin.get(path))


def test_rows_of_one_person_merge_and_n_beats_s(shop, bring):
    bring(shop, f"Eva Luz;{ONE};;N;\nEVA  LUZ;4199990001;01/02/1990;S;\nEva Luz;{ONE};;;\n")
    assert (counts(shop), people(shop)) == ((1, 0, 0, 2, 0), [("Eva Luz", "1990-02-01", "revoked")])


def test_a_lone_row_updates_the_lone_contact_and_a_family_is_matched_by_name(shop, bring):
    bring(shop, f"Eva;{ONE};01/02/1990;S;\n")
    bring(shop, f"Eva Luz;{ONE};;;\n")
    bring(shop, f"Ivo Luz;{ONE};;;\nEva Luz;{ONE};;;\n")
    assert people(shop) == [("Eva Luz", "1990-02-01", "granted"), ("Ivo Luz", "", "unknown")]
    bring(shop, f"Ivo Luz;{ONE};;S;\n")
    assert counts(shop) == (0, 1, 0, 0, 0)
    path = bring(shop, f"Lia;{ONE};;S;\nOutra;{phone(2)};;;\n")
    assert counts(shop) == (1, 0, 0, 0, 1) and "Vários contatos têm este telefone" in words(shop.admin.get(path))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [({}, ["revoked", "opted_out", "opted_out"]), ({"consented_again": "y"}, ["granted", "opted_out", "opted_out"])],
)
def test_s_lifts_a_revocation_only_when_stated_and_an_opt_out_never(shop, bring, clock, fields, expected):
    for who in (1, 2):
        shop.send(who=who, order=str(who))
    shop.send("consentimento_revogado")
    for who in (2, 3):
        customer_says(shop, Kind.REVOCATION, phone(who))
    clock.shift(timedelta(minutes=1))
    bring(shop, "".join(f"Nome {who};{phone(who)};;S;\n" for who in (1, 2, 3)), **fields)
    assert standings(shop) == expected


def test_a_revocation_made_while_the_file_waits_outranks_it(shop, upload, clock):
    shop.send()
    path = upload(shop, f"Outro Nome;{ONE};;S;\n", consented_again="y")
    clock.shift(timedelta(minutes=1))
    shop.send("consentimento_revogado")
    clock.shift(timedelta(minutes=1))
    shop.admin.post(f"{path}/confirm")
    work()
    assert standings(shop) == ["revoked"]


def test_birthdays_are_scheduled_then_moved_and_an_n_stops_everything_once(new_shop, bring):
    shop = new_shop(automation(BIRTHDAY, offset=540), automation(SALE, offset=60))
    bring(shop, f"Eva;{ONE};01/11/1990;S;\nIvo;{phone(2)};01/11/1990;;\n")
    assert due(shop) == ["2026-11-01 09:00"]
    shop.send(changes={"customer.name": "Eva"})
    bring(shop, f"Eva;{ONE};02/12/1990;;\n")
    assert due(shop) == ["2026-10-20 13:00", "2026-12-02 09:00"]
    for _ in range(2):
        bring(shop, f"Eva;{ONE};;N;\n")
    assert (due(shop), len(shop.all(ConsentEntry, ConsentEntry.kind == Kind.REVOCATION))) == ([], 1)


def test_a_worker_killed_in_a_batch_doubles_and_drops_nothing(shop, upload, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_ROWS", 10)
    path = upload(shop, "".join(f"Nome {who};{phone(who)};;S;\n" for who in range(60)))
    shop.admin.post(f"{path}/confirm")
    apply = steps.apply_batch
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(steps, "apply_batch", lambda *given: (apply(*given), given[2].number == 2 and exit()))
        tasks.run_imports()
    assert 20 <= len(shop.all(Contact)) < 30 and "<progress" in shop.admin.get(path).text
    work()
    assert (counts(shop), standings(shop)) == ((60, 0, 0, 0, 0), ["granted"] * 60)


def test_two_imports_two_workers_and_live_events_make_each_contact_once(shop, upload, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_ROWS", 5)
    rows = "".join(f"Marina Lopes;{phone(who)};;S;\n" for who in range(40))
    for path in [upload(shop, rows), upload(shop, rows)]:
        shop.admin.post(f"{path}/confirm")
    for who in range(0, 40, 4):
        shop.accept(who=who, order=str(who))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda job: job(), [tasks.run_imports, tasks.process_events, tasks.run_imports]))
    assert sorted(each.phone for each in shop.all(Contact)) == [phone(who) for who in range(40)]
    assert [each.count("created", "updated", "unchanged") for each in shop.all(Import)] == [40, 40]


def test_undo_restores_withdraws_and_never_lifts_a_revocation(new_shop, bring, clock):
    shop = new_shop(automation(BIRTHDAY))
    bring(shop, f"Eva;{ONE};01/11/1990;;\nIvo;{phone(2)};;S;\n")
    clock.shift(timedelta(hours=1))
    path = bring(
        shop, f"Eva Luz;{ONE};02/11/1990;S;\nIvo;{phone(2)};;N;\nNova;{phone(3)};03/11/1990;S;\nNão;{phone(4)};;N;\n"
    )
    assert len(due(shop)) == 2
    assert "1 removido 1 restaurado 1 mantido: mudou" in undo(shop, path)
    assert people(shop) == [("Eva", "1990-11-01", "unknown"), ("Ivo", "", "revoked"), ("Não", "", "revoked")]
    assert due(shop) == [] and len(shop.all(ConsentEntry, ConsentEntry.kind == Kind.WITHDRAWAL)) == 2
    assert "nada foi feito" in words(shop.admin.post(f"{path}/undo", confirmed="yes"))


def test_undo_leaves_alone_what_changed_or_was_messaged_since(new_shop, bring, clock):
    shop = new_shop(automation(BIRTHDAY))
    bring(shop, f"Ana Antiga;{ONE};01/01/1980;;\n")
    clock.shift(timedelta(hours=1))
    path = bring(shop, f"Ana Trocada;{ONE};02/02/1982;;\nHoje;{phone(2)};20/10/1990;S;\nComprou;{phone(3)};;;\n")
    clock.shift(timedelta(hours=1))
    shop.send(who=1, changes={"customer.name": "Ana do RB"})
    shop.send(who=3, order="3", occurred_at=ago(days=9))
    assert "0 removidos 0 restaurados 2 mantidos: mudaram depois, ou revogados 1 mantido: recebeu" in undo(shop, path)
    assert people(shop) == [
        ("Ana do RB", "1980-01-01", "granted"),
        ("Comprou", "", "granted"),
        ("Hoje", "1990-10-20", "granted"),
    ]


def test_undo_spares_what_a_later_import_lists_until_that_is_undone(shop, bring, clock):
    rows = f"Eva;{ONE};01/02/1990;S;\n"
    first = bring(shop, f"{rows}Ivo;{phone(2)};;S;\n")
    clock.shift(timedelta(hours=1))
    second = bring(shop, rows)
    assert counts(shop) == (0, 0, 1, 0, 0)
    page = undo(shop, first)
    assert "1 removido" in page and "1 mantido: está em importação posterior" in page
    assert people(shop) == [("Eva", "1990-02-01", "granted")]
    undo(shop, second)
    page = undo(shop, first)
    assert "2 removidos" in page and "Desfazer o restante" not in page
    assert (people(shop), len(shop.all(ConsentEntry, ConsentEntry.kind == Kind.WITHDRAWAL))) == ([], 2)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (";", ("Eva Luz", "1980-01-01", "unknown")),
        (";S", ("Eva Luz", "1980-01-01", "granted")),
        ("01/02/1990;", ("Eva Luz", "1990-02-01", "unknown")),
    ],
)
def test_undo_spares_only_the_cells_that_the_later_import_filled(shop, bring, clock, cells, expected):
    paths = []
    for row in (f"Eva;{ONE};01/01/1980;", f"Eva Luz;{ONE};01/02/1990;S", f"Eva Luz;{ONE};{cells}"):
        clock.shift(timedelta(hours=1))
        paths.append(bring(shop, f"{row};\n"))
    undo(shop, paths[1])
    assert people(shop) == [expected]
    undo(shop, paths[2])
    assert "0 removidos 1 restaurado 0 mantidos: mudaram" in undo(shop, paths[1])
    assert people(shop) == [("Eva", "1980-01-01", "unknown")]


def test_an_earlier_import_does_not_hold_back_the_undoing_of_a_later_one(shop, bring, clock):
    shop.send()
    bring(shop, f"Marina Lopes;{ONE};;;\n")
    clock.shift(timedelta(hours=1))
    undo(shop, bring(shop, f"Trocada;{ONE};;;\n"))
    assert shop.one(Contact).name == "Marina Lopes"


def test_columns_are_corrected_by_hand(shop, upload):
    path = upload(shop, f"Eva;{ONE}\n", header="nome;zzz\n")
    assert "telefone" in words(shop.admin.get(path))
    assert "uma coisa só" in words(
        shop.admin.post(path, nome="0", telefone="0", data_nascimento="", consentimento_whatsapp="", email="")
    )
    shop.admin.post(path, nome="0", telefone="1", data_nascimento="", consentimento_whatsapp="", email="")
    work()
    assert "Importar 1 contato" in words(shop.admin.get(path))


def test_refused_rows_download_to_be_mended_and_uploaded_again(shop, bring):
    path = bring(shop, f"=Eva;{ONE};31/02/1990;S;\nIvo;{phone(2)};;;\n")
    download = shop.admin.get(f"{path}/refused.csv").data
    assert b"'=Eva" in download and b"Ivo" not in download
    bring(shop, download.replace(b"31/02/1990", b"28/02/1990"))
    assert people(shop) == [("=Eva", "1990-02-28", "granted"), ("Ivo", "", "unknown")]


def test_the_same_file_is_pointed_out_and_the_export_imports_back_unchanged(shop, bring, upload):
    rows = f"Eva;{ONE};01/02/1990;S;eva@example.com\nIvo;{ONE};;N;\n"
    bring(shop, rows)
    assert "já foi importado em 20/10/2026" in words(shop.admin.get(upload(shop, rows)))
    upload(shop, shop.admin.get("/contacts/export.csv").data)
    assert counts(shop) == (0, 0, 2, 0, 0)
    assert "Uma importação terminou" in words(shop.admin.get("/notifications"))


@pytest.mark.parametrize("content", [b"", b"%PDF-1.7\n\x00\x01"])
def test_an_unreadable_file_gets_one_message_and_is_not_kept(shop, upload, content):
    page = shop.admin.get(upload(shop, content))
    assert len(re.findall("alert-danger", page.text)) == 1
    assert (shop.all(Contact), shop.db.query(FilePart).count()) == ([], 0)


def test_a_file_past_the_limit_is_refused_by_its_declared_size(shop):
    page = shop.admin.client.post(
        "/contacts/imports",
        input_stream=io.BytesIO(),
        content_type="multipart/form-data; boundary=x",
        environ_overrides={"CONTENT_LENGTH": str(2**30)},
    )
    assert page.status_code == 413 and "O arquivo passa de" in words(page)


def test_nothing_is_kept_longer_than_it_is_of_use(shop, bring, upload, clock):
    shop.send()
    path = bring(shop, f"Eva;{ONE};;;\nSem;1;;;\n")
    assert (shop.db.query(FilePart).count(), shop.db.query(Batch).one().rows) == (0, None)
    upload(shop, f"Ivo;{phone(2)};;;\n")
    clock.shift(timedelta(days=30))
    work()
    assert [shop.db.query(model).count() for model in (Import, FilePart, Batch, RefusedRow, Overwritten)] == [
        1,
        0,
        0,
        0,
        0,
    ]
    assert "Desfazer" not in words(shop.member("staff").get(path))


def test_the_command_reports_alike_with_and_without_check(shop, tmp_path):
    (file := tmp_path / "a.csv").write_text(f"nome,telefone\nEva,{ONE}\nSem,1\nEva,{ONE}\nOutra,2\n")
    command = ["contacts", "import", str(file), "--organization", shop.slug]
    checked = json.loads(CliRunner().invoke(main, [*command, "--check"]).stdout)
    assert (shop.all(Contact), shop.all(Import)) == ([], [])
    assert json.loads(CliRunner().invoke(main, command).stdout) == checked
    assert (checked["rows"], checked["created"], checked["merged"], [each["line"] for each in checked["errors"]]) == (
        4,
        1,
        1,
        [3, 5],
    )
    assert shop.one(Contact).sender_id == shop.first_sender_id


def test_a_relative_never_silently_takes_over_a_contact(shop, bring, upload):
    bring(shop, f"Ivo;{ONE};;S;\n")
    assert "outro primeiro nome: 1" in words(shop.admin.get(upload(shop, f"Eva;{ONE};;;\n")))
    bring(shop, f"Eva;{ONE};;;\nIvo;{ONE};31/02/1990;;\n")
    assert (counts(shop), people(shop)) == ((1, 0, 0, 0, 1), [("Eva", "", "unknown"), ("Ivo", "", "granted")])


@pytest.mark.parametrize(
    ("good", "refused", "mended"),
    [
        ("Clara;{0};;S;\n", "João;{0};31/02/1990;S;\n", "João;{0};28/02/1990;S;\n"),
        ("Clara;{0};;S;\n", "João;{0};31/02/1990;S;\n", "João;{0};;S;\n"),
        ("Clara;{0};;S;\n", "João;5,54E+12;;S;\n", "João;{0};;S;\n"),
        ("Clara;{0};;S;\n", ";{0};;S;\n", "João;{0};;S;\n"),
        ("Clara;{0};;S;\nAna;{0};;N;\n", "João;{0};;talvez;\n", "João;{0};;S;\n"),
    ],
)
def test_a_mended_row_comes_in_as_it_would_have_in_the_whole_file(new_shop, bring, good, refused, mended):
    at_once, in_two_goes = new_shop(), new_shop()
    bring(at_once, (good + mended).format(ONE))
    bring(in_two_goes, (good + refused).format(ONE))
    bring(in_two_goes, mended.format(ONE))
    assert people(in_two_goes) == people(at_once)
    assert {"Clara", "João"} <= {name for name, *_ in people(at_once)}


@pytest.mark.parametrize(
    ("row", "names"),
    [
        ("João;{0};02/02/1982;;\n", ["Clara", "João"]),
        ("João;{0};01/01/1980;;\n", ["João"]),
        ("Clara Luz;{0};02/02/1982;;\n", ["Clara Luz"]),
    ],
)
def test_a_lone_row_is_somebody_else_when_first_name_and_birth_date_both_say_so(shop, bring, row, names):
    bring(shop, f"Clara;{ONE};01/01/1980;;\n")
    bring(shop, row.format(ONE))
    assert [name for name, *_ in people(shop)] == names


def test_undo_accounts_for_every_row_and_says_who_lost_consent(shop, bring, clock):
    bring(shop, f"Ivo;{phone(2)};;S;\nLia;{phone(3)};;;\n")
    clock.shift(60)
    path = bring(shop, f"Eva;{ONE};;S;\nIvo;{phone(2)};;N;\nLia;{phone(3)};;;\n")
    clock.shift(60)
    shop.admin.post(f"/contacts/{shop.one(Contact, Contact.name == 'Eva').id}/edit", name="Eva Luz", phone=ONE)
    page = undo(shop, path)
    for figure in (
        "1 mantido: mudou",
        "1 contato deixado como está",
        "1 outra linha",
        "retirado de 1 contato mantido",
    ):
        assert figure in page
    assert people(shop)[0] == ("Eva Luz", "", "unknown")


def test_a_row_is_mended_safely_though_its_file_had_nothing_else_to_import(shop, bring, upload):
    bring(shop, f"Clara;{ONE};;S;\n")
    upload(shop, f"Clara;{ONE};;S;\nJoão;{ONE};31/02/1990;;\n")
    bring(shop, f"João;{ONE};28/02/1990;;\n")
    assert people(shop) == [("Clara", "", "granted"), ("João", "1990-02-28", "unknown")]


def test_a_refused_copy_of_one_s_own_row_makes_no_relative(shop, bring):
    bring(shop, f"Clara Luz;{ONE};;S;\nClara Luz;{ONE};31/02/1990;;\n")
    bring(shop, f"Clara M. Luz;{ONE};;N;\n")
    assert people(shop) == [("Clara M. Luz", "", "revoked")]
