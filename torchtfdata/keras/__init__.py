"""The part of `tf.keras` that input pipelines use."""

from torchtfdata.keras import applications, backend, config, layers, models, ops, preprocessing, random, utils
from torchtfdata.keras.layers.base import Layer
from torchtfdata.keras.layers.containers import Input, Sequential

__all__ = [
    "Input", "Layer", "Sequential", "applications", "backend", "config", "layers", "models", "ops", "preprocessing",
    "random", "utils",
]  # fmt: skip
