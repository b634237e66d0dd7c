"""Makes one step of each run of elementwise operations, so that its values pass through memory once."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.arrays import casting, creation, formulas, gathering
from torchtfdata._ops.arrays.formulas import Formula, InexpressibleError, Term, cast, constant, term
from torchtfdata._ops.image.intensity import convert_image_dtype
from torchtfdata._ops.image.recipe_rules import evaluated
from torchtfdata._ops.math import elementwise
from torchtfdata._tape.groups import gathered
from torchtfdata._tape.tape import Operate, Ref, Step, Tape, has_variable, slots_in
from torchtfdata._values import arithmetic, operators
from torchtfdata._values.chunks.columns import Column, Listed, Stacked, Varying, VaryingInside
from torchtfdata._values.chunks.dispatch import Operation
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import convert
from torchtfdata._values.dtypes import torch_dtype

_MOST_STEPS = 24  # In one formula.
_QUOTIENTS = {torch.uint8: torch.float32, torch.int32: torch.float64, torch.int64: torch.float64}


def _like(value: Any, other: Any) -> Term:
    """An operand as a term. A Python or NumPy value takes the other's dtype if it can."""
    if type(value) is Term:
        return value
    is_fixed = type(value) in (bool, int, float) or isinstance(value, (torch.Tensor, np.ndarray, np.generic))
    if isinstance(value, (list, tuple)):
        is_fixed = all(type(item) in (int, float) for item in value)
    if not is_fixed or hasattr(type(value), "is_live"):
        raise InexpressibleError
    tensor = convert(value, hint=other.dtype if isinstance(other, (Term, torch.Tensor)) else None)
    return Term(tensor.dtype, tensor)


def _binary(code: str, swapped: bool = False) -> Callable[..., Term]:
    return lambda x, y, name=None: term(code, *(_like(x, y), _like(y, x))[:: -1 if swapped else 1])


def _unary(code: str) -> Callable[..., Term]:
    return lambda x, name=None: term(code, x)


def _divide(x: Any, y: Any, name: Any = None) -> Term:
    x, y = _like(x, y), _like(y, x)
    wide = _QUOTIENTS.get(x.dtype) if x.dtype is y.dtype else None
    return term("div", *(each if wide is None else cast(each, wide) for each in (x, y)))


def _divide_no_nan(x: Any, y: Any, name: Any = None) -> Term:
    x, y = _like(x, y), _like(y, x)
    return term("where", term("eq", y, zero := constant(0, y.dtype)), zero, term("div", x, y))


def _squared_difference(x: Any, y: Any, name: Any = None) -> Term:
    return term("mul", difference := term("sub", _like(x, y), _like(y, x)), difference)


def _is_nan(x: Term, name: Any = None) -> Term:
    if not x.dtype.is_floating_point:
        raise InexpressibleError
    return term("ne", x, x)


def _clip(t: Any, clip_value_min: Any, clip_value_max: Any, name: Any = None) -> Term:
    if type(t) is not Term or not {type(clip_value_min), type(clip_value_max)} <= {int, float}:
        raise InexpressibleError  # Limits must not broadcast it.
    return term("max", term("min", t, _like(clip_value_max, t)), _like(clip_value_min, t))


def _where(condition: Any, x: Any, y: Any) -> Term:
    if not any(isinstance(each, (Term, torch.Tensor)) for each in (x, y)) and type(x) is not type(y):
        raise InexpressibleError
    return term("where", _like(condition, None), _like(x, y), _like(y, x))


def _choose(condition: Any, x: Any, y: Any) -> Term:
    return _where(condition, x, y)._replace(is_strict=True)


def _full_like(number: int) -> Callable[..., Term]:
    def build(input: Term, dtype: Any = None, name: Any = None, layout: Any = None) -> Term:
        if type(input) is not Term:
            raise InexpressibleError
        return constant(number, input.dtype if dtype is None else torch_dtype(dtype))._replace(like=(input,))

    return build


def _rescale(image: Term, dtype: Any, saturate: bool = False, name: Any = None) -> Term:
    if type(saturate) is not bool:
        raise InexpressibleError
    return formulas.rescaled(image, torch_dtype(dtype), saturate)


_OPERATORS = {
    **{code: _binary(code) for code in ("add", "sub", "mul", "eq", "ne", "lt", "le", "and", "or", "xor")},
    **{"truediv": _divide, "gt": _binary("lt", True), "ge": _binary("le", True)},
}
_FUNCTIONS: dict[Any, Callable[..., Term]] = {
    **{operators.OPERATIONS[name]: build for name, build in _OPERATORS.items()},
    arithmetic.add: _OPERATORS["add"],
    arithmetic.subtract: _OPERATORS["sub"],
    arithmetic.multiply: _OPERATORS["mul"],
    arithmetic.truediv: _divide,
    arithmetic.equal: _OPERATORS["eq"],
    arithmetic.not_equal: _OPERATORS["ne"],
    arithmetic.less: _OPERATORS["lt"],
    arithmetic.less_equal: _OPERATORS["le"],
    arithmetic.greater: _OPERATORS["gt"],
    arithmetic.greater_equal: _OPERATORS["ge"],
    arithmetic.negative: _unary("neg"),
    arithmetic.absolute: _unary("abs"),
    elementwise.divide: _divide,
    elementwise.realdiv: _binary("div"),
    elementwise.divide_no_nan: _divide_no_nan,
    elementwise.squared_difference: _squared_difference,
    elementwise.is_nan: _is_nan,
    elementwise.minimum: _binary("min"),
    elementwise.maximum: _binary("max"),
    elementwise.logical_and: _OPERATORS["and"],
    elementwise.logical_or: _OPERATORS["or"],
    elementwise.logical_xor: _OPERATORS["xor"],
    elementwise.logical_not: lambda x, name=None: term("xor", x, constant(True, torch.bool)),
    elementwise.square: lambda x, name=None: term("mul", x, x),
    elementwise.floor: _unary("floor"),
    elementwise.ceil: _unary("ceil"),
    elementwise.round: _unary("round"),
    elementwise.clip_by_value: _clip,
    casting.cast: lambda x, dtype, name=None: cast(x, torch_dtype(dtype)),
    gathering._where: _where,
    convert_image_dtype: _rescale,
}
# Their operands often do not suit a formula. The rest of a run is then fused without them.
_GUESTS: dict[Operation, Callable[..., Term]] = {
    each.operation: build  # type: ignore[attr-defined]
    for each, build in {
        creation.zeros_like: _full_like(0),
        creation.ones_like: _full_like(1),
        gathering.choose: _choose,
    }.items()
}
_BUILDERS = {each.operation: build for each, build in _FUNCTIONS.items()} | _GUESTS


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Fused(Step):
    """Only the result of the last of `run` is read by other steps. `inner` does their work if no formula can."""

    run: Sequence[Operate]
    inner: Tape

    @functools.cached_property
    def _formulas(self) -> dict[tuple[torch.dtype, ...], Formula | None]:
        return {}

    @functools.cached_property
    def _has_large_constant(self) -> bool:
        return any(_is_large(value) for step in self.run for value in (*step.args, *step.kwargs.values()))

    def _formula(self, dtypes: tuple[torch.dtype, ...]) -> Formula | None:
        if dtypes not in self._formulas:
            terms = {slot: Term(dtype, number) for number, (slot, dtype) in enumerate(zip(self.reads, dtypes))}
            step: Any
            try:
                for step in self.run:
                    args, kwargs = step.arguments(terms)
                    terms[step.outs[0]] = _BUILDERS[step.operation](*args, **kwargs)
                result = terms[step.outs[0]]
                self._formulas[dtypes] = Formula(result, dtypes)
            except Exception:  # The operations themselves take what a formula does not, or say what is wrong with it.
                self._formulas[dtypes] = None
        return self._formulas[dtypes]

    def _lenient_formula(self, dtypes: tuple[torch.dtype, ...]) -> Formula | None:
        formula = self._formula(dtypes)
        return None if formula is None or formula.is_strict else formula

    def evaluate(self, values: Mapping[int, Any]) -> Any:
        """The result for one element, or for columns. None if the steps have to be taken singly."""
        given = [values[slot] for slot in self.reads]
        if not any(isinstance(value, Column) for value in given):
            return self._at_once(given)
        if any(type(value) is Listed and type(value.sample()) is not torch.Tensor for value in given):
            return None
        if (later := evaluated(self._lenient_formula, given)) is not None:
            return later
        if any(type(value) in (Varying, VaryingInside) for value in given):
            is_worth_it = self._has_large_constant or any(type(x) is Listed or _is_large(x) for x in given)
            return self._by_rows(given) if is_worth_it else None
        return self._by_rows(given) if Listed in map(type, given) else self._at_once(given)

    def _by_rows(self, given: Sequence[Any]) -> Any:
        rows = list(zip(*[x.rows() if isinstance(x, Column) else itertools.repeat(plain(x)) for x in given]))
        if not all(map(formulas.is_in_reach, itertools.chain.from_iterable(rows))):
            return None
        dtypes = {tuple([tensor.dtype for tensor in row]) for row in rows}
        if len(dtypes) > 1 or (formula := self._formula(dtypes.pop())) is None:
            return None
        if formula.operand is not None:
            return given[formula.operand]
        try:
            if formula.is_strict and not all(formula.fits(*[x.shape for x in row]) for row in rows):
                return None
            results = formula.on_rows(rows)
        except (InexpressibleError, ValueError):
            return None
        return gathered(results) if type(results) is list else Stacked(results)

    def _at_once(self, given: Sequence[Any]) -> Any:
        tensors = [value.values if type(value) is Stacked else plain(value) for value in given]
        if not all(map(formulas.is_in_reach, tensors)):
            return None
        if (formula := self._formula(tuple([tensor.dtype for tensor in tensors]))) is None:
            return None
        if formula.operand is not None:
            return given[formula.operand]
        stacked = [type(value) is Stacked for value in given]
        try:
            if formula.is_strict and not formula.fits(*[x.shape[lead:] for x, lead in zip(tensors, stacked)]):
                return None
            if not any(stacked):
                return formula(*tensors)
            rank = max(formula.rank, *[tensor.ndim - lead for tensor, lead in zip(tensors, stacked)]) + 1
            tensors = [
                x.reshape(len(x), *[1] * (rank - x.ndim), *x.shape[1:]) if lead and x.ndim < rank else x
                for x, lead in zip(tensors, stacked)
            ]
            return Stacked(formula(*tensors))
        except (InexpressibleError, ValueError):
            return None


def _is_large(value: Any) -> bool:
    """Whether each element's value is worth a formula of its own."""
    if type(value) is VaryingInside:
        value = value.turned
    if type(value) in (Stacked, Varying):
        return bool(value.values.numel() >= formulas.LARGE * len(value))
    return isinstance(value, torch.Tensor) and value.numel() >= formulas.LARGE


def _is_fusable(step: Any, takes_guests: bool) -> bool:
    if type(step) is not Operate or step.operation not in _BUILDERS or step.outcome or len(step.outs) != 1:
        return False
    if step.operation in _GUESTS and not takes_guests:
        return False
    # A variable is read when its step comes, and a chunk's rule has to see it.
    return bool(step.reads) and not has_variable((step.args, step.kwargs))


def fused(steps: Sequence[Step], result: Any, takes_guests: bool = True) -> list[Step]:
    """The steps of a tape. An elementwise one whose result only one other reads moves down to that one."""
    readers = collections.defaultdict[int, set[int]](set)
    for number, step in enumerate(steps):
        for slot in step.needs:
            readers[slot].add(number)
    returned, runs = set(slots_in(result)), {number: [number] for number in range(len(steps))}
    ends: dict[int, int] = {}  # The last step of the run that each step belongs to.
    for number in reversed(range(len(steps))):
        if not _is_fusable(step := steps[number], takes_guests):
            continue
        ends[number] = number
        homes = {ends.get(reader) for reader in readers[step.outs[0]]}  # type: ignore[index]
        if len(homes) == 1 and (home := homes.pop()) is not None and returned.isdisjoint(step.outs):
            # Python may write to a tensor, also from within a branch or a loop.
            between = (each for each in steps[number:home] if type(each) is not Operate or each.operation.calls_python)
            if len(runs[home]) < _MOST_STEPS and not any(between):
                ends[number], runs[home] = home, runs.pop(number) + runs[home]
    return [_joined([steps[n] for n in run]) if last in ends else steps[last] for last, run in runs.items()]


def _joined(run: Sequence[Any]) -> Step:
    last, has_guests = run[-1], any(step.operation in _GUESTS for step in run)
    if has_guests and len(run) == 1:
        return last  # type: ignore[no-any-return]
    result = [Ref(last.outs[0])]
    inner = Tape(tuple(fused(run, result, takes_guests=False) if has_guests else run), result)
    common = {"drawn": last.drawn, "drawn_after": last.drawn_after, "place": last.place}
    return Fused(reads=tuple(inner.needs), outs=last.outs, run=tuple(run), inner=inner, **common)
