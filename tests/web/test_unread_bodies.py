import io

import pytest

from portal.rb_events.rules import MAX_BODY_BYTES
from portal.web import unread_bodies

JSON = "application/json"


def post(client, path, size, content_type, chunked):
    framing = {"CONTENT_LENGTH": "", "HTTP_TRANSFER_ENCODING": "chunked"} if chunked else {}
    reply = client.post(
        path,
        input_stream=io.BytesIO(b" " * size),
        content_type=content_type,
        environ_overrides={"wsgi.input_terminated": True} | framing,
    )
    return reply.status_code, reply.headers.get("Connection")


@pytest.mark.parametrize("chunked", [False, True], ids=["declared", "chunked"])
@pytest.mark.parametrize(
    ("size", "content_type", "answer"),
    [
        (10, JSON, (401, None)),
        (MAX_BODY_BYTES, JSON, (401, None)),
        (10, "text/plain", (415, "close")),
        (2 * MAX_BODY_BYTES, JSON, (413, "close")),
    ],
)
def test_the_webhook_closes_only_a_connection_whose_body_it_left_unread(app, shop, size, content_type, chunked, answer):
    assert post(app.test_client(), shop.webhook, size, content_type, chunked) == answer


@pytest.mark.parametrize(
    ("size", "content_type", "answer"),
    [
        (0, JSON, (400, None)),
        (10, "application/x-www-form-urlencoded", (400, None)),
        (10, JSON, (400, "close")),
        (2 * MAX_BODY_BYTES, "application/x-www-form-urlencoded", (413, "close")),
    ],
)
def test_a_page_does_the_same(app, size, content_type, answer):
    assert post(app.test_client(), "/login", size, content_type, chunked=False) == answer


@pytest.mark.parametrize(("size", "discarded"), [(100_000, 100_000), (1_000_000, 2**17)])
def test_the_rest_of_a_body_is_discarded_after_the_answer_and_up_to_a_limit(app, monkeypatch, size, discarded):
    monkeypatch.setattr(unread_bodies, "MOST_DISCARDED", 2**17)
    body = io.BytesIO(b" " * size)
    with app.test_client().post("/login", input_stream=body, content_type=JSON) as reply:
        assert (reply.status_code, body.tell()) == (400, 0)
    assert body.tell() == discarded
