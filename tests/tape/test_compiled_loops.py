"""A loop that is compiled for single rows, and the lean forms of its steps, give what the operations give."""

import inspect
import operator
import random

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.pipelines import D, plain
from torchtfdata._pipeline.blocks.mapping import Caller
from torchtfdata._tape import compiling, lean, replay
from torchtfdata._tape.lean.lowering import lowered, raised
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Listed, Stacked
from torchtfdata._values.chunks.control import Turns
from torchtfdata._values.chunks.dispatch import substitute

DTYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.float32, torch.float64]
WHOLE = [0, 1, 2, 3, -1, -2, 7, 255, 2**24 + 1, 2**31 - 1, -(2**31), 2**31, -(2**63)]
REAL = [0.0, -0.0, 0.1, 1.0, -2.5, 3e9, 1e-42, 3e38, float("inf"), float("nan")]


class Arguments:
    """Made up from the names of parameters. Most tensors of one call share a dtype."""

    def __init__(self, rng):
        self.rng, self.dtype = rng, rng.choice(DTYPES)

    def tensor(self, dtype=None, shape=None):
        rng = self.rng
        dtype = dtype or (self.dtype if rng.random() < 0.9 else rng.choice(DTYPES))
        shape = rng.choice([(), (), (3,), (3,), (1,), (0,), (2, 3), (3, 1)]) if shape is None else shape
        pool, wide = (REAL, torch.float64) if dtype.is_floating_point else (WHOLE, torch.int64)
        return torch.tensor(rng.choices(pool, k=int(np.prod(shape))), dtype=wide).to(dtype).reshape(shape)

    def operand(self):
        return self.tensor() if self.rng.random() < 0.6 else self.rng.choice([*WHOLE, *REAL, True, np.float32(2)])

    def small(self):
        number, dtype = self.rng.randint(-2, 3), self.rng.choice([None, None, torch.int32, torch.int64])
        return number if dtype is None else torch.tensor(number, dtype=dtype)

    def key(self):
        bounds = [self.rng.choice([None, self.small()]) for _ in range(2)]
        return self.rng.choice([self.small(), slice(*bounds), slice(*bounds, -1), ..., None, self.tensor()])

    def some(self, make):
        return [make() for _ in range(self.rng.randint(0, 3))]

    def array(self):
        array = tf.TensorArray(self.dtype, self.rng.randint(0, 2), dynamic_size=self.rng.random() < 0.8)
        return array.write(0, self.tensor(self.dtype)) if array.dynamic_size else array

    def named(self, name):
        choices = {
            ("axis", "num", "index", "start", "limit", "done"): self.small,
            ("indices",): lambda: self.small() if self.rng.random() < 0.5 else torch.tensor([[0, self.small()]]),
            ("dtype", "out_type"): lambda: tf.as_dtype(self.rng.choice(DTYPES)),
            ("keepdims", "exclusive", "backwards", "first"): lambda: self.rng.random() < 0.3,
            ("key",): lambda: self.key() if self.rng.random() < 0.7 else tuple(self.some(self.key)),
            ("values",): lambda: self.some(self.operand),
            ("value",): lambda: self.operand() if self.rng.random() < 0.8 else self.some(self.operand),
            ("flags",): lambda: [self.tensor(torch.bool, ())],
            ("condition",): lambda: self.tensor(torch.bool),
            ("shape",): lambda: self.some(self.small),
            ("paddings",): lambda: [
                [self.small(), self.small()],
                *self.some(lambda: [0, self.rng.randint(0, 3) // 3])[1:],
            ],
            ("kind",): lambda: self.rng.choice([bool, int, float, operator.index]),
            ("array",): self.array,
            ("inputs",): lambda: [Turns(Stacked(self.tensor(shape=(3, 2))))],
            ("turns",): lambda: Turns(Listed([self.tensor()])),
        }
        return next((make for names, make in choices.items() if name in names), self.operand)()


def test_a_view_keeps_the_storage_of_its_tensor():
    tensor = torch.arange(60).reshape(3, 4, 5)[1:].transpose(1, 2)
    for key in (1, (1, slice(2, 4)), (slice(None), 3, slice(1, None))):
        view = raised(lowered(tensor)[key])
        assert view.is_set_to(tensor[key])


def bits(value):
    if isinstance(value, torch.Tensor):
        return value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, (tf.TensorArray, Turns)):
        return bits(list(value.column.rows() if type(value) is Turns else value._items))
    return list(map(bits, value)) if type(value) is list else (type(value), value)


@pytest.mark.parametrize("operation", lean.FORMS, ids=lambda operation: operation.function.__name__)
def test_a_lean_form_gives_the_bits_of_its_operation(operation):
    form, rng, covered = lean.FORMS[operation], random.Random(0), 0
    parameters = [each for each in inspect.signature(form).parameters.values() if each.name != "name"]
    token = CURRENT.set(Call(0, 0, None))
    try:
        for _ in range(600):
            made = Arguments(rng)
            count = rng.randint(sum(each.default is each.empty for each in parameters), len(parameters))
            args = [made.named(each.name) for each in parameters[:count] if each.kind is not each.KEYWORD_ONLY]
            kwargs = {each.name: made.named(each.name) for each in parameters[len(args) : count]}
            given = substitute((args, kwargs), (torch.Tensor, np.generic), lowered)
            try:
                with np.errstate(all="ignore"):
                    found = form(*given[0], **given[1])
            except Exception:
                continue
            covered += 1
            found = list(map(raised, found)) if type(found) is list else raised(found)
            assert bits(found) == bits(operation.function(*args, **kwargs)), (args, kwargs)
    finally:
        CURRENT.reset(token)
    assert covered


RNG = np.random.default_rng(0)
TABLES = (RNG.integers(1, 9, (40, 12, 6)) * (np.arange(6) < RNG.integers(0, 7, (40, 12, 1)))).astype(np.int32)


def packed(table):
    def body(i, partial, full):
        row = table[i][: tf.reduce_sum(tf.cast(table[i] != 0, tf.int32))]
        partial, full = tf.cond(
            tf.size(partial) + tf.size(row) <= 8,
            lambda: (partial, full),
            lambda: (partial[:0], full.write(full.size(), tf.pad(partial, [[0, 8 - tf.size(partial)]]))),
        )
        return i + 1, tf.concat([partial, row], 0), full

    start = 0, tf.zeros([0], tf.int32), tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[8])
    _, partial, full = tf.while_loop(lambda i, *_: i < tf.shape(table)[0], body, start)
    return partial, full.stack()


def drawn(table):
    def inner(j, total):
        return j + 1, total + tf.cond(j % 2 == 0, lambda: tf.random.uniform([]), lambda: tf.random.normal([], seed=1))

    def outer(i, total):
        return i + 1, tf.while_loop(lambda j, _: j < table[i, 0] % 3, inner, (0, total))[1] + tf.random.uniform([])

    return tf.while_loop(lambda i, _: i < 3, outer, (0, 0.0))[1], tf.random.uniform([])


def failing(table):
    return tf.while_loop(lambda i, _: i < 3, lambda i, total: (i + 1, total + 60 // (table[i, 0] - 7)), (0, 0))[1]


def with_other_values(table):
    def body(i, text, total):
        row = tf.map_fn(lambda x: x * i, table[i])
        return i + 1, text + tf.strings.as_string(row[0]), total * np.float32(0.5) + tf.cast(row, tf.float32)

    return tf.while_loop(lambda i, *_: i < 3, body, (0, "", tf.zeros([6])))


def counted(table):
    def body(i, total):
        kept = tf.cast(table > i, tf.int64)
        counts = tf.reduce_sum(kept), tf.reduce_sum(tf.cast(table > 2 * i, tf.int64)), kept[0, 0]
        return i + 1, total + sum(counts) + tf.reduce_sum(tf.cast(table[i], tf.int64))

    return tf.while_loop(lambda i, _: i < 4, body, (0, np.int64(0)))


def scanned(table):
    return tf.scan(lambda total, row: total * 2 - row, table, reverse=True)


def mostly_idle(table):
    total = 0
    for value in tf.pad(table[0], [[300, 200]]):
        if value > 4:
            total += value
    return total


def outcomes(function, replays):
    options = tf.data.Options()
    options.experimental_optimization.map_vectorization = replays
    tf.random.set_seed(3)
    rows = D.from_tensor_slices(TABLES).repeat(1 if function is mostly_idle else 2).map(function)
    return plain(rows.ignore_errors().with_options(options))


@pytest.mark.parametrize("function", [packed, counted, drawn, failing, with_other_values, scanned, mostly_idle])
def test_rows_and_chunks_give_what_calls_give(function, monkeypatch):
    expected, runs, through = outcomes(function, False), [], compiling.LeanRun.through
    monkeypatch.setattr(compiling.LeanRun, "through", lambda *args: runs.append(1) or through(*args))
    for by_rows in (True, False):
        monkeypatch.setattr(compiling.Compiled, "beats_a_chunk_of", lambda *_, answer=by_rows: answer)
        assert outcomes(function, True) == expected
        assert runs
    monkeypatch.setattr(replay, "compiled", lambda loop: None)
    assert outcomes(function, True) == expected


@pytest.mark.parametrize("size", [4, 40_000])
@pytest.mark.parametrize("grain", [1, 16])
def test_what_a_loop_gives_shares_no_memory_with_a_constant(size, grain, monkeypatch):
    monkeypatch.setattr(Caller, "grain", grain)
    table = tf.zeros([3, size])

    def function(n):
        return tf.while_loop(lambda i, *_: i <= n % 2, lambda i, *_: (i + 1, table[i], table), (n * 0, table[0], table))

    for element in D.range(24).map(function):
        for leaf in element[1:]:
            assert not leaf.any()
            leaf.fill_(1)
