"""Replaying a function on columns that a test has chosen."""

from unittest import mock

import numpy as np
import torch

import torchtfdata as tf
from torchtfdata._tape.program import Program
from torchtfdata._tape.replay import Replay
from torchtfdata._values.call import Call
from torchtfdata._values.chunks.columns import Stacked
from torchtfdata._values.composite import publish


class Replayed:
    """Records `function` on each row, and replays it on all.

    Attributes:
        columns: One for each leaf of the results, if all rows took one path.
        rows: Each row's leaves.
        looped: The operations that ran for one row at a time.
    """

    def __init__(self, function, *columns, paths=None, seed=7, global_seed=None):
        paths = np.arange(len(columns[0]), dtype=np.uint64) if paths is None else paths
        program = Program(lambda _, *args: tuple(tf.nest.flatten(function(*args))))
        columns = (Stacked(torch.arange(len(paths))), *columns)
        for row in (0, *range(len(paths))):  # A cache may fill on the first call.
            element = tuple(column.rows()[row] for column in columns)
            program.learn(element, Call(int(paths[row]), seed, global_seed), program.tracer())
        self.refusal, self.looped = program.refusal, []
        row_by_row = Replay._row_by_row

        def noted(replay, step, *args):
            self.looped.append(step.operation.function.__name__)
            return row_by_row(replay, step, *args)

        with mock.patch.object(Replay, "_row_by_row", noted), mock.patch("torchtfdata._tape.replay.MIN_CHUNK", 1):
            call = Call(paths, seed, global_seed)
            parts, _ = program.replay((None,) * len(columns), columns, call, program.tracer())
        self.columns = parts[0].leaves if len(parts) == 1 else None
        found = {
            place: [publish(column.rows()[row]) for column in part.leaves]
            for part in parts
            for row, place in enumerate(part.places.tolist())
        }
        assert self.refusal or len(found) == len(paths)
        self.rows = [found[place] for place in sorted(found)]


def replayed(function, *columns, **options):
    result = Replayed(function, *columns, **options)
    assert result.refusal is None, result.refusal
    return result
