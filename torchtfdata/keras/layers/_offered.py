"""The layers, for both of the namespaces that hold them."""

from torchtfdata.keras.layers.base import Layer
from torchtfdata.keras.layers.boxes import MaxNumBoundingBoxes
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
from torchtfdata.keras.layers.geometry import (
    RandomElasticTransform,
    RandomFlip,
    RandomPerspective,
    RandomRotation,
    RandomShear,
    RandomTranslation,
    RandomZoom,
)
from torchtfdata.keras.layers.histograms import ContrastLimitedAdaptiveHistogramEqualization, Equalization
from torchtfdata.keras.layers.lookup import IntegerLookup, StringLookup
from torchtfdata.keras.layers.mixing import CutMix, MixUp, Mosaic
from torchtfdata.keras.layers.noise import GaussianNoise, RandomErasing
from torchtfdata.keras.layers.policies import AugMix, RandAugment
from torchtfdata.keras.layers.scaling import Normalization, Rescaling
from torchtfdata.keras.layers.sizing import CenterCrop, RandomCrop, RandomHeight, RandomWidth, Resizing
from torchtfdata.keras.layers.sound import MelSpectrogram, STFTSpectrogram
from torchtfdata.keras.layers.text import TextVectorization

__all__ = [
    "AugMix", "AutoContrast", "CategoryEncoding", "CenterCrop", "ContrastLimitedAdaptiveHistogramEqualization",
    "CutMix", "Discretization", "Equalization", "GaussianNoise", "HashedCrossing", "Hashing", "Identity", "Input",
    "InputLayer", "IntegerLookup", "Lambda", "Layer", "MaxNumBoundingBoxes", "MelSpectrogram", "MixUp", "Mosaic",
    "Normalization", "Pipeline", "RandAugment", "RandomBrightness", "RandomColorDegeneration", "RandomColorJitter",
    "RandomContrast", "RandomCrop", "RandomElasticTransform", "RandomEmboss", "RandomErasing", "RandomFlip",
    "RandomGaussianBlur", "RandomGrayscale", "RandomHeight", "RandomHue", "RandomInvert", "RandomPerspective",
    "RandomPosterization", "RandomRotation", "RandomSaturation", "RandomSharpness", "RandomShear", "RandomTranslation",
    "RandomWidth", "RandomZoom", "Rescaling", "Resizing", "STFTSpectrogram", "Solarization", "StringLookup",
    "TextVectorization",
]  # fmt: skip
