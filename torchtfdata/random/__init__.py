"""`tf.random`. The distributions are TensorFlow's; the streams of numbers are not."""

from torchtfdata._ops.random.candidates import log_uniform_candidate_sampler, uniform_candidate_sampler
from torchtfdata._ops.random.generator import (
    Algorithm,
    Generator,
    create_rng_state,
    get_global_generator,
    set_global_generator,
)
from torchtfdata._ops.random.stateful import categorical, gamma, normal, poisson, shuffle, truncated_normal, uniform
from torchtfdata._ops.random.stateless import (
    fold_in,
    split,
    stateless_binomial,
    stateless_categorical,
    stateless_gamma,
    stateless_normal,
    stateless_parameterized_truncated_normal,
    stateless_poisson,
    stateless_truncated_normal,
    stateless_uniform,
)
from torchtfdata._values.draws import set_seed
from torchtfdata.random import experimental

__all__ = [
    "Algorithm", "Generator", "categorical", "create_rng_state", "experimental", "fold_in", "gamma",
    "get_global_generator", "log_uniform_candidate_sampler", "normal", "poisson", "set_global_generator", "set_seed",
    "shuffle", "split", "stateless_binomial", "stateless_categorical", "stateless_gamma", "stateless_normal",
    "stateless_parameterized_truncated_normal", "stateless_poisson", "stateless_truncated_normal", "stateless_uniform",
    "truncated_normal", "uniform", "uniform_candidate_sampler",
]  # fmt: skip
