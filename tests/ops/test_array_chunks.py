"""Array, control-flow and random functions give a chunk what they give its elements one by one."""

import itertools
import pathlib
import runpy
import types

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import Replayed, replayed
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Stacked, Varying, column_of, splits_of
from torchtfdata._values.composite import plain, publish
from torchtfdata._values.convert import concatenate, convert, rearrange

SCRIPTS = pathlib.Path(__file__).parents[2] / "scripts" / "differential"
PATHS = np.array([11, 5, 2**63 + 7, 40], np.uint64)


def in_call(call, function, *args):
    token = CURRENT.set(call)
    try:
        return function(*args)
    finally:
        CURRENT.reset(token)


def as_column(rows):
    column = column_of([plain(row) for row in rows])
    if isinstance(column, Stacked):
        return column
    return Varying(concatenate([convert(row) for row in rows]), splits_of([len(row) for row in rows]))


def assert_same(got, want, label):
    for a, b in zip(*[tf.nest.flatten(item, expand_composites=True) for item in (got, want)], strict=True):
        if not tf.is_tensor(b):
            assert np.array_equal(a, b), label
            continue
        assert (a.dtype, tuple(a.shape)) == (b.dtype, tuple(b.shape)), label
        if isinstance(b, torch.Tensor) and (b.is_floating_point() or b.is_complex()):
            torch.testing.assert_close(plain(a), plain(b), equal_nan=True, msg=label)
        else:
            assert convert(a).tolist() == convert(b).tolist(), label


def variant(tensor, row, shorten):
    """Element `row`'s version of a constant: its entries rotated, and perhaps its first axis cut."""
    value = rearrange(convert(tensor), lambda moved: moved.reshape(-1).roll(row).reshape(moved.shape))
    return publish(value[: len(value) - row % 2] if shorten and value.ndim and len(value) else value)


def function_and_rows(source, varied, shorten):
    """A generated call as a function of some of its constants, and each element's version of those."""
    code, constants = compile(source, "generated", "eval"), []

    def function(*given):
        numbers, given = itertools.count(), list(given)

        def constant(*args):
            return given.pop(0) if varied(next(numbers)) else tf.constant(*args)

        return run(constant)

    def run(constant):
        module = types.SimpleNamespace(**{**vars(tf), "constant": constant})
        return eval(code, {"tf": module, "np": np, "nan": np.nan, "inf": np.inf})

    run(lambda *args: constants.append(tf.constant(*args)) or constants[-1])
    return function, [
        [variant(tensor, row, shorten(number)) for row in range(len(PATHS))]
        for number, tensor in enumerate(constants)
        if varied(number)
    ]


def generated(stem, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(str(SCRIPTS))
        calls = runpy.run_path(str(SCRIPTS / "run.py"))["generated_calls"]([stem], count, 0)
        return [(name, source) for name, source, _ in calls if "tf.constant(" in source and name != "constant"]


WAYS_TO_VARY = [
    (lambda n: True, lambda n: False),
    (lambda n: n == 0, lambda n: False),
    (lambda n: n > 0, lambda n: False),
    (lambda n: n == 0, lambda n: True),
    (lambda n: True, lambda n: True),
]


def compare_generated(stem, count):
    """The number of calls for which a chunk's result could be compared."""
    compared = 0
    tf.random, tf.debugging, tf.nest, tf.ragged  # noqa: B018 - loads them into vars(tf)
    for (_, source), way in zip(generated(stem, count), itertools.cycle(WAYS_TO_VARY)):
        source = source.removeprefix("tf.zeros_like") if stem == "random_draws" else source
        try:
            function, versions = function_and_rows(source, *way)
            wanted = [
                in_call(Call(path, 3, 9), function, *[rows[row] for rows in versions])
                for row, path in enumerate(PATHS.tolist())
            ]
        except Exception:  # Many of the generated calls are wrong on purpose.
            continue
        if any(isinstance(leaf, tf.DType) for leaf in tf.nest.flatten(wanted)):
            continue
        together = Replayed(function, *map(as_column, versions), paths=PATHS, seed=3, global_seed=9)
        for got, want in zip(together.rows, wanted):
            assert_same(
                got, [x if x is None or tf.is_tensor(x) else tf.constant(x) for x in tf.nest.flatten(want)], source
            )
        compared += together.refusal is None
    return compared


@pytest.mark.parametrize(
    ("stem", "count", "least"), [("array", 20, 700), ("control", 10, 100), ("random_draws", 8, 50)]
)
def test_generated_calls(stem, count, least):
    assert compare_generated(stem, count) >= least


IDS = [tf.range(n, dtype=tf.int64) * 3 % 7 for n in (5, 1, 9, 3)]
WORDS = [tf.constant(["a", "bc", "", "d e", "f"][:n]) for n in (5, 1, 2, 3)]
PICTURES = [tf.reshape(tf.range(24.0) + n, [2, 4, 3]) for n in range(4)]
NAMES = [tf.constant([["a", "b" * n], ["c", ""]]) for n in range(4)]
LABELS = [tf.constant(n) for n in (2, 0, 1, 2)]


def length(x):
    return tf.shape(x)[0]


def coin():
    return tf.random.uniform([]) < 0.5


def bert_input(ids):
    ids = tf.concat([[101], ids[:4], [102]], 0)
    missing = 8 - length(ids)
    return tf.ensure_shape(tf.pad(ids, [[0, missing]]), [8]), tf.concat(
        [tf.ones_like(ids), tf.zeros([missing], tf.int64)], 0
    )


def random_window(picture):
    corner = [tf.random.uniform([], 0, 2, tf.int32), tf.random.uniform([], 0, 3, tf.int32), 0]
    return tf.slice(picture, corner, [1, 2, 3])


def uneven_draws(x):
    picked = tf.cond(
        coin(), lambda: x + tf.random.normal([]) * tf.random.normal([]), lambda: tf.cond(coin(), lambda: x, lambda: -x)
    )
    return picked, tf.random.uniform([2])


def from_generator_seeds(x):
    seeds = tf.random.split(tf.random.Generator.from_seed(1).make_seeds(2)[0], 3)
    return x + tf.random.stateless_normal([3], tf.random.fold_in(seeds[1], 4))


def parts(x):
    return tf.split(x, 3, -1), tf.stack([x, x], 1), tf.gather(x, [2, 0], axis=-1), tf.tile(x, [1, 2, 1])


def from_label(n):
    return tf.one_hot(n, 3), tf.constant(["x", "y", "z"])[n], tf.random.uniform([2], 0, n + 1, tf.int32)


def distributions(_):
    return tf.random.gamma([3], 0.4), tf.random.poisson([2], 9.0), tf.random.categorical([[0.0, 1.0]], 5)


COMMON = {
    "bert_input": (IDS, bert_input),
    "shifted": (IDS, lambda x: (x[:-1], x[1:], x[-1], x[0], x[: length(x) // 2], x[:, None], x[..., None])),
    "sizes": (IDS, lambda x: (tf.size(x), tf.rank(x), tf.range(length(x)), tf.fill([length(x), 2], x[0]))),
    "recast": (IDS, lambda x: (tf.cast(x, tf.float32), tf.one_hot(x, 7), tf.identity(x), tf.reshape(x, [-1, 1]))),
    "masks": (IDS, lambda x: (x[x > 2], tf.boolean_mask(x, x < 4), tf.where(x > 2), tf.where(x > 2, x, -1))),
    "lookups": (IDS, lambda x: (tf.gather(list("abcdefg"), x), tf.gather(x, [0, 0]), tf.searchsorted([2, 4], x))),
    "pairs": (IDS, lambda x: tf.unstack(tf.squeeze(tf.expand_dims(tf.stack([x, x], 1), -1), 2), axis=1)),
    "token_draws": (IDS, lambda x: (tf.where(tf.random.uniform(tf.shape(x)) < 0.5, x, 0), tf.random.shuffle(x))),
    "words": (WORDS, lambda x: (tf.pad(x[:3], [[1, 3 - length(x[:3])]]), tf.concat([["<s>"], x], 0), x[-1])),
    "branch_lengths": (WORDS, lambda x: tf.cond(length(x) > 2, lambda: x[:2], lambda: tf.constant(["short"]))),
    "picture": (PICTURES, lambda x: (tf.transpose(x), x[:, ::-1], tf.pad(x, [[1, 1], [2, 0], [0, 0]], "REFLECT"))),
    "parts": (PICTURES, parts),
    "random_window": (PICTURES, random_window),
    "uneven_draws": (PICTURES, uneven_draws),
    "generator": (PICTURES, from_generator_seeds),
    "map_fn": (PICTURES, lambda x: tf.map_fn(lambda row: row + tf.random.uniform([], seed=1), x)),
    "checked": (PICTURES, lambda x: [tf.debugging.assert_non_negative(x), tf.debugging.check_numerics(x, "x")][1]),
    "names": (NAMES, lambda x: (tf.reshape(x, [-1]), tf.transpose(x), tf.reverse(x, [0]), tf.stack([x, x]), x[0, 1])),
    "label": (LABELS, from_label),
    "switch": (LABELS, lambda n: tf.switch_case(n, [lambda: 1.0, lambda: tf.random.normal([]), lambda: 3.0])),
    "case": (LABELS, lambda n: tf.case([(n < 1, lambda: "low"), (n < 2, lambda: "middle"), (n < 9, lambda: "high")])),
    "distributions": (LABELS, distributions),
}


@pytest.mark.parametrize("name", COMMON)
def test_common_code_needs_no_loop_over_elements(name):
    rows, function = COMMON[name]
    together = replayed(function, as_column(rows), paths=PATHS, seed=3)
    assert not together.looped
    for got, row, path in zip(together.rows, rows, PATHS.tolist(), strict=True):
        assert_same(got, in_call(Call(path, 3, None), function, row), name)


@pytest.mark.parametrize("bounds", [(0, 1), (-0.3, 1.7), (1e-3, 1e6), (-5, 2**30, tf.int32), (-(2**40), 7, tf.int64)])
def test_single_uniform_draws_are_equal_bit_for_bit(bounds):
    paths = np.arange(200, dtype=np.uint64)
    (together,) = replayed(lambda: tf.random.uniform([], *bounds), paths=paths, seed=3).columns
    assert together.values.tolist() == [
        in_call(Call(i, 3, None), tf.random.uniform, [], *bounds).item() for i in range(200)
    ]
