"""Matrix products and tf.linalg."""

from inputs import EVERY, NUMBERS

INEXACT = ("float32", "float64", "complex64")
MULTIPLIABLE = ("int32", "int64", "uint16", *INEXACT)
ALIGNMENTS = ("'RIGHT_LEFT'", "'LEFT_RIGHT'", "'LEFT_LEFT'", "'RIGHT_RIGHT'")


def matrix(g, dtypes=EVERY):
    return g.value(g.shape(2, 4), dtypes)


def product(g, vector=False):
    batch, (rows, inner, columns), dtype = g.shape(0, 2), g.shape(3, 3), g.choice(MULTIPLIABLE)
    flag = g.pick("", ", transpose_a=True", ", adjoint_a=True")
    a = g.tensor(batch + ([inner, rows] if flag else [rows, inner]), dtype)
    return a, g.value([*g.broadcastable(batch), inner, *[columns] * (not vector)], dtype), flag


def tensordot(g):
    shared, dtype = g.shape(0, 2), g.choice(MULTIPLIABLE)
    count = len(shared)
    axes = g.pick(count, [list(range(-count, 0)), list(range(count))])
    return f"{g.tensor(g.shape(0, 2) + shared, dtype)}, {g.tensor(shared + g.shape(0, 2), dtype)}, {axes}"


def einsum(g):
    equation = g.pick("ij,jk->ik", "ij,jk", "ii", "ij->ji", "bij,bj->bi", "i,j->ij", "ij,ij->", "ij,jk,kb->ib")
    sizes, dtype = dict(zip("bijk", g.shape(4, 4))), g.choice(("int32", *INEXACT))
    terms = equation.partition("->")[0].split(",")
    return ", ".join([repr(equation), *(g.tensor([sizes[axis] for axis in term], dtype) for term in terms)])


def band(g):
    low = g.randint(-2, 1)
    return f"k={g.pick(0, low, (low, low + 1), (low, low + 2))}, align={g.choice(ALIGNMENTS)}"


def set_diag(g):
    shape, dtype, k = g.shape(2, 3), g.choice(NUMBERS), band(g)
    return f"{g.tensor(shape, dtype)}, tf.linalg.diag_part({g.tensor(shape, dtype)}, {k}), {k}"


def system(sides=1, definite=False, options=lambda g: ""):
    """A well-conditioned square matrix, and with two `sides` a right-hand one."""

    def generate(g):
        batch, size, dtype = g.shape(0, 1), g.randint(1, 4), g.choice(INEXACT)
        a = f"({g.tensor([*batch, size, size], dtype)} / 16 + 2 * tf.eye({size}, dtype=tf.{dtype}))"
        a = f"tf.matmul({a}, {a}, adjoint_b=True)" if definite else a
        return ", ".join([a, g.tensor([*batch, size, 2], dtype)][:sides]) + options(g)

    return generate


def unsigned(name, generate):
    """The signs of singular vectors and eigenvectors are arbitrary."""
    return lambda g: f"=[abs(part) for part in tf.linalg.{name}({generate(g)})]"


def cross(g):
    shape, dtype = [*g.shape(0, 2), 3], g.pick("int32", "uint8", "float32")
    return f"{g.tensor(shape, dtype)}, {g.value(shape, dtype)}"


TABLE = {
    "matmul": lambda g: "{}, {}{}".format(*product(g)),
    "x @ y": lambda g: "={} @ {}".format(*product(g)[:2]),
    "linalg.matvec": lambda g: "{}, {}{}".format(*product(g, vector=True)),
    "tensordot": tensordot,
    "einsum": einsum,
    "linalg.diag": lambda g: f"{g.value(g.shape(1), NUMBERS)}, {band(g)}{g.keywords(num_rows=5, padding_value=7)}",
    "linalg.diag_part": lambda g: f"{matrix(g, NUMBERS)}, {band(g)}{g.keywords(padding_value=7)}",
    "linalg.set_diag": set_diag,
    "linalg.tensor_diag": lambda g: g.value(g.shape(0, 2), MULTIPLIABLE),
    "linalg.tensor_diag_part": lambda g: g.value(g.shape(0, 2) * 2, MULTIPLIABLE),
    "linalg.band_part": lambda g: f"{matrix(g)}, {g.randint(-1, 2)}, {g.randint(-1, 2)}",
    "linalg.trace": lambda g: matrix(g, MULTIPLIABLE),
    "linalg.matrix_transpose": lambda g: matrix(g) + g.keywords(conjugate=True),
    "linalg.adjoint": matrix,
    "linalg.cross": cross,
    **{f"linalg.{name}": system() for name in ("det", "slogdet", "expm", "pinv", "matrix_rank")},
    **{f"linalg.{name}": system(definite=True) for name in ("logdet", "cholesky", "eigvalsh")},
    "linalg.inv": system(options=lambda g: g.keywords(adjoint=True)),
    "linalg.solve": system(2, options=lambda g: g.keywords(adjoint=True)),
    "linalg.triangular_solve": system(2, options=lambda g: g.keywords(lower=False, adjoint=True)),
    "linalg.cholesky_solve": system(2),
    "linalg.lstsq": system(2, options=lambda g: g.keywords(l2_regularizer=0.5, fast=False)),
    "linalg.qr": unsigned("qr", system(options=lambda g: g.keywords(full_matrices=True))),
    "linalg.svd": unsigned("svd", system()),
    "linalg.eigh": unsigned("eigh", system(definite=True)),
}
TOLERANCE = {"linalg.svd": 1e-3, "linalg.eigh": 1e-3, "einsum": 1e-4}
