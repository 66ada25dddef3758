"""What Meta and Evolution API say on the wire: their answers to calls, and their webhooks."""

import hmac
import json
import time
from collections.abc import Mapping
from typing import Any

from drill import chains
from drill.chains import EVOLUTION, META, PROVIDER_OF
from drill.evidence import Conduct

Reply = tuple[int, Any] | None
"""A status and a body, or None to drop the connection."""
BAD_GATEWAY = 502, "Bad Gateway"
_NOT_ON_WHATSAPP = 131026


class Protocol:
    failures: Mapping[Conduct, Reply] = {
        Conduct.DELIVER_AND_DROP: None,
        Conduct.DELIVER_AND_FAIL: BAD_GATEWAY,
        Conduct.DROP: None,
    }
    unauthorized: Reply
    receipts_name_their_call = False

    def is_authorized(self, number: str, headers: Any) -> bool:
        raise NotImplementedError

    def state(self, path: str) -> Any:
        """The answer of a healthy number to any question."""
        raise NotImplementedError

    def read(self, message: Any) -> tuple[str, str]:
        """The phone and the text."""
        raise NotImplementedError

    def accepted(self, message_id: str) -> Reply:
        raise NotImplementedError

    def receipt(self, number: str, message: Any, message_id: str, status: str) -> bytes:
        raise NotImplementedError

    def customer_wrote(self, number: str, message_id: str, phone: str, text: str, at: int) -> bytes:
        raise NotImplementedError

    def proof(self, number: str, body: bytes) -> dict[str, str]:
        raise NotImplementedError


class Meta(Protocol):
    receipts_name_their_call = True
    unauthorized = 401, {"error": {"code": 190}}
    failures = {
        **Protocol.failures,
        Conduct.NO_SUCH_NUMBER: (400, {"error": {"code": _NOT_ON_WHATSAPP}}),
        Conduct.DISCONNECTED: unauthorized,
        Conduct.OUT_OF_SERVICE: (503, {"error": {"code": 131016}}),
    }

    def is_authorized(self, number: str, headers: Any) -> bool:
        return bool(headers["Authorization"] == f"Bearer {chains.secret(number, 'token')}")

    def state(self, path: str) -> Any:
        if path.endswith("/message_templates"):
            about = {"name": chains.TEMPLATE, "language": "pt_BR", "status": "APPROVED", "category": "UTILITY"}
            return {"data": [about | {"components": [{"type": "BODY", "text": chains.TEMPLATE_BODY}]}]}
        return {"health_status": {"can_send_message": "AVAILABLE"}, "quality_rating": "GREEN"}

    def read(self, message: Any) -> tuple[str, str]:
        match message:
            case {"template": {"name": chains.TEMPLATE, "components": [{"parameters": [{"text": blank}]}]}}:
                return message["to"], chains.TEMPLATE_BODY.replace("{{1}}", blank)
        return message["to"], json.dumps(message)

    def accepted(self, message_id: str) -> Reply:
        return 200, {"messages": [{"id": message_id}]}

    def receipt(self, number: str, message: Any, message_id: str, status: str) -> bytes:
        receipt = {
            "id": message_id,
            "status": status,
            "timestamp": str(int(time.time())),
            "recipient_id": message["to"].removeprefix("+"),
            "biz_opaque_callback_data": message["biz_opaque_callback_data"],
            "errors": [{"code": _NOT_ON_WHATSAPP}] if status == "failed" else [],
        }
        return self._change(number, statuses=[receipt])

    def customer_wrote(self, number: str, message_id: str, phone: str, text: str, at: int) -> bytes:
        said = {"id": message_id, "from": phone.removeprefix("+"), "timestamp": str(at)}
        return self._change(number, messages=[said | {"type": "text", "text": {"body": text}}])

    def proof(self, number: str, body: bytes) -> dict[str, str]:
        signature = hmac.digest(chains.secret(number, "hook").encode(), body, "sha256").hex()
        return {"X-Hub-Signature-256": f"sha256={signature}"}

    def _change(self, number: str, **items: list[Any]) -> bytes:
        change = {"field": "messages", "value": {"metadata": {"phone_number_id": number}, **items}}
        entry = {"id": number, "changes": [change]}
        return json.dumps({"object": "whatsapp_business_account", "entry": [entry]}).encode()


class Evolution(Protocol):
    unauthorized = 401, {"error": "Unauthorized"}
    failures = {
        **Protocol.failures,
        Conduct.NO_SUCH_NUMBER: (400, {"response": {"message": [{"exists": False}]}}),
        Conduct.DISCONNECTED: (500, {"response": {"message": "Connection Closed"}}),
        Conduct.OUT_OF_SERVICE: (429, {"error": "Too Many Requests"}),
    }

    def is_authorized(self, number: str, headers: Any) -> bool:
        return bool(headers["apikey"] == chains.secret(number, "token"))

    def state(self, path: str) -> Any:
        return {"instance": {"state": "open"}}

    def read(self, message: Any) -> tuple[str, str]:
        return f"+{message['number']}", message["text"]

    def accepted(self, message_id: str) -> Reply:
        return 201, {"key": {"id": message_id}}

    def receipt(self, number: str, message: Any, message_id: str, status: str) -> bytes:
        code = {"delivered": "DELIVERY_ACK", "read": "READ", "failed": "ERROR"}[status]
        data = {"keyId": message_id, "remoteJid": f"{message['number']}@s.whatsapp.net", "fromMe": True, "status": code}
        return json.dumps({"event": "messages.update", "instance": number, "data": data}).encode()

    def customer_wrote(self, number: str, message_id: str, phone: str, text: str, at: int) -> bytes:
        key = {"id": message_id, "remoteJid": f"{phone.removeprefix('+')}@s.whatsapp.net", "fromMe": False}
        data = {"key": key, "message": {"conversation": text}, "messageTimestamp": at}
        return json.dumps({"event": "messages.upsert", "instance": number, "data": data}).encode()

    def proof(self, number: str, body: bytes) -> dict[str, str]:
        return {"X-Hook-Secret": chains.secret(number, "hook")}


_PROTOCOLS = {META: Meta(), EVOLUTION: Evolution()}


def protocol_of(number: str) -> Protocol:
    return _PROTOCOLS[PROVIDER_OF[number]]
