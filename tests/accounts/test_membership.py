import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from portal.accounts import membership, queries
from portal.accounts.models import Affiliation, Organization, User
from portal.accounts.rules import AffiliationChange, Role
from portal.audit.models import AuditEntry
from portal.core.actor import Actor
from portal.core.database import new_session
from portal.core.errors import NotFoundError, RefusedError
from tests.support.browser import PASSWORD, Visitor, words
from tests.support.people import account, address, affiliation, is_signed_in, last_link, signs_in, subjects

EVA = {"email": "Eva@Example.com", "name": "Eva Luz", "role": "staff"}
YES = {"confirmed": "yes", "current_password": PASSWORD}
CREATED, ADDED = "Sua conta no Jornadas foi criada", "Você tem um novo vínculo no Jornadas"


def test_an_invitation_leads_through_recovery_to_a_first_sign_in(app, shop, smtp):
    assert "Eva Luz eva@example.com Atendente Convite na fila" in words(shop.admin.post("/people/new", EVA))
    link = last_link(smtp, "eva@example.com")
    assert "Atendente Convite enviado" in words(shop.admin.get("/people"))
    assert link == "/password/forgot?email=eva%40example.com"
    eva = Visitor(app)
    assert 'value="eva@example.com"' in eva.get(link).text
    eva.post(link, email="eva@example.com")
    eva.post(last_link(smtp, "eva@example.com"), password=PASSWORD)
    assert signs_in(app, "eva@example.com")


@pytest.mark.parametrize(("notice_email", "at_work"), [("loja@example.com", [ADDED]), ("SAME", []), ("", [])])
def test_a_new_affiliation_is_told_once_to_each_address(shop, new_shop, email, smtp, notice_email, at_work):
    new_shop().admin.post("/people/new", EVA, email=email, notice_email=notice_email.replace("SAME", email.upper()))
    assert (subjects(smtp, email), subjects(smtp, "loja@example.com"), smtp.to(email.upper())[1:]) == (
        [ADDED],
        at_work,
        [],
    )
    assert account(shop.db, email).name == "Ana staff"


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"email": "eva"}, "endereço de e-mail"),
        ({"role": "system_administrator"}, "Perfil:"),
    ],
)
def test_a_faulty_invitation_creates_nothing(shop, fields, refusal):
    assert refusal in words(shop.admin.post("/people/new", EVA | fields))
    assert account(shop.db, "eva@example.com") is None


def test_a_repeated_invitation_sends_nothing_more(shop, smtp):
    shop.admin.post("/people/new", EVA)
    assert "já tem" in words(shop.admin.post("/people/new", EVA))
    assert subjects(smtp, "eva@example.com") == [CREATED]


def test_an_administrator_invites_only_into_their_organization(shop, new_shop):
    other = new_shop()
    shop.admin.post("/people/new", EVA, organization=other.id)
    assert affiliation(shop.db, "eva@example.com").organization_id == shop.id
    assert "eva@" not in other.admin.get(f"/people?organization={shop.id}").text
    with pytest.raises(NotFoundError):
        membership.invite(shop.db, shop.actor, "eva@example.com", "", Role.SYSTEM_ADMINISTRATOR, shop.id)


def test_provisioning_invites_once_and_only_those_without_a_password(shop, smtp):
    users = [EVA, EVA | {"email": "lia@example.com", "password": PASSWORD}]
    shop.provision(users=users)
    shop.provision(users=users)
    assert (subjects(smtp, "eva@example.com"), subjects(smtp, "lia@example.com")) == ([CREATED], [])


def test_an_affiliation_is_deactivated_reactivated_and_deleted(shop, staff, email, smtp):
    held = affiliation(shop.db, email).id
    shop.admin.post(f"/people/{held}", notice_email="loja@example.com")
    reached = []
    for verb in ("deactivate", "deactivate", "reactivate", "delete"):
        shop.admin.post(f"/people/{held}/{verb}", YES)
        reached.append(staff.get("/contacts").request.path)
    assert reached == ["/affiliations", "/affiliations", "/contacts", "/affiliations"]
    told = ["Vínculo desativado", "Vínculo excluído", "Vínculo reativado"]
    assert sorted(subjects(smtp, email)) == sorted(subjects(smtp, "loja@example.com")) == told
    entries = shop.all(AuditEntry, AuditEntry.action.startswith("affiliation."), AuditEntry.target_id == held)
    verbs = [entry.action.removeprefix("affiliation.") for entry in entries]
    assert verbs == ["added", "notice_email_changed", "deactivated", "reactivated", "deleted"]
    shop.admin.post(f"/people/{held}/reactivate", YES, status=404)


def test_a_removal_needs_the_actors_password_and_guesses_are_throttled(shop, email):
    path = f"/people/{affiliation(shop.db, email).id}/delete"
    for _ in range(5):
        assert "não é a sua senha" in words(shop.admin.post(path, YES, current_password="not this one"))
    assert "Muitas tentativas" in words(shop.admin.post(path, YES))
    assert affiliation(shop.db, email).active


def test_a_deleted_account_is_an_anonymous_tombstone_and_frees_its_address(app, shop, root, staff, email, smtp):
    held = affiliation(shop.db, email)
    root.post(f"/users/{held.user_id}/delete", YES)
    assert subjects(smtp, email) == ["Sua conta no Jornadas foi excluída"]
    tombstone = shop.one(User, User.id == held.user_id)
    assert (tombstone.name, tombstone.email, tombstone.password_hash, held.active) == ("", None, None, False)
    assert queries.names_of(shop.db, [held.id])[held.id] == "Conta excluída"
    assert not is_signed_in(staff) and not signs_in(app, email)
    shop.admin.post("/people/new", EVA, email=email)
    assert account(shop.db, email).id != tombstone.id


@pytest.mark.parametrize("path", ["/people/{0.id}/deactivate", "/people/{0.id}/delete", "/users/{0.user_id}/delete"])
def test_the_last_administrator_of_either_kind_stays(shop, root, smtp, path):
    shop.member("administrator")
    for email in (address(shop, "administrator"), "root@example.com"):
        page = path.format(affiliation(shop.db, email))
        assert "último administrador" in words(root.get(page)) and "current_password" not in root.get(page).text
        assert "último administrador" in words(root.post(page, YES))
        assert affiliation(shop.db, email).active and subjects(smtp, email) == []


@pytest.mark.parametrize("role", ["administrator", "system_administrator"])
def test_of_administrators_all_removed_at_once_one_stays(shop, role):
    shop.provision(users=[{"email": f"a{n}@example.com", "name": "Ana", "role": role} for n in range(4)])
    together = threading.Barrier(4)

    def remove(number):
        with new_session() as session:
            held = affiliation(session, f"a{number}@example.com")
            together.wait()
            try:
                if number % 2:
                    membership.delete_account(session, Actor(None), held.user_id)
                else:
                    membership.change_affiliation(session, Actor(None), held.id, AffiliationChange.DEACTIVATED)
            except RefusedError:
                return "refused"
            return "removed"

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(remove, range(4))) == ["refused", "removed", "removed", "removed"]
    assert shop.db.query(Affiliation).filter_by(active=True).count() == 1


def test_a_system_administrator_starts_at_the_organizations_and_opens_one(root, db, smtp):
    assert root.get("/").request.path == "/organizations"
    invitation = root.post("/organizations/new", name="Ótica Boa Vista")
    created = db.query(Organization).one()
    assert invitation.request.full_path == f"/people/new?organization={created.id}&role=administrator"
    assert "Escolha a organização" in words(root.post("/people/new", EVA, organization=""))
    root.post("/people/new", EVA, role="administrator", organization=created.id)
    renamed = root.post(f"/organizations/{created.id}", name="Ótica Bela Vista")
    assert "Ótica Bela Vista otica-boa-vista 1 vínculo" in words(renamed)
    assert "Eva Luz" in words(root.get("/users?q=EVA")) and "Eva Luz" not in words(root.get("/users?q=%25"))


def test_an_organizations_count_is_that_of_the_affiliations_it_links_to(shop, root, email):
    shop.member("viewer")
    shop.admin.post(f"/people/{affiliation(shop.db, email).id}/deactivate", YES)
    shop.admin.post(f"/people/{affiliation(shop.db, address(shop, 'viewer')).id}/delete", YES)
    assert "2 vínculos" in words(root.get("/organizations"))
    assert len(re.findall(r'href="/people/\d+"', root.get(f"/people?organization={shop.id}").text)) == 2


def test_names_with_html_or_line_breaks_stay_text(root, db, smtp):
    name = "<b>Luz</b>\r\nBcc: x@example.com"
    root.post("/organizations/new", name=name)
    root.post("/people/new", EVA, name=name, organization=db.query(Organization).one().id)
    held = affiliation(db, "eva@example.com")
    for path in (
        "/organizations",
        "/people",
        "/users",
        f"/people/{held.id}",
        f"/people/{held.id}/delete",
        f"/users/{held.user_id}",
        f"/users/{held.user_id}/delete",
    ):
        page = root.get(path).text
        assert "&lt;b&gt;Luz&lt;/b&gt; Bcc" in page and "<b>Luz" not in page
    assert (subjects(smtp, "eva@example.com"), smtp.to("x@example.com")) == ([CREATED], [])
    [message] = smtp.to("eva@example.com")
    assert message["Bcc"] is None and "&lt;b&gt;Luz" in message.get_body(["html"]).get_content()
