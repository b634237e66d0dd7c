"""Calls that run alike on TFDS and on torchtfdata. scripts/tfds_samples.py records TFDS's answers to them."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

SAMPLES = Path(__file__).parents[1] / "samples" / "tfds"
ANSWERS = SAMPLES / "answers.json"

SPLITS = [
    "train", "test", "all", "train[:7]", "train[5:50]", "train[-9:]", "train[30:-280]", "train[:10%]",
    "train[33%:41%]", "train[-5%:]", "train[2.5%:7.5%]", "test[25%:75%]", "train[90:95%]", "train[1_0:2_0]",
    "train[3shard]", "train[-1shard]", "train[:2shard]", "train[-2shard:]", "test[:0shard]", "train[1:3shard]",
    "test + train[:3]", "train[:25]+train[10:30]", "all+test[:1]",
    "train[:0]", "train[90:3]", "train[:999]", "train[:101%]", "train[5]", "train[:]", "train[1:2:3]", "train[1.5:]",
    "train[a:]", "nothing", "all[:5]", "", "train[30shard]",
]  # fmt: skip
READ_CONFIGS = [
    {"interleave_cycle_length": 1},
    {"interleave_cycle_length": 3, "interleave_block_length": 2},
    {"interleave_cycle_length": 2, "interleave_block_length": None},
    {"experimental_interleave_sort_fn": lambda parts: parts[::-1]},
    {"assert_cardinality": False},
    {"repeat_filenames": True, "assert_cardinality": False, "try_autocache": False, "interleave_cycle_length": 4},
]
NAMES = ["pets", "pets/small", "pets/small:1.*.*", "pets/small:1.2.0", "pets:1.2.*", "Pets", "pets:3.0.0", "pets/big"]


def plain(value):
    """A value from `as_numpy`, as JSON that keeps dtypes and shapes."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (tuple, list)):
        return {type(value).__name__: [plain(item) for item in value]}
    if hasattr(value, "flat_values"):
        return {"splits": [s.numpy().tolist() for s in value.nested_row_splits], "of": plain(value.flat_values.numpy())}
    if isinstance(value, bytes):
        return value.hex() if len(value) > 20 else value.decode("latin-1")
    if isinstance(value, (np.ndarray, np.generic)):
        entries = [plain(item) for item in value.flat] if value.dtype == object else value.tobytes().hex()
        return f"{value.dtype}{list(value.shape)} {entries}"
    return [plain(element) for element in value]


def spec_of(spec):
    if isinstance(spec, dict):
        return {key: spec_of(item) for key, item in spec.items()}
    if isinstance(spec, tuple):
        return [spec_of(item) for item in spec]
    if hasattr(spec, "element_spec"):
        return {"dataset of": spec_of(spec.element_spec)}
    return f"{'ragged ' * bool(getattr(spec, 'ragged_rank', 0))}{spec.dtype.name}{spec.shape.as_list()}"


def outcome(case):
    try:
        return case()
    except (ValueError, TypeError, NotImplementedError) as error:
        kinds = (NotImplementedError, TypeError, ValueError)
        return f"raises {next(kind for kind in kinds if isinstance(error, kind)).__name__}"


def cases(tf, tfds):
    """Functions by name. Each returns JSON."""

    def load(name, split="train", **options):
        return tfds.load(name, split=split, data_dir=str(SAMPLES), download=False, **options)

    def everything(dataset):
        return {"spec": spec_of(dataset.element_spec), "elements": plain(tfds.as_numpy(dataset))}

    def values(name, **options):
        return lambda: everything(load(name, **options))

    def numbers(dataset):
        return " ".join(str(example["n"]) for example in tfds.as_numpy(dataset.take(400)))

    def order(split, name="counting", **options):
        def case():
            dataset = load(name, split, **options)
            return [max(int(dataset.cardinality()), -1), numbers(dataset)]

        return case

    def ids(dataset):
        return [example["tfds_id"].decode() for example in tfds.as_numpy(dataset)]

    def sizes(split):
        found = load("counting", with_info=True)[1].splits[split]
        parts = [[part.basename(), part.skip, part.take] for part in found.file_instructions]
        return [found.num_examples, found.num_shards, found.shard_lengths, found.filenames, parts]

    def about(name):
        info = load(name, with_info=True)[1]
        label = info.features["label"]
        facts = [info.name, info.full_name, str(info.version), info.config_name, info.description, info.homepage]
        sizes = [int(info.dataset_size), info.splits.total_num_examples, list(info.splits), dict(info.metadata)]
        return [*facts, *sizes, repr(info.supervised_keys), label.names, label.int2str(1), label.str2int("cat")]

    def text(name):
        info = tfds.builder(name, data_dir=str(SAMPLES)).info
        return str(info).replace(str(SAMPLES), "")

    def described():
        features = load("kinds", with_info=True)[1].features
        names = [features["objects"]["kind"].names, features["tags"].names, features["mask"].names]
        facts = [features["unnamed"].names, features["sound"].sample_rate, features["pair"].languages]
        return [
            *names,
            *facts,
            features["text"].doc.desc,
            {k: str(f.shape) for k, f in features.items() if f.shape == ()},
        ]

    def in_form(name, form):
        def case():
            with tempfile.TemporaryDirectory() as folder:
                shutil.copytree(SAMPLES / name / "1.0.0", folder, dirs_exist_ok=True)
                shutil.copy(SAMPLES / "older_forms" / f"{name}-{form}.json", Path(folder, "features.json"))
                found = tfds.builder_from_directory(folder).as_dataset("train")
                return everything(found) == everything(load(name))

        return case

    def joined():
        folders = [str(SAMPLES / "pets" / "small" / version) for version in ("1.2.0", "1.10.0")]
        return ids(tfds.builder_from_directories(folders).as_dataset("train[2:-1]", read_config=with_ids))

    def from_records():
        found = tfds.builder("kinds", data_dir=str(SAMPLES)).info
        records = tf.data.TFRecordDataset([str(path) for path in found.splits["train"].filepaths])
        return everything(records.map(found.features.deserialize_example)) == everything(load("kinds"))

    @tfds.decode.make_decoder(output_dtype=tf.int32)
    def corner(stored, feature, offset):
        return tf.cast(feature.decode_example(stored)[0, 0], tf.int32) + offset

    skip, partial = tfds.decode.SkipDecoding(), tfds.decode.PartialDecoding
    instruction, with_ids = tfds.core.ReadInstruction, tfds.ReadConfig(add_tfds_id=True)
    pictures = dict.fromkeys(("png", "video", "albums"), True)
    dense = partial({"objects", "numbers", "text", "png", "open_axes"})
    encoded, no_step_pictures = {"png", "open_axes", "albums"}, {"steps": {"observation": {"image": skip}}}
    second_of_three = tfds.ReadConfig(input_context=tf.distribute.InputContext(3, 1))
    found = {
        "kinds": values("kinds"),
        "episodes": values("episodes"),
        "described": described,
        "from records": from_records,
        "skipped": values("kinds", decoders=partial(encoded, dict.fromkeys(encoded, skip))),
        "steps skipped": values("episodes", split="train[:1]", decoders={"steps": skip}),
        "step pictures skipped": values("episodes", split="train[:1]", decoders=no_step_pictures),
        "own decoders": values("kinds", decoders=partial(pictures, {key: corner(1000) for key in pictures})),
        "partial": values("kinds", decoders=partial({"objects": {"kind"}, "text": True, "png": False})),
        "partial by feature": values("kinds", decoders=partial({"text": tfds.features.Text(), "flag": tf.bool})),
        "partial of unknown": values("kinds", decoders=partial({"nothing"})),
        "partial of wrong dtype": values("kinds", decoders=partial({"flag": tf.int32})),
        "partial of wrong class": values("kinds", decoders=partial({"flag": tfds.features.Image()})),
        "decoder for unknown": values("kinds", decoders={"nothing": skip}),
        "decoder for dict": values("kinds", decoders={"objects": skip}),
        "padded": values("kinds", decoders=dense, batch_size=3),
        "ragged batch": values("kinds", batch_size=2),
        "whole": lambda: plain(tfds.as_numpy(load("kinds", decoders=dense, batch_size=-1))),
        "supervised": values("pets", as_supervised=True, batch_size=4, split="test"),
        "supervised nest": values("kinds", as_supervised=True),
        "unsupervised": values("counting", as_supervised=True),
        "all splits": lambda: {name: len(dataset) for name, dataset in load("counting", None).items()},
        "list": lambda: [numbers(dataset) for dataset in load("counting", ["test", "train[:3]"])],
        "dict": lambda: plain(tfds.as_numpy(load("counting", {"a": tfds.Split.TEST}, batch_size=-1))),
        "ids": lambda: ids(load("counting", "train[17:23]+test[-2:]", read_config=with_ids)),
        "joined": joined,
        "instructions": order(instruction("train", 3, 9) + instruction("test", to=50, unit="%") + "test[-1:]"),
        "equal percents": order(instruction("train", 10, 13, "%", "pct1_dropremainder")),
        "too few for percents": order(instruction("test", 10, 13, "%", "pct1_dropremainder")),
        "pipeline": lambda: numbers(load("counting", "train[:99]", read_config=second_of_three)),
        "too many pipelines": order("test", read_config=second_of_three),
        "jax": order(tfds.split_for_jax_process("test", process_index=1, process_count=3)),
        "ordered": order("train", "ordered"),
        "ordered, shuffled": order("train", "ordered", shuffle_files=True),
    }  # fmt: skip
    found |= {f"split {split}": order(split) for split in SPLITS}
    found |= {f"sizes {split}": (lambda split=split: sizes(split)) for split in ("test", "train[30:70]")}
    found |= {f"text {name}": (lambda name=name: text(name)) for name in ("kinds", "episodes", "pets", "counting")}
    found |= {f"name {name}": (lambda name=name: about(name)) for name in NAMES}
    found |= {f"{name} {form}": in_form(name, form) for name in ("kinds", "episodes") for form in ("typed", "oldest")}
    for number, settings in enumerate(READ_CONFIGS):
        found[f"config {number}"] = order("train[5:75]", read_config=tfds.ReadConfig(**settings))
    for drop in (False, True):
        for number, part in enumerate(tfds.even_splits("train[3:20]+test", 3, drop_remainder=drop)):
            found[f"even {drop} {number}"] = order(part)
    return found
