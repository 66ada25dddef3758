import uuid

import pytest

from portal.emails import service
from portal.emails.compose import compose
from portal.emails.rules import Purpose, Scope


@pytest.fixture
def reserve(db, clock):
    def request(to="eva@example.com", subject="Olá", purpose=Purpose.ACCOUNT_CREATED, key=None, **scope):
        scope = {"user_id": None, "affiliation_ids": [], "affiliation_types": [], "campus_ids": []} | scope
        content = compose("test", subject, "Conteúdo.")
        return service.request_delivery(db, service.Delivery(key or uuid.uuid4(), purpose, to, content, Scope(**scope)))

    return request
