"""Mathematical functions give the same for a chunk as for each element, and stay on their input's device."""

import importlib
import pickle

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._values import nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Stacked, Varying, splits_of
from torchtfdata._values.composite import publish

SOURCE = torch.Generator().manual_seed(0)
PICTURES = torch.randn(3, 2, 7, 6, 4, generator=SOURCE)
FILTERS = torch.randn(3, 2, 4, 2, generator=SOURCE)
ONES = [1, 1, 1, 1]

# Each takes a batch of pictures; the constants lie on the CPU.
FUNCTIONS = {
    "conv1d": lambda x: tf.nn.conv1d(x[0], FILTERS[0], 2, "SAME"),
    "conv2d": lambda x: tf.nn.conv2d(x, FILTERS, [1, 2, 1, 1], "SAME"),
    "conv2d_dilated": lambda x: tf.nn.atrous_conv2d(x, FILTERS.numpy(), 2, "VALID"),
    "conv3d": lambda x: tf.nn.conv3d(x[None], FILTERS[None], 1, "SAME"),
    "conv2d_transpose": lambda x: tf.nn.conv2d_transpose(x, FILTERS.mT, [2, 14, 12, 2], 2),
    "depthwise_conv2d": lambda x: tf.nn.depthwise_conv2d(x, FILTERS, ONES, "SAME"),
    "separable_conv2d": lambda x: tf.nn.separable_conv2d(x, FILTERS, FILTERS.reshape(1, 1, 8, 6), ONES, "VALID"),
    "avg_pool1d": lambda x: tf.nn.avg_pool1d(x[0], 3, 2, "SAME"),
    "avg_pool2d": lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME"),
    "avg_pool3d": lambda x: tf.nn.avg_pool3d(x[None], 2, 2, "VALID"),
    "max_pool1d": lambda x: tf.nn.max_pool1d(x[0], 3, 2, "SAME"),
    "max_pool2d": lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"),
    "max_pool2d_of_bytes": lambda x: tf.nn.max_pool2d(tf.cast(abs(x) * 20, tf.uint8), 3, 1, "SAME"),
    "max_pool3d": lambda x: tf.nn.max_pool3d(x[None], 2, 2, "SAME"),
    "pool": lambda x: tf.nn.pool(x, [2, 2], "AVG", dilations=[2, 1]),
    "dilation2d": lambda x: tf.nn.dilation2d(x, FILTERS[..., 0], ONES, "SAME", "NHWC", ONES),
    "erosion2d": lambda x: tf.nn.erosion2d(x, FILTERS[..., 0], ONES, "VALID", "NHWC", [1, 2, 2, 1]),
    "blocks": lambda x: tf.nn.space_to_depth(tf.nn.depth_to_space(x, 2), 2),
    "dropout": lambda x: (tf.nn.dropout(x, 0.3), tf.nn.dropout(x, 0.5, [None, 1, 1, 4], seed=1)),
    "layers": lambda x: (tf.nn.lrn(x, 1), tf.nn.bias_add(x, [1, 2, 3, 4]), tf.nn.relu6(x), tf.nn.silu(x)),
    "any_rank": lambda x: (tf.nn.avg_pool(x, 2, 2, "SAME"), tf.nn.max_pool(x, 2, 1, "VALID")),
    "convolution": lambda x: (tf.nn.convolution(x, FILTERS), tf.nn.conv_transpose(x, FILTERS.mT, [2, 14, 12, 2], 2)),
    "statistics": lambda x: (tf.nn.moments(x, [1, 2]), tf.math.reduce_std(x), tf.nn.softmax(x, 1), tf.norm(x)),
    "operators": lambda x: (x - tf.constant([1.0, 2, 3, 4]), 2**x, x // 0.5, x[0, 0, 0, 0] * np.float64(2), x > [0]),
    "promotion": lambda x: tf.cast(abs(x), tf.uint8) * tf.argmax(x[0, 0, 0]) / 2.0,
    "integers": lambda x: (tf.argsort(x) % 3, tf.argmax(x, -1) // 2, tf.argmin(x) ** 3, tf.reduce_mean(tf.argsort(x))),
    "reductions": lambda x: (tf.reduce_sum(x, [0, -1]), tf.reduce_max(x, 1, True), tf.reduce_any(x > 2, 2)),
    "clipping": lambda x: (tf.clip_by_value(x, -1, [1, 2, 3, 4]), tf.clip_by_norm(x, 1), tf.math.l2_normalize(x, -1)),
    "ordering": lambda x: (tf.math.top_k(x, 2), tf.sort(x, 1), tf.cumsum(x, 2, exclusive=True, reverse=True)),
    "segments": lambda x: tf.math.unsorted_segment_mean(x, [2, 0], 3),
    "matrices": lambda x: (x @ FILTERS[0, 0], tf.linalg.diag_part(x, k=(-1, 1)), tf.linalg.band_part(x, 1, 0)),
    "solving": lambda x: tf.linalg.inv(x[..., :4, :] + 9 * tf.eye(4)),
    "spectra": lambda x: (tf.abs(tf.signal.stft(x, 3, 2, pad_end=True)), tf.signal.dct(x, 3, norm="ortho")),
    "lapped": lambda x: tf.signal.inverse_mdct(tf.signal.mdct(x, 4)),
}
every_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def called(function, value, call):
    token = CURRENT.set(call)
    try:
        return nest.flatten(function(value), lists=True)
    finally:
        CURRENT.reset(token)


def for_one(function, value, path=0):
    return called(function, publish(value), Call(path, 7, None))


def assert_same_for_a_chunk(function, column):
    together = replayed(function, column)
    for path, (got, row) in enumerate(zip(together.rows, column.rows())):
        torch.testing.assert_close(got, for_one(function, row, path), equal_nan=True, atol=1e-5, rtol=1e-5)
    return together.columns


@every_function
def test_chunk_equals_elements(function):
    assert_same_for_a_chunk(function, Stacked(PICTURES))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int32, torch.uint8, torch.uint64, torch.bool])
@pytest.mark.parametrize("axis", [None, 0, -1, [0, 2], []])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions_of_varying_lengths(dtype, axis, keepdims):
    values = torch.randint(3, (6, 2, 2), generator=torch.Generator().manual_seed(1)) - int(dtype.is_signed)
    column = Varying(values.to(dtype), splits_of([2, 0, 3, 1, 0]))
    names = ("any", "all") if dtype is torch.bool else ("sum", "prod", "mean", "max", "min")
    results = assert_same_for_a_chunk(lambda x: [getattr(tf, f"reduce_{n}")(x, axis, keepdims) for n in names], column)
    assert {type(result) for result in results} == {Varying if axis in (-1, []) else Stacked}


@every_function
def test_runs_on_the_meta_device(function):
    found, wanted = for_one(function, PICTURES[0].to("meta")), for_one(function, PICTURES[0])
    assert [(x.device.type, x.dtype, x.shape) for x in found] == [("meta", x.dtype, x.shape) for x in wanted]


@every_function
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu(function):
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        found = for_one(function, PICTURES[0].cuda())
    assert all(x.is_cuda for x in found)
    torch.testing.assert_close(found, for_one(function, PICTURES[0]), check_device=False, atol=1e-4, rtol=1e-4)


def test_dropout_keeps_the_expected_value():
    tf.random.set_seed(0)
    dropped = tf.nn.dropout(tf.ones([100, 200]), 0.75, noise_shape=[100, None])
    assert dropped.unique().tolist() == [0, 4]
    assert dropped.mean().item() == pytest.approx(1, abs=0.05)
    assert tf.nn.dropout(tf.ones([50, 3]), 0.5, noise_shape=[50, 1]).sum(1).unique().tolist() == [0, 6]


@pytest.mark.parametrize("space", ["math", "_ops.math.top_level", "linalg", "nn", "signal", "audio", "bitwise"])
def test_public_functions_pickle_by_name_and_are_documented(space):
    module = importlib.import_module(f"torchtfdata.{space}")
    for name in module.__all__:
        function = getattr(module, name)
        assert pickle.loads(pickle.dumps(function)) is function
        assert function.__doc__
