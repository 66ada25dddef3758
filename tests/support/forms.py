"""Reads a page's forms and links as a browser would."""

from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Control:
    kind: str
    values: list = field(default_factory=list)
    """What is sent if nobody touches it."""
    options: list = field(default_factory=list)
    required: bool = False


@dataclass
class Form:
    method: str
    action: str
    is_multipart: bool = False
    controls: dict = field(default_factory=dict)
    buttons: list = field(default_factory=list)
    """For each, its action and the fields that it adds."""


class Page(HTMLParser):
    def __init__(self, url, html):
        super().__init__()
        self.url, self.forms, self.links = url, [], []
        self._form = self._open = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name, value = given.get("name"), given.get("value") or ""
        if tag == "a":
            self.links.append(given.get("href", ""))
        elif tag == "form":
            self._form = Form(given.get("method", "get").upper(), given.get("action") or self.url, "enctype" in given)
            self.forms.append(self._form)
        elif self._form is None:
            return
        elif tag == "button" and given.get("type", "submit") == "submit":
            self._form.buttons.append((given.get("formaction", self._form.action), {name: [value]} if name else {}))
        elif tag == "option":
            self._open.options.append(value)
            if "selected" in given or not self._open.values:
                self._open.values = [value]
        elif tag in ("input", "select", "textarea") and name and name != "csrf_token":
            kind = given.get("type", "text") if tag == "input" else tag
            self._open = self._form.controls.setdefault(name, Control(kind, required="required" in given))
            if kind in ("checkbox", "radio"):
                self._open.options.append(value)
            if tag != "select" and (kind not in ("checkbox", "radio") or "checked" in given):
                self._open.values.append(value)

    def handle_data(self, data):
        if self._open and self._open.kind == "textarea":
            self._open.values[-1] += data

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None
        elif tag == "form":
            self._form = None
