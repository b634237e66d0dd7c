"""What all public namespaces share: `dir()` gives their `__all__`, and any other name gets an error that explains."""

from __future__ import annotations

import functools
import importlib
import re
import types
from collections.abc import Iterator
from typing import Any

TOP = frozenset((
    "audio", "autograph", "bitwise", "compat", "config", "data", "debugging", "distribute", "dtypes", "errors", "image",
    "io", "keras", "linalg", "lookup", "math", "nest", "nn", "ragged", "random", "raw_ops", "sets", "signal", "sparse",
    "strings", "tfds", "train", "version",
))  # fmt: skip

# The first pattern that matches the start of a name (without "tf." or "compat.vN.") gives the advice.
_ADVICE = (
    (
        r"distribute\.|tpu$",
        "Training across devices moves to PyTorch itself (torch.distributed); "
        "Dataset.distribute gives each rank its share of the data.",
    ),
    (
        r"train\.(.*_producer|.*batch(_join)?|.*[qQ]ueue.*|Coordinator)$|queue$|(io\.)?\w*(Queue|Reader)$",
        "Queues and readers need a graph; tf.data does their work.",
    ),
    (
        r"train\.(Checkpoint\w*|Saver)$",
        "Save the dataset's state_dict() beside the model's; models and training move to PyTorch itself.",
    ),
    (r"(app|flags)$", "Use absl.app and absl.flags, which it stood for."),
    (r"contrib$", "TensorFlow 2 dropped it; most of contrib.data is in tf.data.experimental."),
    (r"feature_column$", "tf.keras.layers has layers for hashing, vocabularies and buckets."),
    (
        r"(keras|train)\.|(estimator|layers|losses|metrics|optimizers|initializers|saved_model|summary|lite|profiler"
        r"|mixed_precision|quantization|autodiff|Module|GradientTape|hessians|\w*gradients?|\w*_initializer"
        r"|\w*variables?(_scope)?|assign\w*)$|nn\.\w*(loss|entropy|rnn|RNN|sampler|ctc)",
        "torchtfdata covers input pipelines; models and training move to PyTorch itself (torch.nn, torch.optim).",
    ),
    (
        r"\w*(Session|Graph|_graph|placeholder|ConfigProto|GPUOptions)|\w*collection",
        "There are no graphs or sessions, as everything runs at once; models and training move to PyTorch itself.",
    ),
)
_SEE_THE_LIST = "torchtfdata lists its names in docs/names.md."


def advice(module: str, name: str) -> str:
    """What takes the place of a name that the public namespace `module` lacks; empty if there is nothing to say."""
    bare = re.sub(r"^torchtfdata\.(compat\.v[12]\.)*", "", f"{module}.{name}")
    return next((text for pattern, text in _ADVICE if re.match(pattern, bare)), "")


def refusal(module: str, name: str) -> AttributeError:
    """The error for such a name."""
    shown = f"{module}.{name}".replace("torchtfdata.tfds.", "tfds.").replace("torchtfdata.", "tf.")
    return AttributeError(f"{shown} is not offered. {advice(module, name) or _SEE_THE_LIST}")


def _refuse(module: str, name: str) -> Any:
    raise refusal(module, name)


def adopt(module: types.ModuleType) -> None:
    """Makes a loaded module a public namespace, and so too the modules that its `__all__` names."""
    members = vars(module)
    if members.keys() >= set(members["__all__"]):  # Otherwise it has a `__getattr__` that loads the rest.
        members["__getattr__"] = functools.partial(_refuse, module.__name__)
    members.setdefault("__dir__", functools.partial(sorted, members["__all__"]))
    for name in members["__all__"]:
        if isinstance(members.get(name), types.ModuleType):
            adopt(members[name])


class Root(types.ModuleType):
    """The class of the package itself. However a submodule is imported, Python then sets it as an attribute here."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in TOP and isinstance(value, types.ModuleType):
            adopt(value)
        super().__setattr__(name, value)

    def __reduce__(self) -> Any:
        return importlib.import_module, (self.__name__,)


def walk(module: types.ModuleType) -> Iterator[types.ModuleType]:
    """A public namespace and all those that lie within it, each under its own name."""
    yield module
    for name in dir(module):
        member = getattr(module, name)
        if isinstance(member, types.ModuleType) and member.__name__ == f"{module.__name__}.{name}":
            yield from walk(member)
