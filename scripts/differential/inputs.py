"""Generated arguments, as source text that means the same under TensorFlow and under torchtfdata."""

import math
import random

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
COMPLEX = ("complex64", "complex128")
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEX
EVERY = (*NUMBERS, "bool", "string", "string", "int32", "int32", "float32", "float32")
INDICES = ("int32", "int64")
WORDS = (b"", b"a", b"b", b"cat", b"a b", b"\x00", "é".encode(), b"12")


def nested(entries, shape):
    """A flat list as nested lists."""
    if not shape:
        return entries[0]
    step = math.prod(shape[1:])
    return [nested(entries[row * step : (row + 1) * step], shape[1:]) for row in range(shape[0])]


class Inputs(random.Random):
    """A seeded source of arguments. Mostly valid ones, with empty axes and scalars among them."""

    def pick(self, *options):
        return self.choice(options)

    def rarely(self):
        return self.random() < 0.08

    def shape(self, low=0, high=3):
        """Sizes for a rank from `low` to `high`."""
        return [self.pick(0, 1, 1, 2, 2, 2, 3, 3, 4, 4) for _ in range(self.randint(low, high))]

    def broadcastable(self, shape):
        return [self.pick(1, size, size) for size in shape[self.randint(0, len(shape)) :]]

    def axis(self, rank):
        """Counted from either end, and now and then out of range."""
        return self.pick(rank, -rank - 1) if not rank or self.rarely() else self.randrange(-rank, rank)

    def axes(self, rank):
        return [axis - self.pick(0, rank) for axis in self.sample(range(rank), self.randint(0, rank))]

    def entry(self, dtype, special=False):
        """One Python value. With `special`, sometimes a NaN, an infinity or an end of the dtype's range."""
        if dtype == "string":
            return self.choice(WORDS)
        if dtype == "bool":
            return self.random() < 0.5
        if dtype in COMPLEX:
            return complex(self.entry("float32"), self.entry("float32"))
        special = special and self.random() < 0.25
        if dtype in FLOATS:
            return self.pick(math.nan, math.inf, -math.inf, -0.0, 6e4, -300.5) if special else self.randint(-20, 20) / 4
        bits = int(dtype.lstrip("uint"))
        if dtype in UNSIGNED:
            return 2**bits - 1 if special else self.randint(0, 9)
        return self.pick(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if special else self.randint(-5, 9)

    def constant(self, entries, dtype, shape):
        return f"tf.constant({entries}, tf.{dtype}, {list(shape)})"

    def tensor(self, shape=None, dtype=EVERY, special=False):
        """`dtype` is a name, or names to choose from."""
        shape = self.shape() if shape is None else shape
        dtype = dtype if isinstance(dtype, str) else self.choice(dtype)
        return self.constant([self.entry(dtype, special) for _ in range(math.prod(shape))], dtype, shape)

    def value(self, shape=None, dtype=EVERY, special=False):
        """A tensor, or now and then the same as Python lists or as a NumPy array."""
        shape = self.shape() if shape is None else shape
        dtype = dtype if isinstance(dtype, str) else self.choice(dtype)
        form = self.random()
        if form > 0.3 or dtype == "bfloat16":
            return self.tensor(shape, dtype, special)
        entries = [self.entry(dtype, special) for _ in range(math.prod(shape))]
        if form < 0.2 and dtype in ("int32", "float32", "bool", "string"):
            return repr(nested(entries, shape))
        return f"np.array({entries}, {'object' if dtype == 'string' else repr(dtype)}).reshape({list(shape)})"

    def indices(self, shape, limit, dtype=INDICES):
        """A tensor of positions below `limit`; now and then one is out of range."""
        entries = [self.randrange(max(limit, 1)) for _ in range(math.prod(shape))]
        if entries and self.rarely():
            entries[-1] = self.pick(-1, limit)
        return self.constant(entries, dtype if isinstance(dtype, str) else self.choice(dtype), shape)

    def ints(self, numbers):
        """An int or a list of ints, as it is or as a tensor."""
        return self.pick(repr(numbers), repr(numbers), f"tf.constant({numbers}, tf.{self.choice(INDICES)})")

    def ragged(self, dtype=EVERY, rows=None, inner=()):
        dtype = dtype if isinstance(dtype, str) else self.choice(dtype)
        lengths = [self.randint(0, 3) for _ in range(self.randint(0, 3) if rows is None else rows)]
        values = self.tensor([sum(lengths), *inner], dtype)
        return f"tf.RaggedTensor.from_row_lengths({values}, np.int64({lengths}))"

    def sparse(self, shape=None, dtype=EVERY):
        shape = self.shape(1) if shape is None else shape
        places = sorted(self.sample(range(math.prod(shape)), self.randint(0, math.prod(shape))))
        indices = [place // math.prod(shape[i + 1 :]) % size for place in places for i, size in enumerate(shape)]
        coordinates = self.constant(indices, "int64", [len(places), len(shape)])
        return f"tf.SparseTensor({coordinates}, {self.tensor([len(places)], dtype)}, {shape})"

    def dtype(self, names=EVERY):
        return f"tf.{self.choice(names)}"

    def keywords(self, **options):
        """Each keyword argument with probability one half, after a comma. Values are source text or literals."""
        return "".join(f", {name}={value}" for name, value in options.items() if self.random() < 0.5)
