"""Fused formulas and remembered results give what single calls give, bit for bit."""

import gc
import time

import numpy as np
import pytest
import torch

import torchtfdata as tf
from torchtfdata._ops.arrays import formulas
from torchtfdata._ops.image import recipes
from torchtfdata._tape import program
from torchtfdata._tape.fusing import Fused
from torchtfdata._tape.replay import Replay

D = tf.data.Dataset
DTYPES = ["bool", "uint8", "int32", "int64", "float32", "float32", "float32", "float64"]
STEPS = """
a + b; a - b; 3 - a; a * b; a / b; a * 2.5; a + 300; a - [1, 2, 3]; a * np.float32([1, 2, 3]); -a; abs(a); a < b; a >= b
a == b; a != 2; 1 > a; a & b; a | b; a ^ b; tf.add(a, b); tf.divide(a, 255); tf.minimum(a, b); tf.maximum(a, 1)
tf.greater(a, b); tf.logical_not(a); tf.logical_or(a, b); tf.square(a); tf.floor(a); tf.math.ceil(a); tf.round(a)
tf.clip_by_value(a, 0, 100); tf.clip_by_value(a, 5, 2); tf.where(a > 0, a, b); tf.where(a > b, 1, 0.5)
tf.where(a, b, 7); tf.cast(a, tf.float32); tf.zeros_like(a); tf.ones_like(a, b.dtype); tf.compat.v1.where(a > 0, a, b)
tf.cast(a, tf.bfloat16); tf.cast(a, tf.float16); tf.realdiv(a, b); tf.math.logical_xor(a, b)
tf.math.divide_no_nan(a, b); tf.math.squared_difference(a, b); tf.math.is_nan(a)
tf.cast(a, tf.uint8); tf.cast(a, tf.int32); tf.cast(a, tf.int64); tf.cast(a, tf.bool)
tf.cast(a, b.dtype); tf.image.convert_image_dtype(a, tf.float32); tf.image.convert_image_dtype(a, tf.uint8)
tf.image.convert_image_dtype(a, tf.uint8, saturate=True); tf.reverse(a, [0]); tf.transpose(tf.transpose(a))
"""
CHOICES = [step.strip() for step in STEPS.strip().replace("\n", ";").split(";")]


def singly(dataset):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = False
    return dataset.with_options(options)


def assert_same(got, want):
    assert len(got) == len(want)
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)


def random_function(rng, samples):
    """Of steps that work on the samples."""
    values, steps = [tf.constant(sample) for sample in samples], []
    while len(steps) < 8:
        step = eval(f"lambda a, b: {rng.choice(CHOICES)}", {"tf": tf, "np": np})
        places = [len(values) - 1 if rng.random() < 0.7 else rng.integers(len(values)), rng.integers(len(values))]
        try:
            values.append(step(*[values[place] for place in places]))
        except (TypeError, ValueError, RuntimeError, AttributeError, tf.errors.OpError):
            continue
        steps.append((step, *map(int, places)))

    def function(*given):
        for step, a, b in steps:
            given = (*given, step(given[a], given[b]))
        return given[-1], given[-3]

    return function


@pytest.mark.parametrize("seed", range(120))
def test_fused_steps_give_torchs_values(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([1, 7, 400, 12_000]))
    shapes = [(rows, 3), (rows, 3), [(3,), (rows, 1), (), (2, 1, 3)][seed % 4]]
    arrays = [(rng.standard_normal((9, *shape)) * 90).astype("float32") for shape in shapes]
    arrays[0].flat[::11] = rng.choice([np.nan, np.inf, 0, 0.5, -2.5], arrays[0].flat[::11].size)
    dtype = rng.choice(DTYPES)
    with np.errstate(invalid="ignore"):
        arrays = tuple(array.astype(dtype if rng.random() < 0.8 else "float32") for array in arrays)
    dataset = D.from_tensor_slices(arrays).map(random_function(rng, [array[0] for array in arrays]))
    got = list(dataset)
    assert dataset._stage.function.program.tapes
    monkeypatch.setattr(formulas, "LARGE", 1 << 60)
    assert_same(got, list(singly(dataset)))


@pytest.mark.skipif(formulas._arrays is None, reason="needs the C extensions")
def test_a_run_of_steps_is_one_formula(monkeypatch):
    results, evaluate = [], Fused.evaluate
    monkeypatch.setattr(Fused, "evaluate", lambda *args: results.append(evaluate(*args)) or results[-1])
    pictures = D.from_tensor_slices(np.zeros((12, 4, 4, 3), np.uint8))
    dataset = pictures.map(lambda x: tf.clip_by_value((tf.cast(x, tf.float32) / 255 - [0.4, 0.5, 0.6]) / 0.25, -2, 2))
    assert [row[0, 0].tolist() for row in dataset] == [pytest.approx([-1.6, -2, -2])] * 12
    assert 1 <= len(results) <= 3 and all(result is not None for result in results)


@pytest.mark.parametrize("length", [5, 100_000])
def test_what_follows_from_shapes_is_right_when_they_change_and_is_not_shared(length):
    def function(x):
        grid = tf.cast(tf.range(tf.shape(x)[0]), tf.float32) * 2
        return grid, grid[1:], x + grid

    lengths = [length] * 20 + [length + 1, length] * 5 + [length + 2] * 20
    dataset = D.from_tensor_slices(lengths).map(lambda n: tf.ones([n])).map(function)
    for _ in range(2):
        for size, (grid, rest, total) in zip(lengths, dataset, strict=True):
            assert_same([grid, rest, total - 1], [(want := torch.arange(size) * 2.0), want[1:], want])
            grid.fill_(-1), rest.fill_(-1)


@pytest.mark.parametrize("shape", [(9000, 3), (3, 9000), (40, 70, 5), (2, 3000, 20)])
def test_large_operands_take_quick_ways_to_the_same_values(shape, monkeypatch):
    values = np.random.default_rng(0).integers(-2, 40, shape).astype(np.float32)
    levels = tf.constant(np.abs(values).astype(np.int32))
    values.flat[::97] = np.nan
    x = tf.constant(values)

    def results():
        axes = range(len(shape))
        return [
            *(pick(y, axis) for pick in (tf.argmax, tf.argmin) for axis in axes for y in (x, tf.transpose(x))),
            *(tf.reverse(x, [axis]) for axis in axes),
            *(tf.reduce_max(x, -1), tf.reduce_min(levels, -1), tf.reduce_all(levels > 1, -1)),
            *(tf.one_hot(levels - 1, depth, axis=axis) for depth in (4, 20) for axis in (-1, 0, 1)),
            *(tf.histogram_fixed_width(levels, [3, 30], 7), tf.broadcast_to(x[..., :1], shape)),
        ]

    got = results()
    monkeypatch.setattr(formulas, "LARGE", 1 << 60)
    monkeypatch.setattr(formulas, "is_in_reach", lambda tensor: False)
    assert_same(got, results())


@pytest.mark.parametrize("kind", ["int64_list", "bytes_list"])
@pytest.mark.parametrize("most_steps", [1, 4])
def test_variable_feature_lists_are_parsed_and_made_dense_for_a_whole_chunk(kind, most_steps, monkeypatch):
    rng = np.random.default_rng(most_steps)

    def record():
        rows = [rng.integers(1, 9, rng.integers(4)).tolist() for _ in range(rng.integers(most_steps + 1))]
        steps = [{kind: {"value": row if kind == "int64_list" else list(map(bytes, row))}} for row in rows]
        lists = tf.train.FeatureLists(feature_list={"x": tf.train.FeatureList(feature=steps)})
        return tf.train.SequenceExample(feature_lists=lists).SerializeToString()

    def dense(serialized):
        spec = {"x": tf.io.VarLenFeature(tf.int64 if kind == "int64_list" else tf.string)}
        x = tf.io.parse_single_sequence_example(serialized, sequence_features=spec)[1]["x"]
        return tf.sparse.to_dense(x), tf.sparse.to_dense(tf.sparse.reset_shape(x)), x

    def listed(dataset):
        return [(a.shape, a.tolist(), b.shape, b.tolist(), x.indices.tolist()) for a, b, x in dataset]

    dataset = D.from_tensor_slices([record() for _ in range(60)]).map(dense)
    monkeypatch.setattr(Replay, "_row_by_row", None)
    assert listed(dataset) == listed(singly(dataset))


def test_a_seeded_draw_of_a_steady_shape_is_not_remembered():
    rows = D.from_tensor_slices(np.zeros((20, 50_000), np.float32))
    dataset = rows.map(lambda x: tf.random.uniform(tf.shape(x), seed=1)[0] + tf.random.uniform([2], seed=2)[0])
    assert len({float(x) for x in dataset}) == 20


def test_sizes_in_a_shape_or_a_spec_do_not_tie_a_tape_to_one_size():
    def function(x):
        y = tf.cast(x, tf.type_spec_from_value(x).dtype)[:, None]
        y.set_shape(x.shape.concatenate([1]))
        return y

    dataset = D.range(100).map(tf.range).map(function)
    assert [tuple(y.shape) for y in dataset] == [(n, 1) for n in range(100)]
    assert [tape.paths for tape in dataset._stage.function.program.tapes.values()] == [1]


def test_a_long_loop_gathers_its_chunk_from_several_blocks():
    def collatz(start):
        state = tf.while_loop(lambda i, n: i < 600, lambda i, n: (i + 1, (3 * n + 1) % 101), (0, start))
        return state[1]

    dataset = D.range(20).flat_map(lambda n: D.range(4 * n, 4 * n + 4)).map(collatz)
    expected = np.arange(80)
    for _ in range(600):
        expected = (3 * expected + 1) % 101
    assert [int(n) for n in dataset] == expected.tolist()
    blocks = dataset._stage.open(dataset._stage.trial_context(), 0)
    assert len(list(blocks)) <= 5


def test_recording_ends_if_no_two_elements_take_one_path(monkeypatch):
    monkeypatch.setattr(program, "_PATIENCE", 200)
    rows = np.random.default_rng(0).random((40, 30), np.float32)
    dataset = D.from_tensor_slices(rows).map(lambda row: sum(1 for value in row if value > 0.5))
    assert [int(n) for n in dataset] == (rows > 0.5).sum(1).tolist()
    assert dataset._stage.function.program.lessons < 5


def test_recording_goes_on_through_branches_that_rejoin(monkeypatch):
    def layers(choices):
        total = tf.constant(0)
        for layer in range(3):
            total = tf.switch_case(choices[layer], [lambda n=n, total=total: 8 * total + n for n in range(8)])
        return total

    monkeypatch.setattr(program, "_PATIENCE", 20)
    rows = np.random.default_rng(0).integers(0, 8, (64, 3), np.int32)
    dataset = D.from_tensor_slices(rows).map(layers)
    assert [int(n) for n in dataset] == (rows @ [64, 8, 1]).tolist()
    assert dataset._stage.function.program.refusal is None


@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
@pytest.mark.parametrize("interpolation", ["NEAREST", "BILINEAR"])
def test_the_warp_in_c_gives_torchs_pixels(mode, interpolation, monkeypatch):
    rng = np.random.default_rng(0)
    for dtype, channels in [(np.uint8, 3), (np.float32, 1), (np.float32, 5)]:
        arguments = {
            "images": rng.integers(0, 256, (2, 9, 13, channels)).astype(dtype),
            "transforms": np.float32(rng.standard_normal((2, 8)) * [1, 1, 9, 1, 1, 9, 0.01, 0.01]),
            **{"output_shape": [11, 17], "fill_value": 7.0, "interpolation": interpolation, "fill_mode": mode},
        }
        got = tf.raw_ops.ImageProjectiveTransformV3(**arguments)
        with monkeypatch.context() as patch:
            patch.setattr(recipes, "pixels", None)
            assert_same(got, tf.raw_ops.ImageProjectiveTransformV3(**arguments))


def test_a_formula_follows_a_constant_whose_data_has_moved():
    means = torch.arange(4000.0)
    dataset = D.range(20).map(lambda x: tf.cast(x, tf.float32) + means)
    want = list(dataset)
    means.share_memory_()
    reusing = [torch.full((4000,), 7.0) for _ in range(9)]
    assert_same(list(dataset), want)
    del reusing


@pytest.mark.parametrize("anchors", [5, 9000])
@pytest.mark.parametrize("where", [tf.where, tf.compat.v1.where])
def test_rows_of_varying_lengths_against_a_large_table(anchors, where, monkeypatch):
    table = tf.constant(np.random.default_rng(0).random((anchors, 1), np.float32))

    def function(n):
        boxes = tf.cast(tf.range(n % 7 + 1), tf.float32)[:, None] / 7
        results = []
        for a, b in [(boxes, tf.transpose(table)), (table, tf.transpose(boxes))]:
            overlap = tf.maximum(0.0, tf.minimum(a, b) - 0.2)
            share = where(tf.equal(overlap, 0.0), tf.zeros_like(overlap), overlap / (a + b - overlap))
            results += [share, tf.gather(boxes, tf.argmax(share, int(a is table)))]
        return (*results, tf.gather_nd(boxes, tf.where(boxes[:, 0] > 0.2)))

    dataset = D.range(24).map(function)
    got = list(dataset)
    monkeypatch.setattr(formulas, "is_in_reach", lambda tensor: False)
    assert_same(got, list(singly(dataset)))


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1), [0, 2, 1, *range(3, 9000)]])
def test_gathering_a_run_of_rows_gives_values_of_their_own(order):
    indices = tf.constant(np.arange(50, 9050)[order].copy())

    def function(n):
        rows = tf.ones([9100 + n, 4]) * tf.cast(tf.range(9100 + n), tf.float32)[:, None]
        return rows, tf.gather(rows, indices)

    for rows, some in D.range(16).map(function):
        rows.fill_(-1)
        assert some[:, 0].tolist() == indices.tolist()


def test_a_fused_where_of_version_one_chooses_rows_and_does_not_broadcast():
    squares = D.from_tensor_slices(np.random.default_rng(0).standard_normal((12, 3, 3)).astype(np.float32))
    dataset = squares.map(lambda x: tf.compat.v1.where(x[0] > 0, x + 1, tf.ones_like(x)) * 2)
    assert_same(list(dataset), list(singly(dataset)))

    vectors = D.range(30).map(lambda n: tf.ones([3 - 2 * (n // 20)]))
    taken = iter(vectors.map(lambda x: tf.compat.v1.where(x > 0, x, [1.0, 2.0, 3.0]) * 2))
    assert [next(taken).tolist() for _ in range(20)] == [[2, 2, 2]] * 20
    with pytest.raises(tf.errors.InvalidArgumentError, match="one shape"):
        next(taken)


@pytest.mark.parametrize("lengths", [[3, 0, 5, 3] * 4, [40_000] * 12, [40_000, 50_000, 7] * 4, [9000] * 12])
def test_a_formula_takes_rows_that_lie_apart(lengths):
    def function(n):
        down, across = tf.meshgrid(tf.range(n), tf.range(2), indexing="ij")
        ratio = down / (n + 1) - across / 3
        return ratio, tf.compat.v1.where(ratio > 0, tf.cast(down, tf.float32), tf.zeros_like(down, tf.float32)) > 2

    dataset = D.from_tensor_slices(lengths).map(function)
    assert_same(list(dataset), list(singly(dataset)))


def test_long_strings_give_the_same_where_they_are_not_copied():
    def function(text):
        head = tf.strings.substr(text, 0, 3)
        return text, tf.strings.length(text + head), tf.io.decode_raw(text, tf.uint8)[-1], tf.equal(text, head)

    texts = [bytes([65 + number]) * (3 << 20) for number in range(12)]
    for text, (same, length, last, is_short) in zip(texts, D.from_tensor_slices(texts).map(function), strict=True):
        assert (same.numpy(), int(length), int(last), bool(is_short)) == (text, len(text) + 3, text[0], False)


def test_a_collectors_callback_is_no_effect_of_the_function():
    gc.callbacks.append(callback := lambda *_: time.time())
    thresholds = gc.get_threshold()
    gc.set_threshold(1, 1000, 1000)
    try:
        dataset = D.range(50).map(lambda n: [[n] for _ in range(500)][-1][0] + 1)
        assert list(map(int, dataset)) == list(range(1, 51))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(callback)
    assert dataset._stage.function.program.refusal is None
