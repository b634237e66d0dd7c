"""TensorFlow's names that are not offered: they describe, and never compute."""

import abc
import copy
import enum
import operator
import pickle
import subprocess
import sys
import types
import typing

import cloudpickle
import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._names import catalogue, namespaces
from torchtfdata._names.descriptions import is_unoffered

keras, v1 = tf.keras, tf.compat.v1


def reach(path):
    return operator.attrgetter(path)(tf)


class Classifier(keras.Model, metaclass=abc.ABCMeta):
    def __init__(self, width, initializer=keras.initializers.TruncatedNormal(stddev=0.02)):  # noqa: B008
        super().__init__(name="classifier")
        self.width = width
        self.blocks = [keras.layers.Dense(width, kernel_initializer=initializer), keras.layers.Rescaling(2)]
        self.tracker = keras.metrics.Mean(name="loss")

    def call(self, x):
        return self.blocks[0](x)


def test_every_public_name_can_be_reached_subclassed_and_pickled():
    for path, entry in catalogue.entries("public").items():
        value = reach(path)
        if entry.kind == "module" and isinstance(value, types.ModuleType):
            assert is_unoffered(value) or hasattr(value, "__all__"), f"a file of ours hides tf.{path}"
        elif is_unoffered(value):
            assert cloudpickle.loads(pickle.dumps(value)) is value
            if entry.kind == "class":
                assert issubclass(type("Subclass", (value,), {}), value)


def test_no_namespace_gives_an_import_of_its_own_for_one_of_tensorflows_names():
    for module in namespaces.walk(tf):
        for name in vars(module).keys() - {*dir(module), "__version__"}:
            if catalogue.find(f"{module.__name__}.{name}".removeprefix("torchtfdata.")):
                assert is_unoffered(vars(module)[name]), f"{module.__name__}.{name}"


def test_a_model_can_be_defined_built_copied_and_pickled():
    model = Classifier(4)
    model.compile(optimizer=keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.1, 9)), loss="mse")
    for twin in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin and (twin.name, twin.width) == ("classifier", 4)
        assert [type(block) for block in twin.blocks] == [keras.layers.Dense, keras.layers.Rescaling]
        assert isinstance(twin, keras.layers.Layer) and isinstance(twin.tracker, keras.metrics.Metric)


def test_sequential_and_functional_models_can_be_described():
    chain = keras.Sequential([keras.Input([3]), keras.layers.Rescaling(2), keras.layers.Dense(1)])
    chain.compile("adam", "mse")
    inputs = keras.Input([3])
    model = keras.Model(inputs, keras.layers.Add()([keras.layers.Dense(3)(inputs), inputs]))
    assert keras.backend.is_keras_tensor(inputs) and not keras.backend.is_keras_tensor(torch.ones(1))
    for each in (chain, model):
        assert isinstance(each, keras.Model)
        with pytest.raises(NotImplementedError, match="is not offered"):
            each(tf.ones([1, 3]))


def test_a_module_that_only_prepares_input_works_in_a_pipeline():
    class Scale(tf.Module):
        def __init__(self, factor):
            super().__init__(name="scale")
            self.factor = factor

        @tf.Module.with_name_scope
        def __call__(self, x):
            return x * self.factor

    assert [int(x) for x in tf.data.Dataset.range(3).map(Scale(2)).workers(1)] == [0, 2, 4]


def test_annotations():
    def train(writer: tf.summary.SummaryWriter | None, x: typing.Optional[tf.types.experimental.TensorLike]):  # noqa: UP045
        pass

    assert typing.get_args(typing.get_type_hints(train)["writer"]) == (tf.summary.SummaryWriter, type(None))


def test_isinstance_follows_tensorflows_families():
    assert isinstance(tf.optimizers.SGD(), keras.optimizers.Optimizer)
    assert not isinstance(keras.optimizers.SGD(), keras.optimizers.Adam)
    assert not isinstance(tf.ones(1), (tf.IndexedSlices, keras.Model))
    for value in (tf.ones(1), tf.constant("a"), 3, np.ones(1)):
        assert isinstance(value, tf.types.experimental.TensorLike)
    composite = tf.python.framework.composite_tensor.CompositeTensor
    assert isinstance(tf.ragged.constant([[1], []]), composite) and not isinstance(tf.ones(1), composite)
    assert issubclass(tf.errors.OperatorNotAllowedInGraphError, TypeError)
    batches = tf.python.data.ops.dataset_ops.BatchDataset
    assert not isinstance([1], batches)
    with pytest.raises(NotImplementedError, match="BatchDataset is not offered"):
        isinstance(tf.data.Dataset.range(1).batch(1), batches)


def test_decorators_and_registrations():
    def double(x):
        return 2 * x

    tf.no_gradient("Resample")
    keras.utils.get_custom_objects().update(double=double)
    for decorator in (
        tf.RegisterGradient("Resample"),
        tf.recompute_grad,
        keras.saving.register_keras_serializable(),
        keras.utils.register_keras_serializable(package="Vision"),
        tf.python.util.deprecation.deprecated(None, "old"),
        tf.python.util.tf_export.tf_export("double"),
    ):
        assert decorator(double) is double
    for decorator in (tf.custom_gradient, tf.custom_gradient()):
        assert decorator(double).__name__ == "double"
        with pytest.raises(NotImplementedError, match=r"tf\.custom_gradient is not offered"):
            decorator(double)(1)


def test_constants_have_tensorflows_values():
    assert isinstance(tf.VariableAggregation.MEAN, enum.Enum) and tf.VariableAggregation(2).name == "MEAN"
    assert (keras.losses.Reduction.NONE, tf.saved_model.SERVING) == ("none", "serve")
    assert v1.GraphKeys.TABLE_INITIALIZERS == "table_initializer"
    assert tf.float32 not in (tf.qint8, tf.variant) and tf.qint8 is tf.dtypes.qint8
    assert tf.experimental.numpy.float32 is np.float32


def test_functions_that_build_descriptions():
    assert keras.regularizers.get(None) is None and keras.activations.get(tf.tanh) is tf.tanh
    column = tf.feature_column.numeric_column("price")
    for description in (keras.activations.get("relu"), v1.initializers.he_normal(), pickle.loads(pickle.dumps(column))):
        with pytest.raises(NotImplementedError, match="is not offered"):
            description([1])


def test_the_fields_of_a_protocol_buffer_can_be_set_but_no_default_is_made_up():
    options = v1.GraphOptions()
    options.optimizer_options.global_jit_level = v1.OptimizerOptions.ON_1
    assert options.optimizer_options.global_jit_level == 1
    assert not hasattr(options, "place_pruned_graph")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("tf.saved_model.save(Classifier(1), 'model')", "tf.saved_model.save is not offered.*PyTorch itself"),
        ("tf.summary.scalar('loss', 1.0, step=0)", "tf.summary.scalar is not offered.*PyTorch itself"),
        ("tf.summary.create_file_writer('logs')", "create_file_writer"),
        ("v1.summary.FileWriter('logs')", "FileWriter"),
        ("tf.train.Checkpoint(step=1).save('ckpt')", "Checkpoint.save is not offered.*state_dict"),
        ("Classifier(1).fit([1])", "Model.fit is not offered.*PyTorch itself"),
        ("Classifier(1)(tf.ones([1, 1]))", "Dense is not offered"),
        ("keras.Model()(tf.ones([1, 1]))", "Model is not offered"),
        ("Classifier(1).trainable_variables", "Model.trainable_variables is not offered"),
        ("keras.layers.Dense(1).get_config()", "Dense.get_config"),
        ("keras.models.load_model('a.keras')", "load_model"),
        ("keras.applications.ResNet50()", "ResNet50"),
        ("keras.mixed_precision.set_global_policy('mixed_float16')", "set_global_policy"),
        ("tf.GradientTape().__enter__()", "GradientTape is not offered.*PyTorch itself"),
        ("tf.distribute.MultiWorkerMirroredStrategy().run(print)", "torch.distributed"),
        ("tf.xla.experimental.compile(print)", "compile is not offered"),
        ("tf.linalg.eig(tf.eye(2))", "tf.linalg.eig is not offered.*names.md"),
        ("tf.nn.ctc_loss()", "PyTorch itself"),
        ("v1.get_variable('w')", "tf.compat.v1.get_variable is not offered.*PyTorch itself"),
        ("v1.train.AdamOptimizer(0.1).minimize(1)", "PyTorch itself"),
        ("list(tf.data.Dataset.range(2).map(keras.layers.ReLU()).ignore_errors())", "ReLU is not offered"),
    ],
)
def test_whatever_would_compute_load_or_write_explains(code, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NotImplementedError, match=words) as caught:
        eval(code)
    assert isinstance(caught.value, AttributeError) and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "code",
    ["x(0)", "x * 2", "1 - x", "x < 1", "bool(x)", "float(x)", "range(x)", "list(x)", "len(x)", "x[0]", "np.asarray(x)",
     "tf.constant(x)", "tf.ones(1) * x", "torch.ones(1) * x", "tf.data.Dataset.from_tensors(x)"],
)  # fmt: skip
def test_a_description_is_no_value(code):
    with pytest.raises(NotImplementedError, match="CosineDecay is not offered"):
        eval(code, {"x": keras.optimizers.schedules.CosineDecay(0.1, 10), "np": np, "tf": tf, "torch": torch})


@pytest.mark.parametrize(
    "path",
    ["keras.layers.Dence", "summary.scaler", "keras.Model.fitt", "VariableAggregation.AVERAGE", "python.ops.opps",
     "Session", "compat.v2.Session", "train.AdamOptimizer", "contrib", "estimator", "keras.optimizers.__wrapped__"],
)  # fmt: skip
def test_what_tensorflow_lacks_is_an_attribute_error(path):
    with pytest.raises(AttributeError):
        reach(path)


def test_dir_lists_only_what_works():
    assert tf.summary.scalar and keras.layers.Dense
    assert not dir(tf.summary) and "summary" not in dir(tf) and "Dense" not in dir(keras.layers)


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ("python.data.Dataset", "data.Dataset"),
        ("python.data.ops.dataset_ops.DatasetV2", "data.Dataset"),
        ("python.data.experimental.AUTOTUNE", "data.AUTOTUNE"),
        ("python.data.experimental.ops.cardinality.cardinality", "data.experimental.cardinality"),
        ("python.framework.dtypes.float32", "float32"),
        ("python.framework.errors_impl.NotFoundError", "errors.NotFoundError"),
        ("python.framework.ops.EagerTensor", "Tensor"),
        ("python.ops.array_ops.where", "compat.v1.where"),
        ("python.ops.array_ops.where_v2", "where"),
        ("python.ops.image_ops_impl.ResizeMethod", "image.ResizeMethod"),
        ("python.ops.gen_audio_ops.decode_wav", "audio.decode_wav"),
        ("python.lib.io.file_io.file_exists", "compat.v1.gfile.Exists"),
        ("python.platform.gfile.GFile", "io.gfile.GFile"),
        ("python.util.nest.map_structure", "nest.map_structure"),
        ("python.keras.engine.base_layer.Layer", "keras.layers.Layer"),
        ("python.keras.layers.Dense", "keras.layers.Dense"),
        ("keras.src.layers.Rescaling", "keras.layers.Rescaling"),
        ("core.example.example_pb2.Example", "train.Example"),
    ],
)
def test_private_paths(private, public):
    assert reach(private) is reach(public)


def test_every_link_leads_somewhere():
    for path in catalogue._LINKS:
        assert reach(path) is not None


def test_tensorflow_1s_flags_are_parsed_when_one_is_first_read():
    code = """
import torchtfdata.compat.v1 as tf
tf.flags.DEFINE_integer("batch_size", 8, "Examples in a batch.")
FLAGS = tf.app.flags.FLAGS
print(FLAGS.batch_size, "batch_size" in FLAGS)
def main(argv):
    print(argv[1:])
tf.app.run()
"""
    done = subprocess.run([sys.executable, "-c", code, "--batch_size=4", "--other"], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["4 True", "['--other']"], done.stderr
