"""Which library name each expression of a script stands for, and whether it is offered."""

from __future__ import annotations

import ast
import collections
import functools
import importlib
import re
import types
from typing import Any

from torchtfdata._names import catalogue, namespaces, refusals
from torchtfdata._names.descriptions import is_unoffered
from torchtfdata.compat.aliasing import ALIASES

_ROOTS = {"torchtfdata": "tf"} | {alias: path.replace("torchtfdata", "tf") for alias, path in ALIASES.items()}
_ADD_ONS = re.compile(r"(tensorflow_\w+|tf_(slim|agents|models)|keras_(cv|nlp|hub))\b")


def _canonical(module: str) -> str:
    first, dot, rest = _ROOTS.get(module, module).partition(".")
    return _ROOTS.get(first, first) + dot + rest


class Names(ast.NodeVisitor):
    """Follows imports, assignments and scopes. `dotted` gives the full name of each expression that has one.

    `uses` holds the longest of those, and the imports themselves.
    """

    def __init__(self, trees: list[ast.Module]) -> None:
        self.dotted: dict[ast.AST, str] = {}
        self.uses: list[tuple[Any, str]] = []
        self._scope: collections.ChainMap[str, str | None] = collections.ChainMap({"tf": "tf"})
        self._later: list[tuple[Any, collections.ChainMap[str, str | None]]] = []
        for tree in trees:
            self.visit(tree)
        # A function's body sees the names that are bound after its definition too.
        for function, scope in self._later:
            self._scope = scope
            for part in function.body if isinstance(function.body, list) else [function.body]:
                self.visit(part)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.uses.append((node, _canonical(alias.name)))
            bound = alias.name if alias.asname else alias.name.partition(".")[0]
            self._scope[alias.asname or bound] = _canonical(bound)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + _canonical(node.module or "")
        for alias in node.names:
            if alias.name == "*":
                self.uses.append((node, module))
                self._scope.update({name: f"{module}.{name}" for name in _exported(module)})
            else:
                self.uses.append((alias, f"{module}.{alias.name}"))
                self._scope[alias.asname or alias.name] = f"{module}.{alias.name}"

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        for target in node.targets:
            self.visit(target)
            if isinstance(target, ast.Name) and node.value in self.dotted:
                self._scope[target.id] = self.dotted[node.value]

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._scope[node.id] = None
        elif name := self._scope.get(node.id):
            self.dotted[node] = name
            self.uses.append((node, name))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.visit(node.value)
        if node.value in self.dotted and isinstance(node.ctx, ast.Load):
            self.dotted[node] = f"{self.dotted[node.value]}.{node.attr}"
            self.uses[-1] = node, self.dotted[node]

    def _visit_function(self, node: Any) -> None:
        for part in (*getattr(node, "decorator_list", ()), node.args, getattr(node, "returns", None)):
            if part is not None:
                self.visit(part)
        parameters = {part.arg for part in ast.walk(node.args) if isinstance(part, ast.arg)} - {"tf"}
        self._later.append((node, self._scope.new_child(dict.fromkeys(parameters))))

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _visit_function

    def _visit_in_own_scope(self, node: Any) -> None:
        outer, self._scope = self._scope, self._scope.new_child()
        for part in sorted(ast.iter_child_nodes(node), key=lambda child: not isinstance(child, ast.comprehension)):
            self.visit(part)
        self._scope = outer

    visit_ClassDef = visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_in_own_scope


def _exported(module: str) -> list[str]:
    root, _, path = module.partition(".")
    if root != "tf":
        return []
    try:
        value = functools.reduce(getattr, filter(None, path.split(".")), importlib.import_module("torchtfdata"))
    except (AttributeError, ImportError):
        return []
    return list(getattr(value, "__all__", ())) if is_unoffered(value) else dir(value)


def why_missing(name: str) -> str | None:
    """What to tell the user about a dotted name, or None if it is offered or is not TensorFlow's."""
    if add_on := _ADD_ONS.match(name):
        return f"{name} is not offered: {add_on[1]} needs TensorFlow itself."
    root, *parts = name.split(".")
    if root != "tf":
        return None
    path = ".".join(parts)
    missing = f"{refusals.shown(path)} is not offered"
    value: Any = importlib.import_module("torchtfdata")
    for count, part in enumerate(parts, 1):
        owner, advice = value, refusals.advice(".".join(parts[:count]))
        if not isinstance(owner, (type, types.ModuleType)):
            return None
        try:
            listed = isinstance(owner, type) or part in dir(owner) or part.startswith("__")
            value = getattr(owner, part) if listed else namespaces.lookup(owner.__name__, part)
        except AttributeError:
            return f"{missing}. {advice}".strip()
        except ImportError as error:
            return f"{refusals.shown(path)} cannot be loaded: {error}"
        if is_unoffered(value) and not isinstance(value, types.ModuleType):
            break
    # A private module holds working names too, and the constants of a model's module are of no use alone.
    in_doubt = isinstance(value, types.ModuleType) or not callable(value)
    if (is_unoffered(value) and not in_doubt) or (
        in_doubt and not catalogue.is_private(path) and (is_unoffered(value) or (parts and is_unoffered(owner)))
    ):
        return f"{missing}, and can only be named. {advice}".strip()
    return None
