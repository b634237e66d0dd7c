"""Checking the arguments of `Dataset` methods."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import torch

from torchtfdata._pipeline.blocks.stage import Stage, StagedDataset
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT
from torchtfdata._values.convert import as_int
from torchtfdata._values.elements import to_element
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.specs import TensorSpec, TypeSpec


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


def own_element(tensors: Any) -> Any:
    """An element that later changes to the user's tensors cannot reach. Arrays are copied by conversion."""
    if CURRENT.get() is None:  # Inside a function, the tensors are that element's own.
        tensors = nest.map_leaves(lambda leaf: leaf.clone() if type(leaf) is torch.Tensor else leaf, tensors)
    return to_element(tensors)


def mixed_stages(datasets: Sequence[Any]) -> tuple[Stage, ...]:
    if not len(datasets):
        raise ValueError("a mixture needs at least one dataset")
    return tuple(stage_argument(dataset, "each of datasets") for dataset in datasets)


def signature_argument(types: Any, shapes: Any, signature: Any) -> Any:
    if signature is not None:
        if types is not None or shapes is not None:
            raise TypeError("give from_generator output_signature, or output_types and output_shapes, but not both")
        if not all(isinstance(spec, TypeSpec) for spec in nest.flatten(signature)):
            raise TypeError(f"output_signature must be specs in tuples and dicts, but is {signature}")
        return signature
    if types is None:
        raise TypeError("from_generator needs output_signature")
    leaves = nest.flatten(types)
    sizes = [None] * len(leaves) if shapes is None else nest.flatten_up_to(types, shapes)
    return nest.pack(types, [TensorSpec(shape, dtype) for shape, dtype in zip(sizes, leaves)])


def device_argument(device: Any) -> torch.device:
    """`device` is one of torch's, or a TensorFlow name such as "/GPU:0"."""
    named = (
        re.fullmatch(r"(?:.*/)?(?:device:)?(cpu|gpu)(?::(\d+))?", device.lower()) if isinstance(device, str) else None
    )
    if named:
        # TensorFlow places softly: without a GPU, what was meant for one stays on the host.
        device = "cpu" if named[1] == "cpu" or not torch.cuda.device_count() else f"cuda:{named[2] or 0}"
    device = torch.device(device)
    if device.type == "cuda" and not torch.cuda.device_count():
        raise RuntimeError(f"cannot move elements to {device}: torch sees no CUDA device")
    return device
