"""Elements from a Python generator. It can only be replayed, and every reader has to run it."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import torch

from torchtfdata._pipeline.blocks.blocks import Elements, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.blocks.streams import Stream
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.blocks.witness import Witness
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import dtypes, nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.composite import Composite, plain, publish
from torchtfdata._values.convert import convert
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure, copy_of, digest_of
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.specs import NoneTensorSpec, TensorSpec, type_spec_from_value

_ALL_COMPARED, _THEN_EVERY = 16, 64  # Elements.
_END = object()


@dataclasses.dataclass(frozen=True, eq=False)
class Generator(Stage):
    """`casts` is for the older `output_types` form, which converts even tensors of another type."""

    function: UserFunction
    arguments: tuple[Any, ...]
    signature: Any
    seed: Seed
    casts: bool = False

    shown = ("function",)
    remedy = "Let the generator yield only names or numbers, and do the work in a map."

    def make_spec(self) -> Any:
        return self.signature

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        return above.plus(works=True, heavy=True, opaque=True)

    def stream(self, ctx: Context) -> Stream:
        function, path, specs = self.function, ctx.path, nest.flatten(self.signature)
        arguments = tuple(publish(argument).numpy() for argument in self.arguments)
        opened = None if ctx.sources is None else function.program.note_opened_files(ctx.sources)
        items = function.call(arguments, fold(path, -1), ctx.seed, iter)
        position, witness = 0, Witness(ctx, f"generator {function}")
        while type(items) is not Failure:
            token = CURRENT.set(Call(fold(path, position), ctx.seed, function.global_seed, program=opened))
            try:
                item = next(items, _END)
            except Exception as error:
                items = function.failure(error)
                break
            finally:
                CURRENT.reset(token)
            if item is _END:
                witness.end()
                return
            position += 1
            try:
                element = self._element(item, specs)
            except (TypeError, ValueError, OverflowError) as error:
                yield Fault(
                    InvalidArgumentError(f"item {position - 1} of {function} does not fit its signature: {error}")
                )
                continue
            is_sampled = position <= _ALL_COMPARED or not position % _THEN_EVERY
            witness.see(digest_of(element).encode() if is_sampled else b"")
            yield Elements([element])
        yield Fault(items.error)

    def _element(self, item: Any, specs: list[Any]) -> Any:
        leaves = nest.flatten_up_to(self.signature, item)
        return nest.pack(self.signature, [self._leaf(leaf, spec) for leaf, spec in zip(leaves, specs)])

    def _leaf(self, value: Any, spec: Any) -> Any:
        if isinstance(spec, NoneTensorSpec) and value is None:
            return None
        if isinstance(value, Composite) or not hasattr(spec, "dtype"):
            if not spec.is_compatible_with(value):
                raise TypeError(f"expected {spec}, but got {type_spec_from_value(value)}")
            return copy_of(plain(value))
        if not isinstance(spec, TensorSpec) and getattr(spec, "ragged_rank", None) != 0:
            raise TypeError(f"expected {spec}, but got {type(value).__name__}")
        if (self.casts or not isinstance(value, torch.Tensor)) and spec.dtype is not dtypes.string:
            value = np.asarray(value)
        tensor = convert(value, spec.dtype)
        if not spec.shape.is_compatible_with(tensor.shape):
            raise ValueError(f"expected shape {spec.shape}, but got {tuple(tensor.shape)}")
        return tensor.clone() if isinstance(value, torch.Tensor) else plain(tensor)  # A generator may reuse a buffer.
