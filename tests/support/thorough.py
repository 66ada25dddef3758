"""A long test that is repeated for several seeds, screens or roles runs for all of them only with THOROUGH=1."""

import os

IS_THOROUGH = os.environ.get("THOROUGH") == "1"


def first_of(cases, count=1):
    """All the cases in a thorough run, and else the first `count`."""
    return list(cases)[: None if IS_THOROUGH else count]
