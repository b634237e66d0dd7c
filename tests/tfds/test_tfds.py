"""Reading folders that TFDS has prepared. The samples and answers come from scripts/tfds_samples.py."""

import collections
import contextlib
import gc
import json
import pickle
import random
import re
import runpy
import shutil
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.array_record_files import write_array_record
from tests.support.servers import s3, web  # noqa: F401
from tests.support.tfds_cases import ANSWERS, SAMPLES, cases, outcome, plain
from torchtfdata import tfds
from torchtfdata.tfds import encodings, stored

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "error:Each of the")

ROOT = Path(__file__).parents[2]
CASES = cases(tf, tfds)
RECORDED = json.loads(ANSWERS.read_text())
ONE_THREAD = tfds.ReadConfig(num_parallel_calls_for_decode=1)  # Threads would cut such small chunks up.


def load(name, split="train", **options):
    return tfds.load(name, split=split, data_dir=SAMPLES, **options)


def numbers(dataset):
    return [n for element in dataset for n in element["n"].reshape(-1).tolist()]


def flattened(episodes):
    return episodes.flat_map(lambda episode: episode["steps"])


def edited(tmp_path, name, file="dataset_info.json", change=lambda entry: None):
    folder = shutil.copytree(SAMPLES / name / "1.0.0", tmp_path / name)
    entry = json.loads((folder / file).read_text())
    change(entry)
    (folder / file).write_text(json.dumps(entry))
    return folder


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_that_of_tfds(name):
    assert outcome(CASES[name]) == RECORDED[name]


@pytest.mark.parametrize("name", ["kinds", "episodes", "pets"])
def test_chunks_give_what_single_calls_give(name):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = False
    chunked = load(name, "train+train+train", read_config=ONE_THREAD)
    singly = load(name, "train+train+train", read_config=tfds.ReadConfig(options=options))
    assert plain(tfds.as_numpy(chunked)) == plain(tfds.as_numpy(singly))
    assert "[vectorised]" in chunked.explain() and "[per element" in singly.explain()


@pytest.mark.parametrize("name", ["kinds", "episodes"])
def test_the_spec_needs_no_record(tmp_path, name):
    folder = edited(tmp_path, name)
    next(folder.glob("*.tfrecord*")).unlink()
    dataset = tfds.builder_from_directory(folder).as_dataset("train")
    assert dataset.element_spec == load(name).element_spec
    with pytest.raises(tf.errors.NotFoundError, match=f"{name}-train"):
        list(dataset)


def test_a_decoder_with_side_effects_is_called_for_each_example():
    class Noisy(tfds.decode.Decoder):
        def decode_example(self, serialized_example):
            return serialized_example + random.random()

    @tfds.decode.make_decoder()
    def noisy(value, feature):
        return value + random.random()

    @tfds.decode.make_decoder()
    def shifted(value, feature, *, by):
        return value + by

    for decoder in Noisy(), noisy():
        assert "[per element" in load("kinds", decoders={"objects": {"box": decoder}}).explain(profile=3)
        dataset = load("kinds", "train+train", decoders={"double": decoder})
        assert len({float(example["double"]) for example in dataset}) == 10
    pure = load("counting", "test", decoders={"n": shifted(by=1)}, read_config=ONE_THREAD)
    assert sorted(numbers(pure)) == list(range(331, 341)) and "[vectorised]" in pure.explain()


def test_shuffled_files_follow_the_seed_and_the_epoch():
    def epochs(**settings):
        dataset = load("counting", shuffle_files=True, read_config=tfds.ReadConfig(**settings))
        return numbers(dataset), numbers(dataset)

    first, second = epochs(shuffle_seed=1)
    assert first != second and sorted(first) == sorted(second) == list(range(330))
    assert epochs(shuffle_seed=1) == (first, second) != epochs(shuffle_seed=2)
    first, second = epochs(shuffle_reshuffle_each_iteration=False)
    assert first == second


def test_plain_local_files_are_cut_at_the_output():
    def batches():
        config = tfds.ReadConfig(shuffle_seed=1, add_tfds_id=True)
        return load("counting", "train[3:-3]", shuffle_files=True, read_config=config).shuffle(50, 2).batch(8)

    assert "The cut is at the output" in batches().explain(num_workers=4)
    assert numbers(batches().workers(2)) == numbers(batches())


def check_ranks(builder):
    dataset = builder.as_dataset("train[1:]", shuffle_files=True, read_config=tfds.ReadConfig(shuffle_seed=1))
    seen = []
    for rank in range(4):
        share = dataset.shuffle(20, 2).distribute("drop", rank=rank, world_size=4).batch(10)
        own = numbers(share)
        assert (len(share), len(own)) == (9, 82)
        seen += own
    assert len(set(seen)) == 328


def test_ranks_get_equal_shares():
    check_ranks(tfds.builder("counting", data_dir=SAMPLES))


def test_a_run_resumes_within_episodes():
    def steps():
        return flattened(load("episodes").repeat(3)).map(lambda step: step["action"]).shuffle(4, 1)

    whole = [action.tolist() for action in steps()]
    for stop in 1, 7, 20:
        first, second = iter(steps()), iter(steps())
        head = [next(first).tolist() for _ in range(stop)]
        second.load_state_dict(first.state_dict())
        assert head + [action.tolist() for action in second] == whole


def test_state_is_refused_for_another_slice():
    with pytest.raises(ValueError, match="another pipeline"):
        iter(load("counting", "train[1:5]")).load_state_dict(iter(load("counting", "train[2:6]")).state_dict())


def test_episodes_reach_spawned_workers_and_come_back():
    episodes = load("episodes", read_config=tfds.ReadConfig(add_tfds_id=True))
    expected = plain(tfds.as_numpy(episodes))
    assert plain(tfds.as_numpy(episodes.workers(1, multiprocessing_context="spawn"))) == expected


def test_builders_and_datasets_pickle():
    builder = tfds.builder("kinds", data_dir=SAMPLES)
    dataset = builder.as_dataset("train", decoders={"png": tfds.decode.SkipDecoding()})
    copies = pickle.loads(pickle.dumps((builder, dataset)))
    assert plain(tfds.as_numpy(copies[1])) == plain(tfds.as_numpy(dataset))
    assert copies[0].info.features["tags"].names == ["a", "b", "c"]


def test_a_shuffle_of_steps_decodes_only_what_it_delivers(monkeypatch):
    decoded, one = [], encodings.Picture.one
    monkeypatch.setattr(encodings.Picture, "one", lambda *arguments: decoded.append(1) or one(*arguments))
    steps = flattened(load("episodes").repeat()).shuffle(200).take(5)
    assert len(list(steps)) == len(decoded) == 5


def test_steps_of_many_episodes_are_decoded_in_one_chunk(monkeypatch):
    sizes, many = [], encodings.Picture.many
    monkeypatch.setattr(encodings.Picture, "many", lambda *args: sizes.append(args[1].numel()) or many(*args))
    steps = flattened(load("episodes").repeat()).map(lambda step: step["observation"]["image"])
    assert next(iter(steps.shuffle(50).batch(64))).shape == (64, 2, 2, 3)
    assert max(sizes) > 3  # The longest episode.


def test_records_are_still_replayed_after_their_steps_have_been_read():
    episodes = load("episodes", read_config=ONE_THREAD).repeat(12)
    for episode in episodes.map(lambda episode: (episode, episode["steps"].reduce(0, lambda count, _: count + 1))):
        assert len(list(episode[0]["steps"])) == episode[1]
    (line,) = [line for line in episodes.explain().splitlines() if "decode_record" in line]
    assert "replayed" in line


def test_a_waiting_step_does_not_keep_its_episode_alive():
    episodes = iter(flattened(load("episodes").repeat(20)).shuffle(100))
    next(episodes)
    gc.collect()
    waiting = [block for block in gc.get_objects() if type(block) is tfds.steps._Stored]
    tensors = [leaf for block in waiting for step in block.steps for leaf in step if isinstance(leaf, torch.Tensor)]
    assert tensors and all(tensor.untyped_storage().nbytes() == tensor.nbytes for tensor in tensors)


def test_each_worker_parses_only_its_own_episodes(tmp_path, monkeypatch):
    log, parse = tmp_path / "parsed", stored.Parser.__call__

    def noted(parser, record):
        parsed = parse(parser, record)
        if torch.utils.data.get_worker_info():
            with log.open("a") as file:
                file.write(f"{int(parsed['episode_id'])} ")
        return parsed

    monkeypatch.setattr(stored.Parser, "__call__", noted)
    per_element = tf.data.Options()
    per_element.experimental_optimization.map_vectorization = False  # A replay would not call `noted`.
    steps = flattened(load("episodes")).map(lambda step: step["action"]).shuffle(10).with_options(per_element)
    assert re.search(r"-- cut.*\nFlatMap", steps.explain(num_workers=3))
    assert sorted(x.tolist() for x in steps.workers(3)) == sorted(x.tolist() for x in steps)
    counts = collections.Counter(log.read_text().split())
    first = str(int(next(iter(load("episodes")))["episode_id"]))  # The planner looks at this one.
    assert len(counts) == 7 and all(count == 1 for number, count in counts.items() if number != first)


@pytest.mark.parametrize("repeat_episodes", [True, False])
def test_a_mixture_keeps_its_weights_with_more_workers_than_episodes(repeat_episodes):
    def source(split, number):
        episodes = load("episodes", split, decoders=tfds.decode.PartialDecoding({"steps": {"action"}}))
        steps = flattened(episodes.repeat()) if repeat_episodes else flattened(episodes).repeat()
        return steps.map(lambda step: number)

    mixture = tf.data.Dataset.sample_from_datasets([source("train", 0), source("train[:2]", 1)], [3, 1], seed=0)
    with contextlib.nullcontext() if repeat_episodes else pytest.warns(match="repeats the work of FlatMap"):
        batches = list(mixture.shuffle(40, 0).batch(100).workers(3).take(9))
    for worker in range(3):
        assert 0.17 < torch.cat(batches[worker::3]).float().mean() < 0.33


def test_a_bucket_is_read_by_name(s3):  # noqa: F811
    fsspec.filesystem("s3").put(str(SAMPLES / "pets"), f"{s3.url}/pets", recursive=True)
    remote = tfds.load("pets", split="test+train[1:6]", data_dir=s3.url)
    assert plain(tfds.as_numpy(remote)) == plain(tfds.as_numpy(load("pets", "test+train[1:6]")))


def test_remote_files_are_divided_by_ranges(tmp_path):
    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(SAMPLES / "counting" / "1.0.0"), folder, recursive=True)
    builder = tfds.builder_from_directory(folder)
    assert "contiguous ranges" in builder.as_dataset("train").shuffle(9).batch(4).explain(num_workers=4)
    check_ranks(builder)


def test_a_web_server_needs_no_listing(web):  # noqa: F811
    web.files = {
        path.relative_to(SAMPLES).as_posix(): path.read_bytes() for path in SAMPLES.rglob("*") if path.is_file()
    }
    pets, info = tfds.load("pets:1.2.0", split="train", data_dir=web.url, with_info=True)
    assert plain(tfds.as_numpy(pets)) == plain(tfds.as_numpy(load("pets:1.2.0")))
    assert info.features["label"].names == ["cat", "dog"]


def test_the_data_dir_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(SAMPLES))
    assert tfds.builder("pets", config="small", version="1.2.0").info.full_name == "pets/small/1.2.0"


def test_jax_processes_are_ranks(monkeypatch):
    monkeypatch.setenv("RANK", "2")
    monkeypatch.setenv("WORLD_SIZE", "3")
    assert tfds.split_for_jax_process("test") == tfds.even_splits("test", 3)[2]


@pytest.mark.parametrize(
    "find",
    [
        lambda folder: tfds.load("mnist", data_dir=folder),
        lambda folder: tfds.builder_from_directory(folder / "absent"),
        lambda folder: tfds.builder("pets/large", data_dir=SAMPLES),
    ],
)
def test_a_missing_folder_says_that_nothing_is_downloaded(tmp_path, find):
    with pytest.raises(tfds.core.DatasetNotFoundError, match="does not download or prepare"):
        find(tmp_path)


def test_an_unknown_feature_class_is_named_and_not_imported(tmp_path, monkeypatch):
    (tmp_path / "their_module.py").write_text("class Tensor: pass")
    monkeypatch.syspath_prepend(tmp_path)

    def change(entry):
        entry["featuresDict"]["features"]["n"]["pythonClassName"] = "their_module.Tensor"

    with pytest.raises(ValueError, match=r"features.json: feature 'n' is of the class 'their_module.Tensor'"):
        tfds.builder_from_directory(edited(tmp_path, "counting", "features.json", change))
    assert "their_module" not in sys.modules


def test_array_record_folders_give_what_tfrecord_ones_do(tmp_path):
    folder = edited(tmp_path, "counting", change=lambda entry: entry.update(fileFormat="array_record"))
    for path in Path(folder).glob("*.tfrecord-*"):
        write_array_record(str(path).replace(".tfrecord-", ".array_record-"), tf.data.TFRecordDataset(path))
        path.unlink()
    builder = tfds.builder_from_directory(folder)
    assert builder.info.file_format == "array_record"
    for split in "train", "train[13%:57%]+test":
        expected, dataset = load("counting", split), builder.as_dataset(split)
        assert len(dataset) == len(expected) and numbers(dataset) == numbers(expected)
    assert numbers(dataset.batch(7).workers(2)) == numbers(expected)
    with pytest.raises(ValueError, match="'tfrecord' was asked for"):
        tfds.builder_from_directory(folder, "tfrecord")


def test_another_file_format_is_named(tmp_path):
    folder = edited(tmp_path, "counting", change=lambda entry: entry.update(fileFormat="riegeli"))
    with pytest.raises(ValueError, match="'riegeli' is not offered"):
        tfds.builder_from_directory(folder)
    with pytest.raises(ValueError, match="'parquet' is not offered"):
        load("counting", file_format="parquet")


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"filepathTemplate": "../{SHARD_INDEX}"}, "outside"),
        ({"filepathTemplate": "/data/{SHARD_INDEX}"}, "outside"),
        ({"filepathTemplate": "a/../../{SHARD_INDEX}"}, "outside"),
        ({"filepathTemplate": "..\\{SHARD_INDEX}"}, "outside"),
        ({"filepathTemplate": "memory://a/{SHARD_INDEX}"}, "outside"),
        ({"filepathTemplate": "{SPLIT}/{SHARD_INDEX}", "name": ".."}, "outside"),
        ({"filepathTemplate": "{SPLIT.__class__}{SHARD_INDEX}"}, "unknown variable"),
        ({"filepathTemplate": "{SPLIT}"}, "one name"),
        ({"shardLengths": ["-3"]}, "negative"),
        ({"shardLengths": 5}, "not laid out"),
        ({"name": None}, "'name' is missing"),
    ],
)
def test_a_bad_split_entry_is_refused(tmp_path, entry, problem):
    with pytest.raises(ValueError, match=f"dataset_info.json.*{problem}"):
        tfds.builder_from_directory(edited(tmp_path, "counting", change=lambda info: info["splits"][0].update(entry)))


@pytest.mark.parametrize("name", ["%2e%2e/a", "a::b", "a?b"])
def test_url_syntax_in_a_name_is_refused(name):
    with pytest.raises(ValueError, match="outside"):
        tfds.folders.inside("memory://folder", name)


def test_the_default_config_cannot_lead_outside(tmp_path):
    shutil.copytree(SAMPLES / "pets", tmp_path / "pets")
    (tmp_path / "pets/.config/metadata.json").write_text('{"default_config_name": "../pets/small"}')
    with pytest.raises(ValueError, match="outside"):
        tfds.builder("pets", data_dir=tmp_path)


@pytest.mark.parametrize("file", ["dataset_info.json", "features.json"])
@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"{}", b"\xff", b"[" * 5000], ids=range(6))
def test_broken_metadata_is_named(tmp_path, file, content):
    folder = edited(tmp_path, "ordered")
    (folder / file).write_bytes(content)
    with pytest.raises(ValueError, match=file):
        tfds.builder_from_directory(folder)


@pytest.mark.parametrize(("declared", "found"), [(4, "more"), (6, "fewer")])
def test_a_wrong_shard_length_is_an_error(tmp_path, declared, found):
    folder = edited(tmp_path, "kinds", change=lambda entry: entry["splits"][0].update(shardLengths=[declared]))
    builder = tfds.builder_from_directory(folder)
    with pytest.raises(tf.errors.DataLossError, match=f"00001 has {found} records than the {declared}"):
        list(builder.as_dataset("train"))
    assert sum(1 for _ in builder.as_dataset("train", read_config=tfds.ReadConfig(assert_cardinality=False))) == 5


def test_damage_ends_one_file_under_ignore_errors(tmp_path):
    folder = edited(tmp_path, "ordered")
    first = next(folder.glob("*00000-of*"))
    first.write_bytes(first.read_bytes()[:-5])
    dataset = tfds.builder_from_directory(folder).as_dataset("train")
    with pytest.raises(tf.errors.DataLossError, match="record 19"):
        list(dataset)
    assert numbers(dataset.ignore_errors()) == [n for n in range(40) if n != 19]


def test_what_cannot_be_decoded_says_why():
    png = tf.io.encode_png(np.zeros((2, 2, 3), np.uint8))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"declared with the shape \(4, 4, 3\)"):
        tfds.features.Image(shape=(4, 4, 3)).decode_example(png)
    with pytest.raises(tf.errors.InvalidArgumentError, match="must have one shape"):
        tfds.features.Video().decode_example(tf.stack([png, tf.io.encode_png(np.zeros((1, 2, 3), np.uint8))]))
    with pytest.raises(tf.errors.UnimplementedError, match=r"fLaC.*SkipDecoding"):
        tfds.features.Audio(lazy_decode=True).decode_example(b"fLaC....")


def test_folders_with_other_features_are_not_joined():
    with pytest.raises(ValueError, match="differ"):
        tfds.builder_from_directories([SAMPLES / name / "1.0.0" for name in ("counting", "kinds")])


def test_the_example_mixes_three_to_one(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["episodes.py", "--workers", "4", "--batches", "8"])
    runpy.run_path(str(ROOT / "examples" / "episodes.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "'image': (64, 32, 32, 3), 'action': (64, 8)" in printed
    assert 69 <= int(re.search(r"stacking: (\d+)% of 512 steps", printed)[1]) <= 81


def test_the_docs_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "tfds.md").read_text(), re.DOTALL):
        exec(block, names)
    assert names["actions"].shape == (8, 2)
