"""`jornadas web` in one process, with the limits that a test gives as JSON: `{"module.NAME": value}`."""

import json
import os
import pkgutil
import sys

from portal.app import create_front
from portal.web.front import listener


def set_limits():
    for name, value in json.loads(os.environ["HASTY_LIMITS"]).items():
        module, _, constant = name.rpartition(".")
        owner = pkgutil.resolve_name(f"portal.{module}")
        assert hasattr(owner, constant)
        setattr(owner, constant, value)


def front():
    set_limits()
    return create_front()


if __name__ == "__main__":
    set_limits()
    listener.serve("tests.support.hasty_web:front", "127.0.0.1", int(sys.argv[1]), 1)
