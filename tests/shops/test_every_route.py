"""Every route, as a person limited to shop B, while all that is shop A's holds a marker.

The routes come from the application, so a new one is covered as it is. A new URL argument needs a record in `fill`.
"""

import itertools
import re

import pytest
from flask import url_for
from sqlalchemy import text, update

from portal.accounts.guards import rule_of
from portal.audit.models import AuditEntry
from portal.automations.models import Automation
from portal.calls.models import Call
from portal.campaigns.models import Campaign
from portal.contacts.models import ConsentEntry, Note
from portal.core.database import Base
from portal.imports.models import Import
from portal.messages.models import Send
from portal.notifications.models import Notification
from portal.orders.models import Order, Prescription
from portal.providers.events import Content, PhoneMessageEvent
from portal.rb_events.models import Event
from portal.visibility.rules import RULES, SHARED
from portal.whatsapp_inbound import phone_messages
from portal.whatsapp_inbound.models import Thread
from tests.campaigns.helpers import CAMPAIGN
from tests.journeys.helpers import BIRTHDAY, DAY, DELIVERY, PRESCRIPTION, RELEASE, REVOCATION, SALE, recipes
from tests.shops.helpers import CENTRE, bring, by_shop, contact, limited, sender_id, shop_of, upload, write_to
from tests.support.browser import PASSWORD
from tests.support.forms import Page
from tests.support.records import RECORDS, low_score, photo
from tests.support.shop import ago, phone, work
from tests.support.thorough import first_of

MARKER = "Zqmarca"
A, B = "1", "2"
SHARED_CUSTOMER = 7
ROLES = first_of(["administrator", "staff"])  # A viewer's pages are among the administrator's.
OF_THE_CHAIN = ("agents", "connections", "organizations", "senders", "templates")
"""But for the columns that sending moves, and the name of shop B."""
FILTERS = (f"?shop={A}", f"?shop={B}&q=zq&after=0&days=365", f"?q={phone(101)[3:]}&state=failed", "?list=all")
FILTERS += ("?expiry_from=2031-01-01&expiry_to=2031-12-31", "?expiry_from=2033-01-01&history=1", "?consent=opted_out")


def sell(chain, shop, word, who, kind=SALE, number=0, born=None, **changes):
    name = "Carla Duas Lojas" if who == SHARED_CUSTOMER else f"{word} Cliente"
    person = {"customer.name": name, "customer.birth_date": born, "order.items.0.description": f"Lente {word}"}
    order = f"{word}-{who}-{number}"
    chain.send(kind, who, order, person | changes, EMP_ID=shop, occurred_at=ago(days=10 if kind == RELEASE else 0))
    return chain.all(Order, Order.rb_id == order)[-1]


def fill(chain, shop, word, first):
    """Gives the shop one of everything. Returns a record of its own for each URL argument."""
    number = shop_of(chain, shop).sender.name
    manager = limited(chain, "administrator", [shop], f"{word} Gerente {first}")
    colleague = limited(chain, "viewer", [shop], f"{word} Colega")
    chain.provision(automations=[by_shop(SALE, f"Só {word}", DAY, name=f"Da {word} {first}", companies=[shop])])
    sell(chain, shop, word, SHARED_CUSTOMER, number=first)
    write_to(chain, number, f"Pergunta {word}", SHARED_CUSTOMER)
    manager.post(f"/contacts/{contact(chain, SHARED_CUSTOMER).id}/consent", kind="grant", note=f"Nota {word}")
    shared = f"/contacts/{contact(chain, SHARED_CUSTOMER).id}"
    manager.post(f"{shared}/notes", text=f"Anotação {word}")
    manager.post(f"{shared}/prescriptions/new", expires_on=f"{2030 + first // 100}-05-01")
    for who, state, reason in ((first + 2, "failed", "refused"), (first + 3, "unknown", "maybe_sent")):
        sell(chain, shop, word, who)
        its = update(Send).where(Send.contact_id == contact(chain, who).id, Send.started_at.is_not(None))
        chain.db.execute(its.values(state=state, reason=reason))
        chain.db.commit()
    sell(chain, shop, word, first + 4, DELIVERY, **recipes(None))
    sell(chain, shop, word, first + 5, born="1990-10-20")
    sell(chain, shop, word, first + 5, number=1)
    write_to(chain, number, "SAIR", first + 5)
    answered = write_to(chain, number, f"Desconhecido {word}", first + 6)
    manager.post(f"/replies/{answered.id}", text=f"Resposta {word}")
    twins = "".join(f"{word} {name};{phone(first + 7)};;S;\n" for name in ("Um", "Dois"))
    bring(manager, f"{twins}{word} Errado;123;;S;\n", company_id=shop, name=f"{word}.csv")
    chain.send(SALE, first + 7, f"{word}-bloqueado-{first}", {"customer.name": f"{word} Três"}, EMP_ID=shop)
    blocked = chain.all(Event)[-1]
    assert blocked.state == "blocked"
    chain.send(REVOCATION, f"{word}{first}", EMP_ID=shop)
    revocation = chain.all(ConsentEntry)[-1]
    order = sell(chain, shop, word, first + 1, RELEASE, born="1990-12-01")
    manager.post(f"/contacts/{order.contact_id}/tags", tags=word)
    manager.post(f"/contacts/{order.contact_id}/notes", text=f"Anotação {word}")
    manager.post(f"/contacts/{order.contact_id}/prescriptions/new", expires_on="2028-05-01")
    reply = write_to(chain, number, f"Dúvida {word}", first + 1)
    typed = PhoneMessageEvent(f"{word}{first}", phone(first + 6), None, Content.TEXT, f"Do celular {word}")
    phone_messages.note(chain.db, reply.sender, typed)
    manager.post(
        f"/calls/orders/{chain.all(Order, Order.rb_id == f'{word}-{first + 2}-0')[0].id}",
        outcome="no_answer",
        note=word,
    )
    question = chain.all(Send, Send.contact_id == order.contact_id, Send.started_at.is_not(None))[0]
    upload(manager, f"{word} Novo;{phone(first + 8)};;S;{word}@example.com\n", company_id=shop, name=f"{word} 2.csv")
    automation_id, audience = chain.all(Automation)[-1].id, {"companies": [shop], "tags_any": [word]}
    offer = by_shop(CAMPAIGN, f"Oferta {word}", DAY, name=f"Campanha {word} {first}", companies=[shop])
    chain.provision(automations=[offer | {"audience": audience}])
    return {
        "affiliation_id": colleague.id,
        "automation_id": automation_id,
        "call_id": chain.all(Call)[-1].id,
        "campaign_id": chain.all(Campaign)[-1].id,
        "contact_id": order.contact_id,
        "entry_id": revocation.id,
        "event_id": blocked.id,
        "import_id": chain.all(Import)[-2].id,
        "media_id": photo(chain, reply),
        "note_id": chain.all(Note)[-1].id,
        "notification_id": chain.all(Notification, Notification.notifiable_id == manager.id)[-1].id,
        "order_id": order.id,
        "other_id": contact(chain, first + 4).id,
        "prescription_id": chain.all(Prescription)[-1].id,
        "reply_id": reply.id,
        "score_id": low_score(chain, question),
        "send_id": chain.all(Send, Send.state == "unknown")[-1].id,
        "sender_id": sender_id(chain, number),
        "shop_id": shop_of(chain, shop).id,
        "thread_id": chain.all(Thread)[-1].id,
    }


@pytest.fixture
def chain(new_chain, smtp):
    marked = {
        "name": f"Loja {MARKER}",
        "sender": MARKER,
        "address": MARKER,
        "review_url": f"https://example.com/{MARKER}",
    }
    told = "{nome}: {rb.order_number} em {loja}, {endereco}"
    chain = new_chain(
        *(by_shop(trigger, told) for trigger in (SALE, RELEASE, PRESCRIPTION)),
        by_shop(BIRTHDAY, "Parabéns, {nome}", 600),
        centre=CENTRE | marked,
    )
    chain.provision(users=[{"email": f"eva@{chain.slug}.example.com", "name": "Eva Luz", "role": "administrator"}])
    chain.member("administrator")
    chain.ours = fill(chain, B, "Nossa", 200)
    chain.theirs = fill(chain, A, MARKER, 100)
    chain.ours |= {name: build(chain) for name, build in RECORDS.items() if name not in chain.ours}
    return chain


def routes(app, method, records):
    """Each route's endpoint, arguments and path. A person's own account is no shop's."""
    with app.test_request_context():
        return [
            (
                route.endpoint,
                route.arguments,
                url_for(route.endpoint, **{name: records[name] for name in route.arguments}),
            )
            for route in app.url_map.iter_rules()
            if method in route.methods and rule_of(route.endpoint).needs_user
            if route.endpoint != "accounts.logout" and not route.endpoint.startswith("security.")
        ]


def read_all(app, chain, visitor, filters=FILTERS):
    """Every page and download, under each filter, and every page that one of them links to."""
    shared = chain.ours | {"contact_id": contact(chain, SHARED_CUSTOMER).id}
    paths = {path for records in (chain.ours, shared) for *_, path in routes(app, "GET", records)}
    pages = {}

    def fetch(path):
        reply = visitor.client.get(path, headers={"X-Requested-With": "fetch"})  # So that no filter is remembered.
        assert reply.status_code < 500, path
        pages[path] = (
            reply.status_code,
            re.sub(r'(csrf.token|form_stamp)" \w+="[^"]+"', "", reply.data.decode(errors="replace")),
        )

    for path in sorted(paths):
        fetch(path)
        for query in filters if pages[path][0] == 200 and not re.search(r"\d", path) else ():
            fetch(path + query)
    links = {
        link for path, (_, html) in pages.items() for link in Page(path, html).links if re.fullmatch(r"/[\w/]+", link)
    }
    for path in sorted(links - pages.keys()):
        fetch(path)
        assert pages[path][0] in (200, 302), f"A page links to {path}"
    return pages


@pytest.mark.parametrize("role", ROLES)
def test_no_page_count_or_download_shows_the_other_shop(app, chain, role):
    visitor = limited(chain, role)
    before = read_all(app, chain, visitor)
    assert [path for path, (_, html) in before.items() if MARKER.lower() in html.lower()] == []
    assert sum("Nossa" in html for _, html in before.values()) > 50

    fill(chain, A, MARKER, 300)
    assert [path for path, page in read_all(app, chain, visitor).items() if page != before.get(path)] == []

    unlimited = (chain.admin.client.get(path) for *_, path in routes(app, "GET", chain.ours | chain.theirs))
    assert sum(MARKER.encode() in page.data for page in unlimited) > 35, "the marker is there to be seen"


def rows_beyond_b(chain):
    """All that holds the marker, is shop A's or is the chain's. The customer of both shops is B's too."""
    found = set()
    for name in Base.metadata.tables:
        stable = "to_jsonb(t) - 'next_send_at'" + (" #- '{companies,2}'" if name == "connections" else "")
        beyond = f"t::text ILIKE '%{MARKER}%' OR to_jsonb(t) @> '{{\"company_id\": \"{A}\"}}'"
        beyond += " OR to_jsonb(t) -> 'company_ids' IN ('[]', '[\"1\"]')"
        if name == "contacts":  # Tagging all of B's contacts rightly reaches the one who is A's too.
            untagged = f"{stable} - 'tags' #- '{{observed,tags}}'"
            stable = f"CASE WHEN '{B}' = ANY (company_ids) THEN {untagged} ELSE {stable} END"
        if name == "steps":
            beyond = f"automation_id IN (SELECT id FROM automations WHERE company_ids <> '{{{B}}}')"
        if name != "tallies":  # The worker folds them.
            query = f"SELECT ({stable})::text FROM {name} t WHERE {'true' if name in OF_THE_CHAIN else beyond}"
            if name == "templates":  # B may submit its own messages to the chain's account.
                query += " AND name NOT LIKE 'jornadas_da_nossa%'"
            found |= {(name, row) for row in chain.db.scalars(text(query))}
    chain.db.commit()
    return found


@pytest.mark.parametrize("role", ROLES)
def test_no_post_changes_the_other_shop_or_the_chain(app, chain, role):
    visitor = limited(chain, role)
    work()
    before, token = rows_beyond_b(chain), {"csrf_token": visitor.token}
    pushy = {"confirmed": "yes", "went": "yes", "kind": "revocation", "text": "Oi", "name": "Nome", "tags": "x"}
    pushy |= {"current_password": PASSWORD, "email": "nova@example.com", "phone": phone(999), "contact": "new"}

    for method, name in itertools.product(("GET", "POST"), chain.theirs):
        for endpoint, arguments, path in routes(app, method, chain.ours | {name: chain.theirs[name]}):
            if name in arguments:
                reply = visitor.client.open(path, method=method, data=token | pushy)
                assert reply.status_code in (403, 404), (endpoint, method, name)

    # Each form of their own pages: aimed at the other shop, at every shop, and as it stands.
    forms = [form for path, (_, html) in read_all(app, chain, visitor, ()).items() for form in Page(path, html).forms]
    posts = {
        form.action: {name: each.values for name, each in form.controls.items()}
        for form in forms
        if form.method == "POST"
    }
    posts |= {path: {} for *_, path in routes(app, "POST", chain.ours) if path not in posts}
    theirs = {"company_id": A, "company_ids": [A, B], "shop": A, "sender_id": chain.theirs["sender_id"]}
    # What the customer of both shops says at B's counter rightly holds at A's.
    skipped = rf"/(contacts|replies/simulate)\b.*/{contact(chain, SHARED_CUSTOMER).id}\b|/language|/logout|/security"
    for path, fields in posts.items():
        if not re.match(skipped, path):
            for changes in (theirs, {"company_id": "", "company_ids": []}, {}):
                filled = pushy | {name: value for name, value in fields.items() if any(value) and name != "form_stamp"}
                reply = visitor.client.post(path, data=token | filled | changes)
                assert reply.status_code < 500 and MARKER not in reply.text, path
    work()
    assert len(posts) > 60 and chain.all(AuditEntry, AuditEntry.affiliation_id == visitor.id)
    assert rows_beyond_b(chain) ^ before == set()


def test_every_table_has_a_rule_or_is_meant_for_the_chain_alone(app):
    assert Base.metadata.tables.keys() - RULES.keys() - SHARED == {
        *("backups", "restores"),
        *("audit_entries", "email_delivery_attempts", "email_messages", "notice_occasions", "private_mail"),
        *("bulk_changes", "early_receipts", "refused_requests", "seen_cases", "unfinished_erasures"),
        *("sender_observations", "stored_figures"),
        *("charge_counts", "charges", "number_reports", "price_lists", "reach_bounds", "restriction_ends"),
    }
    assert RULES.keys() | SHARED <= Base.metadata.tables.keys()
