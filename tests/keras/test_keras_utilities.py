"""The utilities, operations and the strategy, where they go beyond Keras or cannot be recorded from it."""

import pickle

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata.keras import ops, random, utils


def test_the_tpu_resolver_fails_as_scripts_expect():
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver
    for find in (resolver, resolver.connect):
        for arguments in ((), ("",)):
            with pytest.raises(ValueError, match="get_strategy"):
                find(*arguments)
        with pytest.raises(tf.errors.NotFoundError, match="no TPU 'local'"):
            find(tpu="local")


def test_shuffled_windows_are_the_same_with_workers_and_new_in_each_epoch():
    def windows():
        return utils.timeseries_dataset_from_array(np.arange(40), None, 3, batch_size=4, shuffle=True, seed=1)

    alone = windows()
    first = torch.cat(list(alone))
    assert torch.equal(torch.cat(list(windows().workers(2))), first)
    assert not torch.equal(torch.cat(list(alone)), first)


def test_split_takes_strings_and_torch_datasets_but_no_endless_one():
    left, right = utils.split_dataset(tf.data.Dataset.from_tensor_slices({"word": ["a", "b", "c"]}), 2)
    assert ([row["word"] for row in left], len(right)) == ([b"a", b"b"], 1)
    rows = torch.utils.data.TensorDataset(torch.arange(5))
    assert [side.indices for side in utils.split_dataset(rows, 0.6)] == [[0, 1, 2], [3, 4]]
    with pytest.raises(ValueError, match="endless"):
        utils.split_dataset(left.repeat(), 1)


def test_ranks_must_share_the_seed_of_a_shuffled_split(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="give a seed"):
        utils.split_dataset(np.arange(4), 2, shuffle=True)


def test_sounds_at_another_rate_are_refused(tmp_path):
    tf.io.write_file(str(tmp_path / "a.wav"), tf.audio.encode_wav([[0.5]], 8000))
    (batch,) = utils.audio_dataset_from_directory(tmp_path, None, sampling_rate=8000)
    assert batch.tolist() == [[[0.5]]]
    other = utils.audio_dataset_from_directory(tmp_path, None, sampling_rate=16000)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)resampling to 16000 Hz.*a\.wav"):
        list(other)


def test_preprocess_input_takes_integer_tensors_on_any_device():
    prepare, pixel = tf.keras.applications.resnet50.preprocess_input, torch.tensor([[[255, 0, 51]]]).byte()
    np.testing.assert_allclose(prepare(pixel)[0, 0], [-52.939, -116.779, 131.32], rtol=1e-6)
    assert prepare(pixel.to("meta")).is_meta


def test_a_py_dataset_feeds_a_data_loader():
    class Batches(utils.PyDataset):
        def __len__(self):
            return 2

        def __getitem__(self, number):
            return np.full(2, number)

    assert [batch.tolist() for batch in torch.utils.data.DataLoader(Batches(), None)] == [[0, 0], [1, 1]]


def test_a_fresh_feature_space_loads_what_another_learnt():
    learnt, fresh = (utils.FeatureSpace({"x": "float_normalized", "word": "string_categorical"}) for _ in range(2))
    learnt.adapt({"x": [1.0, 3.0], "word": ["a", "a"]})
    fresh.load_state_dict(learnt.state_dict())
    assert fresh({"x": 3.0, "word": "a"}).tolist() == [0, 1, 1]


@pytest.mark.parametrize("parallel", [None, 2])
def test_equal_generators_stay_in_step_and_never_repeat_a_draw(parallel):
    def drawn(parallel):
        first, second = random.SeedGenerator(3), random.SeedGenerator(3)

        def draws(generator):
            return [random.uniform((), seed=generator), random.beta((), 2.0, 2.0, seed=generator)]

        def draw(n):
            before, twin = draws(first), draws(second)
            inside = ops.cond(n % 2 == 0, lambda: draws(first), lambda: draws(first))
            return ops.stack([*before, *inside, *draws(first)]), ops.stack(twin)

        return next(iter(tf.data.Dataset.range(32).map(draw, num_parallel_calls=parallel).batch(32)))

    values, twins = drawn(parallel)
    assert torch.equal(values[:, :2], twins)
    assert len(values.unique()) == values.numel()
    torch.testing.assert_close(drawn(None)[0], values)


def test_layers_that_hold_operations_and_generators_pickle():
    layer = tf.keras.layers.Lambda(ops.sqrt)
    layer.generator = random.SeedGenerator(1)
    twin = pickle.loads(pickle.dumps(layer))
    assert twin(tf.constant([4])).tolist() == [2]
    assert random.normal((), seed=twin.generator) == random.normal((), seed=layer.generator)


def test_a_mirrored_strategy_is_refused_for_several_devices(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    assert tf.distribute.MirroredStrategy().num_replicas_in_sync == 1
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert tf.distribute.MirroredStrategy(["GPU:1"]).num_replicas_in_sync == 1
    with pytest.raises(NotImplementedError, match="one device, not 2"):
        tf.distribute.MirroredStrategy()
