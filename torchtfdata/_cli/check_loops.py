"""Loop code that counts on TensorFlow's tensors, where iterating over a dataset gives plain torch ones.

There are no types to go by, so each expression's kind is guessed from where it comes from.
"""

from __future__ import annotations

import ast
import collections
import enum
import re
from typing import Any

_MAKES_A_DATASET = re.compile(
    r"tf\..*(Dataset(\.(from_\w+|range|zip|list_files|load|counter|\w+_from_datasets))?|_dataset(_from_\w+)?|tfds\.load)$"
)
_NAMED_AS_A_DATASET = re.compile(r"(^|_)(ds|dataset)(_|$)")
_ONLY_DATASETS_HAVE = frozenset(("as_dataset", "batch", "interleave", "padded_batch", "prefetch", "unbatch"))
_GIVES_NUMPY = frozenset(("as_numpy", "as_numpy_iterator"))
_PASSES_ELEMENTS_ON = frozenset(("cycle", "iter", "islice", "list", "tqdm"))
_MAKES_A_MAPPING = frozenset(("Counter", "OrderedDict", "defaultdict", "dict", "set"))
_TAKES_A_KEY = frozenset(("add", "get", "setdefault"))
_NUMPY_FAILS = re.compile(r"numpy\.(a?max|a?min|all|any|flip|mean|nonzero|prod|size|std|sum|var)$")
_TENSORFLOWS_OWN = {
    "": ("get_shape", "set_shape"),
    "shape": ("as_list", "dims", "is_fully_defined", "ndims", "num_elements", "rank"),
    "dtype": (
        "as_numpy_dtype", "base_dtype", "is_bool", "is_compatible_with", "is_floating", "is_integer", "is_unsigned",
        "limits", "max", "min", "name", "real_dtype", "size",
    ),
}  # fmt: skip
_PLAIN = "a loop gets plain torch tensors"


class _Kind(enum.Enum):
    DATASET = enum.auto()  # Or an iterator over one.
    ELEMENT = enum.auto()  # Or a part of one, or arithmetic on one.
    ARRAY = enum.auto()  # An element's `.numpy()`.
    MAPPING = enum.auto()  # Or a set.
    OTHER = enum.auto()


def last_name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")


class Loops(ast.NodeVisitor):
    """Follows assignments in the order of the text. `found` holds each node that breaks, with the remedy."""

    def __init__(self, trees: list[ast.Module], dotted: dict[ast.AST, str]) -> None:
        self.found: list[tuple[Any, str]] = []
        self._dotted = dotted
        self._kinds: collections.ChainMap[str, _Kind] = collections.ChainMap()
        self._function = ""
        for tree in trees:
            self.visit(tree)

    def _kind(self, node: ast.AST | None) -> _Kind:
        if isinstance(node, (ast.Name, ast.Attribute)):
            guess = _Kind.DATASET if _NAMED_AS_A_DATASET.search(last_name(node)) else _Kind.OTHER
            return self._kinds.get(ast.unparse(node), guess)
        if isinstance(node, ast.Call):
            return self._result(node)
        if isinstance(node, ast.Subscript):
            whole = self._kind(node.value)
            return whole if whole in (_Kind.DATASET, _Kind.ELEMENT) else _Kind.OTHER
        if isinstance(node, ast.BinOp):
            # With any other operand, the result may be TensorFlow's kind of tensor.
            sides = {self._kind(side) for side in (node.left, node.right) if not isinstance(side, ast.Constant)}
            return _Kind.ELEMENT if sides == {_Kind.ELEMENT} else _Kind.OTHER
        return _Kind.MAPPING if isinstance(node, (ast.Dict, ast.DictComp, ast.Set, ast.SetComp)) else _Kind.OTHER

    def _result(self, call: ast.Call) -> _Kind:
        name, first = last_name(call.func), self._kind(call.args[0] if call.args else None)
        owner = self._kind(getattr(call.func, "value", None))
        if name in _GIVES_NUMPY:
            return _Kind.OTHER
        if name == "numpy":
            return _Kind.ARRAY if owner is _Kind.ELEMENT else _Kind.OTHER
        if (name == "next" and first is _Kind.DATASET) or (name == "get_single_element" and owner is _Kind.DATASET):
            return _Kind.ELEMENT
        if name in _MAKES_A_MAPPING or self._dotted.get(call.func, "").startswith("json.load"):
            return _Kind.MAPPING
        if (
            owner is _Kind.DATASET
            or name in _ONLY_DATASETS_HAVE
            or (name in _PASSES_ELEMENTS_ON and first is _Kind.DATASET)
            or _MAKES_A_DATASET.match(self._dotted.get(call.func, ""))
        ):
            return _Kind.DATASET
        guess = _Kind.DATASET if _NAMED_AS_A_DATASET.search(name) else _Kind.OTHER
        return self._kinds.get(f"{name}()", guess)

    def _bind(self, target: ast.AST, kind: _Kind) -> None:
        if isinstance(target, (ast.Tuple, ast.List)):
            for part in target.elts:
                self._bind(part, kind if kind in (_Kind.DATASET, _Kind.ELEMENT) else _Kind.OTHER)
        elif isinstance(target, ast.Name):
            self._kinds[target.id] = kind
        elif isinstance(target, ast.Attribute):
            self._kinds.maps[-1][ast.unparse(target)] = kind  # Other methods see it too.

    def _bind_items(self, target: ast.AST, iterable: ast.AST) -> None:
        name, parts = last_name(getattr(iterable, "func", iterable)), getattr(target, "elts", ())
        arguments, owner = getattr(iterable, "args", ()), getattr(getattr(iterable, "func", None), "value", None)
        if name == "tqdm" and arguments:
            self._bind_items(target, arguments[0])
        elif name in ("enumerate", "zip") and owner is None and parts:
            for part, source in zip(parts, [ast.Constant(0), *arguments] if name == "enumerate" else arguments):
                self._bind_items(part, source)
        elif name in ("items", "values") and self._kind(owner) is _Kind.ELEMENT:
            self._bind(parts[-1] if parts else target, _Kind.ELEMENT)
        else:
            self._bind(target, _Kind.ELEMENT if self._kind(iterable) in (_Kind.DATASET, _Kind.ELEMENT) else _Kind.OTHER)

    def visit_For(self, node: ast.For) -> None:
        self.visit(node.iter)
        self._bind_items(node.target, node.iter)
        for statement in (*node.body, *node.orelse):
            self.visit(statement)

    def _visit_comprehension(self, node: Any) -> None:
        self._kinds = self._kinds.new_child()
        for generator in node.generators:
            self.visit(generator.iter)
            self._bind_items(generator.target, generator.iter)
            for condition in generator.ifs:
                self.visit(condition)
        if isinstance(node, (ast.DictComp, ast.SetComp)) or getattr(node, "gives_keys", False):
            self._check_key(getattr(node, "key", None) or node.elt)
        for part in (node.key, node.value) if isinstance(node, ast.DictComp) else (node.elt,):
            self.visit(part)
        self._kinds = self._kinds.parents

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _visit_comprehension

    def _visit_function(self, node: Any) -> None:
        outer = self._function
        self._function, self._kinds = getattr(node, "name", "<lambda>"), self._kinds.new_child()
        for parameter in (part for part in ast.walk(node.args) if isinstance(part, ast.arg)):
            declared = self._dotted.get(parameter.annotation or parameter, "")
            is_dataset = _MAKES_A_DATASET.match(declared) or _NAMED_AS_A_DATASET.search(parameter.arg)
            self._kinds[parameter.arg] = _Kind.DATASET if is_dataset else _Kind.OTHER
        self.generic_visit(node)
        self._function, self._kinds = outer, self._kinds.parents

    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = _visit_function

    def visit_Return(self, node: ast.Return) -> None:
        self.generic_visit(node)
        values = node.value.elts if isinstance(node.value, ast.Tuple) and node.value.elts else [node.value]
        is_dataset = all(self._kind(value) is _Kind.DATASET for value in values)
        self._kinds.maps[-1][f"{self._function}()"] = _Kind.DATASET if is_dataset else _Kind.OTHER

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        for target in node.targets:
            pairs = isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple)
            parts, values = (target.elts, node.value.elts) if pairs else ([target], [node.value])  # type: ignore[attr-defined]
            for part, kind in zip(parts, [self._kind(value) for value in values]):
                self._bind(part, kind)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.generic_visit(node)
        if self._kind(node.target) is _Kind.ELEMENT:
            self.found.append((node, f"{_PLAIN}, which += and its like change in place: write x = x + y"))
        elif self._kind(node.target) is _Kind.ARRAY:
            self._found_a_write(node)

    def _found_a_write(self, node: ast.AST) -> None:
        self.found.append((node, f"{_PLAIN}, whose .numpy() shares their memory: write to .numpy().copy()"))

    def _check_key(self, node: ast.AST | None) -> None:
        if self._kind(node) is _Kind.ARRAY:
            self.found.append((node, f"{_PLAIN}, and a number's .numpy() is an array, which is no key: use .item()"))

    def visit_Dict(self, node: ast.Dict) -> None:
        self.generic_visit(node)
        for key in node.keys:
            self._check_key(key)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.generic_visit(node)
        whole = self._kind(node.value)
        steps = [part.step for part in ast.walk(node.slice) if isinstance(part, ast.Slice) and part.step]
        if whole is _Kind.MAPPING:
            self._check_key(node.slice)
        elif whole is _Kind.ARRAY and isinstance(node.ctx, ast.Store):
            self._found_a_write(node)
        elif whole is _Kind.ELEMENT and any(ast.unparse(step).startswith("-") for step in steps):
            self.found.append((node, f"{_PLAIN}, which take no negative step: use tf.identity(x) or x.flip(axis)"))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        self.generic_visit(node)
        for part, names in _TENSORFLOWS_OWN.items():
            if node.attr in names and self._is_part(node.value, part):
                used = ".".join(filter(None, (part, node.attr)))
                self.found.append((node, f"{_PLAIN}, which have no .{used}: write tf.identity(x).{used}"))

    def _is_part(self, node: Any, part: str) -> bool:
        """Whether `node` is that attribute of an element; with no name, the element itself."""
        if part and not (isinstance(node, ast.Attribute) and node.attr == part):
            return False
        return self._kind(node.value if part else node) is _Kind.ELEMENT

    def visit_Compare(self, node: ast.Compare) -> None:
        self.generic_visit(node)
        operator, other = node.ops[0], node.comparators[0]
        name = self._dotted.get(other, "")
        if isinstance(operator, (ast.In, ast.NotIn)) and self._kind(other) is _Kind.MAPPING:
            self._check_key(node.left)
        elif self._is_part(node.left, "shape") and isinstance(other, ast.List):
            self.found.append((node, f"{_PLAIN}, whose shape equals no list: compare it with a tuple"))
        elif self._is_part(node.left, "dtype") and (
            name.startswith("numpy.")
            or isinstance(getattr(other, "value", None), str)
            or (name.startswith("tf.") and isinstance(operator, (ast.Is, ast.IsNot)))
        ):
            self.found.append((node, f"{_PLAIN}, whose dtype is torch's: compare it by == with a tf dtype"))

    def visit_Call(self, node: ast.Call) -> None:
        name, first = last_name(node.func), node.args[0] if node.args else None
        if name in ("Counter", "set") and first is not None:
            vars(first)["gives_keys"] = True
        self.generic_visit(node)
        if _NUMPY_FAILS.match(self._dotted.get(node.func, "")) and self._kind(first) is _Kind.ELEMENT:
            self.found.append((node, f"{_PLAIN}, which np.{name} does not take: write np.{name}(x.numpy())"))
        elif name in _TAKES_A_KEY and self._kind(getattr(node.func, "value", None)) is _Kind.MAPPING:
            self._check_key(first)
        elif name in ("FloatList", "round") and not self._dotted.get(node.func, "").endswith(".round"):
            given = [*node.args[:1], *(keyword.value for keyword in node.keywords)]
            numbers = given if name == "round" else [item for value in given for item in getattr(value, "elts", ())]
            if _Kind.ARRAY in map(self._kind, numbers):
                self.found.append((node, f"{_PLAIN}, whose .numpy() is an array, which {name} refuses: use .item()"))
