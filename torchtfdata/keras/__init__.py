"""The part of `tf.keras` that input pipelines use."""

from torchtfdata.keras import applications, backend, layers, models, preprocessing, utils
from torchtfdata.keras.layers.base import Layer
from torchtfdata.keras.layers.containers import Input, Sequential

__all__ = ["Input", "Layer", "Sequential", "applications", "backend", "layers", "models", "preprocessing", "utils"]
