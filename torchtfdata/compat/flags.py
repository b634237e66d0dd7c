"""`tf.compat.v1.flags` and `app.run`: absl's, which the extra `flags` installs."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from absl import app, flags


def _parsed(argv: list[str]) -> list[str]:
    return flags.FLAGS(argv, known_only=True)


class _Flags:
    """absl's `FLAGS`, but reading one first parses the command line, if nothing has."""

    def __getattr__(self, name: str) -> Any:
        if name in flags.FLAGS and not flags.FLAGS.is_parsed():
            _parsed(sys.argv)
        return getattr(flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(flags.FLAGS, name, value)

    def __reduce__(self) -> str:
        return "FLAGS"


for _name in ("call", "contains", "delattr", "dir", "getitem", "iter", "len", "setitem", "str"):
    setattr(_Flags, f"__{_name}__", staticmethod(getattr(flags.FLAGS, f"__{_name}__")))
FLAGS = _Flags()


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    """Parses the flags that are defined, and calls `main`, or the main script's, with the other arguments."""
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=_parsed)


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(flags, name)
