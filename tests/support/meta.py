"""A strict stand-in for Meta's Cloud API: its calls, and the webhooks that it posts."""

import base64
import hmac
import itertools
import json
import random
import re
import time
import uuid
import zlib
from collections import defaultdict
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from tests.support import meta_rules as rules
from tests.support.meta_rules import RefusalError, require, require_keys
from tests.support.providers import API_KEY, StandIn
from tests.support.shop import HOOK_SECRET

APP_ID, NUMBER_ID, WABA_ID = "500300", "700200", "900100"
ACCOUNT = "whatsapp_business_account"
JPEG = b"\xff\xd8\xff"
TEMPLATE_FIELDS = {"id", "name", "language", "status", "category", "components"}
TEMPLATE_FIELDS |= {"parameter_format", "quality_score", "rejected_reason", "previous_category", "correct_category"}
NUMBER_FIELDS = {"id", "display_phone_number", "verified_name", "quality_rating", "throughput", "name_status", "status"}
NUMBER_FIELDS |= {"whatsapp_business_manager_messaging_limit", "health_status", "webhook_configuration"}
WEBHOOK_FIELDS = {"messages", "user_preferences", "calls", "flows", "security", "history", "smb_message_echoes"}
WEBHOOK_FIELDS |= {"account_update", "account_alerts", "account_review_update", "business_capability_update"}
WEBHOOK_FIELDS |= {"phone_number_name_update", "phone_number_quality_update", "template_category_update"}
WEBHOOK_FIELDS |= {f"message_template_{each}_update" for each in ("status", "quality", "components")}


def template(name, text, status="APPROVED", *more):
    return {"name": name, "language": "pt_BR", "status": status, "components": [{"type": "BODY", "text": text}, *more]}


class FakeMeta(StandIn):
    """`script` applies to the calls whose path ends in `scripted`. Templates come one to a page.

    An id that starts with 7 is a number, and one that starts with 9 a business account; any other is unknown.
    `refusals` says why each call was refused. Webhooks go to `callback`, through `client` if one is set.
    """

    def __init__(self):
        super().__init__()
        self.health, self.accepted = "AVAILABLE", {}
        self.entities, self.scripted = [], "/messages"
        self.number = {
            "display_phone_number": "+55 41 3000-0000",
            "verified_name": "Ótica Aurora",
            "quality_rating": "GREEN",
            "whatsapp_business_manager_messaging_limit": "TIER_250",
        }
        self.templates = [
            template("obrigado", "Olá, {{1}}! Obrigado pelo pedido {{2}}."),
            template("pronto", "Olá, {{nome}}! Já separamos {{itens}} para você."),
        ]
        self.created, self.refusals, self.most_templates = [], [], 250
        self.media, self.samples = defaultdict(dict), {}  # Contents: by number and media id; by handle.
        self.inbound, self.read = {}, []  # Customers' files by id, each with what is said of it; ids marked as read.
        self.app_secret, self.client = HOOK_SECRET, None
        self.callback, self.fields, self.joined, self.overrides = None, [], set(), {}
        self.chance = random.Random(0)
        self._ids, self._sessions, self._barred, self._sent_from = itertools.count(55501), {}, set(), {}
        self._account_of = {}

    @property
    def sent(self):
        return [each.body for each in self.requests if each.path.endswith("/messages") and "status" not in each.body]

    @property
    def listings(self):
        reads = (each.path for each in self.requests if each.method == "GET")
        return sum("/message_templates" in path and "after=" not in path for path in reads)

    def follows_script(self, request):
        return request.path.partition("?")[0].endswith(self.scripted) and "status" not in request.body

    def answer(self, request):
        try:
            return 200, self._route(request)
        except RefusalError as refusal:
            self.refusals.append(str(refusal))
            return refusal.reply

    def _route(self, request):
        path, _, query = request.path.partition("?")
        node, _, edge = re.sub(r"^/v\d+\.0", "", path)[1:].partition("/")
        kind = _kind_of(node)
        token = f"{APP_ID}|{self.app_secret}" if edge == "subscriptions" else API_KEY
        scheme = "OAuth" if kind == "upload" else "Bearer"
        require(request.headers.get("authorization") == f"{scheme} {token}", "private words", 190, status=401)
        require(kind, f"There is no object {node}", subcode=33)
        handler = {
            ("GET", "number", ""): self._describe_number,
            ("POST", "number", ""): self._end_override,
            ("POST", "number", "messages"): self._send,
            ("POST", "number", "media"): self._take_media,
            ("GET", "media", ""): self._describe_media,
            ("GET", "media", "content"): self._give_media,
            ("DELETE", "media", ""): self._delete_media,
            ("GET", "account", "message_templates"): self._list,
            ("POST", "account", "message_templates"): self._create,
            ("DELETE", "account", "message_templates"): self._delete,
            ("GET", "account", "phone_numbers"): self._list_numbers,
            ("GET", "account", "subscribed_apps"): self._list_apps,
            ("POST", "account", "subscribed_apps"): self._join,
            ("GET", "app", ""): self._describe_app,
            ("POST", "app", "uploads"): self._open_upload,
            ("POST", "upload", ""): self._take_sample,
            ("GET", "app", "subscriptions"): self._list_subscriptions,
            ("POST", "app", "subscriptions"): self._subscribe,
        }.get((request.method, kind, edge))
        require(handler, f"Unknown path: {request.method} {path}", 2500)
        return handler(node, dict(parse_qsl(query)), request)

    # The number

    def _describe_number(self, node, query, request):
        addresses = self.overrides | ({"application": self.callback} if self.callback else {})
        health = {"can_send_message": self.health, "entities": self.entities}
        known = self.number | {"id": node, "health_status": health, "webhook_configuration": addresses}
        return _chosen(known, query, NUMBER_FIELDS)

    def _list_numbers(self, node, query, request):
        return {"data": [_chosen(self.number | {"id": NUMBER_ID}, query, NUMBER_FIELDS)] * (node == WABA_ID)}

    def _send(self, node, query, request):
        if "status" in request.body:
            require_keys(request.body, ("messaging_product", "status", "message_id"))
            require(request.body["status"] == "read", "Unknown status")
            self.read.append(request.body["message_id"])
            return {"success": True}
        rules.check_message(request.body, self.templates, self.media[node])
        self._sent_from[message_id := f"wamid.{uuid.uuid4().hex}"] = node
        self.accepted[message_id] = request.body
        contact = {"input": request.body["to"], "wa_id": request.body["to"][1:]}
        return {"messaging_product": "whatsapp", "contacts": [contact], "messages": [{"id": message_id}]}

    def _take_media(self, node, query, request):
        require_keys(request.body, ("messaging_product", "type", "file"))
        kind, content = request.body["file"]
        require(request.body["messaging_product"] == "whatsapp" and kind == request.body["type"], "Bad form")
        start, megabytes = {"image/jpeg": (JPEG, 5), "application/pdf": (b"%PDF", 100)}.get(kind, (b"", 0))
        require(content.startswith(start) and len(content) <= megabytes * 2**20, "Bad media", 131053)
        self.media[node][media_id := f"1{next(self._ids)}000"] = content
        return {"id": media_id}

    def hold(self, content, **said):
        """Keeps a customer's file, and returns its id. `said` overrides what is said of it."""
        self.inbound[media_id := f"1{next(self._ids)}000"] = content, said
        return media_id

    def _describe_media(self, node, query, request):
        require(node in self.inbound and query == {"phone_number_id": NUMBER_ID}, "No such media", subcode=33)
        content, said = self.inbound[node]
        return {"id": node, "url": f"{self.url}/{node}/content?hash=x", "file_size": len(content)} | said

    def _give_media(self, node, query, request):
        return self.inbound[node][0]

    def _delete_media(self, node, query, request):
        require([each.pop(node) for each in self.media.values() if node in each], "No such media", subcode=33)
        return {"success": True}

    # Templates

    def _list(self, node, query, request):
        require_keys(query, (), ("fields", "limit", "after"))
        cursors = [base64.urlsafe_b64encode(b"at%4d" % n).decode() for n in range(len(self.templates) + 1)]
        require(query.get("after", cursors[0]) in cursors, "Bad cursor")
        place = cursors.index(query.get("after", cursors[0]))
        page = [{"id": _id_of(each), "rejected_reason": "NONE"} | each for each in self.templates[place : place + 1]]
        _chosen({}, query, TEMPLATE_FIELDS)
        if not page:
            return {"data": []}
        more = {"next": f"{self.url}/not-followed"} if place + 1 < len(self.templates) else {}
        paging = {"cursors": {"before": cursors[place], "after": cursors[place + 1]}, **more}
        return {"data": [_chosen(each, query, TEMPLATE_FIELDS) for each in page], "paging": paging}

    def _create(self, node, query, request):
        self.created.append(definition := request.body)
        rules.check_definition(definition, self.samples)
        name, language = definition["name"], definition["language"]
        taken = {(each["name"], each["language"]) for each in self.templates}
        require((name, language) not in taken, "The name is in use", subcode=2388024)
        require(name not in self._barred, "The name was deleted lately", subcode=2388023)
        require(len(self.templates) < self.most_templates, "The account is full", subcode=2388019)
        is_repeat = rules.repeats(definition, self.templates)
        verdict = {"status": "REJECTED", "rejected_reason": "INVALID_FORMAT"} if is_repeat else {"status": "PENDING"}
        self.templates.append(definition | verdict)
        self._account_of[name] = node
        return {"id": _id_of(definition), "status": verdict["status"], "category": definition["category"]}

    def _delete(self, node, query, request):
        require_keys(query, ("name",))
        named = [each for each in self.templates if each["name"] == query["name"]]
        require(named, "No such template", subcode=2593002)
        self._barred |= {each["name"] for each in named if each["status"] == "APPROVED"}
        self.templates[:] = [each for each in self.templates if each not in named]
        return {"success": True}

    def _open_upload(self, node, query, request):
        require_keys(query, ("file_name", "file_length", "file_type"))
        require(query["file_type"] in ("image/jpeg", "image/jpg", "image/png"), "Bad file type")
        self._sessions[session := f"upload:MTph{next(self._ids)}=="] = int(query["file_length"])
        return {"id": f"{session}?sig=ARZ-{session[-7:-2]}"}

    def _take_sample(self, node, query, request):
        require(node in self._sessions and query == {"sig": f"ARZ-{node[-7:-2]}"}, "No such upload")
        require(request.headers.get("file_offset") == "0", "The offset must be a header")
        require(len(request.raw) == self._sessions.pop(node) and request.raw.startswith(JPEG), "Not the file announced")
        self.samples[handle := f"4::aW1hZ2U=:{next(self._ids)}"] = request.raw
        return {"h": handle}

    # Where webhooks go

    def _describe_app(self, node, query, request):
        return _chosen({"id": APP_ID, "name": "Aurora"}, query, {"id", "name"})

    def _list_apps(self, node, query, request):
        return {"data": [{"whatsapp_business_api_data": {"id": APP_ID, "name": "Aurora"}}] * (node in self.joined)}

    def _join(self, node, query, request):
        require_keys(request.body, ())
        self.joined.add(node)
        self.overrides.pop(ACCOUNT, None)
        return {"success": True}

    def _end_override(self, node, query, request):
        require(request.body == {"webhook_configuration": {"override_callback_uri": ""}}, "Unexpected change")
        self.overrides.pop("phone_number", None)
        return {"success": True}

    def _list_subscriptions(self, node, query, request):
        fields = [{"name": each, "version": "v26.0"} for each in self.fields]
        subscription = {"object": ACCOUNT, "callback_url": self.callback, "active": True, "fields": fields}
        return {"data": [subscription] if self.callback else []}

    def _subscribe(self, node, query, request):
        require_keys(form := request.body, ("object", "callback_url", "verify_token", "fields"))
        fields, challenge = form["fields"].split(","), str(next(self._ids))
        require(form["object"] == ACCOUNT and set(fields) <= WEBHOOK_FIELDS, "Unknown object or field")
        asked = {"hub.mode": "subscribe", "hub.verify_token": form["verify_token"], "hub.challenge": challenge}
        try:
            reply = self._call("GET", f"{form['callback_url']}?{urlencode(asked)}")
        except (httpx.HTTPError, UnreachableError) as error:
            raise RefusalError(f"The handshake got no answer: {error}", 2200) from None
        require(reply.status_code == 200, f"The handshake got {reply.status_code}", 2200)
        require(reply.text == challenge, "The handshake got another challenge", 2201)
        self.callback, self.fields = form["callback_url"], fields
        return {"success": True}

    def _call(self, method, url, body=None, headers=None):
        parts = urlsplit(url)
        if self.client:
            return self.client.open(parts.path, method=method, query_string=parts.query, data=body, headers=headers)
        if parts.hostname != "127.0.0.1" or not parts.port:
            raise UnreachableError("Only a test's own server is called. Without one, set `client`.")
        return httpx.request(method, url, content=body, headers=headers, trust_env=False, timeout=60)

    # Webhooks

    def connected_to(self, url):
        """Sets up the callback as an administrator would in Meta's dashboard."""
        self.callback, self.fields, self.joined = url, sorted(WEBHOOK_FIELDS), {WABA_ID}

    def post(self, payload):
        """Signs the payload and posts it to the callback. Returns the portal's response."""
        assert self.callback, "Connect the webhook first, or set `callback`."
        body = json.dumps(payload).encode()
        signature = "sha256=" + hmac.digest(self.app_secret.encode(), body, "sha256").hex()
        headers = {"Content-Type": "application/json", "X-Hub-Signature-256": signature}
        return self._call("POST", self.callback, body, headers)

    def review(self, name, status, reason=None, advice=None, category=None):
        """Changes the listed template, and returns the payload that tells of it.

        `advice` is Meta's recommendation, or a pair of its explanation and its recommendation.
        """
        [found] = [each for each in self.templates if each["name"] == name]
        found |= {"status": status, "rejected_reason": reason or "NONE"} | ({"category": category} if category else {})
        value = {"event": status, "reason": reason or "NONE", "message_template_id": int(_id_of(found))}
        value |= {"message_template_name": name, "message_template_language": found["language"].replace("_", "-")}
        value["message_template_category"] = found.get("category", "UTILITY")
        if advice:
            words = (
                {"recommendation": advice}
                if isinstance(advice, str)
                else {"reason": advice[0], "recommendation": advice[1]}
            )
            value["rejection_info"] = words
        return _payload("message_template_status_update", value, self._account_of.get(name, WABA_ID))

    def receipts(self, message_id, *statuses, pricing=None, code=131026):
        """The payloads of a message's receipts: each twice, and the last one first, so that the others are late.

        `pricing` is a category, Meta's whole object, or False for none; by default it follows from the message.
        `code` is the error of a `failed`.
        """
        sent, statuses, now = self.accepted[message_id], statuses or ("sent", "delivered", "read"), int(time.time())
        priced = {"sent", next((each for each in statuses if each in ("delivered", "read")), "sent")}
        payloads = []
        for status in statuses:
            item = {"id": message_id, "status": status, "timestamp": str(now), "recipient_id": sent["to"][1:]}
            item |= {name: sent[name] for name in ["biz_opaque_callback_data"] if name in sent}
            if status in priced and pricing is not False:
                item["pricing"] = self._pricing(sent, pricing)
            if status == "failed":
                item["errors"] = [{"code": code, "title": "private words"}]
            payloads.append(self._about(message_id, statuses=[item]))
        others = [*payloads, *payloads[:-1]]
        self.chance.shuffle(others)
        return [payloads[-1], *others]

    def _pricing(self, sent, stated):
        if isinstance(stated, dict):
            return stated
        if stated is None:
            is_template = sent["type"] == "template"
            stated = rules.template_of(sent, self.templates).get("category", "UTILITY") if is_template else "service"
        kind = "free_customer_service" if stated == "service" else "regular"
        return {"billable": kind == "regular", "pricing_model": "PMP", "type": kind, "category": stated.lower()}

    def tap(self, message_id, label):
        """The payload of a tap on that quick reply. It carries the label if the send gave the button no payload."""
        sent = self.accepted[message_id]
        buttons = rules.buttons_of(rules.template_of(sent, self.templates))
        index = buttons.index({"type": "QUICK_REPLY", "text": label})
        given = [each for each in sent["template"].get("components", []) if str(each.get("index")) == str(index)]
        button = {"text": label, "payload": given[0]["parameters"][0]["payload"] if given else label}
        phone, context = sent["to"][1:], {"from": "554130000000", "id": message_id}
        message = {"id": f"wamid.{uuid.uuid4().hex}", "from": phone, "timestamp": str(int(time.time()))}
        message |= {"type": "button", "button": button, "context": context}
        return self._about(message_id, contacts=[{"profile": {"name": "Marina"}, "wa_id": phone}], messages=[message])

    def _about(self, message_id, **news):
        metadata = {"display_phone_number": "554130000000", "phone_number_id": self._sent_from[message_id]}
        return _payload("messages", {"messaging_product": "whatsapp", "metadata": metadata, **news})


class UnreachableError(Exception):
    pass


def _kind_of(node):
    kinds = {f"app|{APP_ID}": "app", "upload:.+": "upload", r"7\d+": "number", r"9\d+": "account", r"1\d{8}": "media"}
    return next((kind for pattern, kind in kinds.items() if re.fullmatch(pattern, node)), None)


def _chosen(known, query, offered):
    asked = query["fields"].split(",") if "fields" in query else list(known)
    require("fields" not in query or set(asked) <= offered, f"Unknown fields: {set(asked) - offered}")
    return {name: known[name] for name in ("id", *asked) if name in known}


def _id_of(listed):
    return str(zlib.crc32(f"{listed['name']}/{listed['language']}".encode()))


def _payload(field, value, account=WABA_ID):
    entry = {"id": account, "time": int(time.time()), "changes": [{"field": field, "value": value}]}
    return {"object": ACCOUNT, "entry": [entry]}
