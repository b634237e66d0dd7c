"""`tf.random`. The streams differ by design, so these compare dtypes, shapes and errors; tests check distributions."""

from inputs import FLOATS, INDICES


def form(name, arguments):
    return lambda g: f"=tf.zeros_like(tf.random.{name}({arguments(g)}))"


def seed(g):
    return g.ints([g.randint(-3, 9) for _ in range(2 + g.rarely())])


def uniform(g):
    dtype = g.choice(FLOATS + INDICES)
    return g.keywords(minval=g.value([], dtype), maxval=g.pick(g.tensor([], dtype), 20)) + f", dtype=tf.{dtype}"


def normal(g):
    dtype = g.choice(FLOATS)
    return g.keywords(mean=g.tensor(g.pick([], [1]), dtype), stddev=2) + f", dtype=tf.{dtype}"


def positive(g, shape):
    return f"tf.fill({shape}, {g.pick(0.5, 3.0)})"


def gamma(g, shape):
    return f", {positive(g, shape)}{g.keywords(beta=positive(g, g.broadcastable(shape)))}"


def logits(g):
    return f"{g.tensor(g.shape(2 - g.rarely(), 2), FLOATS)}, {g.randint(0, 3)}"


def stateless(rest):
    def arguments(g):
        shape = g.shape()
        return f"{g.pick(f'np.int32({shape})', g.ints(shape))}, {seed(g)}{rest(g, shape[g.randint(0, len(shape)) :])}"

    return arguments


ARGUMENTS = {
    "uniform": lambda g: g.ints(g.shape()) + uniform(g),
    "normal": lambda g: g.ints(g.shape()) + normal(g),
    "truncated_normal": lambda g: g.ints(g.shape()) + normal(g),
    "gamma": lambda g: g.ints(g.shape()) + gamma(g, g.shape(0, 2)),
    "poisson": lambda g: f"{g.ints(g.shape())}, {positive(g, g.shape(0, 2))}{g.keywords(dtype=g.dtype(INDICES))}",
    "categorical": lambda g: logits(g) + g.keywords(dtype=g.dtype(INDICES)),
    "shuffle": lambda g: g.value(),
    "stateless_uniform": stateless(lambda g, _: uniform(g)),
    "stateless_normal": stateless(lambda g, _: normal(g)),
    "stateless_truncated_normal": stateless(lambda g, _: normal(g)),
    "stateless_parameterized_truncated_normal": stateless(lambda g, shape: f", {positive(g, shape)}"),
    "stateless_gamma": stateless(gamma),
    "stateless_poisson": stateless(lambda g, shape: f", {positive(g, shape)}{g.keywords(dtype='tf.float32')}"),
    "stateless_binomial": stateless(lambda g, shape: f", {positive(g, shape)}, 0.5"),
    "stateless_categorical": lambda g: f"{logits(g)}, {seed(g)}{g.keywords(dtype=g.dtype(INDICES))}",
    "split": lambda g: seed(g) + g.keywords(num=g.randint(0, 3)),
    "fold_in": lambda g: f"{seed(g)}, {g.ints(g.randint(0, 3))}",
    "experimental.stateless_shuffle": lambda g: f"{g.value()}, {seed(g)}",
    "experimental.index_shuffle": lambda g: f"{g.indices(g.shape(0, 1), 5)}, {seed(g)}, 4",
}


def generator(g):
    shape = g.shape()
    call = g.pick(
        f"uniform({shape}{uniform(g)})", f"normal({shape}{normal(g)})", f"truncated_normal({shape}{normal(g)})",
        f"binomial({shape}, 4.0, 0.5)", f"make_seeds({g.randint(1, 3)})", f"uniform_full_int({shape})", "state",
    )  # fmt: skip
    return f"=tf.zeros_like(tf.random.Generator.from_seed({g.randint(0, 9)}).{call})"


TABLE = {
    **{f"random.{name}": form(name, arguments) for name, arguments in ARGUMENTS.items()},
    "random.Generator": generator,
    "random.create_rng_state": lambda g: (
        f"{g.pick(5, -1, 2**70, [1, 2], [1, 2, 3, 4])}, {g.pick('philox', 'threefry')!r}"
    ),
}
