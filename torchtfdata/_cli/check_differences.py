"""Code that runs here, but does not do what it does under TensorFlow."""

from __future__ import annotations

import ast
import collections
import re
from collections.abc import Iterator
from typing import Any

from torchtfdata._cli.check_loops import Loops, last_name

_TRACING_METHODS = frozenset(("map", "filter", "flat_map", "interleave", "take_while", "scan", "map_and_batch"))
_NOT_TRACED = ("py_function", "numpy_function", "py_func", "from_generator")
_PYTHON_DRAW = re.compile(r"(numpy\.random\.(?!seed|default_rng|RandomState)|random\.(?!seed|Random)|uuid\.uuid[14])")
_BY_NAME = {
    "set_seed|set_random_seed": "a seeded run repeats itself, but its draws and shuffles are not TensorFlow's",
    "executing_eagerly|inside_function": "map functions run eagerly here, and this call says so",
    "svd|eigh|self_adjoint_eig": "the signs of the vectors may differ from TensorFlow's",
    r"Mutable\w*Table|DenseHashTable": "each worker changes its own copy of a mutable table",
}


def differences(trees: list[ast.Module], dotted: dict[ast.AST, str]) -> Iterator[tuple[Any, str]]:
    """Each node to which a known difference applies, and what the difference is."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    for node in nodes:
        if text := _anywhere(node, dotted):
            yield node, text
    for node in _traced(nodes):
        if text := _in_a_map(node, dotted):
            yield node, text
    yield from Loops(trees, dotted).found


def _anywhere(node: ast.AST, dotted: dict[ast.AST, str]) -> str | None:
    if isinstance(node, ast.Attribute) and node.attr == "value" and _is_axis_size(node.value):
        return "an axis's size is a plain int unless disable_v2_behavior() was called: call it, or drop .value"
    if not isinstance(node, ast.Call):
        return None
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    if last_name(node.func) == "interleave" and len(node.args) < 2 and not keywords.keys() & {"cycle_length", None}:
        return (
            "interleave without cycle_length opens num_parallel_calls inputs, or 8, where TensorFlow goes by the "
            "number of cores: give cycle_length to get the same order"
        )
    if dotted.get(keywords.get("num_parallel_reads", node), "").endswith(".AUTOTUNE"):
        return "num_parallel_reads=AUTOTUNE is 8 here, whatever the cores: give a number to get the same order"
    if (name := dotted.get(node.func, "")).startswith("tf."):
        return next((text for names, text in _BY_NAME.items() if re.search(rf"\.({names})$", name)), None)
    return None


def _is_axis_size(node: ast.AST) -> bool:
    if not isinstance(node, ast.Subscript):
        return False
    return last_name(getattr(node.value, "func", node.value)) in ("shape", "get_shape")


def _in_a_map(node: ast.AST, dotted: dict[ast.AST, str]) -> str | None:
    if isinstance(node, ast.Call) and _PYTHON_DRAW.match(name := dotted.get(node.func, "")):
        return f"{name} in a map function is drawn for each element here; TensorFlow draws it once, when it traces"
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "print":
        return "print in a map function runs for each element here; in TensorFlow it runs once"
    if isinstance(node, (ast.Global, ast.Nonlocal)):
        return f"a map function changes {', '.join(node.names)} for each element here; in TensorFlow it does so once"
    if isinstance(node, ast.Compare) and _is_axis_size(node.left) and getattr(node.comparators[0], "value", 0) is None:
        return "a map function sees each element's own shape, so no size is None"
    return None


def _traced(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of the functions that TensorFlow would trace: those given to stages, and all that they name."""
    definitions: dict[str, list[ast.AST]] = collections.defaultdict(list)
    pending: list[ast.AST] = []
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and not any(last_name(d) in _NOT_TRACED for d in node.decorator_list):
            definitions[node.name] += node.body
        elif isinstance(node, ast.Assign) and _makes_a_function(node.value):
            definitions[last_name(node.targets[0])].append(node.value)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _TRACING_METHODS:
            pending += [
                *node.args,
                *(keyword.value for keyword in node.keywords if re.search("func|pred", keyword.arg or "")),
            ]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef) or last_name(getattr(node, "func", node)) in _NOT_TRACED:
            continue  # A nested function counts only once something names it.
        yield node
        pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Name) or last_name(getattr(node, "value", node)) in ("self", "cls"):
            pending += definitions.pop(last_name(node) or " ", [])


def _makes_a_function(node: ast.AST) -> bool:
    return isinstance(node, ast.Lambda) or (isinstance(node, ast.Call) and last_name(node.func) == "partial")
