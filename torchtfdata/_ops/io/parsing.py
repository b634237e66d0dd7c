"""Parsing serialized `Example`s and `SequenceExample`s."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torchtfdata._ops.io.parse_plan import BATCH, CHUNK, SINGLE, Plan, plan_for
from torchtfdata._ops.io.parse_probes import made_up
from torchtfdata._ops.io.parse_shortcut import parse_one
from torchtfdata._ops.io.string_input import strings
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.columns import Column, Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.convert import convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import String, StringArray

__all__ = ["parse_example", "parse_sequence_example", "parse_single_example", "parse_single_sequence_example"]

Features = Mapping[str, Any]


def parse_single_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Parses one `Example` into a dict with a tensor for each of `features`.

    >>> four = tf.train.Feature(int64_list={"value": [4]})
    >>> record = tf.train.Example(features={"feature": {"n": four}}).SerializeToString()
    >>> spec = {"n": tf.io.FixedLenFeature([], tf.int64), "w": tf.io.FixedLenFeature([], tf.float32, 0.5)}
    >>> tf.io.parse_single_example(record, spec)
    {'n': tensor(4), 'w': tensor(0.5000)}
    """
    return _run(serialized, features, None, example_names, True, 1)[0]


def parse_example(
    serialized: Any, features: Features, example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Parses a vector of `Example`s into a dict of tensors whose first axis is the batch. A scalar is taken too."""
    return _run(serialized, features, None, example_names, False, 1)[0]


def parse_single_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_name: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Parses one `SequenceExample` into its context and its feature lists, whose first axis is the step."""
    return _run(serialized, context_features or {}, sequence_features or {}, example_name, True, 2)


def parse_sequence_example(
    serialized: Any,
    context_features: Features | None = None,
    sequence_features: Features | None = None,
    example_names: Any = None,
    name: str | None = None,
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Parses a vector of `SequenceExample`s: contexts, feature lists, and each dense list's unpadded length."""
    return _run(serialized, context_features or {}, sequence_features or {}, example_names, False, 3)


def _run(serialized: Any, features: Features, steps: Features | None, names: Any, scalar: bool, parts: int) -> Any:
    """Hands the operation a plan, which the dispatcher need not search for tensors as it would the features."""
    if not features and not steps:
        raise ValueError("parsing needs at least one feature")
    plan = plan_for(features, steps)
    if type(serialized) in (String, bytes) and plan.has_shortcut and names is None and not probe_size():
        parsed = parse_one(serialized, plan)
        if parsed is not None:
            return (parsed,)
    late_defaults = {key: features[key].default_value for key in plan.late_defaults}
    return parse(serialized, plan, late_defaults, names, scalar, parts)


def _records(serialized: Any, scalar: bool) -> StringArray:
    records = serialized if type(serialized) is StringArray else convert(serialized, dtypes.string)
    if scalar and records.ndim:
        raise ValueError(
            f"expected one record, but got strings of shape {list(records.shape)}. "
            "After batch(), use parse_example or parse_sequence_example."
        )
    if records.ndim > 1:
        raise InvalidArgumentError(f"expected a vector of records, but got strings of shape {list(records.shape)}")
    return records


@op(vmap=False)
def parse(serialized: Any, plan: Plan, late_defaults: Features, names: Any, scalar: bool, parts: int) -> Any:
    records = _records(serialized, scalar)
    labels = [] if names is None else strings(names, "example_names").flat_list()
    if labels and len(labels) != records.numel():
        raise InvalidArgumentError(f"got {len(labels)} example names for {records.numel()} records")
    return plan.parse(records, late_defaults, labels, BATCH if records.ndim else SINGLE)[:parts]


@chunk_rule(parse)
def _parse_chunk(serialized: Any, plan: Plan, late_defaults: Features, names: Any, scalar: bool, parts: int) -> Any:
    if not (isinstance(serialized, Stacked) and isinstance(serialized.values, StringArray) and plan.has_chunks):
        return NotImplemented
    if names is not None or any(isinstance(default, Column) for default in late_defaults.values()):
        return NotImplemented
    records = serialized.values
    if records.ndim > (1 if scalar or not plan.is_fixed else 2):
        return NotImplemented
    features, steps, lengths = plan.parse(records, late_defaults, (), CHUNK)
    return (features, steps, {key: Stacked(value) for key, value in lengths.items()})[:parts]


@probe_rule(parse)
def _parse_probe(serialized: Any, plan: Plan, late_defaults: Features, names: Any, scalar: bool, parts: int) -> Any:
    return made_up(plan, list(_records(serialized, scalar).shape))[:parts]
