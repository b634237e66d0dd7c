"""Rewrites the Python loops and `len` calls at which a function's paths multiply, so that they leave no guard.

Only recordings run the rewritten code, and each must give what the function itself gave.
"""

from __future__ import annotations

import abc
import ast
import collections
import functools
import linecache
import types
import warnings
from collections.abc import Hashable, Iterator
from typing import Any, Generic

from torchtfdata._tape import python_loops, twins
from torchtfdata._tape.code import nested_code
from torchtfdata._tape.reach import Holder, Reach
from torchtfdata._values.call import Escape

_CROWDED = 8  # Guards and outcomes at one line.
_RUNTIME, _TURN, _TEST, _ITEM = "<loops>", "<turn>", "<test>", "<item>"  # No source can use these names.
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
# A loop's temporary names are unbound between turns, which a `try` could notice.
_NOT_IN_FUNCTION = (ast.Try, ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom)
_NOT_IN_LOOP = (ast.Return, ast.Import, ast.ImportFrom, ast.ClassDef, ast.Match, ast.AnnAssign)

Span = tuple[int, int]  # The first and last line.


class Rewriter:
    """What has been found worth rewriting in one program."""

    def __init__(self) -> None:
        self._forks: dict[str, set[Hashable]] = collections.defaultdict(set)
        self._spans: dict[str, frozenset[Span]] = {}
        self._has_failed = self._has_grown = False

    def note_fork(self, place: str, fork: Hashable) -> None:
        if self._has_failed or len(forks := self._forks[place]) > _CROWDED:
            return
        forks.add(fork)
        if len(forks) > _CROWDED and place:
            file, _, line = place.rpartition(":")
            known = self._spans.get(file, frozenset())
            if more := {span for span in _spans(_source(file)) if span[0] <= int(line) <= span[1]} - known:
                self._spans[file] = known | more
                self._has_grown = True
                raise Escape("more of it is to be rewritten")

    def has_another_way(self) -> bool:
        """After a recording has failed: whether to try again, with more rewritten or else with the original code."""
        if self._has_grown:
            self._has_grown = False
            return True
        was_rewritten, self._spans, self._has_failed = bool(self._spans), {}, True
        return was_rewritten

    def applied(self, reach: Reach) -> twins.Twins | None:
        """A copy of the reach's function, which runs and calls the rewritten code."""
        codes = {}
        for holder in reach.holders.values():
            code = holder.value.__code__ if isinstance(holder.value, types.FunctionType) else None
            if code is not None and (spans := self._spans.get(file := code.co_filename)):
                codes[holder] = _rewritten(_source(file), file, spans).get(code)
        if not (changed := [holder for holder, code in codes.items() if code and not holder.live]):
            return None
        copy = twins.Twins(reach, twins.with_ancestors(changed, _may_be_copied))
        for holder in changed:
            if (twin := copy.made.get(id(holder.value))) is not None:
                twin.__code__, twin.__globals__[_RUNTIME] = codes[holder], python_loops
        return copy


def _may_be_copied(holder: Holder) -> bool:
    """The copy of a class is a subclass, of which no registry must learn."""
    if not isinstance(kind := holder.value, type):
        return not holder.live
    is_told = any("__init_subclass__" in vars(base) for base in kind.__mro__ if base not in (object, Generic))
    return not holder.live and not is_told and type(kind) in (type, abc.ABCMeta)


def _source(file: str) -> str:
    return "".join(linecache.getlines(file))


def _parsed(source: str) -> ast.Module:
    try:
        return _quietly(source, "", ast.PyCF_ONLY_AST)
    except SyntaxError:  # The file has been edited since it was imported.
        return ast.Module([], [])


def _quietly(source: Any, file: str, flags: int = 0) -> Any:
    with warnings.catch_warnings():  # The import has given them already.
        warnings.simplefilter("ignore")
        return compile(source, file, "exec", flags, dont_inherit=True)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those below `node` that are in its scope."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, (*_SCOPES, *_COMPREHENSIONS)):
            yield from _own_nodes(child)


def _is_call_of(node: ast.AST, *names: str) -> bool:
    return (
        isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names and not node.keywords
    )


def _suited(tree: ast.Module) -> Iterator[Any]:
    """The nodes that can be rewritten."""
    for node in ast.walk(tree):
        if _is_call_of(node, "len"):
            yield node
        elif isinstance(node, ast.FunctionDef):
            own = list(_own_nodes(node))
            if not any(isinstance(each, _NOT_IN_FUNCTION) for each in own):
                yield from filter(_is_simple_loop, own)


def _is_simple_loop(node: ast.AST) -> bool:
    if not isinstance(node, (ast.For, ast.While)) or node.orelse:
        return False
    assigns_in_passing = any(isinstance(each, ast.NamedExpr) for each in ast.walk(node))
    return not assigns_in_passing and not any(isinstance(each, _NOT_IN_LOOP) for each in _own_nodes(node))


@functools.lru_cache(16)
def _spans(source: str) -> frozenset[Span]:
    return frozenset((node.lineno, node.end_lineno) for node in _suited(_parsed(source)))


@functools.lru_cache(16)
def _rewritten(source: str, file: str, spans: frozenset[Span]) -> dict[types.CodeType, types.CodeType]:
    """For the code of each function that changes, what it becomes.

    Code objects compare by value, so a function is not found here if its file has been edited since.
    """
    tree = _parsed(source)
    before = _by_place(_quietly(tree, file))
    chosen = {node for node in _suited(tree) if any(a <= node.lineno <= node.end_lineno <= b for a, b in spans)}
    after = _by_place(_quietly(ast.fix_missing_locations(_Transformer(chosen).visit(tree)), file))
    pairs = [(old[0], after[key][0]) for key, old in before.items() if len(old) == len(after[key]) == 1]
    return {old: new for old, new in pairs if old != new and old.co_freevars == new.co_freevars}


def _by_place(module: types.CodeType) -> dict[tuple[str, int], list[types.CodeType]]:
    found = collections.defaultdict(list)
    for code in nested_code(module):
        found[code.co_name, code.co_firstlineno].append(code)
    return found


def _runtime(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_RUNTIME, ast.Load()), name, ast.Load()), list(args), [])


def _items(node: Any) -> ast.expr:
    if not _is_call_of(node, "range", "enumerate", "zip"):
        return node
    return ast.copy_location(_runtime("items", node.func, *map(_items, node.args)), node)


def _function(name: str, parameters: str, assigned: list[str], *body: ast.stmt) -> ast.stmt:
    (made,) = ast.parse(f"def f({parameters}): pass").body
    assert isinstance(made, ast.FunctionDef)
    made.name, made.body = name, [*([ast.Nonlocal(assigned)] if assigned else []), *body]
    for parameter in made.args.args:
        parameter.arg = _ITEM
    return made


class _Transformer(ast.NodeTransformer):
    """`for x in items: BODY` becomes a call of `python_loops.for_loop`, with this function for a turn:

    def turn(item):
        nonlocal x, and all that BODY assigns
        for x in (item,):
            BODY  # So `break` and `continue` stay as they are.
        else:
            return True
    """

    def __init__(self, chosen: set[Any]) -> None:
        self._chosen = chosen

    def visit(self, node: Any) -> Any:
        if node not in self._chosen:
            return self.generic_visit(node)
        if isinstance(node, ast.Call):
            self.generic_visit(node)
            return ast.copy_location(_runtime("length", node.func, *node.args), node)
        own = list(_own_nodes(node))
        names = {each.id for each in own if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load)}
        names |= {each.name for each in own if isinstance(each, (ast.FunctionDef, ast.AsyncFunctionDef))}
        return [ast.copy_location(part, node) for part in self._loop(self.generic_visit(node), sorted(names))]

    def _loop(self, node: Any, assigned: list[str]) -> Iterator[ast.stmt]:
        is_while, turn = isinstance(node, ast.While), ast.Name(_TURN, ast.Load())
        if assigned:  # They must stay local to the function.
            targets: list[ast.expr] = [ast.Name(name, ast.Store()) for name in assigned]
            yield ast.If(ast.Constant(False), [ast.Assign(targets, ast.Constant(None))], [])
        target = ast.Name(_ITEM, ast.Store()) if is_while else node.target
        once = ast.Tuple([ast.Name(_ITEM, ast.Load())], ast.Load())
        yield _function(_TURN, "item", assigned, ast.For(target, once, node.body, [ast.Return(ast.Constant(True))]))
        names = ast.Constant(tuple(assigned))  # type: ignore[arg-type]
        if is_while:
            yield _function(_TEST, "", [], ast.Return(node.test))
            yield ast.Expr(_runtime("while_loop", ast.Name(_TEST, ast.Load()), turn, names))
        else:
            yield ast.Expr(_runtime("for_loop", _items(node.iter), turn, names))
