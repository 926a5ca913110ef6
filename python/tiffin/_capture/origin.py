"""Tells the user's own code, which must be copied, from installed code, which can be imported."""

from __future__ import annotations

import ast
import importlib.util
import inspect
import linecache
import os
import re
import sys
from pathlib import PurePath
from types import FunctionType

from tiffin.errors import InvalidError

_SECRET_NAME = re.compile(r"passw|secret|token|credential|(api|access|private)_?key", re.IGNORECASE)


def is_installed(module_name: str) -> bool:
    """Whether another process with the same packages can import the module."""
    package = module_name.partition(".")[0]
    if package in ("__main__", "feast"):  # Tiffin answers to "feast" only in some processes.
        return False
    module = sys.modules.get(package)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(package)
    if spec is None:
        return False
    if package == "tiffin" or spec.origin in ("built-in", "frozen"):
        return True
    place = PurePath(spec.origin or next(iter(spec.submodule_search_locations or ()), ""))
    in_library = place.is_relative_to(PurePath(os.__file__).parent)
    return in_library or not {"site-packages", "dist-packages"}.isdisjoint(place.parts)


def find_import(value: object) -> tuple[str, str] | None:
    """The most public module and name under which an installed package offers `value`."""
    owner = getattr(value, "__self__", value)  # random.random is a method of a hidden object.
    homes = (getattr(value, "__module__", None), type(owner).__module__)
    packages = {home.partition(".")[0].lstrip("_") for home in homes if isinstance(home, str)}
    packages = {package for package in packages & sys.modules.keys() if is_installed(package)}
    places = [
        (module_name, name)
        for module_name, module in list(sys.modules.items())
        if module_name.partition(".")[0] in packages
        for name, member in list(getattr(module, "__dict__", {}).items())
        if member is value and name != "_"
    ]
    own_name = getattr(value, "__name__", None)
    return min(
        places,
        key=lambda place: ("._" in place[0], place[1] != own_name, place[0].count("."), place),
        default=None,
    )


def find_definition(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    """A syntax tree of the function that is the caller's to change."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    arguments = set(inspect.getargs(code).args)
    found: list[ast.FunctionDef | ast.Lambda] = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            first = next(iter(getattr(node, "decorator_list", ())), node)
            listed = (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)
            if (
                first.lineno == code.co_firstlineno
                and getattr(node, "name", "<lambda>") == code.co_name
                and {argument.arg for argument in listed} == arguments
            ):
                found.append(node)
    if len(found) > 1:
        raise InvalidError(
            f"line {code.co_firstlineno} of {code.co_filename} has several lambdas that look "
            "alike; give each a line of its own"
        )
    if not found:
        raise InvalidError(
            f"the source of {function.__name__!r} cannot be found; define it with `def` in a "
            "file or a notebook, and do not edit that while the program runs"
        )
    return found[0]


def looks_secret(name: str, text: str) -> bool:
    """Whether text that the user's files do not spell out is probably a credential."""
    variables = (value for value in os.environ.values() if len(value) >= 8 and value[0] != "/")
    if not _SECRET_NAME.search(name) and not any(value in text for value in variables):
        return False
    return not any(
        text in "".join(linecache.getlines(getattr(module, "__file__", None) or ""))
        for module_name, module in list(sys.modules.items())
        if not is_installed(module_name)
    )
