"""`Dataset.to`: on the `meta` device everywhere, and on CUDA where there is a GPU."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D, plain

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def pictures():
    tf.random.set_seed(0)
    pixels = np.random.default_rng(0).random((24, 8, 8, 3), np.float32)
    return D.from_tensor_slices(
        {"image": pixels, "name": list("abc" * 8), "tags": tf.ragged.constant([[1], []] * 12)}
    ).batch(4)


def augment(batch):
    return {**batch, "image": tf.image.random_brightness(tf.image.random_flip_left_right(batch["image"]), 0.2)}


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=needs_cuda)])
def test_later_maps_run_on_the_device_and_strings_stay(device):
    batches = list(pictures().workers(2).to(device).map(augment))
    assert [(batch["image"].device.type, batch["tags"].values.device.type) for batch in batches] == [
        (device, device)
    ] * 6
    assert batches[0]["name"].tolist() == [b"a", b"b", b"c", b"a"]


def test_tensorflow_device_names_are_understood():
    for move in (
        tf.data.experimental.prefetch_to_device("/cpu:0"),
        tf.data.experimental.copy_to_device("/device:CPU:0"),
    ):
        assert plain(D.range(3).apply(move)) == [0, 1, 2]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_without_a_gpu_tensorflows_name_for_one_means_the_host_and_torchs_is_refused():
    assert plain(D.range(3).apply(tf.data.experimental.prefetch_to_device("/gpu:0"))) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="no CUDA device"):
        D.range(3).to("cuda")


def test_an_error_keeps_its_place():
    iterator = iter(D.range(3).map(lambda x: x // (x - 1)).to("meta"))
    next(iterator)
    with pytest.raises(tf.errors.InvalidArgumentError):
        next(iterator)
    assert len(list(iterator)) == 1


def test_cuda_in_a_forked_worker_shows_the_form_that_works(monkeypatch):
    def fails_as_torch_does(x):
        raise RuntimeError("Cannot re-initialize CUDA in forked subprocess.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for dataset in (D.range(2).to("cuda"), D.range(2).map(fails_as_torch_does)):
        with pytest.raises(RuntimeError, match=r'workers\(4\).to\("cuda"\)'):
            list(dataset.workers(1, multiprocessing_context="fork"))


@needs_cuda
def test_cuda_gives_the_values_of_the_cpu():
    for on_gpu, on_cpu in zip(pictures().to("cuda").map(augment), pictures().map(augment), strict=True):
        torch.testing.assert_close(on_gpu["image"].cpu(), on_cpu["image"])


@needs_cuda
def test_a_slow_consumer_on_its_own_stream_reads_intact_batches():
    sums = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for block in D.range(40).map(lambda n: tf.fill([1 << 20], n)).to("cuda"):
            torch.cuda._sleep(10_000_000)
            sums.append(block.sum())
    torch.cuda.synchronize()
    assert [int(total) for total in sums] == [n << 20 for n in range(40)]
