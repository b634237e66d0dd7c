"""Random pipelines over numbered records, each with a plain-list model of what it must give."""

import dataclasses
import itertools
import random

import torch

import torchtfdata as tf

D = tf.data.Dataset
SPEC = {"id": tf.io.FixedLenFeature([], tf.int64)}


def example(number):
    feature = {"id": tf.train.Feature(int64_list=tf.train.Int64List(value=[number]))}
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()


def write_shards(folder, sizes, compression=""):
    """Files of consecutive numbers. Returns their paths, and the numbers in each."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers, paths, contents = itertools.count(), [], []
    for shard, size in enumerate(sizes):
        paths.append(str(folder / f"part-{shard:03d}"))
        contents.append(list(itertools.islice(numbers, size)))
        with tf.io.TFRecordWriter(paths[-1], compression) as writer:
            for number in contents[-1]:
                writer.write(example(number))
    return paths, contents


def parse(record):
    return tf.io.parse_single_example(record, SPEC)["id"]


def plain(elements):
    """Tensors as numbers and lists, and tuples as the lists that a DataLoader makes of them."""

    def visit(value):
        if isinstance(value, (tuple, list, D)):
            return [visit(item) for item in value]
        return value.tolist() if isinstance(value, torch.Tensor) else value

    return [visit(element) for element in elements]


def flat(values):
    return [leaf for value in values for leaf in (flat(value) if isinstance(value, list) else [value])]


def interleaved(lists, cycle, block):
    waiting, slots, out = [iter(items) for items in lists], [None] * cycle, []
    while waiting or any(slots):
        for turn in range(cycle):
            slots[turn] = slots[turn] or (waiting.pop(0) if waiting else None)
            taken = list(itertools.islice(slots[turn] or (), block))
            out += taken
            if len(taken) < block:
                slots[turn] = None
    return out


@dataclasses.dataclass
class Case:
    """`model` is the exact output if `ordered`, and otherwise holds the right numbers in some order."""

    dataset: D
    model: list
    story: str
    ordered: bool = True

    def then(self, dataset, model, story, ordered=True):
        return Case(dataset, model, f"{self.story}.{story}", self.ordered and ordered)


def _source(rng, folder):
    sizes = [rng.choice([0, 1, 3, 17, 40]) for _ in range(rng.choice([1, 2, 3, 5]))]
    kind = rng.choice(["plain", "gzip", "listed", "listed gzip", "slices", "generator"])
    if kind == "slices":
        return Case(D.from_tensor_slices(torch.arange(sum(sizes))), list(range(sum(sizes))), kind)
    if kind == "generator":
        total = sum(sizes)
        return Case(D.from_generator(lambda: range(total), tf.int64, ()), list(range(total)), kind)
    paths, contents = write_shards(folder, sizes, "GZIP" if "gzip" in kind else "")
    cycle, block = rng.choice([1, 2, 4]), rng.choice([1, 3])
    if "listed" in kind:
        names = D.list_files(str(folder / "part-*"), shuffle=False)
        records = names.interleave(tf.data.TFRecordDataset, cycle, block, rng.choice([None, 2]))
    else:
        records, block = tf.data.TFRecordDataset(paths, num_parallel_reads=cycle), 1
    story = f"{kind}{sizes}/{cycle}/{block}"
    return Case(records.map(parse, rng.choice([None, tf.data.AUTOTUNE])), interleaved(contents, cycle, block), story)


def _any_order_steps(rng, case):
    ds, model, n = case.dataset, case.model, rng.randint(2, 5)
    yield lambda: case.then(ds.map(lambda x: x + 1000), [x + 1000 for x in model], "map")
    yield lambda: case.then(ds.filter(lambda x: x % n > 0), [x for x in model if x % n], f"filter({n})")
    yield lambda: case.then(ds.repeat(2), model * 2, "repeat(2)")
    yield lambda: case.then(ds.prefetch(2), model, "prefetch")
    yield lambda: case.then(ds.cache(), model, "cache")
    yield lambda: case.then(ds.ignore_errors(), model, "ignore_errors")
    yield lambda: case.then(ds.batch(n).unbatch(), model, f"batch({n}).unbatch")
    yield lambda: case.then(ds.assert_cardinality(len(model)), model, "assert_cardinality")
    yield lambda: case.then(ds.concatenate(D.range(n)), model + list(range(n)), "concatenate")
    yield lambda: case.then(ds.window(n).flat_map(lambda window: window), model, f"window({n}).flat_map")
    yield lambda: case.then(ds.enumerate().map(lambda _, x: x), model, "enumerate")
    yield lambda: case.then(ds.scan(0, lambda count, x: (count + 1, x)), model, "scan")
    yield lambda: case.then(
        ds.flat_map(lambda x: D.from_tensors(x).repeat(x % 3)), [x for x in model for _ in range(x % 3)], "flat_map"
    )
    yield lambda: case.then(
        ds.map(lambda x: x + 0 // (x % n)).ignore_errors(), [x for x in model if x % n], f"failing({n})"
    )


def _ordered_steps(rng, case):
    ds, model, n = case.dataset, case.model, rng.randint(2, 30)
    yield lambda: case.then(ds.take(n), model[:n], f"take({n})")
    yield lambda: case.then(ds.skip(n), model[n:], f"skip({n})")
    yield lambda: case.then(ds.shard(3, n % 3), model[n % 3 :: 3], "shard")
    yield lambda: case.then(ds.unique(), list(dict.fromkeys(model)), "unique")
    yield lambda: case.then(D.zip(ds, D.range(n)).map(lambda x, _: x), model[:n], f"zip({n})")
    yield lambda: case.then(
        ds.take_while(lambda x: x != n), list(itertools.takewhile(lambda x: x != n, model)), f"take_while({n})"
    )


def _shuffling_steps(rng, case):
    ds, model, size = case.dataset, case.model, rng.choice([2, 7, 1000])
    seed, anew = rng.choice([None, 3]), rng.choice([True, True, False])
    yield lambda: case.then(ds.shuffle(size, seed, anew), model, f"shuffle({size})", ordered=False)
    yield lambda: case.then(ds.shuffle(size, seed, anew), model, f"shuffle({size})", ordered=False)
    yield lambda: case.then(D.sample_from_datasets([ds, D.range(9)], [3, 1]), model + list(range(9)), "sample", False)
    yield lambda: case.then(
        ds.group_by_window(lambda x: x % 3, lambda _, window: window, 4), model, "group_by_window", ordered=False
    )


def random_case(seed, folder, shuffled):
    """The same seed gives the same pipeline, built anew."""
    rng = random.Random(seed)
    case = _source(rng, folder)
    length = rng.randint(1, 4)
    for step in range(length):
        if shuffled and (rng.random() < 0.3 or (step == length - 1 and case.ordered)):
            case = rng.choice(list(_shuffling_steps(rng, case)))()
        else:
            case = rng.choice([*_any_order_steps(rng, case), *(_ordered_steps(rng, case) if case.ordered else ())])()
    if size := rng.choice([0, 3, 8]):
        batches = [case.model[first : first + size] for first in range(0, len(case.model), size)]
        case = case.then(case.dataset.batch(size), batches, f"batch({size})")
    return case


def assert_matches(got, case):
    if case.ordered:
        assert got == case.model, case.story
    else:
        assert sorted(flat(got)) == sorted(flat(case.model)), case.story
    if int(case.dataset.cardinality()) >= 0:
        assert len(got) == len(case.dataset), case.story
