"""Python's operators on our tensors: promotion, the shortcut for numbers, and integer edge cases."""

import itertools
import operator

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._values.tensor import Tensor

SIGNS = [getattr(operator, name) for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "eq")]


@pytest.mark.parametrize("dtype", [tf.uint8, tf.uint32, tf.int32, tf.int64, tf.float16, tf.float32, tf.float64])
def test_numbers_act_like_tensors_of_the_same_dtype(dtype):
    x = tf.constant([1, 2, 7], dtype)
    for sign, number in itertools.product(SIGNS, (2, 3)):
        boxed = tf.constant([number], dtype)
        for got, want in ((sign(x, number), sign(x, boxed)), (sign(number, x), sign(boxed, x))):
            assert type(got) is Tensor
            assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        (tf.uint8, 255.0, torch.float32),
        (tf.int64, 0.5, torch.float32),
        (tf.bool, 2, torch.int32),
        (tf.float32, torch.tensor(2), torch.float32),
        (tf.uint8, torch.tensor(2), torch.int64),
        (tf.float32, torch.tensor(2.0, dtype=torch.float64), torch.float64),
        (tf.uint16, torch.tensor([0.5]), torch.float32),
    ],
)
def test_mixed_dtypes_promote_whatever_the_rank(left, right, dtype):
    for shape in ([], [1], [2, 1]):
        x = tf.ones(shape, left)
        assert (x + right).dtype == (right - x).dtype == dtype
        assert (x + right).flatten()[0] == 1 + float(right)


def test_torch_code_scales_a_picture():
    assert (tf.constant([0, 51, 255], tf.uint8) / 255.0).tolist() == pytest.approx([0, 0.2, 1])


def test_functions_refuse_mixed_dtypes_with_both_of_tensorflows_errors():
    for kind in (tf.errors.InvalidArgumentError, TypeError):
        with pytest.raises(kind, match="float32 and int32"):
            tf.multiply(tf.constant(1.0), tf.constant(1))


def test_shared_constants_keep_signs_and_stay_unchanged():
    x = tf.constant([1.0])
    assert [(x / zero).item() for zero in (0.0, -0.0, 0)] == [np.inf, -np.inf, np.inf]
    (tf.constant(1.0) * 5.0).add_(1)
    assert (x * 5.0).item() == 5


def test_constants_first_used_in_inference_mode_serve_autograd():
    with torch.inference_mode():
        tf.constant([1.0]) * 12.625
    weight = torch.ones(1, requires_grad=True)
    (tf.abs(weight) * 12.625).sum().backward()
    assert weight.grad.item() == 12.625


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint16", "uint32", "uint64"])
def test_integer_division_agrees_with_python_over_the_whole_range(dtype):
    info = np.iinfo(dtype)
    drawn = np.random.default_rng(0).integers(info.min, info.max, 20, dtype).tolist()
    numbers = [n for n in (*drawn, 1, 3, -1, info.min, info.max, info.max // 2 + 1) if n and n >= info.min]
    x = tf.constant(np.array(numbers, dtype))

    def wrapped(number):
        return (number - info.min) % 2**info.bits + info.min

    assert (x[:, None] // x).tolist() == [[wrapped(a // b) for b in numbers] for a in numbers]
    assert (x[:, None] % x).tolist() == [[a % b for b in numbers] for a in numbers]
    assert (x[:, None] < x).tolist() == [[a < b for b in numbers] for a in numbers]
    for sign in (operator.floordiv, operator.mod):
        with pytest.raises(tf.errors.InvalidArgumentError, match="Zero"):
            sign(x, 0)
