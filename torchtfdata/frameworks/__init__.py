"""Classes for training frameworks. Each module imports its framework, and so is loaded only when it is named.

Import one by its full name to have its types: a type checker would take minutes over every framework.
"""

import importlib
from typing import Any

__all__ = ["transformers"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"there is no tf.frameworks.{name}, only {', '.join(__all__)}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return []  # Whatever goes through all the namespaces must not need every framework.
