"""What a function's bytecode names and does, as far as purity goes."""

from __future__ import annotations

import dis
import functools
import itertools
import types
from typing import NamedTuple

from torchtfdata.runtime.binding import nested_code, usage

MUTATING_METHODS = frozenset(
    ("append", "appendleft", "extend", "insert", "add", "update", "pop", "popleft", "popitem", "setdefault", "remove",
     "discard", "clear", "sort", "reverse", "rotate", "fill", "put")
)  # fmt: skip
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


class Summary(NamedTuple):
    """Attributes:
    chains: Each outer name that is read, followed by the attributes taken from it at once.
    attributes: Every attribute that is read, of anything.
    changed_locals: Local names, arguments included, through which a container is changed.
    obstacle: What plainly has a side effect, or hides an error.
    """

    chains: frozenset[tuple[str, ...]]
    attributes: frozenset[str]
    changed_locals: frozenset[str]
    obstacle: str | None


@functools.lru_cache(4096)
def summarise(code: types.CodeType) -> Summary:
    chains, attributes, changed, obstacles = set(), set(), set[str](), []
    used = usage(code)
    obstacles += [f"assigns to {name}" for name in sorted(used.globals_assigned | used.cells_assigned)]
    for part in nested_code(code):
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            if _loads_outer_name(step, code):
                chains.add((step.argval, *_links_after(steps, at)))
            elif step.opname in _ATTRIBUTE_LOADS:
                attributes.add(step.argval)
            elif names := _loaded_locals(step):
                changed.update(names[-1:] if MUTATING_METHODS.intersection(_links_after(steps, at)) else ())
            elif step.opname in ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"):
                if _loads_outer_name(target := _subscripted(steps, at), code):
                    obstacles.append(f"changes {target.argval}")
                changed.update(_loaded_locals(target))
            elif step.opname in ("STORE_ATTR", "DELETE_ATTR"):
                obstacles.append(f"assigns the attribute {step.argval}")
            elif step.opname == "IMPORT_NAME":
                obstacles.append(f"imports {step.argval}")
            elif step.opname == "MATCH_CLASS":
                obstacles.append("matches on a class")
            elif step.opname == "SETUP_FINALLY" or (
                step.opname == "PUSH_EXC_INFO" and steps[at + 1].opname != "WITH_EXCEPT_START"
            ):
                obstacles.append("has a try statement")
    return Summary(frozenset(chains), frozenset(attributes), frozenset(changed), next(iter(obstacles), None))


def _links_after(steps: list[dis.Instruction], at: int) -> list[str]:
    return [step.argval for step in itertools.takewhile(lambda step: step.opname in _ATTRIBUTE_LOADS, steps[at + 1 :])]


def _loaded_locals(step: dis.Instruction) -> tuple[str, ...]:
    """From Python 3.13 on, one instruction may load two."""
    if "LOAD_FAST" not in step.opname and step.opname != "LOAD_DEREF":
        return ()
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)


def _loads_outer_name(step: dis.Instruction, code: types.CodeType) -> bool:
    return step.opname in ("LOAD_GLOBAL", "LOAD_NAME") or (
        step.opname == "LOAD_DEREF" and step.argval in code.co_freevars
    )


def _subscripted(steps: list[dis.Instruction], at: int) -> dis.Instruction:
    """The first instruction of `target` in `target[key] = ...`, found by unwinding the stack."""
    needed = 3 if steps[at].opname == "STORE_SLICE" else 2
    needed += steps[at - 1].opname in ("SWAP", "ROT_THREE")  # In `+=`, the value comes after the target.
    for step in reversed(steps[:at]):
        needed -= dis.stack_effect(step.opcode, step.arg, jump=False)
        if needed <= 0:
            return step
    return steps[at]
