"""A proxy that ends TLS, replaces the Host header and appends to X-Forwarded-For."""

import re

import pytest
from sqlalchemy import select

from portal.accounts.models import SignInFailure
from portal.app import create_app

PUBLIC = "https://portal.example.com"


def try_to_sign_in(referrer, forwarded_for="203.0.113.7"):
    client = create_app().test_client()
    proxied = {"X-Forwarded-Proto": "https", "X-Forwarded-For": forwarded_for, "Referer": referrer}
    page = client.get("/login", base_url="http://web:8000", headers=proxied)
    token = re.search(r'name="csrf-token" content="([^"]+)"', page.text)[1]
    form = {"csrf_token": token, "email": "ana@example.com", "password": "not the password"}
    return client.post("/login", base_url="http://web:8000", headers=proxied, data=form)


@pytest.mark.parametrize(("proxies", "address"), [(0, "127.0.0.1"), (1, "203.0.113.7"), (2, "198.51.100.2")])
def test_a_form_passes_and_counts_against_the_address_that_the_trusted_proxies_saw(db, configure, proxies, address):
    configure(CRM_BACKEND_PUBLIC_URL=PUBLIC, JORNADAS_TRUSTED_PROXIES=proxies)
    try_to_sign_in(f"{PUBLIC}/login", "192.0.2.1, 198.51.100.2, 203.0.113.7")
    assert db.scalars(select(SignInFailure.address)).all() == [address]


def test_a_form_from_another_site_is_refused(db, configure):
    configure(CRM_BACKEND_PUBLIC_URL=PUBLIC, JORNADAS_TRUSTED_PROXIES=1)
    assert try_to_sign_in("https://elsewhere.example.com/").status_code == 400
    assert db.scalars(select(SignInFailure)).all() == []
