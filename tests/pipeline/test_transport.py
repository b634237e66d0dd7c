"""The way of tensors from a worker: every dtype and layout, and shared memory that is used again."""

import multiprocessing
import os
import pickle

import pytest
import torch

from torchtfdata._pipeline.engine.transport import Inbox, Outbox, pack

DTYPES = "bool uint8 uint16 uint64 int64 bfloat16 float16 float32 float8_e5m2 complex64 complex128"


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_tensors_of_any_layout_arrive_equal_and_writable(dtype):
    whole = torch.arange(12).reshape(3, 4).to(getattr(torch, dtype))
    sent = [whole, whole.T, whole[:, 1], whole[1, 2], whole[:0], whole[:1].expand(5, 4), whole.conj()]
    body, buffers = pack(sent)
    for got, tensor in zip(pickle.loads(body, buffers=list(map(bytearray, buffers))), sent, strict=True):
        assert (got.dtype, got.shape, got.tolist()) == (tensor.dtype, tensor.shape, tensor.tolist())
        got.copy_(tensor)


@pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="this build of Python has no files in memory")
def test_memory_is_used_again_but_not_while_any_view_of_it_is_kept():
    theirs, ours = multiprocessing.Pipe()
    outbox, inbox = Outbox(theirs), Inbox(ours)

    def passed(number):
        outbox.take_back(inbox.returns())
        outbox.send(pack(torch.full([1 << 17], number)))
        return inbox.receive()

    kept = [passed(0)[5:7], passed(1).numpy()]
    assert len({passed(number).data_ptr() for number in range(2, 9)}) == 1
    assert [set(view.tolist()) for view in kept] == [{0}, {1}]
