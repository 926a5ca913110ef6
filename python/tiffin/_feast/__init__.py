"""Answers `import feast` with Tiffin, in the processes that ask for that.

Feast has moved its classes between modules over the years, and each name means one thing wherever
it is. So every path below `feast` imports, and a name is looked up whatever the path.
"""

from __future__ import annotations

import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

FEAST_VERSION = "0.69.0"  # The release whose names these are.


def install() -> None:
    if not any(isinstance(finder, _Importer) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Importer())


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_ours = fullname.partition(".")[0] == "feast"
        return ModuleSpec(fullname, self, is_package=True) if is_ours else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        from tiffin._feast import names, refusals

        if name == "__version__":
            return FEAST_VERSION
        if name == "__all__":
            return names.offered_by(self.__name__)
        if name.startswith("_"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        if name in names.supported():
            return names.supported()[name]
        if name[0].isupper():
            return refusals.placeholder(name)
        return importlib.import_module(f"{self.__name__}.{name}")

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        """A name in lower case may be a module or a function, and only its use tells which."""
        from tiffin._feast import names, refusals

        name = self.__name__.rpartition(".")[2]
        if name not in names.supported():
            raise refusals.refusal(name)
        return names.supported()[name](*arguments, **keywords)
