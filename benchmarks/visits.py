"""Signs in to the application, in process, and times its pages."""

import re
import time
from collections.abc import Callable

from flask.testing import FlaskClient

from benchmarks.harness import provision_parts
from portal.app import create_app

PASSWORD = "a benchmark's password"


def add_to_organization(**parts: object) -> None:
    provision_parts("aurora", **parts)


def signed_in(role: str, shops: list[str]) -> FlaskClient:
    login = {"email": f"{role}{len(shops)}@example.com", "password": PASSWORD}
    add_to_organization(users=[login | {"name": "Ana", "role": role, "companies": shops}])
    client = create_app().test_client()
    [token] = re.findall(r'name="csrf-token" content="([^"]+)"', client.get("/login").text)
    client.post("/login", data=login | {"csrf_token": token})
    return client


def fetch(client: FlaskClient, path: str, proof: str) -> None:
    page = client.get(path, headers={"X-Requested-With": "fetch"})  # Or one page's shop would filter the next.
    if page.status_code != 200 or proof not in page.text:
        raise AssertionError(f"{path} answered {page.status_code}, without {proof!r}")


def polling(client: FlaskClient, path: str) -> Callable[[], None]:
    """Polls as an open page does, with the version that it last got."""
    headers = {"X-Requested-With": "fetch", "X-Shown-Version": ""}

    def poll() -> None:
        headers["X-Shown-Version"] = client.get(path, headers=headers).get_json()["version"]

    return poll


def times_of(action: Callable[[], None], repeats: int) -> list[float]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    return times
