"""Checking the arguments of `Dataset` methods."""

from __future__ import annotations

from typing import Any

from torchtfdata.runtime.stage import Stage, StagedDataset
from torchtfdata.runtime.threads import AUTOTUNE
from torchtfdata.values.convert import as_int
from torchtfdata.values.errors import InvalidArgumentError


def positive(value: Any, name: str) -> int:
    number = as_int(value)
    if number <= 0:
        raise InvalidArgumentError(f"{name} must be above 0, but is {number}")
    return number


def parallelism(value: Any, name: str = "num_parallel_calls") -> int | None:
    """None, `AUTOTUNE` or a number of threads."""
    if value is None:
        return None
    return AUTOTUNE if as_int(value) == AUTOTUNE else positive(value, name)


def stage_argument(dataset: Any, name: str) -> Stage:
    if not isinstance(dataset, StagedDataset):
        raise TypeError(f"{name} must be a Dataset, but is {type(dataset).__name__}")
    return dataset._stage


def check_spec(stage: Stage) -> None:
    """Raises now, as TensorFlow does, if the stage does not fit its input; unless finding out would call a function."""
    if stage.spec_is_free:
        _ = stage.spec
