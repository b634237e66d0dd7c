"""tf.data's `Dataset` API on PyTorch: `import torchtfdata as tf`.

Every name is loaded on first use, so a program pays only for the parts that it names.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from torchtfdata._names import namespaces, old_pickles

if TYPE_CHECKING:
    from torchtfdata._top_level import *  # noqa: F403

# Scripts check this against TensorFlow's numbers. This library's own is `importlib.metadata.version("torchtfdata")`.
__version__ = "2.21.0"

_ELSEWHERE = {
    "Graph": "compat.v1",
    "padded_collate": "data.collating",
    **dict.fromkeys(("IndexedRecords", "infer_features", "read_examples", "write_examples"), "_records"),
}


def __getattr__(name: str) -> Any:
    ordinary = name.isidentifier() and not name.startswith("_")
    if name in _ELSEWHERE:
        return getattr(importlib.import_module(f"{__name__}.{_ELSEWHERE[name]}"), name)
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
