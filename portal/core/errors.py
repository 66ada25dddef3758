"""Failures that are meant for a person to read. Anything else is a bug."""


class RefusedError(Exception):
    """A use case declines. The message says why, in the reader's language, and how to mend it."""

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFoundError(Exception):
    """The record does not exist, or belongs to another organization or another shop."""


class SetupError(Exception):
    """The installation cannot run as configured. The message tells the operator what to change."""
