"""Reading requests to stop, against the model-labelled table in `replies.txt`."""

from pathlib import Path

import pytest

from portal.providers.events import Content
from portal.whatsapp_inbound.rules import may_ask_to_stop, wish_in
from portal.whatsapp_inbound.stop_requests import read


def rows():
    """Each reply, the reading that it deserves, and the one that the rules give."""
    for section in Path(__file__).with_name("replies.txt").read_text().split("\n[")[1:]:
        heading, *replies = filter(None, section.splitlines())
        label, _, given = heading.rstrip("]").partition(", read as ")
        yield from ((text, label, given or label) for text in replies)


TABLE = list(rows())
NEAR_MISSES = [text for text, label, _ in TABLE if label in ("doubtful", "nothing")]
REQUESTS = [text for text, *_ in TABLE if text not in NEAR_MISSES]


def test_each_reply_gets_its_reading():
    assert [(text, read(text)) for text, _, given in TABLE if read(text) != given] == []


@pytest.mark.parametrize("dressed", ["{}", "Bom dia! {}", "{}, por favor", "oi {} obrigada 🙏"])
def test_no_near_miss_opts_anybody_out(dressed):
    assert len(NEAR_MISSES) >= len(REQUESTS) >= 125
    assert [text for text in NEAR_MISSES if wish_in(Content.TEXT, dressed.format(text))] == []


@pytest.mark.parametrize("dressed", ["{}", "Bom dia! {}", "{}, por favor", "oi {} obrigada 🙏"])
def test_no_request_goes_unnoticed(dressed):
    assert [text for text in REQUESTS if read(dressed.format(text).upper()) == "nothing"] == []


def test_a_button_says_its_payload_and_leaves_no_doubt():
    assert wish_in(Content.TEXT, "Não quero mais receber", "pedido_nao") is None
    assert wish_in(Content.TEXT, "Não", "nao_quero_mais_receber") == "opt_out"
    assert not may_ask_to_stop("Cancelar", "Cancelar")


@pytest.mark.parametrize("repeated", ["quero mais ", "mandar as essas ", "a", " ", "por ", "como a b ", "da lista "])
def test_a_text_far_past_whatsapps_limit_is_read_to_its_end(repeated):
    assert read(f"{repeated * (100_000 // len(repeated))}. Chega") == "doubtful"
