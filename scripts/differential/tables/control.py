"""Control flow, Python functions, assertions and nests."""

from inputs import EVERY, FLOATS, REALS

ADDABLE = ("int32", "int64", "float32", "float64")
NESTS = (
    "1", "[1, 2]", "(1, 2)", "(1, [2, 3])", "(1, (2, 3))", "{'b': 1, 'a': 2}", "{'a': 1, 'c': 2}",
    "{'a': (1,), 'b': 2}", "[]", "None", "'ab'", "[None, {}]", "__import__('collections').OrderedDict(b=1, a=2)",
    "__import__('collections').namedtuple('P', 'y x')(1, 2)", "[tf.ragged.constant([[1], []])]",
    "(tf.SparseTensor([[0]], [1], [2]), 2)",
)  # fmt: skip


def branch(g):
    return g.pick(f"lambda: {g.tensor()}", f"lambda: [{g.tensor()}]", f"lambda: ({g.tensor()}, 1)", "lambda: 2.5")


def predicate(g):
    return g.tensor([], "bool")


def cond(g):
    dtype = g.choice(EVERY)
    alike = f"lambda: ({g.tensor(dtype=dtype)}, 1), lambda: ({g.tensor(dtype=dtype)}, 2)"
    return f"{g.pick(predicate(g), predicate(g), True, 0)}, {g.pick(alike, f'{branch(g)}, {branch(g)}')}"


def case(g):
    pairs = ", ".join(f"({predicate(g)}, {branch(g)})" for _ in range(g.randint(1, 3)))
    return f"[{pairs}]{g.keywords(default=branch(g), exclusive=True, strict=True)}"


def switch_case(g):
    branches = [f"lambda: {g.tensor()}" for _ in range(g.randint(1, 3))]
    numbered = ", ".join(f"{number}: {text}" for number, text in reversed(list(enumerate(branches))))
    functions = g.pick(f"[{', '.join(branches)}]", f"{{{numbered}}}")
    return f"tf.constant({g.randint(-1, 3)}), {functions}{g.keywords(default=f'lambda: {g.tensor()}')}"


def while_loop(g):
    start, limit = g.pick("0", "tf.constant(0)"), g.randint(0, 4)
    opening, closing = g.pick("[]", "()")
    loop = g.pick(
        f"lambda i: i < {limit}, lambda i: {g.pick('i + 1', '[i + 1]', '(i + 1,)')}, {opening}{start},{closing}",
        f"lambda i, x: i < {limit}, lambda i, x: (i + 1, x + x), {opening}{start}, {g.tensor(dtype=ADDABLE)}{closing}",
        f"lambda i, d: i < {limit}, lambda i, d: [i + 1, {{'k': d['k'] * 2}}], {opening}{start}, {{'k': 1.5}}{closing}",
    )
    return loop + g.keywords(maximum_iterations=g.randint(0, 3))


def map_fn(g):
    shape, dtype = g.shape(1), g.choice(EVERY)
    elems = g.tensor(shape, dtype)
    pair = f"({elems}, {g.tensor(shape[:1], 'int32')})"
    return g.pick(
        f"lambda x: x, {elems}",
        f"lambda x: tf.stack([x, x]), {elems}",
        f"lambda x: tf.size(x), {elems}{g.keywords(fn_output_signature='tf.int32')}",
        f"lambda x: 1.5, {elems}, tf.float32",
        f"lambda x: x, {elems}, fn_output_signature=tf.TensorSpec({shape[1:]}, tf.{dtype})",
        f"lambda p: dict(a=p[0], b=p[1]), {pair}, dict(a=tf.{dtype}, b=tf.int32)",
        f"lambda x: x[::-1], {g.ragged(dtype)}",
        f"tf.size, {g.ragged(dtype)}, tf.int32",
        f"tf.range, {g.indices(shape[:1], 4, 'int32')}, fn_output_signature=tf.RaggedTensorSpec([None], tf.int32, 0)",
        f"lambda x: x, {g.sparse(g.shape(2), 'int32')}",
    )


def vectorized_map(g):
    shape = g.shape(1)
    pair = f"({g.tensor(shape, 'int32')}, {g.tensor([g.pick(1, shape[0])], 'int32')})"
    return g.pick(f"lambda x: (x + x, tf.size(x)), {g.tensor(shape, ADDABLE)}", f"lambda p: p[0] * p[1], {pair}")


def fold(g):
    shape, dtype = g.shape(1), g.choice(ADDABLE)
    elems, start = g.tensor(shape, dtype), g.tensor(shape[1:], dtype)
    return g.pick(
        f"lambda a, x: a * 2 - x, {elems}{g.keywords(initializer=start)}",
        f"lambda a, x: (a[1], a[0] + x), {elems}, ({start}, {start})",
        f"lambda a, p: a + p[0] * p[1], ({elems}, {elems}), {start}",
    )


def tensor_array(g):
    shape, dtype = g.shape(0, 2), g.choice((*ADDABLE, "string"))
    options = g.keywords(dynamic_size=True, infer_shape=False, element_shape=shape)
    writes = "".join(f".write({place}, {g.tensor(shape, dtype)})" for place in g.sample(range(3), g.randint(0, 3)))
    whole = g.tensor([2, *shape], dtype)
    filled = g.pick(writes, writes, f".unstack({whole})", f".scatter([1, 0], {whole})", f".split({whole}, [2, 0])")
    read = g.pick("stack()", "concat()", "size()", "read(1)", "gather([1, 0])")
    return f"=tf.TensorArray(tf.{dtype}, {g.randint(0, 3)}{options}){filled}.{read}"


def python_function(g):
    dtype = g.choice((*ADDABLE, "string", "bool", "uint8"))
    result = g.pick("x", "[x]", "(x, x)", "1", "1.5", "[1, 2]", "'é'", "True", "np.float64([1])", "np.int64(3)", "None")
    declared = g.pick(f"tf.{dtype}", f"[tf.{dtype}]", f"(tf.{dtype}, tf.{dtype})", "[]", g.dtype((*ADDABLE, "string")))
    return f"lambda x: {result}, [{g.value(dtype=dtype)}], {declared}"


def function(g):
    shape, dtype = g.shape(), g.choice((*ADDABLE, "string"))
    signature = g.keywords(input_signature=f"[tf.TensorSpec({[g.pick(size, None, 2) for size in shape]}, tf.{dtype})]")
    result = g.pick("x", "(x, 1)", "dict(a=x, b=None)", "[x, 'a', np.int64(1)]", "tf.is_tensor(x)")
    return f"=tf.function(lambda x: {result}{signature})({g.value(shape, dtype)})"


def variable(g):
    shape, dtype = g.shape(), g.choice(ADDABLE)
    change = g.pick("assign", "assign_add", "assign_sub")
    return f"=tf.Variable({g.value(shape, dtype)}).{change}({g.value(shape, dtype)}) * 2"


def passes(name, arguments):
    """TensorFlow's assertions return None or an operation, so compare only whether they raise."""
    return lambda g: f"=[tf.debugging.{name}({arguments(g)}), 0][1]"


def pair(g, dtypes=REALS):
    shape, dtype = g.shape(0, 1), g.choice(dtypes)
    first = g.tensor(shape, dtype)
    return f"{first}, {g.pick(first, g.tensor(g.broadcastable(shape), dtype))}"


def shapes(g):
    def one():
        shape = g.shape()
        symbols = [g.pick("'N'", "'M'", "None", "'.'", str(size), str(size)) for size in shape + [1] * g.rarely()]
        return f"({g.tensor(shape)}, [{', '.join(g.pick(symbols, ['...', *symbols[1:]]))}])"

    return f"[{one()}, {one()}]"


ASSERTIONS = {
    **{f"assert_{name}": pair for name in ("equal", "none_equal", "less", "less_equal", "greater", "greater_equal")},
    **{
        f"assert_{name}": lambda g: g.tensor(g.shape(0, 1), ADDABLE)
        for name in ("positive", "negative", "non_positive", "non_negative")
    },
    "assert_near": lambda g: pair(g, FLOATS[2:]) + g.keywords(rtol=0.5, atol=1.0),
    "assert_rank": lambda g: f"{g.value()}, {g.randint(0, 3)}",
    "assert_rank_at_least": lambda g: f"{g.value()}, {g.randint(0, 3)}",
    "assert_rank_in": lambda g: f"{g.value()}, {g.sample(range(4), 2)}",
    "assert_scalar": lambda g: g.value(),
    "assert_integer": lambda g: g.value(),
    "assert_type": lambda g: f"{g.value(dtype=ADDABLE)}, {g.dtype(ADDABLE)}",
    "assert_shapes": shapes,
    "assert_proper_iterable": lambda g: g.value(),
    "Assert": lambda g: f"{predicate(g)}, ['text', {g.tensor(dtype=ADDABLE)}]",
}

TABLE = {
    "cond": cond,
    "case": case,
    "switch_case": switch_case,
    "while_loop": while_loop,
    "map_fn": map_fn,
    "vectorized_map": vectorized_map,
    "scan": lambda g: fold(g) + g.keywords(reverse=True),
    "foldl": fold,
    "foldr": fold,
    "TensorArray": tensor_array,
    "py_function": python_function,
    "numpy_function": python_function,
    "function": function,
    "Variable": variable,
    **{f"debugging.{name}": passes(name, arguments) for name, arguments in ASSERTIONS.items()},
    "debugging.check_numerics": lambda g: f"{g.tensor(g.shape(0, 1), FLOATS, True)}, 'bad'",
    "debugging.assert_all_finite": lambda g: f"{g.tensor(g.shape(0, 1), FLOATS, True)}, 'bad'",
    "debugging.assert_same_float_dtype": lambda g: f"[{g.tensor(dtype=ADDABLE)}]" + g.keywords(dtype=g.dtype(ADDABLE)),
    "debugging.is_numeric_tensor": lambda g: g.value(),
    "nest.is_nested": lambda g: g.choice(NESTS),
    "nest.flatten": lambda g: g.choice(NESTS) + g.keywords(expand_composites=True),
    "nest.pack_sequence_as": lambda g: f"{g.choice(NESTS)}, {list(range(g.randint(0, 3)))}",
    "nest.assert_same_structure": lambda g: f"{g.choice(NESTS)}, {g.choice(NESTS)}" + g.keywords(check_types=False),
    "nest.map_structure": lambda g: (
        f"lambda *a: len(a), {g.choice(NESTS[:-2])}, {g.choice(NESTS[:-2])}" + g.keywords(check_types=False)
    ),
}
