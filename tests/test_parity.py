"""Every case in parity/cases against the answer recorded from TensorFlow 2.21."""

import json
import os
import pathlib
import subprocess
import sys

import pytest

import torchtfdata as tf
from tests.parity import run
from torchtfdata._pipeline.blocks import mapping
from torchtfdata._tape import replay
from torchtfdata._tape.functions import UserFunction

ROOT = pathlib.Path(run.__file__).parent

with tf.Graph().as_default():  # The first graph hooks `map`, which must happen before it is patched below.
    pass


def recorded_cases():
    for file in sorted((ROOT / "cases").glob("*.py")):
        answers = json.loads((ROOT / "answers" / f"{file.stem}.json").read_text())
        for name, case in run.load_cases(file).items():
            yield pytest.param(case, answers[name], id=f"{file.stem}:{name}")


def replayed_once_recorded(caller, values, paths, replayed=mapping.Caller._replayed):
    """Most cases have so few elements that each would otherwise be the first on its path."""
    results = replayed(caller, values, paths)
    return replayed(caller, values, paths) if caller.program.is_quiet else results


@pytest.mark.parametrize(("case", "answer"), list(recorded_cases()))
def test_matches_tensorflow(case, answer, monkeypatch):
    serial_map, maps = tf.data.Dataset.map, []

    def noting_map(self, *args, **kwargs):
        maps.append(self)
        return serial_map(self, *args, **kwargs)

    monkeypatch.setattr(tf.data.Dataset, "map", noting_map)
    assert run.difference(answer, run.outcome(case, tf), case) is None
    if not maps:
        return

    def parallel_map(self, map_func, num_parallel_calls=None, *args, **kwargs):
        if num_parallel_calls is None and not kwargs.get("synchronous") and UserFunction(map_func, "map").pure:
            num_parallel_calls = tf.data.AUTOTUNE
        return serial_map(self, map_func, num_parallel_calls, *args, **kwargs)

    # Again with every map that has no side effects on threads, and called for chunks however small they are.
    monkeypatch.setattr(tf.data.Dataset, "map", parallel_map)
    monkeypatch.setattr(replay, "MIN_CHUNK", 1)
    monkeypatch.setattr(mapping, "_WORTH_RECORDING", 1)
    monkeypatch.setattr(mapping, "_WORTH_THREADS", 0)
    monkeypatch.setattr(mapping.Caller, "_replayed", replayed_once_recorded)
    assert run.difference(answer, run.outcome(case, tf), case) is None


def test_the_answers_hold_without_the_c_extensions():
    command = [sys.executable, run.__file__, "records", "parsing", "text", "image", "pipelines", "strings_and_lookups"]
    result = subprocess.run(command, env={**os.environ, "TORCHTFDATA_NO_NATIVE": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
