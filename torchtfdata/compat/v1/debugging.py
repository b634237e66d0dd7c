"""`tf.compat.v1.debugging`: the checks take `data`, a list of things to show when they fail."""

from __future__ import annotations

import inspect
from typing import Any

from torchtfdata import debugging as _current
from torchtfdata._values.errors import InvalidArgumentError, add_context
from torchtfdata.compat.spelling import respelled
from torchtfdata.debugging import *  # noqa: F403
from torchtfdata.math import is_finite, is_inf, is_nan, is_non_decreasing, is_strictly_increasing

__all__ = ["is_finite", "is_inf", "is_nan", "is_non_decreasing", "is_strictly_increasing"]
__all__ += _current.__all__


def _showing_data(check: Any, operands: str) -> Any:
    names = [*operands.split(), "data", "summarize", "message", "name"]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind, default=None) for name in names])
    taken = inspect.signature(check).parameters

    def run(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        try:
            return check(**{name: value for name, value in given.items() if name in taken})
        except InvalidArgumentError as error:
            if given.get("data") is not None:
                add_context(error, " ".join(map(str, given["data"])))
            raise

    run.__name__, run.__doc__ = check.__name__, check.__doc__
    vars(run).update(__signature__=signature, has_effects=getattr(check, "has_effects", False))
    return run


assert_equal = _showing_data(_current.assert_equal, "x y")
assert_greater = _showing_data(_current.assert_greater, "x y")
assert_greater_equal = _showing_data(_current.assert_greater_equal, "x y")
assert_less = _showing_data(_current.assert_less, "x y")
assert_less_equal = _showing_data(_current.assert_less_equal, "x y")
assert_none_equal = _showing_data(_current.assert_none_equal, "x y")
assert_negative = _showing_data(_current.assert_negative, "x")
assert_non_negative = _showing_data(_current.assert_non_negative, "x")
assert_non_positive = _showing_data(_current.assert_non_positive, "x")
assert_positive = _showing_data(_current.assert_positive, "x")
assert_near = _showing_data(_current.assert_near, "x y rtol atol")
assert_rank = _showing_data(_current.assert_rank, "x rank")
assert_rank_at_least = _showing_data(_current.assert_rank_at_least, "x rank")
assert_rank_in = _showing_data(_current.assert_rank_in, "x ranks")
assert_all_finite = respelled(_current.assert_all_finite, "t msg name x message", t="x", msg="message")
assert_scalar = respelled(_current.assert_scalar, "tensor name message")
