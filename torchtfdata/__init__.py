"""tf.data's `Dataset` API on PyTorch: `import torchtfdata as tf`.

Start with `tf.data.Dataset` and `tf.data.TFRecordDataset`. `tf.io`, `tf.image`, `tf.strings` and the other namespaces
have TensorFlow's functions, with its arguments and its answers. `tf.read_examples`, `tf.write_examples`,
`tf.infer_features`, `tf.IndexedRecords` and `tf.padded_collate` are this library's own.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from torchtfdata._names import namespaces, old_pickles

# Scripts check this against TensorFlow's numbers. This library's own is `importlib.metadata.version("torchtfdata")`.
__version__ = "2.21.0"

_ELSEWHERE = {
    "Graph": "compat.v1",
    "padded_collate": "data.collating",
    **dict.fromkeys(("IndexedRecords", "infer_features", "read_examples", "write_examples"), "_records"),
}

# Editors see every name at once, and no `__getattr__`, which would let any misspelling pass.
if TYPE_CHECKING:
    # isort: off
    from torchtfdata import (
        audio as audio, autograph as autograph, bitwise as bitwise, compat as compat, config as config, data as data,
        debugging as debugging, distribute as distribute, dtypes as dtypes, errors as errors, image as image, io as io,
        keras as keras, linalg as linalg, lookup as lookup, math as math, nest as nest, nn as nn, ragged as ragged,
        random as random, raw_ops as raw_ops, sets as sets, signal as signal, sparse as sparse, strings as strings,
        frameworks as frameworks, tfds as tfds, train as train, version as version,
    )  # fmt: skip
    from torchtfdata._ops.arrays import *  # noqa: F403
    from torchtfdata._ops.math.top_level import *  # noqa: F403
    from torchtfdata._records import *  # noqa: F403
    from torchtfdata._top_level import *  # noqa: F403
    from torchtfdata.compat.v1._graph.graphs import Graph as Graph
    from torchtfdata.data.collating import padded_collate as padded_collate
    # isort: on
else:

    def __getattr__(name: str) -> Any:
        ordinary = name.isidentifier() and not name.startswith("_")
        if name in _ELSEWHERE:
            found = getattr(importlib.import_module(f"{__name__}.{_ELSEWHERE[name]}"), name)
            namespaces.claim(__name__, {name: found})
            return found
        if ordinary and namespaces.is_on_disk(sys.modules[__name__], name):
            return importlib.import_module(f"{__name__}.{name}")
        if ordinary or name == "__all__":
            top_level = importlib.import_module(f"{__name__}._top_level")
            globals().update({each: getattr(top_level, each) for each in top_level.__all__}, __all__=top_level.__all__)
            if name in globals():
                return globals()[name]
        return namespaces.lookup(__name__, name)

    def __dir__() -> list[str]:
        return sorted([*__getattr__("__all__"), *namespaces.TOP, *_ELSEWHERE])


sys.modules[__name__].__class__ = namespaces.Root
namespaces.importer.install(old_pickles.MODULES)
