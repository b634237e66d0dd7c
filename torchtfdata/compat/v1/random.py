"""`tf.compat.v1.random`."""

from torchtfdata import random as _current
from torchtfdata.compat.spelling import respelled
from torchtfdata.compat.v1._graph.graphs import set_random_seed
from torchtfdata.random import *  # noqa: F403

__all__ = ["multinomial", "set_random_seed", "stateless_multinomial"]
__all__ += _current.__all__

multinomial = respelled(_current.categorical, "logits num_samples seed name output_dtype", output_dtype="dtype")
poisson = respelled(_current.poisson, "lam shape dtype seed name")
stateless_multinomial = respelled(
    _current.stateless_categorical, "logits num_samples seed output_dtype name", output_dtype="dtype"
)
