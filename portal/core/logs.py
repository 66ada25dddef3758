"""One JSON object for each line. It cannot leak: an exception is shown by type and stack, never by its text."""

import faulthandler
import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

from portal.core.errors import SetupError

request_id: ContextVar[str] = ContextVar("request_id", default="")
STDERR = 2


def describe(error: BaseException) -> str:
    """Names a failure safely. Exception texts quote their input, and PostgreSQL's quote whole rows."""
    if isinstance(error, SetupError):
        return str(error)
    cause = getattr(error, "orig", None) or error
    constraint = getattr(getattr(cause, "diag", None), "constraint_name", None)
    return type(cause).__name__ + (f" ({constraint})" if constraint else "")


class SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if current := request_id.get():
            line["request_id"] = current
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = describe(error)
            frames = traceback.extract_tb(record.exc_info[2])
            line["stack"] = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
        return json.dumps(line)


def configure(level: str = "warning") -> None:
    """Sets up logging, with `level` for our own code. Libraries stay at warnings, since they quote addresses."""
    handler = logging.StreamHandler()
    handler.setFormatter(SafeFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in ("portal", "jobs"):
        logging.getLogger(package).setLevel(level.upper())
    if not faulthandler.is_enabled():  # A crash of the interpreter then leaves each thread's stack, with no values.
        faulthandler.enable(STDERR)
