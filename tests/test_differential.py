"""The differential harness must notice a difference when there is one."""

import json
import pathlib
import runpy

import pytest

SCRIPTS = pathlib.Path(__file__).parents[1] / "scripts" / "differential"


@pytest.mark.parametrize(
    ("theirs", "ours", "verdict"),
    [
        ("tf.constant([1.0, nan])", "tf.constant([1.000001, nan])", None),
        ("tf.constant([1.0])", "tf.constant([1.01])", "silent"),
        ("tf.constant(1)", "tf.constant(1, tf.int64)", "silent"),
        ("tf.zeros([0, 2])", "tf.zeros([2, 0])", "silent"),
        ("[tf.constant('a')]", "(tf.constant('a'),)", "silent"),
        ("tf.ragged.constant([[1], []])", "tf.ragged.constant([[], [1]])", "silent"),
        ("tf.constant(1)", "tf.range(3, 0)", "we_raise"),
        ("tf.range(3, 0)", "tf.constant(1)", "tf_raises"),
        ("tf.range(3, 0)", "tf.constant(1.5, tf.int32)", "error_kind"),
        ("tf.range(3, 0)", "tf.zeros([-1])", None),
    ],
)
def test_verdicts(theirs, ours, verdict, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(str(SCRIPTS))
    harness = runpy.run_path(str(SCRIPTS / "run.py"))
    calls, results = tmp_path / "calls", tmp_path / "results"
    calls.write_text(json.dumps([theirs, ours]))
    harness["work"]("torchtfdata", calls, results)
    assert harness["verdict"](*map(json.loads, results.read_text().splitlines()), None) == verdict
