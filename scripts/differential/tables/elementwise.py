"""Elementwise functions of tf.math, tf.nn and tf.bitwise, and Python's operators."""

from inputs import COMPLEX, EVERY, FLOATS, INTEGERS, NUMBERS, REALS

PRECISE = ("float32", "float64")
OPERANDS = ("2", "-3", "0", "2.0", "0.1", "300", "2**40", "True", "[1, 2]", "[0.5, 2.5]", "np.float64(1.5)",
            "np.int64(2)", "np.uint8(2)", "np.float32([1.5, 2])", "np.int64([1, 3])")  # fmt: skip


def kind(g, usual):
    return g.choice(EVERY if g.rarely() else usual)


def one(usual, special=True, arguments=lambda g: ""):
    def generate(g):
        dtype = kind(g, usual)
        other = g.pick(g.ragged(dtype), g.sparse(dtype=dtype))
        return (other if g.rarely() else g.value(dtype=dtype, special=special and g.random() < 0.5)) + arguments(g)

    return generate


def pair(g, usual, special=True):
    """Two operands, the first of them a tensor."""
    shape, dtype, special = g.shape(), kind(g, usual), special and g.random() < 0.5
    # TensorFlow turns every negative number into the same uint64, and divides complex numbers by zero unevenly.
    if g.random() < 0.3 and dtype not in ("uint64", *COMPLEX):
        if g.rarely() and dtype in REALS:
            return g.ragged(dtype), "2"
        return g.tensor(g.pick([], [2]), dtype), g.choice(OPERANDS)
    return g.tensor(shape, dtype, special), g.value(g.broadcastable(shape), kind(g, [dtype]), special)


def two(usual, special=True):
    return lambda g: ", ".join(g.sample(pair(g, usual, special), 2))


def operator(sign, usual):
    return lambda g: "=(" + f") {sign} (".join(g.sample(pair(g, usual), 2)) + ")"


def several(g):
    shape, dtype = g.shape(), kind(g, NUMBERS)
    return f"[{', '.join(g.tensor(shape, dtype) for _ in range(g.randint(1, 3)))}]"


def limits(g):
    shape, dtype = g.shape(), kind(g, REALS)
    low, high = (g.pick(g.randint(0, 5), g.value(g.broadcastable(shape), dtype)) for _ in range(2))
    return f"{g.value(shape, dtype, special=True)}, {low}, {high}"


def each(prefix, names, generate):
    return {prefix + name: generate for name in names.split()}


TABLE = {
    **each("math.", "abs negative sign square round conj real imag", one(NUMBERS)),
    **each("math.", "sqrt rsqrt reciprocal reciprocal_no_nan exp expm1 log log1p floor ceil rint angle", one(FLOATS)),
    **each("math.", "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", one(FLOATS)),
    **each("math.", "sigmoid log_sigmoid softplus softsign is_nan is_inf is_finite", one(FLOATS)),
    **each("math.", "erf erfc erfinv erfcinv ndtri lgamma digamma lbeta", one(PRECISE, special=False)),
    **each("math.", "bessel_i0 bessel_i0e bessel_i1 bessel_i1e", one(PRECISE, special=False)),
    **each("math.", "add subtract multiply divide truediv equal not_equal squared_difference", two(NUMBERS)),
    **each("math.", "floordiv floormod pow less less_equal greater greater_equal maximum minimum", two(REALS)),
    **each("math.", "divide_no_nan multiply_no_nan xdivy xlogy xlog1py atan2 nextafter", two(PRECISE)),
    **each("math.", "igamma igammac zeta polygamma", two(PRECISE, special=False)),
    **each("math.", "logical_and logical_or logical_xor", two(["bool"])),
    **each("math.", "add_n accumulate_n", several),
    **each("", "truncatediv truncatemod", two(REALS, special=False)),
    **each("", "realdiv complex", two(PRECISE)),
    **each("bitwise.", "bitwise_and bitwise_or bitwise_xor left_shift right_shift", two(INTEGERS)),
    **each("nn.", "relu relu6", one(REALS)),
    **each("nn.", "elu selu", one(FLOATS)),
    "nn.leaky_relu": one(REALS, arguments=lambda g: g.keywords(alpha=g.pick(0.01, 1.5))),
    "nn.gelu": one(PRECISE, False, lambda g: g.keywords(approximate=True)),
    "nn.silu": one(PRECISE, arguments=lambda g: g.keywords(beta=1.5)),
    "nn.crelu": one(FLOATS, arguments=lambda g: g.keywords(axis=0)),
    "bitwise.invert": one(INTEGERS),
    "math.logical_not": one(["bool"]),
    "clip_by_value": limits,
    "scalar_mul": lambda g: f"{g.pick(2, 0.5, [2])}, {g.tensor(dtype=NUMBERS)}",
    "math.polyval": lambda g: f"{[g.entry('float32') for _ in range(g.randint(0, 3))]}, {g.value(dtype='float32')}",
    **{f"x {sign} y": operator(sign, EVERY) for sign in ("+", "-", "*", "==", "!=")},
    **{f"x {sign} y": operator(sign, REALS) for sign in ("/", "//", "%", "**", "<", "<=", ">", ">=")},
    **{f"x {sign} y": operator(sign, (*INTEGERS, "bool", "bool")) for sign in "&|^"},
    **{f"{sign}x": lambda g, sign=sign: f"={sign}({g.tensor(special=True)})" for sign in ("-", "~", "abs")},
}
# TensorFlow rounds the constants of gelu to float32.
TOLERANCE = each("math.", "igamma igammac zeta polygamma lbeta digamma", 1e-4) | {"nn.gelu": 1e-6}
