"""Points the outside names of one function at their copies in a `Program`."""

from __future__ import annotations

import ast
import builtins
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from tiffin._capture import origin
from tiffin.errors import InvalidError

if TYPE_CHECKING:
    from tiffin._capture.program import Program


class Outside(NamedTuple):
    """A value that a name stands for, and the namespace that holds that name."""

    value: Any
    name: str
    namespace: int


class Linker(ast.NodeTransformer):
    """Also drops annotations, whose imports the function does not need."""

    def __init__(self, program: Program, function: FunctionType) -> None:
        self._program = program
        self._function = function
        # None marks a local variable. An import of the user's own code is followed instead.
        self._scopes: list[dict[str, Outside | None]] = []

    def _find(self, name: str) -> Outside | None:
        for scope in self._scopes[::-1]:
            if name in scope:
                return scope[name]
        function = self._function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            return Outside(cells[name].cell_contents, name, id(cells[name]))
        if name in function.__globals__:
            return Outside(function.__globals__[name], name, id(function.__globals__))
        if hasattr(builtins, name):
            return None
        raise InvalidError(
            f"{function.__name__} uses {name!r}, which is not defined; define or import it"
        )

    def _follow(self, node: ast.expr) -> Outside | None:
        """What a name, or a dotted path through the user's modules, stands for."""
        if isinstance(node, ast.Name):
            return self._find(node.id)
        if not isinstance(node, ast.Attribute) or (owner := self._module(node.value)) is None:
            return None
        return None if origin.is_installed(owner.__name__) else _member(owner, node.attr)

    def _module(self, node: ast.expr) -> ModuleType | None:
        """The module that a dotted path stands for, which is loaded if it is an installed one."""
        found = self._follow(node)
        value = found.value if found else None
        if not found and isinstance(node, ast.Attribute) and (owner := self._module(node.value)):
            value = getattr(owner, node.attr, None)
            if inspect.ismodule(value) and value.__name__ == f"{owner.__name__}.{node.attr}":
                self._program.load(value)
        return value if inspect.ismodule(value) else None

    def _link(self, outside: Outside) -> str:
        def is_free(name: str) -> bool:
            return all(scope.get(name, outside) is not None for scope in self._scopes)

        name = self._program.bind(outside.value, outside.name, outside.namespace)
        return name if is_free(name) else self._program.alias(name, is_free)

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        outside = self._follow(node)
        return ast.Name(self._link(outside), node.ctx) if outside else self.generic_visit(node)

    visit_Attribute = visit_Name

    def visit_Global(self, node: ast.Global) -> ast.AST:
        return ast.Global([self._link(found) for name in node.names if (found := self._find(name))])

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.decorator_list = [self.visit(decorator) for decorator in node.decorator_list]
        node.args = self.visit(node.args)
        self._scopes.append(dict.fromkeys(_variables(node)))
        node.body = [self.visit(_without_annotation(statement)) for statement in node.body]
        self._scopes.pop()
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        node.args = self.visit(node.args)
        self._scopes.append(dict.fromkeys(_variables(node)))
        node.body = self.visit(node.body)
        self._scopes.pop()
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        raise InvalidError(
            f"{self._function.__name__} defines the class {node.name}; use functions and plain "
            "data, or move it to a package that is installed wherever the view runs"
        )

    def visit_ListComp(
        self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    ) -> ast.AST:
        # The first iterable belongs to the scope around: [x for x in x].
        first = node.generators[0]
        iterable, first.iter = self.visit(first.iter), ast.Constant(None)
        targets = (name for each in node.generators for name in ast.walk(each.target))
        self._scopes.append({name.id: None for name in targets if isinstance(name, ast.Name)})
        self.generic_visit(node)
        self._scopes.pop()
        first.iter = iterable
        return node

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    def visit_Import(self, node: ast.Import) -> ast.AST:
        kept = []
        for alias in node.names:
            if _is_followed(alias.name):
                module = importlib.import_module(alias.name)
                name = alias.asname or alias.name.partition(".")[0]
                self._scopes[-1][name] = Outside(
                    module if alias.asname else sys.modules[name], name, 0
                )
            else:
                kept.append(alias)
        return ast.Import(kept) if kept else ast.Pass()

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        package = self._function.__globals__.get("__package__")
        path = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        if not _is_followed(path):
            return ast.ImportFrom(path, node.names, 0)
        module = __import__(path, fromlist=[alias.name for alias in node.names])
        for alias in node.names:
            self._scopes[-1][alias.asname or alias.name] = _member(module, alias.name)
        return ast.Pass()


def _member(module: ModuleType, name: str) -> Outside:
    if not hasattr(module, name):
        raise InvalidError(f"the module {module.__name__} has no {name!r}; define it there")
    return Outside(getattr(module, name), name, id(vars(module)))


def _is_followed(module_name: str) -> bool:
    """An import of something absent is left to fail, or to be caught, when it runs."""
    package = module_name.partition(".")[0]
    present = inspect.ismodule(sys.modules.get(package)) or importlib.util.find_spec(package)
    return bool(present) and not origin.is_installed(package)


def _without_annotation(statement: ast.stmt) -> ast.stmt:
    for node in ast.walk(statement):
        if isinstance(node, ast.AnnAssign):
            node.annotation = ast.Constant(...)
    return statement


def _variables(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    """The names that are local to `function`."""
    names: set[str] = set()
    declared: set[str] = set()
    for node in _own_nodes(function):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (ast.FunctionDef, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
            names.add(node.name or "")
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest or "")
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            declared.update(node.names)
    return names - declared


def _own_nodes(parent: ast.AST) -> Iterator[ast.AST]:
    """The nodes below `parent`, but for those that bind names in a scope of their own."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(parent, ast.comprehension) and node is parent.target:
            continue
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.Lambda)):
            yield from _own_nodes(node)
