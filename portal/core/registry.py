"""Open sets of stored codes, such as triggers. Each member is a class of its own, listed in one registry."""

from collections.abc import Iterator
from typing import ClassVar, Generic, Self, TypeVar

from sqlalchemy import Dialect, String, TypeDecorator


class Member(str):
    """Equals its code, as a member of a `StrEnum` does, so it is stored, compared and linked to as that text."""

    code: ClassVar[str]

    def __new__(cls, *copied: object) -> Self:
        return super().__new__(cls, cls.code)

    @property
    def value(self) -> str:
        return self.code


M = TypeVar("M", bound=Member)


class Registry(Generic[M]):
    """Keeps its members in the order in which pages list them."""

    def __init__(self, *members: M) -> None:
        self._members: dict[str, M] = {}
        for member in members:
            self.add(member)

    def add(self, member: M) -> None:
        if member.code in self._members:
            raise ValueError(f"{member.code} is registered already")
        self._members[member.code] = member

    def remove(self, member: M) -> None:
        del self._members[member.code]

    def named(self, code: str) -> M:
        """The member with that code. Raises ValueError, which lists the codes, for any other."""
        if code not in self._members:
            raise ValueError(f"must be one of {', '.join(self._members)}")
        return self._members[code]

    def __iter__(self) -> Iterator[M]:
        return iter(self._members.values())


class MemberColumn(TypeDecorator[M]):
    """Stores a member as its code, so that a new one needs no migration."""

    impl = String(64)
    cache_ok = True

    def __init__(self, registry: Registry[M]) -> None:
        super().__init__()
        self.registry = registry

    def process_bind_param(self, value: M | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> M | None:
        return None if value is None else self.registry.named(value)
