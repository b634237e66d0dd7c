"""Every case in parity/cases against the answer recorded from TensorFlow 2.21."""

import json
import pathlib

import pytest
from parity import run

import torchtfdata as tf

ROOT = pathlib.Path(run.__file__).parent


def recorded_cases():
    for file in sorted((ROOT / "cases").glob("*.py")):
        answers = json.loads((ROOT / "answers" / f"{file.stem}.json").read_text())
        for name, case in run.load_cases(file).items():
            yield pytest.param(case, answers[name], id=f"{file.stem}:{name}")


@pytest.mark.parametrize(("case", "answer"), list(recorded_cases()))
def test_matches_tensorflow(case, answer):
    assert run.difference(answer, run.outcome(case, tf), case) is None
