"""The C kernel's copies against NumPy's, and the shortcuts that rest on them."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._formats.protos import tensors
from torchtfdata._formats.storage import stored_records
from torchtfdata._pipeline.blocks import stacking
from torchtfdata._values import spans
from torchtfdata._values.chunks.columns import LARGE_ROW, Listed, Stacked, Varying, join_in_order, splits_of, take_runs
from torchtfdata._values.strings import String, StringArray


@pytest.fixture(params=["kernel", "python"])
def either_way(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(spans, "kernel", None)


@pytest.mark.parametrize("count, longest", [(0, 1), (1, 9), (50, 1), (50, 9), (50, 300)])
def test_joining(either_way, count, longest):
    rng = np.random.default_rng(0)
    data, starts, lengths = rng.bytes(1000), rng.integers(0, 700, count), rng.integers(0, longest, count)
    items = [data[start : start + length] for start, length in zip(starts, lengths)]
    assert spans.joined_spans(np.frombuffer(data, np.uint8), starts, lengths).tobytes() == b"".join(items)
    for given in (items, np.array(items, object), [*map(String, items)], [*map(memoryview, items)]):
        joined, found = spans.joined_items(given)
        assert (joined, found.tolist()) == (b"".join(items), lengths.tolist())


@pytest.mark.skipif(spans.kernel is None, reason="the C extension is not built")
@pytest.mark.parametrize("span", [(0, 3, 2), (3, 0, 2), (-1, 0, 1), (0, -1, 1), (0, 0, -1), (1, 1, 2**63 - 1)])
def test_the_kernel_refuses_spans_outside_the_buffers(span):
    place, start, length = np.array(span)[:, None]
    with pytest.raises(ValueError, match="out of range"):
        spans.copy_spans(np.zeros(4, np.uint8), place, np.zeros(4, np.uint8), start, length)


@pytest.mark.parametrize("padding", [None, -0.0, 7])
@pytest.mark.parametrize("target", [None, [9, None], [None, 3]], ids=str)
def test_padding_several_batches_at_once(either_way, target, padding):
    splits = splits_of(np.array([0, 0, 0, 3, 0, 8, 1, 1, 1]))
    values = torch.arange(36.0).reshape(2, 18).T
    for column in (Varying(values[:14], splits), Stacked(values.reshape(9, 2, 2))):
        for number, batch in enumerate(stacking.padded_evenly(column, 3, target, padding)):
            wanted = stacking.padded(Listed(column.rows()[3 * number : 3 * number + 3]), target, padding)
            assert (batch.shape, batch.numpy().tobytes()) == (wanted.shape, wanted.numpy().tobytes())


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bool, torch.int32])
@pytest.mark.parametrize("rows", [[0, 1], [1, 1]], ids=str)
def test_large_stored_arrays_share_no_memory(dtype, rows):
    values = torch.randint(2, (2, 2, LARGE_ROW // 2), generator=torch.Generator().manual_seed(0)).to(dtype)
    records = StringArray.from_list(stored_records.encode([Stacked(values)], 2))
    for data in (records.data, records.data.copy()):
        given = StringArray(data, records.starts[rows], records.lengths[rows])
        (column,) = stored_records.decode(given, [tf.TensorSpec(None, dtype)])
        for row, decoded in zip(rows, column.rows(), strict=True):
            assert decoded.dtype is dtype and torch.equal(decoded, values[row])
            assert not decoded.data_ptr() % dtype.itemsize
            decoded.zero_()
    assert records.flat_list() == stored_records.encode([Stacked(values)], 2)


@pytest.mark.parametrize("dtype", [tf.bool, tf.uint8, tf.bfloat16, tf.float32, tf.complex128], ids=str)
@pytest.mark.parametrize("shape", [[], [0], [3], [2, 200], [1] * 40], ids=str)
def test_serialized_tensors_are_read_as_protobuf_reads_them(dtype, shape):
    def outcome(decode, data):
        try:
            value = decode(data, dtype)
        except tf.errors.InvalidArgumentError as error:
            return str(error)
        return value.dtype, value.shape, tensors.entries_of(value).tobytes()

    rng = np.random.default_rng(0)
    value = torch.from_numpy(rng.integers(0, 9, shape)).to(dtype.torch_dtype)
    whole = tensors.encode(value)
    assert outcome(tensors.decode_with_protobuf, whole) == (
        value.dtype,
        value.shape,
        tensors.entries_of(value).tobytes(),
    )
    places = range(min(len(whole), 20))
    changed = [whole[:at] + bytes([byte]) + whole[at + 1 :] for at in places for byte in (0, 1, 0x12, 0xFF)]
    for data in (whole, whole + b"\0", whole * 2, *changed, *[whole[:at] for at in places]):
        assert outcome(tensors.decode, memoryview(data)) == outcome(tensors.decode_with_protobuf, data)


@pytest.mark.parametrize("dtype", [torch.bool, torch.int32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("inner", [(), (3,), (0,)])
def test_runs_of_rows_are_those_that_an_index_takes(dtype, inner):
    values = torch.arange(40 * max(sum(inner), 1)).reshape(40, -1)[:, : sum(inner) if inner else 1].reshape(40, *inner)
    starts, lengths = np.array([30, 0, 40, 5, 5]), np.array([10, 2, 0, 1, 3])
    taken = take_runs(values.to(dtype), starts, lengths)
    assert torch.equal(taken, values.to(dtype)[[*range(30, 40), 0, 1, 5, 5, 6, 7]])


@pytest.mark.parametrize("width", [3, 9000])
def test_parts_are_joined_in_any_order(width):
    whole, order = torch.arange(12 * width).reshape(width, 12).T, np.random.default_rng(0).permutation(12)
    joined = join_in_order([Stacked(part) for part in whole.split([5, 0, 1, 6])], order)
    assert torch.equal(joined.values, whole[order])
