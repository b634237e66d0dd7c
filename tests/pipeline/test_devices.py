"""`Dataset.to`: on the `meta` device, on a mock of two GPUs, and on CUDA where there is one."""

import contextlib
import os
import pathlib
import subprocess
import sys
import threading
from unittest import mock

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D, plain
from tests.support.second_device import needs_cuda
from torchtfdata._values.devices import pinned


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


class TwoGpus(threading.local):
    """Stands in for `torch.cuda`. As there, the current device and streams belong to the thread."""

    def __init__(self, selected, made):
        self.current, self.streams, self.selected, self.made = 0, {}, selected, made

    def set_device(self, index):
        self.current = index
        self.selected.add(index)  # This makes a context there, of some hundred MB.

    def stream_on(self, device):
        return mock.Mock(device=torch.device("cuda", self.current) if device is None else device)

    def Stream(self, device=None):
        self.made.append(self.stream_on(device))
        return self.made[-1]

    def current_stream(self, device=None):
        default = self.stream_on(device)
        return self.streams.get(default.device.index, default)

    def set_stream(self, stream):
        self.streams[stream.device.index] = stream
        if stream.device.index != self.current:
            self.set_device(stream.device.index)

    @contextlib.contextmanager
    def device(self, device):
        before = self.current
        self.set_device(device.index)
        yield
        self.current = before  # Torch goes back without making a context.


@pytest.fixture
def gpus(monkeypatch):
    fake = TwoGpus(set(), [])
    for name in ("Stream", "current_stream", "set_stream", "device"):
        monkeypatch.setattr(torch.cuda, name, getattr(fake, name))
    monkeypatch.setattr(torch.cuda, "current_device", lambda: fake.current)
    monkeypatch.setattr(torch.cuda, "_get_device_index", lambda *args: fake.current)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: bool(fake.selected))
    return fake


WORDS = D.from_tensor_slices(["a", "b"])  # Strings, so that nothing is really copied.


@pytest.mark.parametrize(
    "build",
    [
        lambda: WORDS.to("cuda"),
        lambda: WORDS.to("cuda").batch(1).prefetch(2),
        lambda: WORDS.to("cuda").to("cpu"),
        lambda: D.range(2).interleave(lambda _: WORDS.to("cuda"), 2, num_parallel_calls=2).prefetch(1),
    ],
)
def test_a_rank_keeps_to_its_own_gpu_in_every_thread(build, gpus):
    gpus.set_device(1)
    assert list(build())
    assert gpus.selected == {stream.device.index for stream in gpus.made} == {1}


def test_a_copy_to_a_named_gpu_starts_no_other(gpus):
    list(WORDS.to("cuda:1"))
    assert gpus.selected == {1}


def test_background_threads_work_on_the_consumers_stream(gpus):
    gpus.set_device(1)
    own, seen = gpus.Stream(), []
    gpus.set_stream(own)
    list(WORDS.to("cuda").map(lambda word: seen.append(gpus.current_stream()) or word, 2).prefetch(2))
    assert seen == [own, own]


def test_an_expanded_tensor_is_made_whole_to_be_pinned(monkeypatch):
    # As torch does it: new memory with the same strides.
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: torch.empty_strided(x.shape, x.stride()).copy_(x))
    assert pinned(torch.ones(1).expand(3)).tolist() == [1, 1, 1]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_the_gpu_script_says_that_there_is_none():
    script = pathlib.Path(__file__).parents[2] / "scripts" / "gpu"
    result = subprocess.run([script], env={**os.environ, "PYTHON": sys.executable}, capture_output=True, text=True)
    assert result.returncode == 1 and "needs a GPU" in result.stderr
