"""What `help()` shows can be pasted into a prompt."""

import ast
import builtins
import doctest
import inspect

import torchtfdata as tf
from torchtfdata._names import namespaces


def public_docstrings():
    for module in namespaces.walk(tf):
        yield module.__name__, module.__doc__
        for name in dir(module):
            thing = getattr(module, name)
            if str(getattr(thing, "__module__", "")).startswith("torchtfdata"):
                yield f"{module.__name__}.{name}", thing.__doc__
                if inspect.isclass(thing):
                    yield from ((f"{name}.{key}", getattr(thing, key, None).__doc__) for key in vars(thing))


def undefined_names(docstring):
    nodes = list(ast.walk(ast.parse("".join(one.source for one in doctest.DocTestParser().get_examples(docstring)))))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    made = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    made |= {getattr(node, field, None) for node in nodes for field in ("arg", "asname", "name")}
    return used - made - {"tf", "np", "torch", *dir(builtins)}


def test_examples_need_only_tf_np_and_torch():
    examples = {path: doc for path, doc in public_docstrings() if isinstance(doc, str) and ">>>" in doc}
    assert len(examples) > 200
    assert {path: names for path, doc in examples.items() if (names := undefined_names(doc))} == {}
