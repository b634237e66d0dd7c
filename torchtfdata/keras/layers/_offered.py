"""The layers, for both of the namespaces that hold them."""

from torchtfdata.keras.layers.base import Layer
from torchtfdata.keras.layers.categories import CategoryEncoding, Discretization, HashedCrossing, Hashing
from torchtfdata.keras.layers.colour import (
    AutoContrast,
    RandomBrightness,
    RandomColorDegeneration,
    RandomColorJitter,
    RandomContrast,
    RandomGrayscale,
    RandomHue,
    RandomInvert,
    RandomPosterization,
    RandomSaturation,
    Solarization,
)
from torchtfdata.keras.layers.containers import Identity, Input, InputLayer, Lambda, Pipeline
from torchtfdata.keras.layers.filters import RandomEmboss, RandomGaussianBlur, RandomSharpness
from torchtfdata.keras.layers.geometry import RandomFlip, RandomRotation, RandomShear, RandomTranslation, RandomZoom
from torchtfdata.keras.layers.lookup import IntegerLookup, StringLookup
from torchtfdata.keras.layers.noise import GaussianNoise, RandomErasing
from torchtfdata.keras.layers.scaling import Normalization, Rescaling
from torchtfdata.keras.layers.sizing import CenterCrop, RandomCrop, RandomHeight, RandomWidth, Resizing
from torchtfdata.keras.layers.text import TextVectorization

__all__ = [
    "AutoContrast", "CategoryEncoding", "CenterCrop", "Discretization", "GaussianNoise", "HashedCrossing", "Hashing",
    "Identity", "Input", "InputLayer", "IntegerLookup", "Lambda", "Layer", "Normalization", "Pipeline",
    "RandomBrightness", "RandomColorDegeneration", "RandomColorJitter", "RandomContrast", "RandomCrop", "RandomEmboss",
    "RandomErasing", "RandomFlip", "RandomGaussianBlur", "RandomGrayscale", "RandomHeight", "RandomHue", "RandomInvert",
    "RandomPosterization", "RandomRotation", "RandomSaturation", "RandomSharpness", "RandomShear", "RandomTranslation",
    "RandomWidth", "RandomZoom", "Rescaling", "Resizing", "Solarization", "StringLookup", "TextVectorization",
]  # fmt: skip
