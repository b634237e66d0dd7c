import numpy as np
import pytest
import torch

import torchtfdata as tf


@pytest.fixture(autouse=True)
def isolated(doctest_namespace, tmp_path_factory, monkeypatch):
    """Gives doctests their names, and keeps every test out of the user's cache and the next test's seed."""
    doctest_namespace.update(tf=tf, np=np, torch=torch)
    monkeypatch.setenv("TORCHTFDATA_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    yield
    tf.random.set_seed(None)


def pytest_make_parametrize_id(val, argname):
    """Serialized protos and gzip headers differ from one process to the next, and parallel runs need equal names."""
    return argname if isinstance(val, bytes) else None
