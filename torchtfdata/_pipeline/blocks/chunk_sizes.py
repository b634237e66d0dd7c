"""How many elements a map computes at once: enough to repay its Python calls, and few enough to fit in memory."""

from __future__ import annotations

from torchtfdata._pipeline.blocks.blocks import GRAIN_BYTES, MAX_PIECE, MOST_GRAINS, enough_rows, grain_for
from torchtfdata._tape.compiling import FOR_A_CHUNK
from torchtfdata._tape.program import Program
from torchtfdata._tape.replay import MIN_CHUNK
from torchtfdata._values.chunks.columns import LARGE_ROW

FIRST_GRAIN = 16
_ON_THE_WAY = 2  # Grains: how large the largest value on the way to a chunk's results may be.
# A chunk of many steps spends its time in Python, whatever its size, so it may take more room.
_STEPS_PER_GRAIN, _MANY_STEPS, _FEW_ROWS = 300, 50, 8
# A chunk's Python calls cost the same whatever its size, so quick rows may exceed the usual number.
_USUAL_ROWS, _MOST_ROWS, _QUICK_SECONDS = 2 * MAX_PIECE, 16 * MAX_PIECE, 0.02
# Threads spend much of a briefer chunk waiting for the GIL, so one of small rows may take up to so many grains.
_BRIEF_SECONDS, _GRAINS_IF_BRIEF = 0.007, 2
_LOOPING_SECONDS = 0.05


def grain(program: Program) -> int:
    """For one thread."""
    if program.bytes_each is None:
        return FIRST_GRAIN
    if program.on_device:
        rows = grain_for(max(program.bytes_each, program.widest), on_device=True)
    else:
        room = min(1 + program.steps / _STEPS_PER_GRAIN, MOST_GRAINS)
        rows = min(_by_results(program, program.bytes_each, room), grain_for(program.widest / _ON_THE_WAY / room))
        if max(program.bytes_each, program.widest) <= 2 * GRAIN_BYTES:
            rows = max(rows, fewest_rows(program))
        if program.loops_by_rows and program.seconds_each and rows < FOR_A_CHUNK:  # More only come later.
            rows = min(rows, max(MIN_CHUNK + 1, int(_LOOPING_SECONDS / program.seconds_each)))
    return min(rows, FIRST_GRAIN) if program.variables else rows


def most_rows(program: Program) -> int:
    """Of elements that are wanted together anyway, such as a batch."""
    if program.bytes_each is None or program.variables:
        return grain(program)
    return max(grain(program), enough_rows(max(program.bytes_each, program.widest)))


def fewest_rows(program: Program) -> int:
    """Fewer would spend their time on the steps, not in them."""
    return _FEW_ROWS if program.steps >= _MANY_STEPS else 1


def _by_results(program: Program, bytes_each: float, room: float) -> int:
    """Half the room, since the tensors on the way need some too; more if so few would not repay the Python calls."""
    rate = 1 / program.seconds_each if program.seconds_each else 0
    fewest = max(MIN_CHUNK + 1, min(FIRST_GRAIN, grain_for(bytes_each / room)))
    fitting = grain_for(2 * bytes_each / room)
    if bytes_each < LARGE_ROW:
        fitting = max(fitting, min(int(_BRIEF_SECONDS * rate), grain_for(bytes_each / _GRAINS_IF_BRIEF)))
    return max(fewest, min(fitting, max(int(_QUICK_SECONDS * rate), _USUAL_ROWS), _MOST_ROWS))
