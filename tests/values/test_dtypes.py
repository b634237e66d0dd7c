"""`x.dtype` is TensorFlow's, and torch goes on working with it."""

import copy
import pickle

import numpy as np
import pytest
import torch

import torchtfdata as tf

NUMBERS = [getattr(tf, name) for name in dir(tf) if isinstance(getattr(tf, name), tf.DType) and name != "string"]


@pytest.mark.parametrize(
    "is_bytes",
    [
        lambda dtype: dtype is tf.uint8,
        lambda dtype: dtype == np.uint8,
        lambda dtype: np.dtype("uint8") == dtype,
        lambda dtype: dtype == "uint8",
        lambda dtype: dtype in (torch.int8, torch.uint8),
        lambda dtype: {torch.uint8: True}[dtype],
        lambda dtype: isinstance(dtype, tf.DType) and dtype.is_integer and dtype.max == 255 and dtype.name == "uint8",
        lambda dtype: dtype.as_numpy_dtype is np.uint8 and not dtype.is_floating_point and dtype.itemsize == 1,
    ],
)
def test_a_map_takes_tensorflows_branch(is_bytes):
    pictures = tf.data.Dataset.from_tensor_slices(np.full((40, 2), 255, np.uint8))
    scaled = pictures.map(lambda x: tf.cast(x, tf.float32) / (255.0 if is_bytes(x.dtype) else 1.0))
    assert scaled.batch(40).get_single_element().tolist() == [[1, 1]] * 40


def test_ragged_and_sparse_tensors_have_it_too():
    ragged = tf.ragged.constant([[1], []])
    assert ragged.dtype is ragged.to_sparse().dtype is ragged.values.dtype is tf.int32


@pytest.mark.parametrize("dtype", NUMBERS, ids=repr)
def test_torch_reads_each_as_its_own(dtype):
    own, x = dtype.torch_dtype, tf.zeros([2], dtype)
    made = [torch.zeros(2, dtype=x.dtype), torch.ones(2).to(x.dtype), tf.ones([2]).type(x.dtype), x.view(x.dtype)]
    assert [tensor.dtype for tensor in made] == [own] * 4
    if not dtype.is_bool:
        info = torch.iinfo if dtype.is_integer else torch.finfo
        assert repr(info(x.dtype)) == repr(info(own))
    torch.testing.assert_close(x, x.clone())
    assert copy.deepcopy(dtype) is pickle.loads(pickle.dumps(dtype)) is dtype


def test_strings_are_no_dtype_of_torchs():
    for use in (torch.iinfo, torch.finfo, torch.ones(1).to, iter):
        with pytest.raises(TypeError):
            use(tf.string)
