import re
from datetime import timedelta

import pytest

from portal.audit.models import AuditEntry
from portal.emails.rules import Purpose
from tests.support.browser import Visitor, words
from tests.support.shop import work


def listed(visitor, query=""):
    return set(re.findall(r'href="/emails/\d+">([^<]+)<', visitor.get(f"/emails?{query}").text))


def test_each_administrator_reads_only_their_scope(shop, new_shop, reserve):
    other = new_shop()
    mails = {
        "staff": reserve(subject="staff", affiliation_types=["staff"], campus_ids=[shop.id]),
        "admin": reserve(subject="admin", affiliation_types=["administrator"], campus_ids=[shop.id]),
        "notice": reserve(
            subject="notice", purpose=Purpose.NOTIFICATION, affiliation_types=["administrator"], campus_ids=[shop.id]
        ),
        "both": reserve(subject="both", affiliation_types=["administrator"], campus_ids=[shop.id, other.id]),
        "system": reserve(subject="system", affiliation_types=["staff", "system_administrator"], campus_ids=[shop.id]),
    }
    readers = [
        (shop.admin, {"staff", "admin", "notice"}),
        (other.admin, set()),
        (shop.member("system_administrator"), {"admin", "both", "system"}),
    ]
    for reader, expected in readers:
        assert listed(reader) == expected
        for subject, attempt in mails.items():
            for suffix in ("", "/content"):
                reader.get(f"/emails/{attempt.email_message_id}{suffix}", status=200 if subject in expected else 404)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("", {"first", "second"}),
        ("status=sent", {"first"}),
        ("status=failed", {"second"}),
        ("purpose=new_affiliation", {"second"}),
        ("recipient=RUI", {"second"}),
        ("recipient=%25", set()),
        ("since=2026-10-21", {"second"}),
        ("until=2026-10-20", {"first"}),
        ("user=7", {"first"}),
        ("affiliation=80", {"second"}),
    ],
)
def test_filters_judge_by_the_latest_attempt_and_the_affected_record(shop, reserve, smtp, clock, query, expected):
    smtp.script.extend(["defer", None, "refuse"])
    reserve(subject="first", user_id=7, affiliation_ids=[70], campus_ids=[shop.id])
    work()
    clock.shift(timedelta(days=1))
    reserve("rui@example.com", "second", Purpose.NEW_AFFILIATION, user_id=8, affiliation_ids=[80], campus_ids=[shop.id])
    work()
    assert listed(shop.admin, query) == expected


def test_the_detail_isolates_the_content_shows_every_attempt_and_is_audited(shop, reserve, smtp, clock):
    smtp.script.append("defer")
    attempt = reserve(campus_ids=[shop.id])
    for _ in range(2):
        work()
        clock.shift(timedelta(minutes=5))
    path = f"/emails/{attempt.email_message_id}"
    page = shop.admin.get(path)
    assert "pediu para tentar mais tarde" in words(page) and "O servidor de e-mail aceitou" in words(page)
    assert re.search(r"<iframe[^>]* sandbox ", page.text) and "<form" not in page.text.partition("<main")[2]
    assert attempt.delivery_key.hex not in page.text.replace("-", "")
    policy = shop.admin.get(f"{path}/content").headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "sandbox" in policy and "script" not in policy
    assert [entry.action for entry in shop.all(AuditEntry)[-2:]] == ["email.read", "email.content_read"]
    assert "Leu um e-mail" in words(shop.admin.get("/audit?action=email.read")).partition("Registro afetado")[2]


def test_the_pages_say_when_mail_is_only_kept(shop, configure):
    assert "não são entregues" not in words(shop.admin.get("/emails"))
    configure(JORNADAS_CAPTURED_MAIL_DIR="mail")
    for page in (
        shop.admin.get("/emails"),
        shop.admin.post("/people/new", email="eva@example.com", name="Eva", role="staff"),
        Visitor(shop.app).get("/password/forgot"),
    ):
        assert "não são entregues" in words(page)
