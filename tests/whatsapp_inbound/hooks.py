"""The providers' side of their webhooks."""

import hashlib
import hmac
import json
import time
import uuid

from portal.senders.models import Sender
from tests.support.providers import API_KEY
from tests.support.shop import HOOK_SECRET, Shop

MARINA = "5541999990001"
THANKS = {"name": "obrigado", "language": "pt_BR", "parameters": ["{nome}", "{rb.order_number}"]}


def thanks_by_template():
    return Shop.automation("venda_convertida", steps=[{"offset_minutes": 0, "template": THANKS}])


def post(shop, body, secret=HOOK_SECRET, status=200):
    """To the shop's first sender, with the proof that its provider would give."""
    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    sender = shop.all(Sender)[0]
    signature = "sha256=" + hmac.new(secret.encode(), raw, hashlib.sha256).hexdigest()
    headers = {"X-Hub-Signature-256": signature} if sender.provider == "meta" else {"X-Hook-Secret": secret}
    answer = shop.app.test_client().post(sender.webhook_url, data=raw, headers=headers)
    assert answer.status_code == status, answer.text


def change(number_id="700200", field="messages", **value):
    return {"field": field, "value": {"metadata": {"phone_number_id": number_id}, **value}}


def batch(*changes):
    return {"entry": [{"id": "900100", "changes": list(changes)}]}


def about_account(field, age=0, **value):
    return {"entry": [{"id": "900100", "time": int(time.time()) - age, "changes": [{"field": field, "value": value}]}]}


def meta_status(attempt_id, status, code=None, message_id="wamid.1", **more):
    item = {"id": message_id, "status": status, "biz_opaque_callback_data": str(attempt_id), **more}
    return batch(change(statuses=[item | {"errors": [{"code": code}]} if code else item]))


def meta_message(text="Oi", number=MARINA, **more):
    item = {"id": uuid.uuid4().hex, "from": number, "timestamp": str(int(time.time()))}
    return item | {"type": "text", "text": {"body": text}} | more


def number_change(number=MARINA, kind="user_changed_number", **system):
    return meta_message(number=number, type="system", text=None, system={"type": kind, **system})


def edited(message_id, text):
    """Evolution's notice of an edit. The key is as the editor's phone sees it: their own message, to the shop."""
    key = {"id": message_id, "remoteJid": "554130000000@s.whatsapp.net", "fromMe": True}
    data = {"key": key, "type": "MESSAGE_EDIT", "editedMessage": {"conversation": text}}
    return {"event": "messages.edited", "data": data | {"timestampMs": str(int(time.time() * 1000))}}


def update(message_id, status, **more):
    return {"event": "messages.update", "data": {"keyId": message_id, "fromMe": True, "status": status, **more}}


def upsert(text="Oi", jid=f"{MARINA}@s.whatsapp.net", age=0, message=None, **key):
    data = {
        "key": {"id": uuid.uuid4().hex, "remoteJid": jid, "fromMe": False, **key},
        "message": message or {"conversation": text},
        "messageTimestamp": int(time.time()) - age,
    }
    return {"event": "messages.upsert", "apikey": API_KEY, "data": data}
