"""A Meta template's blanks, and how values are cleaned and shortened to fill them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from portal.core.text import one_line

_BLANK = re.compile(r"\{\{\s*(\w+)\s*\}\}")
LIMITS = {"header": 60, "body": 1024, "button": 2000}
NOTHING = "-"  # Meta refuses an empty value.


@dataclass(frozen=True)
class Part:
    kind: str
    text: str
    index: int = 0
    """A button's place among the buttons."""

    @property
    def names(self) -> list[str]:
        names = list(dict.fromkeys(_BLANK.findall(self.text)))
        return sorted(names, key=int) if all(name.isdecimal() for name in names) else names

    def key(self, name: str) -> str:
        """How a step names the blank: `nome` or `1` in the body, else `header:1` or `button0:1`."""
        return {"body": name, "button": f"button{self.index}:{name}"}.get(self.kind, f"{self.kind}:{name}")

    def with_values(self, values: Mapping[str, str]) -> str:
        return _BLANK.sub(lambda blank: values[self.key(blank[1])], self.text)

    def fitted(self, values: Mapping[str, str]) -> dict[str, str]:
        """Cuts the longest values until the filled-in text is within Meta's limit."""
        cleaned = {key: one_line(values.get(key, "")) or NOTHING for key in map(self.key, self.names)}
        if self.kind == "button":
            return {
                key: quote(value, safe="/?&=")[: LIMITS["button"] - len(self.text)] for key, value in cleaned.items()
            }

        def cut_to(most: int) -> dict[str, str]:
            return {
                key: value if len(value) <= most else value[: most - 1].rstrip() + "…" for key, value in cleaned.items()
            }

        limit = LIMITS.get(self.kind, LIMITS["header"])
        lengths = range(limit, 1, -1)
        return next((cut for cut in map(cut_to, lengths) if len(self.with_values(cut)) <= limit), cut_to(1))


@dataclass(frozen=True)
class Layout:
    parts: Sequence[Part]
    is_supported: bool
    """False when it needs media, a location or a code, which a journey has none of."""

    @classmethod
    def of(cls, components: Sequence[Any]) -> "Layout":
        parts, is_supported = [], True
        for component in components:
            match component:
                case {"type": "HEADER" | "BODY" | "FOOTER" as kind, "text": str(text)}:
                    parts.append(Part(kind.lower(), text))
                case {"type": "BUTTONS", "buttons": list(buttons)}:
                    for index, button in enumerate(buttons):
                        match button:
                            case {"type": "URL", "url": str(url)}:
                                parts.append(Part("button", url, index))
                            case {"type": "QUICK_REPLY" | "PHONE_NUMBER"}:
                                pass
                            case _:
                                is_supported = False
                case _:
                    is_supported = False
        return cls(parts, is_supported and bool(parts))

    @property
    def keys(self) -> list[str]:
        return [part.key(name) for part in self.parts for name in part.names]

    def text(self, values: Mapping[str, str]) -> str:
        return "\n\n".join(part.with_values(values) for part in self.parts)

    def fill(self, values: Mapping[str, str]) -> tuple[str, list[dict[str, Any]]]:
        """The text exactly as the customer will read it, and the components that make Meta send it."""
        fitted = {key: value for part in self.parts for key, value in part.fitted(values).items()}
        components = []
        for part in self.parts:
            parameters = [
                {"type": "text", "text": fitted[part.key(name)]}
                | ({} if name.isdecimal() else {"parameter_name": name})
                for name in part.names
            ]
            if parameters:
                place = {"sub_type": "url", "index": str(part.index)} if part.kind == "button" else {}
                components.append({"type": part.kind, **place, "parameters": parameters})
        return self.text(fitted), components
