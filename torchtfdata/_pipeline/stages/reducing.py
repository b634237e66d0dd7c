"""`group_by_reducer`: reads all its input before the first output, and resumes by replaying."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import torch

from torchtfdata._pipeline.blocks.blocks import Elements, Fault
from torchtfdata._pipeline.blocks.context import Context
from torchtfdata._pipeline.blocks.mapping import Caller, scalar_results
from torchtfdata._pipeline.blocks.probing import made_up, probe
from torchtfdata._pipeline.blocks.streams import Stream, settled
from torchtfdata._pipeline.blocks.traits import Traits
from torchtfdata._pipeline.stages.filtering import next_state
from torchtfdata._pipeline.stages.mapping import Producing
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import nest
from torchtfdata._values.composite import publish
from torchtfdata._values.draws import fold
from torchtfdata._values.elements import Failure, copy_of, returned, to_arguments, to_element
from torchtfdata._values.specs import common_spec, type_spec_from_value


def _own_element(result: Any) -> Any:
    return copy_of(returned(result))


@dataclasses.dataclass(frozen=True, eq=False)
class GroupByReducer(Producing):
    """`function` gives an element's key. The outputs come in the order of their keys."""

    begin: UserFunction
    step: UserFunction
    finish: UserFunction

    def traits_after(self, above: Traits, strict: bool) -> Traits:
        pure = all(function.pure for function in (self.begin, self.step, self.finish))
        return super().traits_after(above, strict).plus(works=True, opaque=not pure)

    def make_spec(self) -> Any:
        def stepped(element: Any) -> Any:
            before = made_up(state)
            after = self.step.probed(*nest.map_leaves(publish, (before, element)))
            return type_spec_from_value(next_state(before, after))

        def first(_: Any) -> Any:
            return type_spec_from_value(returned(self.begin.probed(publish(torch.tensor(0)))))

        def last(_: Any) -> Any:
            return type_spec_from_value(returned(self.finish.probed(*to_arguments(made_up(state)))))

        state = probe(self.input, self.begin, first)
        while (wider := common_spec(state, probe(self.input, self.step, stepped))) != state:
            state = wider
        return probe(self.input, self.finish, last)

    def _folded(self, ctx: Context, states: dict[int, Any], key: Any, element: Any, path: int) -> Any:
        """The key's state after `element`, or a `Failure`."""
        if type(key) is not int:
            wrong = ValueError("key_func must return a scalar integer")
            return key if type(key) is Failure else self.function.failure(wrong)
        if key in states:
            state = states[key]
        else:
            state = self.begin.call((publish(torch.tensor(key)),), fold(path, 0), ctx.seed, _own_element)
            if type(state) is Failure:
                return state
        arguments = nest.map_leaves(publish, (state, to_element(element)))
        return self.step.call(arguments, fold(path, 1), ctx.seed, functools.partial(next_state, state))

    def stream(self, ctx: Context) -> Stream:
        caller, path = Caller(self.function, ctx), ctx.path
        states: dict[int, Any] = {}
        for position, values in settled(self.read(ctx, 0, shuffled=False)):
            if isinstance(values, Fault):
                yield values
                continue
            keyed = zip(scalar_results(caller, values, position), values.elements())
            for at, (key, element) in enumerate(keyed, position):
                state = self._folded(ctx, states, key, element, fold(path, at))
                if type(state) is Failure:
                    yield Fault(state.error)
                else:
                    states[key] = state
        for key in sorted(states):
            result = self.finish.call(to_arguments(states.pop(key)), fold(fold(path, -1), key), ctx.seed, returned)
            yield Fault(result.error) if type(result) is Failure else Elements([result])
