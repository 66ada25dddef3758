"""A stand-in for Evolution API 2.3, which refuses what that server refuses, in its shapes."""

import base64
import binascii
import re
import secrets
import uuid
from dataclasses import dataclass, field
from http import HTTPStatus
from random import Random
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx

from tests.support.providers import API_KEY, StandIn

GLOBAL_KEY = "stand-in-global-key"
SHOPS_PHONE = "554130000000"
INTEGRATIONS = ("WHATSAPP-BAILEYS", "WHATSAPP-BUSINESS", "EVOLUTION")
EVENTS = (
    *("QRCODE_UPDATED", "CONNECTION_UPDATE", "SEND_MESSAGE", "CALL"),
    *("MESSAGES_SET", "MESSAGES_UPSERT", "MESSAGES_EDITED", "MESSAGES_UPDATE", "MESSAGES_DELETE"),
)
"""Some of those that the server knows."""


class Refusal(Exception):  # noqa: N818
    def __init__(self, status, message):
        self.reply = status, {"status": status, "error": HTTPStatus(status).phrase, "response": {"message": message}}


@dataclass
class Instance:
    token: str = API_KEY
    state: str = "open"
    integration: str | None = "WHATSAPP-BAILEYS"
    """None for a server that keeps `fetchInstances` from an instance's token."""
    webhook: dict | None = None
    owner: str | None = SHOPS_PHONE
    number: str | None = None
    """The phone for which the session makes codes to type."""
    qr: dict = field(default_factory=lambda: {"count": 0})


def _of_first_instance(name):
    return property(
        lambda self: getattr(self.instances["loja1"], name),
        lambda self, value: setattr(self.instances["loja1"], name, value),
    )


class FakeEvolution(StandIn):
    """Starts with one paired instance, `loja1`. It posts no webhook until `report_to` says how."""

    state, integration, webhook = map(_of_first_instance, ("state", "integration", "webhook"))

    def __init__(self):
        super().__init__()
        self.instances, self.accepted, self.scripts_checks = {"loja1": Instance()}, {}, False
        self.qr_limit, self.makes_code_at_once = 30, True
        self.inbound, self.read = {}, []  # Customers' files by message id; the keys marked as read.
        self._post, self._unreceipted = None, []

    def follows_script(self, request):
        if "/fetchInstances" in request.path or "/markMessageAsRead/" in request.path:
            return False
        return self.scripts_checks or "/connectionState/" not in request.path

    @property
    def texts(self):
        """The text or caption of each send that was asked for, accepted or not."""
        sends = (request.body for request in self.requests if request.path.startswith("/message/send"))
        return [body.get("text", body.get("caption")) for body in sends]

    # What happens on WhatsApp's side.

    def report_to(self, portal):
        """Posts webhooks to a Flask application, or over HTTP to the portal at that address and no other."""

        def post(url, **request):
            if not isinstance(portal, str):
                return portal.test_client().post(url, **request)
            assert url.startswith(f"{portal}/"), url
            return httpx.post(url, **request, trust_env=False, timeout=60)

        self._post = post

    def next_code(self, name="loja1"):
        """Replaces the QR code, as every 45 seconds, or gives up at the limit."""
        instance = self.instances[name]
        assert instance.state == "connecting"
        if instance.qr["count"] == self.qr_limit:
            self._report(name, "connection.update", {"state": "refused", "statusReason": 428})
            instance.state, instance.qr = "close", {"count": 0}
            return
        instance.qr = {
            "pairingCode": secrets.token_hex(4).upper() if instance.number else None,
            "code": "2@" + ",".join(base64.b64encode(secrets.token_bytes(size)).decode() for size in (60, 32, 32, 32)),
            "base64": "data:image/png;base64,iVBORw0KGgo=",
            "count": instance.qr["count"] + 1,
        }

    def scan(self, name="loja1", phone=SHOPS_PHONE):
        instance = self.instances[name]
        assert instance.state == "connecting" and instance.qr.get("code"), "there is no code to scan"
        instance.owner = phone
        self._change(name, "open", 200)

    def lose(self, name="loja1"):
        """The phone unlinks the instance."""
        self._change(name, "close", 401)

    def send_receipts(self, seed):
        """Posts the receipts of all that was accepted since the last call: each twice, in any order."""
        statuses = ("SERVER_ACK", "DELIVERY_ACK", "READ") * 2
        receipts = [(name, key, status) for name, key in self._unreceipted for status in statuses]
        self._unreceipted = []
        Random(seed).shuffle(receipts)
        for name, key, status in receipts:
            data = {"keyId": key["id"], "remoteJid": key["remoteJid"], "fromMe": True, "status": status}
            self._report(name, "messages.update", data | {"messageId": uuid.uuid4().hex})

    def _change(self, name, state, reason):
        self.instances[name].state = state
        self._report(name, "connection.update", {"instance": name, "state": state, "statusReason": reason})

    def _report(self, name, event, data):
        instance = self.instances[name]
        webhook = instance.webhook
        if self._post and webhook and webhook["enabled"] and event.upper().replace(".", "_") in webhook["events"]:
            body = {"event": event, "instance": name, "data": data, "apikey": instance.token}
            answer = self._post(webhook["url"], json=body, headers=webhook["headers"])
            assert answer.status_code == 200, answer.text

    # The API.

    def answer(self, request):
        try:
            return self._route(request)
        except Refusal as refusal:
            return refusal.reply

    def _route(self, request):
        url, key = urlsplit(request.path), request.headers.get("apikey")
        query = dict(parse_qsl(url.query))
        if (request.method, url.path) == ("POST", "/instance/create"):
            return self._create(key, request.body)
        if (request.method, url.path) == ("GET", "/instance/fetchInstances"):
            return self._fetch(key, query.get("instanceName"))
        call, _, name = url.path.rpartition("/")
        handler = {
            "GET /instance/connectionState": self._connection_state,
            "GET /instance/connect": self._connect,
            "DELETE /instance/logout": self._log_out,
            "GET /webhook/find": self._find_webhook,
            "POST /webhook/set": self._set_webhook,
            "POST /chat/getBase64FromMediaMessage": self._give_media,
            "POST /chat/markMessageAsRead": self._mark_read,
            "POST /message/sendText": self._send_text,
            "POST /message/sendMedia": self._send_media,
        }.get(f"{request.method} {call}")
        if handler is None:
            raise Refusal(404, [f"Cannot {request.method} {request.path}"])
        if (name := unquote(name)) not in self.instances:
            raise Refusal(404, [f'The "{name}" instance does not exist'])
        if key not in (GLOBAL_KEY, self.instances[name].token):
            raise Refusal(401, "Unauthorized")
        return handler(name, request.body if request.method == "POST" else query)

    def _create(self, key, body):
        if (name := body.get("instanceName")) in self.instances:
            raise Refusal(403, [f'This name "{name}" is already in use.'])
        if key != GLOBAL_KEY:
            raise Refusal(401, "Unauthorized")
        _validate(body, {"instanceName": str}, {"token": str, "qrcode": bool, "groupsIgnore": bool, "webhook": dict})
        if body.get("integration") not in INTEGRATIONS:
            raise Refusal(400, ["Invalid integration"])
        webhook = _stored_webhook(body["webhook"]) if "webhook" in body else None
        token = body.get("token") or str(uuid.uuid4()).upper()
        instance = self.instances[name] = Instance(token, "close", body["integration"], webhook, owner=None)
        codes = {"qrcode": self._connect(name, body)[1]} if body.get("qrcode") else {}
        return 201, {"instance": {"instanceName": name, "status": instance.state}, "hash": token, **codes}

    def _fetch(self, key, wanted):
        found = [
            {"name": name, "integration": each.integration, "token": each.token}
            | {"connectionStatus": each.state, "ownerJid": each.owner and f"{each.owner}@s.whatsapp.net"}
            for name, each in self.instances.items()
            if wanted in (None, name) and key in (GLOBAL_KEY, each.token) and each.integration
        ]
        if not found and key != GLOBAL_KEY:
            raise Refusal(401, "Unauthorized")
        return 200, found

    def _connection_state(self, name, query):
        return 200, {"instance": {"instanceName": name, "state": self.instances[name].state}}

    def _connect(self, name, query):
        instance = self.instances[name]
        if instance.state == "open":
            return self._connection_state(name, query)
        if instance.state == "close":
            instance.number = query.get("number")
            self._change(name, "connecting", 200)
            if self.makes_code_at_once:
                self.next_code(name)
        elif instance.state != "connecting":
            return 200, {"instance": {"instanceName": name, "status": instance.state}, "qrcode": instance.qr}
        return 200, instance.qr

    def _log_out(self, name, query):
        if self.instances[name].state == "close":
            raise Refusal(400, [f'The "{name}" instance is not connected'])
        self.lose(name)
        return 200, {"status": "SUCCESS", "error": False, "response": {"message": "Instance logged out"}}

    def _find_webhook(self, name, query):
        return 200, self.instances[name].webhook

    def _set_webhook(self, name, body):
        _validate(body, {"webhook": dict})
        self.instances[name].webhook = _stored_webhook(body["webhook"])
        return 201, self.instances[name].webhook

    def _give_media(self, name, body):
        _validate(body, {"message": dict}, {"convertToMp4": bool})
        if (content := self.inbound.get(body["message"]["key"]["id"])) is None:
            raise Refusal(400, ["Message not found"])
        return 201, {"mediaType": "audioMessage", "base64": base64.b64encode(content).decode()}

    def _mark_read(self, name, body):
        _validate(body, {"readMessages": list})
        for key in body["readMessages"]:
            _validate(key, {"id": str, "fromMe": bool, "remoteJid": str})
        self.read += body["readMessages"]
        return 201, {"message": "Read messages", "read": "success"}

    def _send_text(self, name, body):
        _validate(body, {"number": str, "text": str}, {"linkPreview": bool, "delay": int})
        if not body["text"].strip():
            raise Refusal(400, ["Text is required"])
        return self._send(name, body)

    def _send_media(self, name, body):
        _validate(
            body, {"number": str, "mediatype": str}, dict.fromkeys(("media", "caption", "mimetype", "fileName"), str)
        )
        if body["mediatype"] not in ("image", "document", "video", "audio"):
            raise Refusal(400, [["mediatype is not one of enum values: image,document,video,audio"]])
        try:
            content = base64.b64decode(body.get("media", "?"), validate=True)
        except binascii.Error:
            raise Refusal(400, ["Owned media must be a url or base64"]) from None
        if body["mediatype"] == "document" and not body.get("fileName"):
            raise Refusal(400, ["For base64 the file name must be informed."])
        if body["mediatype"] == "image" and not content.startswith((b"\xff\xd8\xff", b"\x89PNG")):
            raise Refusal(500, ["Error: Input buffer contains unsupported image format"])
        return self._send(name, body)

    def _send(self, name, body):
        if self.instances[name].state != "open":
            raise Refusal(500, "Connection Closed")
        jid = f"{body['number']}@s.whatsapp.net"
        if not re.fullmatch(r"[1-9][0-9]{9,14}", body["number"]):  # The server would tidy some of these.
            raise Refusal(400, [{"jid": jid, "exists": False, "number": body["number"]}])
        key = {"id": uuid.uuid4().hex, "remoteJid": jid, "fromMe": True}
        self.accepted[key["id"]] = body
        self._unreceipted.append((name, key))
        return 201, {"key": key, "status": "PENDING"}


def _validate(body, required, optional=None):
    """A schema's errors come as a list inside the list."""
    words = {str: "string", bool: "boolean", int: "integer", dict: "object", list: "array"}
    errors = [f'instance requires property "{name}"' for name in required if name not in body]
    for name, kind in (required | (optional or {})).items():
        if name in body and not isinstance(body[name], kind):
            errors.append(f"{name} is not of a type(s) {words[kind]}")
    if errors:
        raise Refusal(400, [errors])


def _stored_webhook(given):
    _validate(given, {"enabled": bool, "url": str}, {"headers": dict, "byEvents": bool, "base64": bool, "events": list})
    if unknown := [each for each in given.get("events", []) if each not in EVENTS]:
        raise Refusal(400, [[f"webhook.events: {each} is not one of enum values" for each in unknown]])
    webhook = {"enabled": given["enabled"], "url": given["url"], "headers": given.get("headers")}
    webhook |= {"webhookByEvents": given.get("byEvents", False), "webhookBase64": given.get("base64", False)}
    return webhook | {"events": given.get("events") or list(EVENTS)}
