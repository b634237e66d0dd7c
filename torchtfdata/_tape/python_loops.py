"""What rewritten code calls. While it is recorded, a loop over tensors becomes one step, as `tf.while_loop` does."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from torchtfdata._tape import facts, lean
from torchtfdata._tape.lean.lowering import LOWERED
from torchtfdata._tape.reach import SCALARS
from torchtfdata._tape.recorded import Recorded, RecordedNumber, is_recordable, length_of, real_of
from torchtfdata._tape.recording import class_of, exact_outline, kind_of
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Escape
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.strings import String, StringArray
from torchtfdata._values.tensor import Tensor

Turn = Callable[[Any], bool | None]  # Takes an item, and gives None after a `break`.


def _recorder() -> Any:
    tracer = getattr(CURRENT.get(), "tracer", None)
    return tracer if hasattr(tracer, "symbolic") else None


def length(function: Callable[..., Any], *args: Any) -> Any:
    """`len`, as a size that leaves no guard."""
    is_of_a_tensor = function is len and len(args) == 1 and issubclass(type(args[0]), Recorded)
    return length_of(*args) if is_of_a_tensor else function(*args)


class _Counted:
    """The items of a loop, by their number."""

    def __init__(self, count: Any, item: Callable[[Any], Any]) -> None:
        self.count, self.item = count, item

    def __iter__(self) -> Iterator[Any]:
        return map(self.item, range(self.count))


def _counted(value: Any) -> _Counted | None:
    if type(value) is _Counted:
        return value
    if type(real := _real(value)) is Tensor or (type(real) is StringArray and real is not value):
        return _Counted(length(len, value), lambda number: value[number])
    return None


def items(function: Any, *args: Any) -> Any:
    """`range`, `enumerate` or `zip`, in the head of a loop."""
    if function is range and len(args) in (1, 2) and any(hasattr(type(each), "_recorded") for each in args):
        first, stop = map(_as_size, (0, *args)[-2:])
        return _Counted(stop - first, lambda number: first + number)
    parts: list[Any] = [_counted(each) for each in args] if function is zip or function is enumerate else []
    if function is enumerate and len(parts) == 1 and parts[0]:
        return _Counted(parts[0].count, lambda number: (number, parts[0].item(number)))
    if function is zip and parts and all(parts):
        return _Counted(min(part.count for part in parts), lambda number: tuple(part.item(number) for part in parts))
    return function(*args)


def _as_size(value: Any) -> Any:
    if issubclass(type(value), Recorded) or type(value) is RecordedNumber:
        return _recorder().symbolic(facts.number.operation, value, operator.index)  # type: ignore[attr-defined]
    return operator.index(value)


def for_loop(values: Iterable[Any], turn: Turn, assigned: Sequence[str]) -> None:
    if not _recorder() or (counted := _counted(values)) is None:
        for value in values:
            if not turn(value):
                break
        return
    count, item = counted.count, counted.item

    def advance(number: Any) -> Any:
        return (number + 1 if turn(item(number)) else count) if number < count else None

    _record(advance, _Names(turn, assigned))


def while_loop(test: Callable[[], Any], turn: Turn, assigned: Sequence[str]) -> None:
    def advance(breaks: Any) -> int | None:
        return int(not turn(None)) if not breaks and test() else None

    if _recorder():
        _record(advance, _Names(turn, assigned))
    else:
        while advance(0) == 0:
            pass


class _Names:
    """Those that a loop assigns. The ones with a value before it are its variables; the others last for one turn."""

    def __init__(self, turn: Any, assigned: Sequence[str]) -> None:
        cells = dict(zip(turn.__code__.co_freevars, turn.__closure__ or ()))
        self._cells = [cells[name] for name in assigned]
        self._variables = [cell for cell in self._cells if cell != types.CellType()]

    def taken(self) -> list[Any]:
        """The variables' values. It leaves all the names unbound."""
        values = [cell.cell_contents for cell in self._variables]
        for cell in self._cells:
            del cell.cell_contents
        _recorder().keep_still(values)
        return values

    def put(self, values: list[Any]) -> None:
        _recorder().keep_still(values)
        for cell, value in zip(self._variables, values):
            cell.cell_contents = value


def _real(leaf: Any) -> Any:
    return real_of(leaf) if hasattr(type(leaf), "_recorded") else leaf


def _is_value(real: Any) -> bool:
    return is_recordable(real) and not hasattr(type(real), "is_live")


def _may_follow(first: Any, later: Any) -> bool:
    """For one leaf of the variables. A Python scalar may become anything that `_kinds` tells apart."""
    if type(first) in SCALARS:
        return type(later) in SCALARS or type(later) in (Tensor, String, StringArray)
    return _is_value(later) and class_of(first) is class_of(later) if _is_value(first) else first is later


@op(vmap=False)
def _kinds(values: list[Any]) -> str:
    """All that recorded code can learn of each value without a further guard."""
    return repr([kind_of(x).__name__ if type(x) in (int, float) or is_recordable(x) else (x,) for x in values])


_TOLD_BY_VALUE = frozenset((str, bool, type(None)))
_TOLD_BY_TYPE: dict[Any, Any] = {int: 0, float: 0.0, **dict.fromkeys(LOWERED, torch.zeros(()))}  # With a sample.


@functools.lru_cache(256)
def _kinds_told(*signs: Any) -> str:
    """Each is a value or a type, whichever tells its kind."""
    samples = [_TOLD_BY_TYPE[sign] if isinstance(sign, type) else sign for sign in signs]
    return _kinds.operation.function(samples)  # type: ignore[attr-defined]


@lean.form_of(_kinds)
def _kinds_of_lowered(values: list[Any]) -> str:
    signs: list[Any] = [value if type(value) in _TOLD_BY_VALUE else type(value) for value in values]
    return _kinds_told(*signs)


def _record(advance: Callable[[Any], Any], names: _Names) -> None:
    """`advance` takes a turn and gives the position after it, or None if the loop is over. The first position is 0."""
    start = names.taken()
    leaves, outline = nest.flatten(start, lists=True), exact_outline(start)
    firsts = list(map(_real, leaves))
    scalars = [at for at, first in enumerate(firsts) if type(first) in SCALARS]
    carried = scalars + [at for at, first in enumerate(firsts) if _is_value(first)]

    def assign(given: Sequence[Any]) -> None:
        values = dict(enumerate(leaves)) | dict(zip(carried, given))
        if scalars:
            _kinds([values[at] for at in scalars])
        for at in scalars:
            if type(real := _real(values[at])) in SCALARS and type(real) not in (int, float):
                values[at] = real
        names.put(nest.pack(start, values.values(), lists=True))

    def step(position: Any, *given: Any) -> list[Any] | None:
        assign(given)
        position, values, call = advance(position), names.taken(), CURRENT.get()
        if call is not None and (call.drawn or call.keys):  # The draws after them would depend on the number of turns.
            raise Escape("a Python loop draws")
        later = nest.flatten(values, lists=True)
        if exact_outline(values) != outline or not all(map(_may_follow, firsts, map(_real, later))):
            raise Escape("a loop's variable changes its kind")
        return None if position is None else [position, *(later[at] for at in carried)]

    assign(_recorder().repeat_unscoped(step, [0, *(leaves[at] for at in carried)])[1:])
