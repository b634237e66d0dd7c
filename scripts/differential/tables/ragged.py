"""`RaggedTensor`, `tf.ragged`, and the array functions on tensors of several ragged axes."""

import itertools

DTYPES = ("int32", "int32", "float32", "string", "int64", "bool", "uint16")


class Outline:
    """The sizes of a ragged tensor, from which several with the same rows can be made."""

    def __init__(self, g, depth=None, inner=None, shortest=0):
        self.g, self.levels = g, []
        self.nrows = self.count = g.randint(shortest, 3)
        for _ in range(depth or g.pick(1, 1, 2, 2, 3)):
            self.levels.append([g.randint(shortest, 3) for _ in range(self.count)])
            self.count = sum(self.levels[-1])
        self.inner = g.pick([], [], [2], [1, 2]) if inner is None else inner
        self.rank = 1 + len(self.levels) + len(self.inner)

    def over(self, values, depth=None):
        levels = ", ".join(f"np.int64({lengths})" for lengths in self.levels[:depth])
        return f"tf.RaggedTensor.from_nested_row_lengths({values}, [{levels}])"

    def tensor(self, dtype=DTYPES):
        return self.over(self.g.tensor([self.count, *self.inner], dtype))

    def prefix(self, values):
        """A tensor with the first few of these axes. `values` makes its flat values from their shape."""
        depth = self.g.randint(0, len(self.levels))
        return self.over(values([sum(self.levels[depth - 1])]), depth) if depth else values([self.nrows])


def on_outline(arguments, **options):
    def generate(g):
        outline = Outline(g, **options)
        return f"{outline.tensor()}, {arguments(g, outline)}"

    return generate


def method(call):
    def generate(g):
        outline = Outline(g)
        return f"={outline.tensor()}{call(g, outline)}"

    return generate


def lists(g, depth):
    return [lists(g, depth - 1) for _ in range(g.randint(0, 3))] if depth else g.pick(1, 2, 3, g.pick(4, 0.5, 2**40))


def factory(describe):
    def generate(g):
        lengths = [g.randint(0, 3) for _ in range(g.randint(0, 4))]
        vector = describe(lengths)
        if vector and g.rarely():
            vector[g.randrange(len(vector))] += g.pick(-2, 1)
        values = g.pick(g.value([sum(lengths), *g.shape(0, 1)], DTYPES), g.ragged(DTYPES, sum(lengths)))
        return f"{values}, {g.ints(vector) if vector else 'np.int64([])'}"

    return generate


def splits(lengths):
    return [0, *itertools.accumulate(lengths)]


def row_ids(lengths):
    return [row for row, length in enumerate(lengths) for _ in range(length)]


def from_tensor(g):
    shape, dtype = g.shape(2), g.pick("int32", "string", "bool")
    lengths = [g.randint(-1, 4) for _ in range(shape[0])]
    option = g.pick("", f"lengths=np.int64({lengths})", f"padding={g.tensor(shape[2:], dtype)}", "ragged_rank=2")
    return f"{g.tensor(shape, dtype)}, {option}"


def key(g, outline):
    def part():
        bounds = ":".join(str(g.pick("", "", g.randint(-3, 3))) for _ in range(2))
        return g.pick(g.randint(-2, 2), bounds, bounds, f"{bounds}:{g.pick(2, -1, -2)}", ":", None)

    return f"[{g.pick('', '', '..., ')}{', '.join(str(part()) for _ in range(g.randint(1, outline.rank)))}]"


def to_tensor(g, outline):
    shape = [*[g.pick(None, 0, 1, 2, 4) for _ in range(len(outline.levels) + 1)], *outline.inner]
    default = g.tensor(g.pick([], outline.inner), "int32")
    return f"={outline.tensor('int32')}.to_tensor(name=None{g.keywords(default_value=default, shape=shape)})"


def arithmetic(g):
    outline = Outline(g)
    column = [outline.nrows, *[1] * (outline.rank - 1)]
    others = outline.tensor("int32"), g.tensor(column, "int32"), g.tensor(g.broadcastable(outline.inner), "int32")
    unrelated = Outline(g, len(outline.levels), outline.inner, shortest=1).tensor("int32")
    operands = [outline.tensor("int32"), g.pick(*others, unrelated)]
    return "=" + g.pick(" - ", " * ", " > ").join(g.sample(operands, 2))


def several(g):
    outline, dtype = Outline(g), g.choice(DTYPES)
    other = Outline(g, len(outline.levels), outline.inner)
    parts = [g.pick(outline, outline, other).tensor(dtype) for _ in range(g.randint(1, 3))]
    return f"[{', '.join(parts)}], {g.axis(outline.rank)}"


def stacked_dense(g):
    rank = g.randint(0, 3)
    return f"[{g.tensor(g.shape(rank, rank), 'int32')}, {g.tensor(g.shape(rank, rank), 'int32')}], {g.randint(0, rank)}"


def gather(g, outline):
    zeros = outline.prefix(lambda shape: g.constant([0] * shape[0], "int32", shape))
    batched = f"{zeros}, batch_dims={g.randint(0, 2)}"
    return g.pick(g.indices(g.shape(0, 2), outline.nrows), f"{g.pick(0, [0, 0])}, axis={g.axis(outline.rank)}", batched)


def cross_inputs(g):
    rows = g.randint(0, 3)

    def one(dtype):
        return g.pick(g.ragged(dtype, rows), g.tensor([rows, 2], dtype), g.sparse([rows, 3], dtype))

    return f"[{', '.join(one(g.pick('string', 'int64')) for _ in range(g.randint(1, 3)))}]"


def ranges(g):
    size, dtype = g.randint(0, 3), g.pick("int32", "int64", "float32")
    return ", ".join(g.tensor(g.pick([], [size]), dtype) for _ in range(g.randint(1, 3)))


def mapped(g):
    outline = Outline(g)
    return f"tf.add, {outline.tensor('int32')}, {g.pick(1, outline.tensor('int32'))}"


PLAIN_METHODS = (
    "to_sparse", "nrows", "row_starts", "row_limits", "value_rowids", "nested_row_lengths", "nested_value_rowids",
)  # fmt: skip
TABLE = {f"RaggedTensor.{name}": method(lambda g, outline, name=name: f".{name}()") for name in PLAIN_METHODS} | {
    "RaggedTensor.from_row_lengths": factory(list),
    "RaggedTensor.from_row_splits": factory(splits),
    "RaggedTensor.from_row_starts": factory(lambda lengths: splits(lengths)[:-1]),
    "RaggedTensor.from_row_limits": factory(lambda lengths: splits(lengths)[1:]),
    "RaggedTensor.from_value_rowids": lambda g: factory(row_ids)(g) + g.keywords(nrows=4),
    "RaggedTensor.from_uniform_row_length": lambda g: f"{g.pick(g.tensor(g.shape(1)), g.ragged())}, {g.randint(0, 2)}",
    "RaggedTensor.from_tensor": from_tensor,
    "RaggedTensor.from_sparse": lambda g: g.pick(f"{g.ragged()}.to_sparse()", g.sparse(g.shape(2, 2))),
    "RaggedTensor.__getitem__": method(key),
    "RaggedTensor.__sub__": arithmetic,
    "RaggedTensor.to_tensor": lambda g: to_tensor(g, Outline(g)),
    "RaggedTensor.row_lengths": method(lambda g, outline: f".row_lengths({g.axis(outline.rank)})"),
    "RaggedTensor.bounding_shape": method(lambda g, outline: f".bounding_shape({g.pick(None, 1, [1, 0])})"),
    "RaggedTensor.merge_dims": method(lambda g, outline: f".merge_dims({g.axis(outline.rank)}, {g.pick(1, 2, -1)})"),
    "concat": several,
    "gather": on_outline(gather, shortest=1),
    "gather_nd": on_outline(lambda g, x: g.indices([*g.shape(0, 2), g.randint(1, x.rank)], 1), shortest=1),
    "tile": on_outline(lambda g, outline: [g.pick(0, 1, 1, 2, 2) for _ in range(outline.rank)]),
    "expand_dims": on_outline(lambda g, outline: g.axis(outline.rank + 1)),
    "reverse": on_outline(lambda g, outline: g.axes(outline.rank)),
    "ragged.boolean_mask": on_outline(lambda g, outline: outline.prefix(lambda shape: g.tensor(shape, "bool"))),
    "ragged.constant": lambda g: repr(lists(g, g.randint(0, 3))) + g.keywords(ragged_rank=1, dtype="tf.float64"),
    "ragged.cross": cross_inputs,
    "ragged.cross_hashed": lambda g: cross_inputs(g) + g.keywords(num_buckets=100, hash_key=g.randint(0, 9)),
    "ragged.map_flat_values": mapped,
    "ragged.range": ranges,
    "ragged.row_splits_to_segment_ids": lambda g: g.ints(splits(g.shape())) + g.keywords(out_type="tf.int32"),
    "ragged.segment_ids_to_row_splits": lambda g: g.ints(row_ids([1, *g.shape()])) + g.keywords(num_segments=3),
    "ragged.stack": lambda g: g.pick(several, stacked_dense)(g),
    "ragged.stack_dynamic_partitions": on_outline(lambda g, x: f"{x.prefix(lambda shape: g.indices(shape, 3))}, 3"),
}
