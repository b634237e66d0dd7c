"""`tf.print`."""

from __future__ import annotations

import logging
import pprint
import sys
from typing import Any

from torchtfdata._ops.strings.formatting import summary
from torchtfdata._values import nest
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import may_call_python, op
from torchtfdata._values.convert import is_tensor
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import String

_LOGGERS = (logging.debug, logging.info, logging.warning, logging.error)


class _Printed(str):
    """A tensor's text, which stays unquoted inside a printed container."""

    def __repr__(self) -> str:
        return str(self)


def _printed(value: Any, summarize: int) -> Any:
    if isinstance(value, SparseTensor):
        parts = (_printed(part, summarize) for part in (value.indices, value.values, value.dense_shape))
        return _Printed("'SparseTensor(indices={}, values={}, shape={})'".format(*parts))
    return _Printed(summary(value, summarize).decode(errors="replace")) if is_tensor(value) else value


@may_call_python
@op(calls_python=True)
def print_(
    *inputs: Any, output_stream: Any = None, summarize: int = 3, sep: str = " ", end: str = "\n", name: Any = None
) -> None:
    """Prints to standard error, showing the first and last `summarize` entries along each axis (all for -1).

    `output_stream` may be another stream, a function of `logging`, or "file://PATH" to append to.
    """
    if probe_size():
        return
    if len(inputs) == 1 and isinstance(inputs[0], String):
        text = inputs[0].decode(errors="replace")
    else:
        shown = [nest.map_leaves(lambda leaf: _printed(leaf, summarize), item, lists=True) for item in inputs]
        text = sep.join(item if isinstance(item, str) else pprint.pformat(item) for item in shown)
    if output_stream in _LOGGERS:
        output_stream(text)
    elif not isinstance(output_stream, str):
        print(text, end=end, file=output_stream or sys.stderr, flush=True)
    elif output_stream.startswith("file://"):
        with open(output_stream.removeprefix("file://"), "a", encoding="utf-8") as file:
            file.write(text + end)
    else:
        raise ValueError(f"output_stream must be a stream or begin with file://, but is {output_stream!r}")
