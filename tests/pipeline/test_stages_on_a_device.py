"""Each stage that can follow `to` gives on a second device what it gives on the host."""

import itertools

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.device_checks import difference, on_host
from tests.support.pipelines import D
from tests.support.second_device import device_of_kind, on_each_device, watching
from torchtfdata._values.elements import tensors_in

OLD = tf.data.experimental


class Sources:
    """Datasets that end in `to`, and a folder."""

    def __init__(self, device, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        numbers, rows = D.range(1, 25), D.range(1, 25).map(lambda n: tf.range(n % 4))
        self.numbers, self.rows = numbers.to(device), rows.to(device)
        self.batches = numbers.batch(5).to(device)
        self.ragged = rows.ragged_batch(4).to(device)
        self.nested = rows.ragged_batch(2).ragged_batch(3).to(device)
        self.sparse = rows.sparse_batch(4, [3]).to(device)
        self.grids = numbers.map(lambda n: tf.fill([n % 3 + 1, n % 2 + 1], n)).to(device)
        self.words = numbers.map(lambda n: (n, tf.strings.split(tf.strings.as_string(n * 11), "1"))).to(device)
        self.sentences = D.from_tensors(["a b", "c"]).map(lambda x: (1, tf.strings.split(x))).to(device)
        self.weights = D.from_tensors([0.3, 0.7]).repeat().to(device)

    def either(self, on_device, constant):
        """Elements of which some were made on the host."""
        return D.zip(self.numbers, on_device).map(lambda n, x: x if n % 3 else constant())

    def saved(self, dataset, **options):
        dataset.save(str(self.folder / "saved"), **options)
        return D.load(str(self.folder / "saved"))


def total(a, b):
    return a + b


STAGES = {
    "apply": lambda s: s.numbers.apply(OLD.map_and_batch(lambda n: n * 2, 5)),
    "assert_cardinality": lambda s: s.numbers.assert_cardinality(24),
    "batch": lambda s: s.numbers.batch(5),
    "batch of ragged": lambda s: s.ragged.batch(2),
    "batch of sparse": lambda s: s.sparse.batch(2),
    "batch with strings": lambda s: s.words.ragged_batch(3).unbatch(),
    "batch from both sides": lambda s: s.either(s.numbers, lambda: tf.zeros([], tf.int64)).batch(6),
    "batch of large rows from both sides": lambda s: (
        s.either(s.numbers.map(lambda n: n + np.zeros(1 << 17, np.int64)), lambda: tf.ones([1 << 17], tf.int64))
        .skip(2)
        .take(5)
        .batch(5)
    ),
    "batch of ragged from both sides": lambda s: s.either(s.ragged, lambda: tf.ragged.constant([[7]], tf.int64)).batch(
        3
    ),
    "batch of sparse from both sides": lambda s: s.either(
        s.sparse, lambda: tf.sparse.from_dense(np.int64([[7]]))
    ).batch(3),
    "bucket_by_sequence_length": lambda s: s.rows.bucket_by_sequence_length(tf.size, [2], [3, 2]),
    "cache": lambda s: s.numbers.cache().repeat(2),
    "cache in a file": lambda s: s.ragged.cache(str(s.folder / "cache")).repeat(2),
    "choose_from_datasets": lambda s: D.choose_from_datasets([s.numbers] * 2, s.numbers.map(lambda n: n % 2)),
    "concatenate": lambda s: D.range(3).concatenate(s.numbers).batch(5),
    "distribute": lambda s: s.batches.distribute("pad", rank=1, world_size=2),
    "enumerate": lambda s: s.numbers.enumerate().map(total).batch(5),
    "filter": lambda s: s.numbers.filter(lambda n: n % 3 > 0),
    "flat_map": lambda s: s.batches.flat_map(D.from_tensor_slices),
    "flat_map of ragged": lambda s: s.ragged.flat_map(D.from_tensor_slices),
    "flat_map of sparse": lambda s: s.sparse.flat_map(D.from_tensor_slices),
    "group_by_reducer": lambda s: s.numbers.apply(
        OLD.group_by_reducer(lambda n: n % 3, OLD.Reducer(lambda _: np.int64(0), total, lambda n: n))
    ),
    "group_by_window": lambda s: s.numbers.group_by_window(lambda n: n % 3, lambda _, rows: rows.batch(4), 4),
    "ignore_errors": lambda s: s.numbers.map(lambda n: 60 // (n % 5) + tf.gather([1, 2], n % 3).long()).ignore_errors(),
    "interleave": lambda s: s.numbers.interleave(lambda n: D.from_tensors(n).repeat(n % 3), 3, 2, 2),
    "map": lambda s: s.rows.map(lambda row: tf.reduce_sum(row * 2), num_parallel_calls=2).batch(12),
    "map of ragged strings": lambda s: s.sentences.map(lambda n, words: (n, tf.strings.reduce_join(words, axis=1))),
    "map with Python": lambda s: s.numbers.map(lambda n: n + tf.numpy_function(np.square, [n], tf.int64)).batch(12),
    "padded_batch": lambda s: s.rows.padded_batch(5, padding_values=np.int64(-1)),
    "padded_batch of matrices": lambda s: s.grids.padded_batch(5),
    "padded_batch from both sides": lambda s: (
        s.either(s.grids, lambda: tf.ones([1, 1], tf.int64)).skip(2).padded_batch(4)
    ),
    "prefetch": lambda s: s.numbers.map(lambda n: n + 1).batch(12).prefetch(2),
    "ragged_batch": lambda s: s.rows.ragged_batch(5),
    "ragged_batch of matrices": lambda s: s.grids.ragged_batch(5),
    "rebatch": lambda s: s.batches.rebatch([2, 3]),
    "rebatch of ragged": lambda s: s.ragged.rebatch(3),
    "rejection_resample": lambda s: s.numbers.rejection_resample(lambda n: n % 2, [0.3, 0.7], seed=1),
    "repeat": lambda s: s.numbers.repeat(2),
    "sample_from_datasets": lambda s: D.sample_from_datasets([s.numbers] * 2, s.weights, seed=1),
    "save": lambda s: s.saved(s.numbers, shard_func=lambda n: n % 2),
    "save of sparse": lambda s: s.saved(s.sparse),
    "scan": lambda s: s.numbers.scan(np.int64(0), lambda state, n: (state + n, state + n)),
    "shard": lambda s: s.numbers.shard(3, 1),
    "shuffle": lambda s: s.batches.unbatch().shuffle(9, seed=1).batch(4),
    "skip": lambda s: s.numbers.skip(3),
    "snapshot": lambda s: s.batches.snapshot(str(s.folder / "snapshot")).repeat(2),
    "sparse_batch": lambda s: s.rows.sparse_batch(5, [3]),
    "take": lambda s: s.numbers.take(3),
    "take_while": lambda s: s.numbers.take_while(lambda n: n < 20),
    "to": lambda s: s.batches.map(lambda n: n + 1).to("cpu"),
    "unbatch of nested": lambda s: s.nested.unbatch(),
    "unbatch of ragged": lambda s: s.ragged.unbatch(),
    "unbatch of sparse": lambda s: s.sparse.unbatch(),
    "unique": lambda s: s.numbers.map(lambda n: n // 3).unique(),
    "window": lambda s: s.numbers.window(4, 3).flat_map(lambda window: window.batch(4)),
    "with_options": lambda s: s.numbers.with_options(tf.data.Options()),
    "zip": lambda s: D.zip(s.numbers, D.range(24)).map(total).batch(12),
}
ENDS_ON_THE_HOST = {"save", "save of sparse", "to"}


@on_each_device
@pytest.mark.parametrize("name", STAGES)
def test_a_stage_gives_what_it_gives_on_the_host(name, kind, tmp_path):
    device = device_of_kind(kind)
    with watching(device) as activity:
        dataset = STAGES[name](Sources(device, tmp_path / "device"))
        found = list(dataset)
    on_cpu = STAGES[name](Sources("cpu", tmp_path / "host"))
    assert not activity.faults
    assert found and difference(on_host(found), on_host(list(on_cpu))) is None
    assert dataset.element_spec == on_cpu.element_spec
    if name not in ENDS_ON_THE_HOST:
        assert {tensor.device for tensor in tensors_in(found[-1])} == {device}


def test_every_method_that_makes_a_stage_is_in_the_table():
    makers = {name for name in dir(D) if getattr(getattr(D, name), "__annotations__", {}).get("return") == "Dataset"}
    sources = {name for name in makers if name.startswith("from_")} | {
        "counter",
        "list_files",
        "load",
        "random",
        "range",
    }
    left = makers - sources - {name.split()[0] for name in STAGES}
    assert {name for name in left if not name.startswith("_") and "legacy" not in name} == {
        "counted",
        "workers",
        "wrap",
    }


@on_each_device
def test_consumers_take_elements_from_the_device(kind, tmp_path):
    sources = Sources(device_of_kind(kind), tmp_path)
    assert int(sources.numbers.reduce(np.int64(0), total)) == 300
    assert next(sources.batches.as_numpy_iterator()).tolist() == [1, 2, 3, 4, 5]
    assert next(sources.ragged.as_numpy_iterator())[1].tolist() == [0, 1]
    assert int(sources.numbers.take(1).get_single_element()) == 1
    layer = tf.keras.layers.Normalization(axis=None)
    layer.adapt(sources.batches)
    assert float(layer(torch.tensor(12.5))) == 0


@on_each_device
def test_a_run_resumes_on_the_device(kind, tmp_path):
    dataset = Sources(device_of_kind(kind), tmp_path).batches.unbatch().filter(lambda n: n % 4 > 0).shuffle(5, seed=1)
    iterator = iter(dataset)
    list(itertools.islice(iterator, 7))
    resumed = iter(dataset)
    resumed.load_state_dict(iterator.state_dict())
    assert list(map(int, resumed)) == list(map(int, iterator))
