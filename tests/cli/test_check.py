"""`torchtfdata check`."""

import json
import pathlib
import subprocess
import sys
import textwrap

import pytest

from torchtfdata import _cli as cli
from torchtfdata._cli.main import COMMANDS, main


@pytest.fixture
def check(tmp_path, capsys, monkeypatch):
    """Checks a script. Gives the exit status and the findings, without the file's name."""
    monkeypatch.chdir(tmp_path)

    def run(text, name="input.py"):
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        status = main(["check", name])
        return status, [line.removeprefix(f"{name}:") for line in capsys.readouterr().out.splitlines()[:-1]]

    return run


def heads(findings):
    return [" ".join(finding.split()[:3]) for finding in findings]


def test_a_script_that_needs_nothing_passes_and_is_not_run(check):
    assert check("""
        import tensorflow as tf
        raise SystemExit(tf.__version__, tf.float32.max, tf.data.Dataset.range(3), tf.compat.v1.gfile.Glob)
    """) == (0, [])


def test_missing_names_are_found_through_every_kind_of_alias(check):
    status, findings = check("""
        import tensorflow.compat.v1 as old, tensorflow
        from tensorflow.io import read_file, write_graph as proto
        from tensorflow.keras import layers
        from torchtfdata.compat.v1 import *
        def build():
            return layers.Dense(3), later.eig, old.to_float, image.nothing
        later = tensorflow.linalg
        old.train.Saver().save(tensorflow.data.Dataset.from_nowhere)
        import tensorflow_hub
        tensorflow.values
    """)
    assert status == 1
    assert heads(findings) == [
        "2: missing: tf.io.write_graph",
        "6: missing: tf.compat.v1.image.nothing",
        "6: missing: tf.keras.layers.Dense",
        "6: missing: tf.linalg.eig",
        "8: missing: tf.compat.v1.train.Saver",
        "8: missing: tf.data.Dataset.from_nowhere",
        "9: missing: tensorflow_hub",
        "10: missing: tf.values",
    ]
    assert "PyTorch" in findings[2]


def test_names_that_can_only_be_named_are_reported_and_private_paths_that_work_are_not(check):
    status, findings = check("""
        import tensorflow as tf, tf_keras
        from tensorflow.python.data.experimental import AUTOTUNE
        from tensorflow.python.ops import array_ops, gradients_impl
        from tensorflow.keras.optimizers import *
        array_ops.concat, tf.math.special.bessel_i0, tf_keras.layers.Rescaling
        gradients_impl.gradients, Adam, tf.saved_model.SERVING, tf.VariableAggregation.SUM, tf.qint8
    """)
    assert status == 1
    assert heads(findings) == [
        "4: missing: tf.keras.optimizers",
        "6: missing: tf.VariableAggregation.SUM",
        "6: missing: tf.keras.optimizers.Adam",
        "6: missing: tf.python.ops.gradients_impl.gradients",
        "6: missing: tf.qint8",
        "6: missing: tf.saved_model.SERVING",
    ]
    assert all("can only be named" in finding for finding in findings)


def test_names_that_only_look_like_tensorflows_are_left_alone(check):
    assert check("""
        from tensorflow.keras import layers
        from . import io
        def grow(layers):
            layers.append([layers.copy() for layers in io.stacks])
        counts = [layers.size for layers in io.stacks]
    """) == (0, [])


def test_python_draws_count_only_where_tensorflow_would_trace_them(check):
    status, findings = check("""
        import functools, random, numpy as np, tensorflow as tf
        def jitter(x):
            return x + np.random.rand()
        def outside():
            return np.random.rand()
        class Reader:
            def augment(self, x, scale):
                return jitter(x) * tf.numpy_function(outside, [], tf.float64)
            def read(self, ds):
                ds = ds.map(functools.partial(self.augment, scale=2))
                return ds.filter(predicate=lambda x: x > random.random()).take(random.randint(1, 2))
    """)
    assert (status, heads(findings)) == (0, ["3: differs: numpy.random.rand", "11: differs: random.random"])


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("x.get_shape()[0].value", "drop .value"),
        ("(ds\n.interleave(read))", "3: differs: interleave"),
        ("tf.data.TFRecordDataset(f, num_parallel_reads=tf.data.AUTOTUNE)", "is 8"),
        ("tf.random.set_seed(1)", "not TensorFlow's"),
        ("ds.map(lambda x: print(x))", "each element"),
        ("ds.map(lambda x: x.shape[0] is None)", "no size is None"),
        ("def f(x):\n global n\n n += 1\nds.map(f)", "changes n"),
    ],
)
def test_known_differences(check, code, word):
    status, (finding,) = check(f"import tensorflow as tf\n{code}")
    assert status == 0
    assert word in finding


def test_the_remedies_are_not_reported(check):
    assert check("tf.ones(1).dtype.max, ds.interleave(f, 4), ds.interleave(f, cycle_length=2)") == (0, [])


LOOP = """
import numpy as np, tensorflow as tf
counts, seen, names = {{0: 0, 1: 0}}, set(), ["cat", "dog"]
rows = {{"x": np.ones((2, 3), np.float32), "score": [0.5, 1.5], "label": [0, 1]}}
for row in tf.data.Dataset.from_tensor_slices(rows):
    x, score, label = row["x"], row["score"], row["label"]
    {}
"""


@pytest.mark.parametrize(
    ("broken", "words", "remedy"),
    [
        ("np.mean(x / 255)", "np.mean(x.numpy())", "np.mean(x.numpy())"),
        ("counts[label.numpy()] += 1", ".item()", "counts[label.item()] += 1; names[label.numpy()]"),
        ("key = label.numpy(); seen.add(key)", ".item()", "key = int(label.numpy()); seen.add(key)"),
        ("label.numpy() in counts", ".item()", "label.numpy() in [0, 1]"),
        ("set(each.numpy() for each in x)", ".item()", "set(each.item() for each in x)"),
        ("round(score.numpy(), 1)", ".item()", "np.round(score.numpy(), 1)"),
        ("tf.train.FloatList(value=[score.numpy()])", ".item()", "tf.train.FloatList(value=x.numpy())"),
        ("x.shape.as_list()", "tf.identity(x).shape.as_list", "tf.identity(x).shape.as_list()"),
        ("x.get_shape()", "tf.identity(x).get_shape", "x = tf.identity(x); x.get_shape()"),
        ("x.dtype.name", "tf.identity(x).dtype.name", "x.numpy().dtype.name"),
        ("x[..., ::-1]", "flip", "x.flip(-1)[::2]"),
        ("assert x.dtype == np.float32", "tf dtype", "assert x.dtype == tf.float32"),
        ("assert x.shape == [3]", "tuple", "assert x.shape == (3,)"),
        ("x += 1; assert row['x'][0] == 1", "x = x + y", "x = x + 1; assert row['x'][0] == 1"),
        ("a = x.numpy(); a[0] = 0; assert x[0]", ".copy()", "a = x.numpy().copy(); a[0] = 0; assert x[0]"),
    ],
)
def test_loop_code_is_reported_if_it_fails_and_its_remedy_works(check, broken, words, remedy):
    def run(line):
        exec(LOOP.format(line).replace("tensorflow", "torchtfdata"), {})

    status, (finding,) = check(LOOP.format(broken))
    assert status == 0 and finding.startswith("6: differs: a loop gets plain") and words in finding
    with pytest.raises((AssertionError, AttributeError, TypeError, ValueError)):
        run(broken)
    assert check(LOOP.format(remedy)) == (0, [])
    run(remedy)


@pytest.mark.parametrize(
    ("code", "count"),
    [
        ("for step, (x, y) in enumerate(tqdm(train_ds.take(3))): np.sum(x), np.sum(step)", 1),
        ("for x, n in zip(load().batch(2), sizes): np.sum(x), np.sum(n)", 1),
        ("def load(): return tf.data.TFRecordDataset(f)\nx = next(iter(load()))\nnp.sum(x)", 1),
        ("def f(pairs: tf.data.Dataset): return [np.sum(v) for row in pairs for _, v in row.items()]", 1),
        ("for x in ds.as_numpy_iterator(): np.sum(x)", 0),
        ("ds = tfds.as_numpy(ds)\nfor x in ds: np.sum(x)", 0),
        ("for x in frame.take([1]): np.sum(x)", 0),
        ("for x in ds: np.sum(model(x)), ds.map(lambda x: x[::-1])", 0),
    ],
)
def test_which_loops_read_a_dataset(check, code, count):
    assert len(check(f"import numpy as np, tensorflow as tf\n{code}")[1]) == count


def test_notebooks_with_magics(check):
    cells = [
        ("markdown", "tf.nothing"),
        (
            "code",
            "!pip install \\\n  something\n%matplotlib inline\nimport tensorflow as flow\nnames = !ls\nflow.cast?",
        ),
        ("code", "%%bash\necho flow.nothing"),
        ("code", "%%time\nif names:\n    !rm x\n    %time flow.summary.scalar(5\n      % flow.eig)"),
    ]
    notebook = {"cells": [{"cell_type": kind, "source": text.splitlines(True)} for kind, text in cells]}
    status, findings = check(json.dumps(notebook), "input.ipynb")
    assert status == 1
    assert [finding.split(" is not")[0] for finding in findings] == [
        "cell 4:4: missing: tf.summary.scalar",
        "cell 4:5: missing: tf.eig",
    ]


@pytest.mark.parametrize(("text", "name"), [("print 'old'", "a.py"), ("\0", "a.py"), ("[]", "a.ipynb")])
def test_code_that_cannot_be_read_does_not_pass(check, text, name):
    status, (finding,) = check(text, name)
    assert (status, finding.split()[0]) == (2, "unread:")


def test_folders_are_searched_but_not_hidden_ones_or_environments(tmp_path, capsys):
    for name in ("a/b/one.py", ".git/two.py", "env/three.py", "env/pyvenv.cfg", "notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("tf.nothing")
    assert main(["check", str(tmp_path)]) == 1
    assert capsys.readouterr().out.splitlines()[-1] == "files: 1, missing: 1, differs: 0, unread: 0"


@pytest.mark.parametrize("name", ["absent.py", ""])
def test_nothing_to_read_is_one_line_and_status_2(tmp_path, capsys, name):
    assert main(["check", str(tmp_path / name)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert str(tmp_path) in line


def test_every_command_module_is_listed():
    files = pathlib.Path(cli.__file__).parent.glob("*.py")
    assert {file.stem for file in files if "\ndef add_parser(" in file.read_text("utf-8")} == set(COMMANDS)


def test_help_does_not_load_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "torchtfdata", "--help"], capture_output=True)
    assert b"compare" in done.stdout
    assert b" torch\n" not in done.stderr
