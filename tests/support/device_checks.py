"""Makes a call on the host and again with its operands on a second device, alone and for a chunk, and compares."""

import numpy as np
import torch

from tests.support.second_device import watching
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Column, Stacked, Varying, splits_of
from torchtfdata._values.chunks.dispatch import run_on_chunk, substitute
from torchtfdata._values.composite import Composite, plain, publish
from torchtfdata._values.convert import convert
from torchtfdata._values.strings import String, StringArray

ROWS = 3
_TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float64: 1e-7, torch.complex128: 1e-7}


def on_host(value):
    """A result as lists and dicts of host tensors and Python values."""
    if isinstance(value, Column):
        return on_host(list(value.rows()))
    if isinstance(value, Composite):
        return on_host(vars(value))
    if isinstance(value, (String, StringArray)):
        return repr(convert(value).tolist())
    if isinstance(value, (torch.Tensor, np.ndarray)) and value.dtype != object:
        return plain(value).detach().cpu() if isinstance(value, torch.Tensor) else torch.tensor(value.copy())
    if nest.is_nested(value, lists=True):
        return [on_host(item) for item in nest.children(value)]
    return repr(value) if isinstance(value, (bool, int, float, str, bytes)) else type(value).__name__


def difference(found, wanted, from_floats=False):
    """The first place where two results of `on_host` differ by more than rounding, or None.

    With `from_floats`, they were worked out in float32, whatever their dtype.
    """
    if isinstance(found, list) and isinstance(wanted, list) and len(found) == len(wanted):
        return next(filter(None, map(difference, found, wanted, [from_floats] * len(found))), None)
    if not (torch.is_tensor(found) and torch.is_tensor(wanted)):
        same = type(found) is type(wanted) and not isinstance(found, list) and found == wanted
    elif (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        same = False
    elif wanted.is_floating_point() or wanted.is_complex():
        bound = max(_TOLERANCES.get(wanted.dtype, 1e-4), 1e-6 * from_floats)
        scale = max(1, float(wanted.abs().nan_to_num(0, 0).max())) if wanted.numel() else 1
        same = torch.allclose(found, wanted, 0, bound * scale, equal_nan=True)
    elif from_floats and wanted.numel():
        bound = max(1, 1e-6 * float(wanted.double().abs().max()))
        same = torch.allclose(found.double(), wanted.double(), 0, bound)
    elif wanted.dtype is torch.uint8 and wanted.ndim >= 3:  # Pictures, which are rounded from floats.
        same = bool(((found.int() - wanted.int()).abs() <= 1).all())
    else:
        same = torch.equal(found, wanted)
    return None if same else " ".join(f"{found!r:.150} is not {wanted!r:.150}".split())


def _numbers(value):
    """The value as a tensor of numbers, if it is one or an array; else None."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return publish(convert(value))
    return value if isinstance(value, (torch.Tensor, Composite)) else None


def _with_operands(arguments, change):
    """The arguments with `change(number, tensor)` in place of each operand, and how many there are."""
    operands = []

    def visit(value):
        if (tensor := _numbers(value)) is None:
            return value
        operands.append(tensor)
        return change(len(operands) - 1, tensor)

    return substitute(arguments, (torch.Tensor, np.ndarray, Composite), visit), len(operands)


def _outcome(run, arguments, path):
    token = CURRENT.set(Call(path, 7, None))
    try:
        return run(*arguments)
    except Exception as error:
        return error
    finally:
        CURRENT.reset(token)


def _compared(run, arguments, path, device, moved, form, from_floats):
    """Faults and waits, with the operands numbered in `moved` on the device and made into `form`."""

    def placed(where):
        return _with_operands(arguments, lambda n, x: form(publish(plain(x).to(where))) if n in moved else x)[0]

    wanted, given = _outcome(run, placed("cpu"), path), placed(device)
    with watching(device) as activity:
        found = _outcome(run, given, path)
    if isinstance(wanted, Exception) or isinstance(found, Exception):
        # A chunk's errors are never shown: its rows are run again.
        alike = type(found) is type(wanted) or (np.ndim(path) and _gave_up(wanted) and _gave_up(found))
        problem = None if alike else f"{found!r:.200} is not {wanted!r:.200}"
    elif found is NotImplemented or wanted is NotImplemented:
        loops = wanted is not NotImplemented and moved == (0,) and form is _stacked
        problem = "it loops over the rows, unlike on the host" if loops else None
    else:
        problem = difference(on_host(found), on_host(wanted), from_floats)
    may_wait = isinstance(wanted, (Exception, Composite)) or found is NotImplemented
    return [*activity.faults, *filter(None, [problem])], [] if may_wait else activity.waits


def _gave_up(outcome):
    return outcome is NotImplemented or isinstance(outcome, Exception)


def _stacked(tensor):
    return Stacked(torch.stack([plain(tensor)] * ROWS)) if torch.is_tensor(tensor) else tensor


def _varying(tensor):
    if not torch.is_tensor(tensor) or not tensor.ndim:
        return _stacked(tensor)
    return Varying(torch.cat([plain(tensor)] * ROWS), splits_of([len(tensor)] * ROWS))


def check(call, device):
    """The faults of a `LibraryCall` on the device, and its waits when only a dense first argument is there."""
    args, kwargs = call.args, call.kwargs
    first = next((n for n, arg in enumerate(args) if not callable(arg) and not _is_object(arg)), len(args))
    if first < len(args) and _is_listed_numbers(args[first]):
        args = (*args[:first], publish(convert(args[first])), *args[first + 1 :])
    arguments = args, kwargs
    count, leading = (_with_operands(part, lambda _, x: x)[1] for part in (arguments, args[first : first + 1]))

    def alone(args, kwargs):
        if call.operation is None:
            return call.function(*args, **kwargs)
        return call.operation.run(CURRENT.get(), args, kwargs)

    def together(args, kwargs):
        columns = []
        substitute((args, kwargs), Column, columns.append)
        return run_on_chunk(call.operation, CURRENT.get(), args, kwargs, columns) if columns else NotImplemented

    ways = [("alone", alone, 0, lambda tensor: tensor)]
    if call.operation is not None:
        paths = np.arange(ROWS, dtype=np.uint64)
        ways += [("stacked", together, paths, _stacked)]
        ways += [("varying", together, paths, _varying)] if call.operation.has_chunk_rule else []
    faults, waits, from_floats = [], [], call.name.endswith(("_brightness", "_contrast", "_hue", "_saturation"))
    is_dense = not any(isinstance(leaf, Composite) for leaf in nest.flatten(arguments, lists=True))
    for moved in dict.fromkeys(map(tuple, (range(leading), range(count), *([n] for n in range(min(count, 4)))))):
        for name, run, path, form in ways if moved else ():
            problems, waited = _compared(run, arguments, path, device, moved, form, from_floats)
            faults += [f"{call.name} ({name}, operands {moved}): {problem}" for problem in problems]
            waits += [f"{name}: {wait}" for wait in waited] if is_dense and moved == tuple(range(leading)) else []
    return faults, waits


def _is_object(value):
    """Whether it is the `self` of a method."""
    return type(value).__module__.startswith("torchtfdata") and not isinstance(
        value, (torch.Tensor, Composite, String, StringArray)
    )


def _is_listed_numbers(value):
    try:
        return (
            isinstance(value, list)
            and np.array(value).dtype.kind in "bif"
            and not _with_operands(value, lambda _, x: x)[1]
        )
    except (ValueError, TypeError, RuntimeError):
        return False
