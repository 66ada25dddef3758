"""Keeps the names of earlier releases importable, by the table in `table.py`.

It works at import time only, so mypy knows none of these names, and refuses any use of one in the product.
"""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from portal.released.table import MODULES, NAMES, PACKAGES

_unpatched: dict[tuple[str, str], object] = {}


def install() -> None:
    sys.meta_path.insert(0, _Finder())


def _homes_of(module: str) -> Sequence[str]:
    """The modules that now hold what this one held."""
    package = ".".join(module.split(".")[:2])
    moved_along = [PACKAGES[package] + module.removeprefix(package)] if package in PACKAGES else []
    return MODULES.get(module, moved_along)


def _locate(module: str, name: str) -> tuple[ModuleType, str]:
    if target := NAMES.get(module, {}).get(name):
        home, _, new_name = target.partition(":")
        return importlib.import_module(home), new_name or name
    for found in map(importlib.import_module, () if name.startswith("__") else _homes_of(module)):
        if name in vars(found):
            return found, name
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Forwarding(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name == "__all__" and self.__spec__ and self.__spec__.origin is None:
            held = (each for home in _homes_of(self.__name__) for each in vars(importlib.import_module(home)))
            return [each for each in (*held, *NAMES.get(self.__name__, ())) if not each.startswith("_")]
        if self.__name__ in PACKAGES:  # Its modules are imported, so that their own names are forwarded too.
            raise AttributeError(name)
        return getattr(*_locate(self.__name__, name))

    def __setattr__(self, name: str, value: object) -> None:
        """A patch must reach the code that reads the name."""
        if name not in vars(self) and not isinstance(value, ModuleType) and hasattr(self, name):
            _unpatched.setdefault((self.__name__, name), getattr(self, name))
            setattr(*_locate(self.__name__, name), value)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        """This is how `mock.patch` undoes a patch of a name that the module does not hold itself."""
        if (self.__name__, name) in _unpatched:
            setattr(*_locate(self.__name__, name), _unpatched.pop((self.__name__, name)))
        else:
            super().__delattr__(name)


class _Loader(Loader):
    """Runs the module's own code, if it still has any, and then has it forward the names that it lacks."""

    def __init__(self, own: Loader | None) -> None:
        self._own = own

    def exec_module(self, module: ModuleType) -> None:
        if self._own and module.__spec__:
            module.__loader__ = module.__spec__.loader = self._own
            self._own.exec_module(module)
        module.__class__ = _Forwarding


class _Finder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        homes = _homes_of(name)
        if not (homes or name in NAMES or name in PACKAGES):
            return None
        # A folder left by an older version, with only bytecode in it, is no module.
        if (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Loader(spec.loader)
            return spec
        if not all(map(importlib.util.find_spec, homes)):
            return None
        return ModuleSpec(name, _Loader(None), is_package=name in PACKAGES)
