"""The namespaces, tf.compat and tf.config, and the pages and example on migrating."""

import importlib
import inspect
import logging
import pathlib
import re
import runpy
import subprocess
import sys

import cloudpickle
import pytest

import torchtfdata as tf
from torchtfdata._names import namespaces

ROOT = pathlib.Path(__file__).parents[2]
NAMESPACES = [each for each in namespaces.walk(tf) if each is not tf.frameworks]  # Listing that would import them.


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert not done.returncode, done.stderr


@pytest.mark.parametrize("module", NAMESPACES, ids=lambda module: module.__name__)
def test_every_namespace_lists_its_names_and_refuses_others(module):
    assert importlib.import_module(module.__name__) is module
    assert set(module.__all__) <= set(dir(module))
    assert not {"Any", "annotations", "np", "torch"} & set(dir(module))
    with pytest.raises(AttributeError, match=r"^(tf|tensorflow_)[\w.]*\.no_such_name is not offered"):
        _ = module.no_such_name


def test_the_import_loads_nothing_and_submodules_refuse_however_they_were_imported():
    run_python("""
import sys, torchtfdata
assert "torch" not in sys.modules
import torchtfdata.io.gfile as gfile
assert list(torchtfdata.data.Dataset.range(1).map(torchtfdata.strings.as_string)) and torchtfdata.keras.layers.Layer
assert not torchtfdata._names.catalogue.entries.cache_info().currsize
try:
    gfile.nothing
except AttributeError as error:
    assert "tf.io.gfile.nothing is not offered" in str(error)
else:
    raise AssertionError
from torchtfdata import *
assert cast is torchtfdata.cast
import torchtfdata.keras.optimizers.schedules as schedules
from torchtfdata.summary import SummaryWriter
assert schedules is torchtfdata.optimizers.schedules and SummaryWriter is torchtfdata.summary.SummaryWriter
""")


def test_both_versions_have_every_name():
    for version in (tf.compat.v1, tf.compat.v2):
        assert set(dir(version)) >= set(dir(tf))
        assert version.__version__ == tf.version.VERSION == "2.21.0"
        assert version.compat.v2.io is tf.io
        assert importlib.import_module(f"{version.__name__}.io.gfile") is tf.io.gfile
        assert importlib.import_module(f"{version.__name__}.keras.layers") is tf.keras.layers
    for name in namespaces.TOP:
        assert set(dir(getattr(tf.compat.v1, name))) >= set(dir(getattr(tf, name)))
    assert tf.keras.layers.__spec__.name == "torchtfdata.keras.layers"


def test_alias_tensorflow():
    run_python("""
import sys, types, torchtfdata

def fails(statement, kind, words):
    try:
        exec(statement)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(statement)

sys.modules["tensorflow"] = types.ModuleType("tensorflow")
fails("torchtfdata.compat.alias_tensorflow()", RuntimeError, "loaded already")
del sys.modules["tensorflow"]
torchtfdata.compat.alias_tensorflow()
torchtfdata.compat.alias_tensorflow()
import tensorflow, tensorflow.compat.v1 as v1, tensorflow.compat.v2.io.gfile as gfile
from tensorflow.data.experimental import AUTOTUNE
from tensorflow.io import FixedLenFeature
assert tensorflow is torchtfdata and v1 is torchtfdata.compat.v1 and gfile is torchtfdata.io.gfile
assert FixedLenFeature is torchtfdata.io.FixedLenFeature and torchtfdata.io.__name__ == "torchtfdata.io"
fails("import tensorflow.python.opps", ModuleNotFoundError, "tf.python.opps is not offered")
fails("import tensorflow.values", ModuleNotFoundError, "tf.values is not offered")
import keras.layers, tf_keras.optimizers.legacy, tensorflow.train.experimental
from tensorflow.keras.layers import Dense
from tensorflow.python.keras.preprocessing import sequence
from tensorflow.python.ops import array_ops
from tensorflow.keras.optimizers import *
assert keras.layers.Dense is Dense and Adam is tf_keras.optimizers.Adam and array_ops.concat is torchtfdata.concat
assert sequence is torchtfdata.keras.preprocessing.sequence
import einops, torch
assert next(iter(tensorflow.data.Dataset.range(3).batch(3)))._numpy().tolist() == [0, 1, 2]
assert type(einops.reduce(torch.ones(2, 3), "a b -> a", "mean")) is torch.Tensor
rows = tensorflow.data.Dataset.range(4).map(lambda n: einops.repeat(tensorflow.stack([n, 1]), "a -> (a 2)"))
assert next(iter(rows.batch(4)))[3].tolist() == [3, 3, 1, 1]
import tensorflow_datasets.features as features
assert features is torchtfdata.tfds.features
""")


def test_a_companion_that_was_imported_first_stays(tmp_path):
    (tmp_path / "tensorflow_datasets").mkdir()
    (tmp_path / "tensorflow_datasets" / "features.py").write_text("REAL = True")
    run_python(f"""
import sys, torchtfdata
sys.path.insert(0, {str(tmp_path)!r})
import tensorflow_datasets
torchtfdata.compat.alias_tensorflow()
from tensorflow_datasets.features import REAL
""")


def test_old_spellings_pickle_and_show_their_arguments():
    v1 = tf.compat.v1
    function, module, reduce = cloudpickle.loads(
        cloudpickle.dumps((lambda: v1.to_float(tf.size([1])), tf, v1.reduce_sum))
    )
    assert (float(function()), module, int(reduce([2, 3], reduction_indices=0))) == (1.0, tf, 5)
    assert list(inspect.signature(v1.expand_dims).parameters) == ["input", "axis", "name", "dim"]
    with pytest.raises(TypeError, match="keep_dim"):
        v1.reduce_sum([1], keep_dim=True)


def test_old_spellings_leave_a_map_vectorised():
    v1 = tf.compat.v1
    numbers = tf.data.Dataset.range(8).batch(2)
    old = numbers.map(lambda x: v1.reduce_sum(v1.where(x > 2, x, -x), keep_dims=True), num_parallel_calls=2)
    new = numbers.map(lambda x: tf.reduce_sum(tf.where(x > 2, x, -x), keepdims=True), num_parallel_calls=2)
    assert [x.tolist() for x in old.batch(4)] == [[[-1], [1], [9], [13]]]
    assert "vectorised" in old.explain()
    assert re.sub(r"\d+", "", old.explain()) == re.sub(r"\d+", "", new.explain())


def test_a_failed_check_shows_its_data():
    with pytest.raises(tf.errors.InvalidArgumentError, match="label is 7"):
        tf.compat.v1.assert_less(7, 3, ["label is", 7])


def test_print_and_logging_count_their_calls(capsys, caplog):
    v1 = tf.compat.v1
    for step in range(5):
        assert int(v1.Print(step, [step], "step", first_n=2)) == step
        v1.logging.log_every_n(logging.ERROR, "every %d", 3, step)
        v1.logging.log_first_n(logging.ERROR, "first %d", 1, step)
    assert capsys.readouterr().err.splitlines()[:2] == ["step 0", "step 1"]
    assert caplog.messages == ["every 0", "first 0", "every 3"]


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(NotImplementedError, match="maximum_iterations"):
        tf.autograph.experimental.set_loop_options(maximum_iterations=3)
    with pytest.raises(NotImplementedError, match="partition_strategy"):
        tf.compat.v1.nn.embedding_lookup([tf.ones([2, 1]), tf.ones([2, 1])], [1])


def test_scripts_can_keep_tensorflow_off_the_gpu():
    tf.config.set_visible_devices([], "GPU")
    assert tf.config.experimental.list_physical_devices("GPU") == []
    assert [device.device_type for device in tf.config.get_visible_devices()] == ["CPU"]


def test_the_table_of_names_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "list_names.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python scripts/list_names.py"


def test_the_guide_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "migrating.md").read_text("utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {"__name__": "__main__"})


def test_the_text_example_learns(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["text.py", "--epochs", "2"])
    runpy.run_path(str(ROOT / "examples" / "text.py"), run_name="__main__")
    first, second = map(float, re.findall(r"loss (\S+)", capsys.readouterr().out))
    assert second < first / 2
