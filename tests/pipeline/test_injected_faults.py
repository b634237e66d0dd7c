"""One fault in a random pipeline gives the right examples or an error. TORCHTFDATA_SEEDS=first:stop runs more."""

import contextlib
import gzip
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import tempfile
import time

import pytest
from torch.utils.data import DataLoader

import torchtfdata as tf
from tests.support.pipelines import assert_matches, example, plain, random_case
from torchtfdata._formats.records.framing import frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

SEEDS = range(*map(int, os.environ.get("TORCHTFDATA_SEEDS", "0:40").split(":")))
LIMIT_SECONDS = 120


def change_a_file(rng, folder, _):
    for path in rng.sample(paths := sorted(folder.glob("part-*")), min(len(paths), 1)):
        old, extra = path.read_bytes(), frame(example(777_777))
        extra = gzip.compress(extra) if old.startswith(b"\x1f\x8b") else extra
        new = rng.choice([old + extra, extra + old, extra, old[: len(old) // 2], b""])
        (target := rng.choice([path, folder / "replacement"])).write_bytes(new)
        target.replace(path)


def kill_a_worker(rng, _, others):
    for worker in rng.sample(workers := list(set(multiprocessing.active_children()) - others), min(len(workers), 1)):
        # Torch's SIGCHLD handler raises once for a dead worker, wherever the main thread is. Let that be here.
        with contextlib.suppress(RuntimeError):
            os.kill(worker.pid, signal.SIGKILL)
            os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
            signal.raise_signal(signal.SIGCHLD)


def clean_the_temporary_folder(rng, folder, _):
    for name in os.listdir(tempfile.gettempdir()):
        shutil.rmtree(os.path.join(tempfile.gettempdir(), name), ignore_errors=True)


def fork(rng, *_):
    if not (child := os.fork()):
        try:
            os._exit(plain(tf.data.Dataset.range(3).map(lambda x: x + 1).prefetch(1)) != [1, 2, 3])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def readers(rng, dataset, stock=True):
    workers = rng.choice([0, 2, 3])
    if stock and workers and rng.random() < 0.4:
        return DataLoader(dataset, None, num_workers=workers, persistent_workers=True, multiprocessing_context="fork")
    return dataset.workers(workers)


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch):
    def give_up(*_):
        pytest.fail("it hangs")

    multiprocessing.util.get_temp_dir()  # Torch keeps its sockets there, and cannot do without them.
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(LIMIT_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fault_gives_the_right_examples_or_an_error(seed, tmp_path):
    rng, others = random.Random(-seed), set(multiprocessing.active_children())
    case = random_case(seed, tmp_path / "data", seed % 2)
    fault = rng.choice([change_a_file, kill_a_worker, clean_the_temporary_folder, fork, None])
    source = readers(rng, case.dataset, stock=fault is not None)
    iterator = iter(source)
    got = plain(itertools.islice(iterator, rng.randint(1, max(len(case.model), 1))))
    if fault is None:
        resumed = random_case(seed, tmp_path / "data", seed % 2).dataset.workers(rng.choice([0, 1, 2, 3]))
        try:
            resumed.load_state_dict(iterator.state_dict())
            got += [] if iterator.state_dict()["ended"] else plain(resumed)
        except ValueError as error:
            assert "divided early" in str(error)
            return
        return assert_matches(got, case)
    expected = {change_a_file: tf.errors.OpError, kill_a_worker: RuntimeError}.get(fault, ())
    try:
        fault(rng, tmp_path / "data", others)
        got += plain(iterator)
    except expected:
        return
    assert_matches(got, case)
    if not expected:
        assert_matches(plain(source), case)


def test_a_worker_that_starts_after_a_file_shrank_is_not_left_idle_in_silence(tmp_path):
    path = tmp_path / "part-0"
    path.write_bytes(gzip.compress(b"".join(frame(example(n)) for n in range(3))))

    def wait_for_the_change(worker):
        while worker and not (tmp_path / "changed").exists():
            time.sleep(0.01)

    dataset = tf.data.TFRecordDataset(str(path), "GZIP").shuffle(9).cache()
    iterator = iter(
        DataLoader(dataset, None, num_workers=2, worker_init_fn=wait_for_the_change, multiprocessing_context="fork")
    )
    assert next(iterator) in map(example, range(2))
    path.write_bytes(gzip.compress(frame(example(7))))
    (tmp_path / "changed").touch()
    with pytest.raises(tf.errors.OpError, match="number of elements"):
        list(iterator)
