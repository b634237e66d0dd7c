"""What a key holds over some rows: its dtype and shape, and whether it is ever missing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from torchtfdata._formats.records.examples import BYTES, FLOAT, INT64

Shape = tuple[int | None, ...] | None
Form = Literal["dense", "ragged", "steps"]

MOST_AXES = 32

# Two dtypes are settled only once all rows have been seen.
PYTHON_FLOAT = "float"  # float32, unless that changes the whole part of a value.
SMALL_UINT64 = "uint63"  # uint64 that int64 can hold, so it may share a key with signed integers.

# Endings of the keys that hold what a flat list of int64, float32 or bytes cannot.
EXACT, SHAPE, LENGTHS = ":float64", ":shape", ":lengths"


class Field(NamedTuple):
    """
    Attributes:
        dtype: A NumPy name, "bfloat16" or "string". Times with a zone end in " UTC". None if only `[]` was seen.
        shape: None for an axis that varies, or in place of the shape if the rank does.
        form: "ragged" if the lists within a value differ in length, and "steps" for a feature list.
        has_values: False if all values were empty. Their dtype is often an accident, and gives way to any other.
    """

    dtype: str | None
    shape: Shape = ()
    form: Form = "dense"
    optional: bool = False
    has_values: bool = True

    @property
    def kind(self) -> int:
        """How an Example holds it."""
        return BYTES if self.dtype in ("string", None) else FLOAT if "float" in str(self.dtype) else INT64

    @property
    def is_time(self) -> bool:
        return str(self.dtype).startswith(("datetime64", "timedelta64"))

    @property
    def is_fixed(self) -> bool:
        return self.form == "dense" and self.shape is not None and all(self.shape)

    @property
    def is_plain(self) -> bool:
        """Whether an Example holds it with no help."""
        is_flat = self.form == "steps" or (self.shape is not None and len(self.shape) < 2)
        return is_flat and self.dtype in ("int64", "float32", "string", None)

    @property
    def family(self) -> str:
        """Dtypes of one family can share a key."""
        if self.is_time:
            zoned = " with a time zone" * str(self.dtype).endswith("UTC")
            return f"dates{zoned}" if str(self.dtype).startswith("date") else "durations"
        return {BYTES: "strings", FLOAT: "floats", INT64: "integers"}[self.kind]

    def settled(self) -> Field:
        return self._replace(dtype={PYTHON_FLOAT: "float32", SMALL_UINT64: "uint64"}.get(str(self.dtype), self.dtype))


class ConflictError(TypeError):
    """No one field covers two others."""

    def __init__(self, earlier: str, later: str, key: str = "") -> None:
        super().__init__(f"it holds both {earlier} and {later}. Give it one type.")
        self.earlier, self.later, self.key = earlier, later, key

    def naming(self, place: str) -> TypeError:
        hint = ", and None where a value is missing" * ("floats" in (self.earlier, self.later))
        return TypeError(f"it holds {self.later}, but held {self.earlier} in {place}. Give it one type{hint}.")


def merge(a: Field, b: Field) -> Field:
    """The narrowest field that covers both."""
    if a == b:
        return a
    if (a.form == "steps") != (b.form == "steps"):
        raise ConflictError(*("a RaggedTensor" if field.form == "steps" else "other values" for field in (a, b)))
    form, shapes = "ragged" if "ragged" in (a.form, b.form) else a.form, (_shape_beside(a, b), _shape_beside(b, a))
    if form == "ragged" and (None in shapes or len(shapes[0] or ()) != len(shapes[1] or ())):
        raise ConflictError(*(f"lists of depth {'that varies' if shape is None else len(shape)}" for shape in shapes))
    return Field(_dtype(a, b), _shape(*shapes), form, a.optional or b.optional, a.has_values or b.has_values)  # type: ignore[arg-type]


def merge_all(a: Mapping[str, Field], b: Mapping[str, Field]) -> dict[str, Field]:
    """The fields of two runs of rows, neither of them empty."""
    merged = {key: field._replace(optional=True) for key, field in {**a, **b}.items() if key not in a or key not in b}
    for key in a.keys() & b.keys():
        try:
            merged[key] = merge(a[key], b[key])
        except ConflictError as error:
            raise ConflictError(error.earlier, error.later, key) from None
    return dict(sorted(merged.items()))


def numpy_dtype(dtype: str | None) -> np.dtype:
    """Of a time."""
    return np.dtype(str(dtype).removesuffix(" UTC"))


def _dtype(a: Field, b: Field) -> str | None:
    if not (a.has_values and b.has_values):
        return b.dtype if b.has_values or (a.dtype is None and not a.has_values) else a.dtype
    if a.family != b.family:
        raise ConflictError(a.family, b.family)
    names = {str(a.dtype), str(b.dtype)}
    if len(names) == 1:
        return a.dtype
    if a.is_time:
        return str(np.result_type(*map(numpy_dtype, names))) + " UTC" * str(a.dtype).endswith("UTC")
    if a.kind == FLOAT:
        return next((name for name in ("float64", PYTHON_FLOAT) if name in names), "float32")
    is_signed = any(name.startswith("int") for name in names)
    if "uint64" in names and is_signed:
        raise ConflictError(*("integers beyond int64" if f.dtype == "uint64" else "signed integers" for f in (a, b)))
    if names & {"uint64", SMALL_UINT64}:
        return "int64" if is_signed else max(names & {"uint64", SMALL_UINT64})
    return np.result_type(*names).name


def _shape_beside(field: Field, other: Field) -> Shape:
    """An empty list says nothing of the axes within it."""
    if field.has_values or field.shape is None or other.shape is None:
        return field.shape
    return field.shape + other.shape[len(field.shape) :]


def _shape(a: Shape, b: Shape) -> Shape:
    if a is None or b is None:
        return None
    if len(a) != len(b):
        return (None,) if max(len(a), len(b)) == 1 else None
    return tuple(size if size == other else None for size, other in zip(a, b))
