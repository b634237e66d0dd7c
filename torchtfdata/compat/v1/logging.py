"""`tf.compat.v1.logging`: writes to the logger that `tf.get_logger()` returns."""

from __future__ import annotations

import collections
import sys
from logging import DEBUG, ERROR, FATAL, INFO, WARN, StreamHandler
from typing import Any

from torchtfdata._ops.arrays.scopes import get_logger

__all__ = [
    "DEBUG", "ERROR", "FATAL", "INFO", "WARN", "debug", "error", "fatal", "get_verbosity", "info", "log", "log_every_n",
    "log_first_n", "log_if", "set_verbosity", "vlog", "warn", "warning",
]  # fmt: skip

_logger = get_logger()
_calls: collections.Counter[tuple[str, int]] = collections.Counter()


def set_verbosity(v: Any) -> None:
    """Sets the least level that is logged. If logging has not been set up, messages go to standard error."""
    _logger.setLevel(v)
    if not _logger.hasHandlers():
        _logger.addHandler(StreamHandler())


def _earlier_calls() -> int:
    """How often the line that called our caller has done so before."""
    frame = sys._getframe(2)
    place = frame.f_code.co_filename, frame.f_lineno
    _calls[place] += 1
    return _calls[place] - 1


def log_if(level: int, msg: str, condition: Any, *args: Any) -> None:
    """Logs if `condition` is true."""
    if condition:
        _logger.log(level, msg, *args)


def log_every_n(level: int, msg: str, n: int, *args: Any) -> None:
    """Logs on the first call from a line, and on every `n`th after it."""
    log_if(level, msg, _earlier_calls() % n == 0, *args)


def log_first_n(level: int, msg: str, n: int, *args: Any) -> None:
    """Logs on the first `n` calls from a line."""
    log_if(level, msg, _earlier_calls() < n, *args)


get_verbosity = _logger.getEffectiveLevel
debug, info, error, fatal = _logger.debug, _logger.info, _logger.error, _logger.critical
warn = warning = _logger.warning
log = vlog = _logger.log
