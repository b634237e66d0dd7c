import ast
import doctest
import importlib
import multiprocessing
import tempfile

import numpy as np
import pytest
import torch

import torchtfdata as tf

# From Python 3.14 on, workers come from a fork server, and each would take seconds to import torch.
multiprocessing.set_forkserver_preload(["__main__", "torchtfdata.data"])


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch):
    """Keeps every test out of the user's cache and the next test's seed, and clears up after examples."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("doc")))
    monkeypatch.setenv("TORCHTFDATA_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    yield
    tf.random.set_seed(None)


def pytest_make_parametrize_id(val, argname):
    """Serialized protos and gzip headers differ from one process to the next, and parallel runs need equal names."""
    return argname if isinstance(val, bytes) else None


class Docstrings(pytest.Module):
    """A source file's examples. doctest's own search would skip each thing that goes by its public name."""

    def collect(self):
        name = ".".join(self.path.relative_to(self.config.rootpath).with_suffix("").parts).removesuffix(".__init__")
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        for node in ast.walk(ast.parse(self.path.read_bytes())):
            if isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef)) and ">>>" in (
                ast.get_docstring(node) or ""
            ):
                names = vars(importlib.import_module(name)) | {"tf": tf, "np": np, "torch": torch}
                title, line = getattr(node, "name", name), node.body[0].lineno - 1
                test = doctest.DocTestParser().get_doctest(ast.get_docstring(node), names, title, str(self.path), line)
                runner = doctest.DebugRunner(verbose=False, optionflags=flags)
                yield pytest.DoctestItem.from_parent(self, name=title, runner=runner, dtest=test)


def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".py" and file_path.is_relative_to(parent.config.rootpath / "torchtfdata"):
        return Docstrings.from_parent(parent, path=file_path)
    return None
