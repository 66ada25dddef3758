"""Plays an organization's administrator: provisions it, and uses its pages."""

import re
import time
from typing import Any
from urllib.parse import urlsplit

import httpx

from drill import chains
from drill.database import StuckError, expect
from drill.evidence import Edition
from portal.app import all_tables
from portal.core.database import engine, new_session
from portal.provisioning.schema import Setup
from portal.provisioning.service import provision


class Administrator:
    def __init__(self, chain: str, url: str) -> None:
        self.chain = chain
        self.editions: list[Edition] = []
        self._client = httpx.Client(base_url=url, timeout=60, trust_env=False)
        created = self.edit()
        self._api = f"/api/rb/connections/{created['connection_id']}/journeys"
        self.hooks = {number: urlsplit(its["webhook_url"]).path for number, its in created["senders"].items()}

    def edit(self) -> dict[str, Any]:
        """Provisions the next edition."""
        edition, began_at = len(self.editions), time.time()
        result = self.provision(chains.setup(self.chain, edition))
        numbers, removed = chains.numbers_of(self.chain, edition), chains.removed_steps(edition)
        self.editions.append(Edition(began_at, time.time(), numbers, removed))
        return result

    def provision(self, file: dict[str, Any]) -> dict[str, Any]:
        all_tables()
        try:
            with new_session() as session:
                return provision(session, Setup.model_validate(file))
        finally:
            engine().dispose()  # The drill's faults would leave its connections dead.

    def connect_rb(self) -> tuple[str, str]:
        """Signs in, and returns the webhook's path and its secret."""
        self._take_token("/login")
        self.submit("/login", chains.administrator_of(self.chain))
        self._take_token("/contacts/new")
        answer = self._request("POST", f"{self._api}/rotate-secret", 200).json()
        self.activate_journeys()
        return urlsplit(answer["settings"]["webhookUrl"]).path, answer["secret"]

    def activate_journeys(self) -> None:
        self._request("POST", self._api, 200, json={"enabled": True})

    def submit(self, path: str, fields: dict[str, Any] | None = None, **options: Any) -> str:
        """Posts a form, and returns where it leads."""
        return self._request("POST", path, 302, data=fields, **options).headers["Location"]

    def _take_token(self, path: str) -> None:
        page = self._request("GET", path, 200).text
        [self._client.headers["X-CSRFToken"]] = re.findall(r'name="csrf-token" content="([^"]+)"', page)

    def _request(self, method: str, path: str, status: int, **options: Any) -> httpx.Response:
        answers: list[httpx.Response] = []

        def is_served() -> bool:
            answers.append(self._client.request(method, path, headers={"Connection": "close"}, **options))
            return answers[-1].status_code != 503

        expect(is_served, f"{path} to be served")
        if answers[-1].status_code != status:
            raise StuckError(f"{method} {path} got {answers[-1].status_code}, and not {status}.")
        return answers[-1]
