"""`tf.cond`, `tf.case` and `tf.switch_case`.

While probing, all branches run, so that axes on which they differ come out unknown.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays.arguments import check
from torchtfdata._ops.arrays.assertions import Assert
from torchtfdata._ops.arrays.creation import convert_to_tensor
from torchtfdata._values import nest
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks import control
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op
from torchtfdata._values.chunks.shortcuts import require, stacked, stacked_ints
from torchtfdata._values.composite import Composite, publish
from torchtfdata._values.convert import convert, is_tensor, placeholder
from torchtfdata._values.deferring import deferrable
from torchtfdata._values.dtypes import as_dtype
from torchtfdata._values.errors import OpError

Branch = Callable[[], Any]


def _as_tensor(leaf: Any) -> Any:
    is_plain_data = issubclass(type(leaf), (int, float, str, bytes, np.ndarray, np.generic))
    return convert_to_tensor(leaf) if is_plain_data else leaf


def _choose(choice: Any, branches: Sequence[Branch]) -> Any:
    """The result of `branches[choice]`."""
    tracer, call = control.enter()
    if call is None:
        return branches[int(choice)]()
    branches = [functools.partial(_with_tensors, branch) for branch in branches]
    if call.probe:
        return _any_of(
            lambda number: control.within(call, None, number, branches[number]), len(branches), call.probe, choice
        )
    return tracer.choose(call, choice, branches)


def _with_tensors(branch: Branch) -> Any:
    return nest.map_leaves(_as_tensor, branch(), lists=True)


def _any_of(run: Callable[[int], Any], count: int, probe: int, choice: Any) -> Any:
    """While probing: a result that knows only what all branches agree on."""
    if not is_tensor(choice):  # A Python value decides when the pipeline is built.
        return run(int(choice))
    results, errors = [], []
    for number in range(count):
        try:
            results.append(run(number))
        except (OpError, ValueError) as error:  # Made-up values need not suit every branch.
            errors.append(error)
    if not results:
        raise errors[0]
    if len({nest.outline(result, lists=True) for result in results}) > 1:
        raise TypeError(f"the branches return different structures: {[nest.sketch(r, True) for r in results]}")
    by_leaf = zip(*[nest.flatten(result, lists=True) for result in results])
    return nest.pack(results[0], [covering(leaves, probe) for leaves in by_leaf], lists=True)


def covering(leaves: Sequence[Any], probe: int) -> Any:
    """While probing: a value that could be any of `leaves`."""
    if not all(is_tensor(leaf) and not isinstance(leaf, Composite) for leaf in leaves):
        return leaves[probe % len(leaves)]
    if len({leaf.dtype for leaf in leaves}) > 1:
        raise TypeError(f"the branches return different dtypes: {[leaf.dtype for leaf in leaves]}")
    shapes = [tuple(leaf.shape) for leaf in leaves]
    if len(set(shapes)) == 1 or len(set(map(len, shapes))) > 1:
        return leaves[probe % len(leaves)]  # Probes take turns, which exposes sizes computed from the values.
    sizes = [options[0] if len(set(options)) == 1 else None for options in zip(*shapes)]
    return publish(placeholder(leaves[0].dtype, sizes))


def _check_callable(functions: Sequence[Any]) -> None:
    for function in functions:
        if not callable(function):
            raise TypeError(f"a branch must be a function with no arguments, but is {function!r:.80}")


@op(vmap=False)
def _first_true(flags: list[Any], exclusive: bool) -> Any:
    """The position of the first true flag, or their number."""
    truths = [bool(flag) if isinstance(flag, (bool, int)) else convert(flag) for flag in flags]
    if any(not isinstance(truth, bool) and truth.numel() != 1 for truth in truths):
        raise ValueError("a predicate must be a scalar")
    truths = [truth if isinstance(truth, bool) else bool(truth.item()) for truth in truths]
    if exclusive and not probe_size():
        check(sum(truths) <= 1, "with exclusive=True one predicate at most may be true, but they are {}", truths)
    first = [*truths, True].index(True)
    return torch.tensor(first) if any(map(is_tensor, flags)) else first


@chunk_rule(_first_true)
def _first_true_chunk(flags: list[Any], exclusive: bool) -> Any:
    if len(flags) == 1 and type(flags[0]) is Stacked and flags[0].dtype is torch.bool and not flags[0].shape:
        return Stacked(torch.from_numpy((~flags[0].values.cpu().numpy()).astype(np.int64)))
    columns = [stacked(flag) for flag in flags]
    require(all(isinstance(column, torch.Tensor) and column.numel() == len(column) for column in columns))
    truths = torch.stack([column.reshape(-1).cpu().bool() for column in columns], 1)
    require(not exclusive or (truths.sum(1) <= 1).all())
    return Stacked((~truths).cumprod(1).sum(1))


@deferrable
def cond(pred: Any, true_fn: Branch | None = None, false_fn: Branch | None = None, name: str | None = None) -> Any:
    """`true_fn()` if `pred` holds, else `false_fn()`. Unlike after Python's `if`, a chunk's elements then rejoin.

    >>> tf.cond(tf.constant(3) > 2, lambda: "yes", lambda: "no")
    'yes'
    """
    branches: Any = [true_fn, false_fn]
    _check_callable(branches)
    return _choose(_first_true([pred], False), branches)


@deferrable
def case(
    pred_fn_pairs: Any,
    default: Branch | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """The result of the first function whose predicate holds, else of `default`.

    Unless `strict`, a list or tuple of one result is unpacked.
    """
    if not isinstance(pred_fn_pairs, (list, tuple)) or any(len(pair) != 2 for pair in pred_fn_pairs):
        raise TypeError("pred_fn_pairs must be a list of (predicate, function) pairs")
    flags, branches = [pair[0] for pair in pred_fn_pairs], [pair[1] for pair in pred_fn_pairs]
    _check_callable(branches if default is None and branches else [*branches, default])
    if default is None:
        Assert(_first_true(flags, False) < len(flags), ["no predicate of tf.case is true, and it has no default"])
        flags, default = flags[:-1], branches.pop()
    result = _choose(_first_true(flags, exclusive), [*branches, default])
    unpack = flags and not strict and isinstance(result, (list, tuple)) and len(result) == 1
    return result[0] if unpack else result


@op
def _branch_number(branch_index: Any, last: int) -> Any:
    number = convert(branch_index)
    if not as_dtype(number.dtype).is_integer:
        raise TypeError(f"branch_index must be an integer, but is {as_dtype(number.dtype).name}")
    return torch.where((number < 0) | (number > last), last, number)


@chunk_rule(_branch_number)
def _branch_number_chunk(branch_index: Any, last: int) -> Any:
    require(type(branch_index) is Stacked and branch_index.values.is_cpu)
    numbers = stacked_ints(branch_index)
    return Stacked(torch.from_numpy(np.where((numbers < 0) | (numbers > last), last, numbers)).to(branch_index.dtype))


@deferrable
def switch_case(
    branch_index: Any, branch_fns: Any, default: Branch | None = None, name: str | None = "switch_case"
) -> Any:
    """The result of the function at `branch_index`; out of range, that of `default`, else of the last function.

    `branch_fns` is a list of functions, or a dict or a list of pairs that numbers them from 0.
    """
    pairs = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    if all(map(callable, pairs)):
        pairs = list(enumerate(pairs))
    if not pairs or sorted(number for number, _ in pairs) != list(range(len(pairs))):
        raise ValueError(f"the branches must be numbered from 0 without gaps, but are {[n for n, _ in pairs]}")
    branches = [dict(pairs)[number] for number in range(len(pairs))] + ([] if default is None else [default])
    _check_callable(branches)
    return _choose(_branch_number(branch_index, len(branches) - 1), branches)
