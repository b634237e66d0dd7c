"""Elementwise formulas that C evaluates in one pass, a tile at a time, with torch's results.

Torch makes a pass through memory for each step, and has no vector instructions for casts, `where`, or an operand
that is broadcast along a short last axis, such as a mean for each colour.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from torchtfdata._formats import native
from torchtfdata._values.chunks.columns import LARGE_ROW
from torchtfdata._values.memory import empty

_arrays: Any = native.load("arrays")
_is_under_vmap = torch._C._functorch.is_functorch_wrapped_tensor

# As `formulas.h` numbers them.
_BOOL, _FLOAT, _HALVES = (torch.bool,), (torch.float32, torch.float64), (torch.float16, torch.bfloat16)
_INTEGERS = (torch.uint8, torch.int32, torch.int64)
_NUMBERS = (*_INTEGERS, *_FLOAT)
TYPES = (*_BOOL, *_INTEGERS, torch.float32, *_HALVES, torch.float64)
_CODES = {
    **dict.fromkeys(("add", "sub", "mul"), _NUMBERS), "div": _FLOAT, "min": _NUMBERS, "max": _NUMBERS,
    **dict.fromkeys(("eq", "ne"), _BOOL + _NUMBERS), "lt": _NUMBERS, "le": _NUMBERS,
    **dict.fromkeys(("and", "or", "xor"), _BOOL), "where": _BOOL + _NUMBERS,
    **dict.fromkeys(("floor", "ceil", "round", "abs", "neg"), _FLOAT), "cast": TYPES,
}  # fmt: skip
_MOST_AXES, _MOST_REGISTERS = 8, 64
LARGE = 1 << 13  # Entries. For fewer, one call of torch is quicker than a formula.


class InexpressibleError(Exception):
    """The operands' dtypes are left to torch."""


class Term(NamedTuple):
    """An operand if `code` is its number, a constant if it is a tensor, or else an operation on `parts`.

    Attributes:
        like: What a constant takes its shape from.
        is_strict: Its parts must have one shape.
    """

    dtype: torch.dtype
    code: Any
    parts: tuple[Term, ...] = ()
    like: tuple[Term, ...] = ()
    is_strict: bool = False


def term(code: str, *parts: Term) -> Term:
    """The operands have one dtype, apart from the condition of "where"."""
    dtype = parts[-1].dtype
    wanted = [torch.bool, dtype, dtype] if code == "where" else [dtype] * len(parts)
    if dtype not in _CODES[code] or [part.dtype for part in parts] != wanted:
        raise InexpressibleError
    return Term(torch.bool if code in ("eq", "ne", "lt", "le") else dtype, code, parts)


def cast(x: Term, dtype: torch.dtype) -> Term:
    if dtype not in TYPES:
        raise InexpressibleError
    if x.dtype is dtype:
        return x
    if torch.float32 not in (x.dtype, dtype) and (x.dtype in _HALVES or dtype in _HALVES):
        x = cast(x, torch.float32)  # As in torch.
    return Term(dtype, "cast", (x,))


def constant(value: Any, dtype: torch.dtype) -> Term:
    return Term(dtype, torch.as_tensor(value, dtype=dtype))


def clipped(x: Term, low: float, high: float) -> Term:
    return term("max", term("min", x, constant(high, x.dtype)), constant(low, x.dtype))


def rescaled(image: Term, dtype: torch.dtype, saturate: bool = False) -> Term:
    """`convert_image_dtype`, between bytes and float32."""
    if not {image.dtype, dtype} <= {torch.uint8, torch.float32}:
        raise InexpressibleError
    if image.dtype is dtype:
        return image
    if dtype is torch.float32:
        return term("mul", cast(image, dtype), constant(1 / 255, dtype))
    scaled = term("mul", image, constant(255.5, torch.float32))
    return cast(clipped(scaled, 0, 255) if saturate else scaled, dtype)


def is_in_reach(tensor: Any) -> bool:
    """Whether C may read it. Torch sees none of that, so it must have nothing to record."""
    if type(tensor) is not torch.Tensor or not tensor.is_cpu or tensor.requires_grad:
        return False
    return tensor.layout is torch.strided and not _is_under_vmap(tensor)


class Formula:
    """`result`, ready to be evaluated for operands of `dtypes`.

    Attributes:
        rank: The highest among its constants.
        operand: The number of the operand that it only copies, if it does.
        is_strict: It is right only for operands that it `fits`.
    """

    def __init__(self, result: Term, dtypes: Sequence[torch.dtype]) -> None:
        last = result if result.parts else Term(result.dtype, "cast", (result,))
        order = _collected(last, lambda each: each.parts + each.like, {})
        constants = [each for each in order.values() if isinstance(each.code, torch.Tensor)]
        steps = [each for each in _collected(last, lambda each: each.parts, {}).values() if each.parts]
        types = [*dtypes, *(each.dtype for each in constants), result.dtype]
        if _arrays is None or len(types) + len(steps) > _MOST_REGISTERS or not set(types) <= set(TYPES):
            raise InexpressibleError
        if not all(is_in_reach(each.code) for each in constants):
            raise InexpressibleError
        registers = {id(each): each.code for each in order.values() if type(each.code) is int}
        registers.update((id(each), number) for number, each in enumerate((*constants, *steps), len(dtypes)))
        self.instructions = b"".join(_instruction(step, registers) for step in steps)
        self._types, self.dtype = bytes(map(TYPES.index, types)), result.dtype
        self.constants = [each.code for each in constants]
        self.operand = result.code if type(result.code) is int else None
        self.rank = len(_broadcast(*(each.shape for each in self.constants)))
        self.is_strict = any(each.is_strict for each in order.values())
        self.fits = functools.lru_cache(64)(functools.partial(_fits, order))

    def __call__(self, *operands: torch.Tensor) -> torch.Tensor:
        """The operands must be `is_in_reach`."""
        return self.on_layouts(_layouts(operands))

    def on_layouts(self, layouts: list[tuple[int, Any, tuple[int, ...]]]) -> torch.Tensor:
        """Each is an operand's address, shape and strides."""
        layouts = layouts + _layouts(self.constants)  # Asked anew: `share_memory_` moves a tensor's data.
        shape = _broadcast(*[layout[1] for layout in layouts])
        out = empty(shape, self.dtype)
        _arrays.evaluate(self.instructions, self._types, [(layouts, shape, out.data_ptr())])
        return out

    def on_rows(self, rows: Sequence[Sequence[torch.Tensor]]) -> torch.Tensor | list[torch.Tensor]:
        """The results for several sets of operands, from one call of C. Small ones of one shape are stacked."""
        constants = _layouts(self.constants)
        layouts = [_layouts(operands) + constants for operands in rows]
        shapes = [_broadcast(*[layout[1] for layout in each]) for each in layouts]
        out: Any
        if len(set(shapes)) == 1 and math.prod(shapes[0]) * self.dtype.itemsize < LARGE_ROW:
            out = empty((len(rows), *shapes[0]), self.dtype)
            places = [out.data_ptr() + row * out.nbytes // len(rows) for row in range(len(rows))]
        else:
            out = [empty(shape, self.dtype) for shape in shapes]
            places = [each.data_ptr() for each in out]
        _arrays.evaluate(self.instructions, self._types, list(zip(layouts, shapes, places)))
        return out


def _layouts(tensors: Sequence[torch.Tensor]) -> list[tuple[int, Any, tuple[int, ...]]]:
    return [(each.data_ptr(), each.shape, each.stride()) for each in tensors]


def _collected(node: Term, below: Callable[[Term], Sequence[Term]], order: dict[int, Term]) -> dict[int, Term]:
    if id(node) not in order:
        for part in below(node):
            _collected(part, below, order)
        order[id(node)] = node
    return order


def _fits(order: dict[int, Term], *operands: tuple[int, ...]) -> bool:
    """Whether operands of these shapes give each strict term parts of one shape."""
    shapes: dict[int, tuple[int, ...]] = {}
    for key, each in order.items():
        if below := {shapes[id(part)] for part in each.parts + each.like}:
            if each.is_strict and len(below) > 1:
                return False
            shapes[key] = _broadcast(*below)
        else:
            shapes[key] = tuple(operands[each.code] if type(each.code) is int else each.code.shape)
    return True


def _instruction(step: Term, registers: dict[int, int]) -> bytes:
    a, b, c, *_ = [registers[id(part)] for part in step.parts] * 3
    last = TYPES.index(step.dtype) if step.code == "cast" else c
    return bytes((list(_CODES).index(step.code), TYPES.index(step.parts[-1].dtype), a, b, last))


@functools.lru_cache(1024)
def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    shape = np.broadcast_shapes(*shapes)
    if len(shape) > _MOST_AXES:
        raise InexpressibleError
    return shape


@functools.lru_cache(256)
def compiled(build: Callable[..., Term], dtypes: tuple[torch.dtype, ...], settings: tuple[Any, ...]) -> Formula | None:
    try:
        return Formula(build(*[Term(dtype, number) for number, dtype in enumerate(dtypes)], *settings), dtypes)
    except InexpressibleError:
        return None


def at_once(build: Callable[..., Term], operands: Sequence[Any], *settings: Any) -> torch.Tensor | None:
    """`build(*operands, *settings)`; None if the operands are small, or are not for C."""
    if not all(map(is_in_reach, operands)) or max(map(torch.numel, operands)) < LARGE or is_watched():
        return None
    formula = compiled(build, tuple([each.dtype for each in operands]), settings)
    try:
        return formula and formula(*operands)  # type: ignore[return-value]
    except (InexpressibleError, ValueError):  # Torch explains shapes that do not broadcast.
        return None


def is_watched() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def _itself(x: Term) -> Term:
    return x


def packed(x: torch.Tensor) -> torch.Tensor:
    """`x.contiguous()`."""
    if x.is_contiguous() or (x.stride(-1) == 1 and x.shape[-1] > 16):
        return x.contiguous()
    copy = at_once(_itself, (x,))
    return x.contiguous() if copy is None else copy


def flipped(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    """`x.flip(axes)`, for axes that are counted from the front."""
    formula = compiled(_itself, (x.dtype,), ()) if x.numel() >= LARGE and x.ndim <= _MOST_AXES else None
    if formula is None or not is_in_reach(x) or is_watched() or len(set(axes)) < len(axes):
        return x.flip(list(axes))
    last = x.data_ptr() + x.itemsize * sum((x.shape[axis] - 1) * x.stride(axis) for axis in axes)
    return formula.on_layouts([(last, x.shape, tuple(-n if axis in axes else n for axis, n in enumerate(x.stride())))])
