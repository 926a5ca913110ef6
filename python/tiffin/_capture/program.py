"""Gathers what a function needs into one module, under names that do not clash."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import keyword
import os
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from tiffin._capture import constants, origin
from tiffin._capture.linker import Linker
from tiffin.errors import InvalidError

SOURCE_SIZE_MAX = 1 << 20

_CachedFunction = type(functools.cache(len))


class Program:
    """Three parts: imports, then functions, then constants, which may hold functions."""

    def __init__(self) -> None:
        self._imports: set[str] = set()
        self._functions: list[str] = []
        self._constants: list[str] = []
        self._names: dict[object, str] = {}
        self._alive: list[object] = []  # An id names an object only while that object lives.

    def text(self) -> str:
        parts = ("\n".join(sorted(self._imports)), *self._functions, "\n".join(self._constants))
        text = "\n\n".join(filter(None, parts)) + "\n"
        if len(text) > SOURCE_SIZE_MAX:
            raise InvalidError(
                f"it comes to {len(text)} characters with its constants, and the limit is "
                f"{SOURCE_SIZE_MAX}; read large data from a file inside the function"
            )
        return text

    def bind(self, value: Any, wanted: str, variable: object = None) -> str:
        """The name of `value` here. `variable` tells apart two that hold the same scalar."""
        is_scalar = value is None or type(value) in (bool, int, float, str, bytes)
        key = (variable, wanted) if is_scalar else id(value)
        if key not in self._names:
            self._alive.append(value)
            self._define(self._reserve(key, wanted), value)
        return self._names[key]

    def alias(self, name: str, is_free: Callable[[str], bool]) -> str:
        """Another name for `name`, for a function in which a local variable hides it."""
        other = self._reserve(object(), name, is_free)
        self._constants.append(f"{other} = {name}")
        return other

    def load(self, submodule: ModuleType) -> None:
        """Makes `package.submodule` work where only `package` is bound."""
        self._imports.add(f"__import__({submodule.__name__!r})")

    def expression(self, value: object, holder: str) -> str:
        """Spells `value`, which is all or part of the user's `holder`."""
        if isinstance(value, (str, bytes)) and origin.looks_secret(holder, os.fsdecode(value)):
            raise InvalidError(
                f"{holder!r} holds a credential or an environment variable's value, which would "
                "be stored in the registry; read it inside the function"
            )
        spelt = constants.spell(value, lambda part: self.expression(part, holder))
        if spelt is not None:
            return spelt
        name = getattr(value, "__name__", None)
        if isinstance(name, str) and getattr(builtins, name, None) is value:
            return name
        if self._is_copied(value) or isinstance(value, ModuleType) or origin.find_import(value):
            return self.bind(value, name if isinstance(name, str) else holder)
        raise _cannot_store(holder, value)

    def _reserve(self, key: object, wanted: str, is_free: Callable[[str], bool] = bool) -> str:
        stem = wanted if wanted.isidentifier() and not keyword.iskeyword(wanted) else "function"
        taken = {*self._names.values(), *vars(builtins)}
        candidates = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        self._names[key] = next(name for name in candidates if name not in taken and is_free(name))
        return self._names[key]

    def _define(self, name: str, value: Any) -> None:
        if isinstance(value, ModuleType):
            if not origin.is_installed(value.__name__):
                raise _cannot_store(name, value)
            self._imports.add(f"import {_renamed(value.__name__, name)}")
        elif self._is_copied(value):
            self._copy(name, value)
        elif constants.spell(value, lambda _: "") is None and (place := origin.find_import(value)):
            self._imports.add(f"from {place[0]} import {_renamed(place[1], name)}")
        else:
            self._constants.append(f"{name} = {self.expression(value, name)}")

    @staticmethod
    def _is_copied(value: Any) -> bool:
        """The user's functions are, and so are those that no import can name."""
        function = value.__wrapped__ if isinstance(value, _CachedFunction) else value
        if not isinstance(function, FunctionType):
            return False
        home = function.__globals__.get("__name__", "__main__")
        return not origin.is_installed(home) or origin.find_import(value) is None

    def _copy(self, name: str, value: Any) -> None:
        function: FunctionType = value if isinstance(value, FunctionType) else value.__wrapped__
        found = origin.find_definition(function)
        # Decorators and defaults have been evaluated already, so their results are what counts.
        (node,) = ast.parse(f"def {name}(): pass").body
        assert isinstance(node, ast.FunctionDef)
        node.args = found.args
        node.body = found.body if isinstance(found, ast.FunctionDef) else [ast.Return(found.body)]
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        Linker(self, function).visit(node)

        def parsed(default: object) -> ast.expr:
            holder = f"a default argument of {function.__name__}"
            return ast.parse(self.expression(default, holder), mode="eval").body

        keywords = function.__kwdefaults__ or {}
        node.args.defaults = [parsed(default) for default in function.__defaults__ or ()]
        node.args.kw_defaults = [
            parsed(keywords[argument.arg]) if argument.arg in keywords else None
            for argument in node.args.kwonlyargs
        ]
        if value is not function:
            cache = functools.partial(functools.lru_cache, **value.cache_parameters())
            node.decorator_list = [ast.Call(parsed(cache), [], [])]
        self._functions.append(ast.unparse(ast.fix_missing_locations(node)))


def _renamed(original: str, name: str) -> str:
    return name if original == name else f"{original} as {name}"


def _cannot_store(holder: str, value: object) -> InvalidError:
    if isinstance(value, ModuleType):
        what, mend = "one of the repository's modules", "name what is needed, as in module.helper"
    elif isinstance(value, type):
        what, mend = f"the class {value.__name__}", "use functions and plain data"
    else:
        what, mend = f"a {type(value).__name__}", "build or load it inside a function"
    return InvalidError(
        f"{holder!r} holds {what}, which cannot be stored as source text; {mend}, or move it to "
        "a package that is installed wherever the view runs"
    )
