"""Importing one module under the name of another."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from typing import Any

import torch

from torchtfdata._names import namespaces
from torchtfdata._values.strings import String, StringArray

# What `alias_tensorflow` makes importable: a module's name, and the public namespace that it gives. The namespaces
# within that one follow. A row with dots is a path that has no namespace of its name here.
ALIASES = {
    "tensorflow": "torchtfdata",
    "keras": "torchtfdata.keras",
    "tf_keras": "torchtfdata.keras",
    "tensorflow_addons": "torchtfdata.compat.addons",
    "tensorflow_datasets": "torchtfdata.tfds",
    "tensorflow_datasets.public_api": "torchtfdata.tfds",
    "tensorflow_graphics": "torchtfdata.compat.graphics",
    "tensorflow_text": "torchtfdata.compat.text",
}


def alias_tensorflow() -> None:
    """Makes `import tensorflow`, and imports of its submodules, give this library from now on in this process.

    It is for code that you cannot edit. Libraries that look for TensorFlow when they are imported would find
    this one: import them first. Workers that are spawned, not forked, must call it too, so call it at the top
    level of the main script. Companions such as `tensorflow_datasets` follow, unless they were imported first.
    """
    ours = sys.modules["torchtfdata"]
    if sys.modules.get("tensorflow") is ours:
        return
    if sys.modules.get("tensorflow") is not None:
        raise RuntimeError("TensorFlow itself is loaded already: call alias_tensorflow() before anything imports it")
    _keep_einops_on_torch()
    for kind in (torch.Tensor, String, StringArray):  # Training loops call this in place of `numpy`, to save a copy.
        kind._numpy = kind.numpy  # type: ignore[union-attr]
    sys.modules["tensorflow"] = ours
    namespaces.importer.install(ALIASES)
    if os.environ.get("KERAS_BACKEND", "tensorflow") != "tensorflow":  # Such a Keras runs without TensorFlow.
        del namespaces.importer.aliases["keras"]


def _keep_einops_on_torch() -> None:
    """einops gives each type of tensor, for good, to the first loaded framework that claims it, and `tf.Tensor` claims
    torch's. A model's tensors would then go through `tf.*` functions, so einops is shown one before the alias is on.
    """
    if importlib.util.find_spec("einops"):
        import einops

        einops.rearrange(torch.empty(1), "a -> a")


def stand_for_the_package(name: str) -> None:
    """Gives the package `name` every name of `tf`, submodules included, that it does not define itself."""
    root, module = sys.modules["torchtfdata"], sys.modules[name]
    shared = sorted({*dir(root), "__version__"} - set(vars(module)))

    def lookup(attribute: str) -> Any:
        if attribute not in shared:
            return namespaces.lookup(name, attribute)
        return vars(module).setdefault(attribute, getattr(root, attribute))

    own = vars(module).get("__all__", ())
    vars(module).update(
        __all__=sorted({*own, *root.__all__}),
        __getattr__=lookup,
        __dir__=functools.partial(sorted, {*own, *dir(root)}),
    )
    namespaces.adopt(module)
