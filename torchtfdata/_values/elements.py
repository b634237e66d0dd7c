"""Single elements: making one from what a user gave, copying it, and measuring it."""

from __future__ import annotations

import hashlib
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from torchtfdata._values import nest
from torchtfdata._values.composite import Composite, DatasetValue, plain, publish
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import HOST, common_device
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.strings import String, StringArray
from torchtfdata._values.tensor import Tensor

_DIGEST_SAMPLE = 1024


class Failure:
    """Stands in the place of an element whose computation raised."""

    __slots__ = ("error",)

    def __init__(self, error: BaseException) -> None:
        self.error = error


def to_leaf(value: Any) -> Any:
    if type(value) is Tensor:
        return value.as_subclass(torch.Tensor)
    if type(value) is torch.Tensor or type(value) is String or value is None or isinstance(value, DatasetValue):
        return value
    return plain(value if isinstance(value, Composite) else convert(value))


def to_element(value: Any) -> Any:
    """A nest of plain values. Lists are tensors, not structure."""
    return nest.map_leaves(to_leaf, value)


def returned(result: Any) -> Any:
    """A map function's result as an element. A list at the top is a tuple."""
    return to_element(tuple(result) if isinstance(result, list) else result)


def to_arguments(element: Any) -> tuple[Any, ...]:
    """What a user's function is called with: fresh containers, and a plain tuple unpacked."""
    published = nest.map_leaves(publish, element)
    return published if type(published) is tuple else (published,)


def map_tensors(change: Callable[[torch.Tensor], torch.Tensor], element: Any) -> Any:
    """`element` with `change` applied to each torch tensor, those in sparse and ragged values too."""

    def visit(leaf: Any) -> Any:
        if isinstance(leaf, Composite):
            return leaf.map_components(visit)
        return change(leaf) if isinstance(leaf, torch.Tensor) else leaf

    return nest.map_leaves(visit, element)


def tensors_in(element: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    for leaf in nest.flatten(element):
        if isinstance(leaf, Composite):
            found += tensors_in(vars(leaf))
        elif isinstance(leaf, torch.Tensor):
            found.append(leaf)
    return found


def is_on_device(element: Any) -> bool:
    """Whether any part of it is on an accelerator."""
    return common_device(nest.flatten(element)) is not HOST


def copy_of(element: Any) -> Any:
    return map_tensors(torch.Tensor.clone, element)


def same_elements(first: Any, second: Any) -> bool:
    """Whether they are equal to the bit, NaNs aside. Datasets are not compared."""
    alike = nest.outline(first) == nest.outline(second)
    return alike and all(map(_same_leaves, nest.flatten(first), nest.flatten(second)))


def _same_leaves(a: Any, b: Any) -> bool:
    a, b = plain(a), plain(b)
    if type(a) is not type(b) or isinstance(a, DatasetValue):
        return type(a) is type(b)
    if isinstance(a, Composite):
        return same_elements(vars(a), vars(b))
    if isinstance(a, (String, StringArray)):
        return a.shape == b.shape and convert(a).flat_list() == convert(b).flat_list()
    if not isinstance(a, torch.Tensor):
        return a == b
    if (a.dtype, a.shape, a.device) != (b.dtype, b.shape, b.device):
        return False
    return a.is_meta or torch.equal(a, b) or bool(((a == b) | ((a != a) & (b != b))).all())


def size_in_bytes(value: Any) -> int:
    """Roughly the memory that a leaf holds."""
    if isinstance(value, torch.Tensor):
        return value.nbytes
    if isinstance(value, StringArray):
        return int(value.lengths.sum()) + 16 * value.numel()
    if isinstance(value, Composite):
        return sum(map(size_in_bytes, vars(value).values()))
    return len(value) if isinstance(value, bytes) else 8


def by_leaf(elements: Sequence[Any]) -> list[Sequence[Any]]:
    """For each leaf of the elements' common structure, its value in each of them."""
    first = elements[0]
    if len(set(map(type, elements))) > 1:
        others = [element for element in elements if nest.outline(element) != nest.outline(first)]
    elif isinstance(first, Mapping):
        others = [element for element in elements if element.keys() != first.keys()]
    else:
        others = [element for element in elements if len(element) != len(first)] if type(first) is tuple else []
    if others:
        raise InvalidArgumentError(
            f"elements of one dataset differ in structure: {nest.sketch(first)} and {nest.sketch(others[0])}"
        )
    if not nest.is_nested(first):
        return [elements]
    if isinstance(first, Mapping):
        parts: Any = ([element[key] for element in elements] for key in sorted(first))
    else:
        parts = zip(*map(nest.children, elements))
    return [leaves for part in parts for leaves in by_leaf(part)]


def packer(structure: Any) -> Callable[[Sequence[Any]], Any]:
    """A quick `nest.pack` for one structure."""
    if type(structure) is tuple and not any(map(nest.is_nested, structure)):
        return tuple
    return _packer(structure, itertools.count())


def _packer(structure: Any, places: Iterator[int]) -> Callable[[Sequence[Any]], Any]:
    if not nest.is_nested(structure):
        return operator.itemgetter(next(places))
    parts = [_packer(child, places) for child in nest.children(structure)]
    if type(structure) is not dict:
        return lambda leaves: nest.like(structure, [part(leaves) for part in parts])
    by_key = dict(zip(sorted(structure), parts))
    order = [(key, by_key[key]) for key in structure]
    return lambda leaves: {key: part(leaves) for key, part in order}


def skeleton(element: Any) -> Any:
    """The structure alone, which keeps no value alive."""
    return nest.map_leaves(lambda _: None, element)


def digest_of(element: Any) -> str:
    """A hash of an element's types and shapes, and of an even sample of its values."""
    digest = hashlib.sha256()

    def add(part: Any) -> Any:
        if isinstance(part, Composite):
            return part.map_components(add)
        if isinstance(part, (torch.Tensor, StringArray, bytes)):
            part = convert(part)
            digest.update(f"{part.dtype}{tuple(part.shape)}".encode())
            sample = part.reshape(-1)[:: max(1, part.numel() // _DIGEST_SAMPLE)]
            digest.update(repr(sample.tolist()).encode())
        return part

    for leaf in nest.flatten(element):
        add(leaf)
    return digest.hexdigest()[:16]
