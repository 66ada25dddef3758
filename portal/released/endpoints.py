from typing import Any

from flask import url_for

from portal.released.table import ENDPOINTS


def url_of_renamed(error: Exception, endpoint: str, values: dict[str, Any]) -> str:
    """Builds the URL of an endpoint under its released name. Flask calls it when it knows no such endpoint."""
    for old, new in ENDPOINTS.items():
        if endpoint.startswith(old):
            return url_for(new + endpoint.removeprefix(old), **values)
    raise error
