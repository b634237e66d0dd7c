"""Datasets of the pictures, texts or sounds in a folder that has a subfolder for each class."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from torchtfdata import audio, debugging, image, io, strings
from torchtfdata._ops import arrays as ops
from torchtfdata._values import dtypes
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.redacting import redacted
from torchtfdata.data import AUTOTUNE, Dataset
from torchtfdata.keras._arguments import channel_order, one_of
from torchtfdata.keras.layers.sizing import RESIZE_METHODS, smart_resize

_PICTURE_ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png")
_CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}


def image_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    color_mode: str = "rgb",
    batch_size: int | None = 32,
    image_size: Any = (256, 256),
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    interpolation: str = "bilinear",
    follow_links: bool = False,
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    data_format: str | None = None,
    format: str = "tf",
    verbose: bool = True,
) -> Any:
    """Batches of (pictures on the scale 0 to 255, labels), with the attributes `class_names` and `file_paths`.

    Classes are numbered in the order of their folders' names. A `seed` gives the same training and
    validation files as in Keras; `subset="both"` returns a list of the two datasets.
    """
    size = (image_size, image_size) if isinstance(image_size, int) else tuple(image_size)
    if len(size) != 2:
        raise ValueError(f"image_size must be a height and a width, but got {image_size!r}")
    if crop_to_aspect_ratio and pad_to_aspect_ratio:
        raise ValueError("choose one of crop_to_aspect_ratio and pad_to_aspect_ratio")
    channels = _CHANNELS[one_of("color_mode", color_mode, tuple(_CHANNELS))]
    method = one_of("interpolation", interpolation.lower(), RESIZE_METHODS)
    channels_first = channel_order(data_format) == "channels_first"

    def load(path: Any) -> Any:
        picture = io.decode_image(io.read_file(path), channels=channels, expand_animations=False)
        if pad_to_aspect_ratio:
            picture = image.resize_with_pad(picture, *size, method)
        else:
            picture = (smart_resize if crop_to_aspect_ratio else image.resize)(picture, size, method)
        picture = ops.ensure_shape(picture, (*size, channels))
        return ops.transpose(picture, (2, 0, 1)) if channels_first else picture

    folder = _Folder(directory, _PICTURE_ENDINGS, labels, label_mode, class_names, follow_links, verbose)
    return folder.datasets(load, batch_size, shuffle, seed, validation_split, subset, format)


def text_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    max_length: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    format: str = "tf",
    verbose: bool = True,
) -> Any:
    """Like `image_dataset_from_directory`, for the first `max_length` bytes of each `.txt` file."""

    def load(path: Any) -> Any:
        text = io.read_file(path)
        return text if max_length is None else strings.substr(text, 0, max_length)

    folder = _Folder(directory, (".txt",), labels, label_mode, class_names, follow_links, verbose)
    return folder.datasets(load, batch_size, shuffle, seed, validation_split, subset, format)


def audio_dataset_from_directory(
    directory: Any,
    labels: Any = "inferred",
    label_mode: str | None = "int",
    class_names: Sequence[str] | None = None,
    batch_size: int | None = 32,
    sampling_rate: int | None = None,
    output_sequence_length: int | None = None,
    ragged: bool = False,
    shuffle: bool = True,
    seed: int | None = None,
    validation_split: float | None = None,
    subset: str | None = None,
    follow_links: bool = False,
    format: str = "tf",
    verbose: bool = True,
) -> Any:
    """Like `image_dataset_from_directory`, for `.wav` files, as float32 of shape [samples, channels].

    Sounds are cut or padded to `output_sequence_length`, or else `ragged`, or padded to a batch's longest.
    None is resampled: a file that does not have the `sampling_rate` raises an error.
    """
    if ragged and output_sequence_length is not None:
        raise ValueError("choose one of ragged and output_sequence_length")
    if sampling_rate is not None and not (isinstance(sampling_rate, int) and sampling_rate > 0):
        raise ValueError(f"sampling_rate must be a positive integer, but got {sampling_rate!r}")
    length = -1 if output_sequence_length is None else output_sequence_length

    def load(path: Any) -> Any:
        sound, rate = audio.decode_wav(io.read_file(path), desired_samples=length)
        if sampling_rate is not None:
            debugging.Assert(rate == sampling_rate, [f"resampling to {sampling_rate} Hz is not offered:", path, rate])
        return RaggedTensor.from_tensor(sound) if ragged else sound

    folder = _Folder(directory, (".wav",), labels, label_mode, class_names, follow_links, verbose)
    padded = output_sequence_length is None and not ragged
    found = folder.datasets(load, batch_size, shuffle, seed, validation_split, subset, format, padded)
    return tuple(found) if subset == "both" else found


class _Folder:
    """The files under a directory, in order, with their labels."""

    def __init__(
        self,
        directory: Any,
        endings: tuple[str, ...],
        labels: Any,
        label_mode: str | None,
        class_names: Sequence[str] | None,
        follow_links: bool,
        verbose: bool,
    ) -> None:
        one_of("label_mode", label_mode, ("int", "categorical", "binary", None))
        if not isinstance(labels, (list, tuple)) and labels not in ("inferred", None):
            raise ValueError(f"labels must be 'inferred', None or a list with one for each file, but got {labels!r}")
        labels = None if label_mode is None else labels
        if class_names is not None and labels != "inferred":
            raise ValueError("class_names needs labels='inferred' and a label_mode")
        self.directory, self.endings, self.verbose = os.fspath(directory), endings, verbose
        if not io.gfile.isdir(self.directory):
            raise FileNotFoundError(redacted(f"there is no folder {self.directory}"))
        self.label_mode = None if labels is None else label_mode
        if labels == "inferred":
            self.class_names = self._classes(class_names)
            by_class = [self._files(os.path.join(self.directory, name), follow_links) for name in self.class_names]
            self.paths = [path for paths in by_class for path in paths]
            labels = [number for number, paths in enumerate(by_class) for _ in paths]
        else:
            self.paths = self._files(self.directory, follow_links)
            self.class_names = None if labels is None else [str(label) for label in sorted(set(labels))]
        if labels is not None and len(labels) != len(self.paths):
            raise ValueError(f"there are {len(labels)} labels, but {len(self.paths)} files in {self.directory}")
        if self.label_mode == "binary" and len(self.class_names) != 2:
            raise ValueError(f"label_mode='binary' needs two classes, but there are these: {self.class_names}")
        self.labels = labels

    def _classes(self, chosen: Sequence[str] | None) -> Any:
        names = sorted(name.rstrip("/") for name in io.gfile.listdir(self.directory) if not name.startswith("."))
        found = [name for name in names if io.gfile.isdir(os.path.join(self.directory, name))]
        if chosen is not None and not set(chosen) <= set(found):
            raise ValueError(f"class_names must be among the subfolders {found}, but got {chosen}")
        return found if chosen is None else chosen

    def _files(self, top: str, follow_links: bool) -> list[str]:
        # Only a local folder has links.
        walk = io.gfile.walk(top) if "://" in top else os.walk(top, followlinks=follow_links)
        return [
            os.path.join(root, name)
            for root, _, names in sorted(walk)
            for name in sorted(names)
            if name.lower().endswith(self.endings)
        ]

    def datasets(
        self,
        load: Callable[[Any], Any],
        batch_size: int | None,
        shuffle: bool,
        seed: int | None,
        validation_split: float | None,
        subset: str | None,
        format: str,
        padded: bool = False,
    ) -> Any:
        one_of("format", format, ("tf",))
        one_of("subset", subset, ("training", "validation", "both", None))
        if bool(validation_split) != bool(subset) or not 0 <= (validation_split or 0) < 1:
            raise ValueError("give a validation_split between 0 and 1 together with a subset, or neither")
        if subset and shuffle and seed is None:
            raise ValueError("a shuffled validation_split needs a seed, or the subsets would overlap")
        order = np.arange(len(self.paths))
        if shuffle and seed is not None:
            np.random.RandomState(seed).shuffle(order)  # As Keras does, so that a split holds the same files.
        cut = len(order) - int((validation_split or 0) * len(order))
        if self.verbose:
            classes = "" if self.labels is None else f" belonging to {len(self.class_names)} classes"
            print(f"Found {len(order)} files{classes}.", file=sys.stderr)
        make = functools.partial(self._dataset, load, batch_size, padded, seed)
        if subset == "both":
            return [make(order[:cut], shuffle), make(order[cut:], False)]
        return make(order[cut:] if subset == "validation" else order[:cut], shuffle)

    def _dataset(
        self,
        load: Callable[[Any], Any],
        batch_size: int | None,
        padded: bool,
        seed: int | None,
        chosen: np.ndarray,
        shuffle: bool,
    ) -> Any:
        paths = [self.paths[number] for number in chosen]
        if not paths:
            raise ValueError(
                f"found no {' or '.join(self.endings)} files for this subset in {self.directory}; "
                "with labels='inferred' they must lie in subfolders"
            )
        label_mode, classes = self.label_mode, len(self.class_names or ())

        def load_pair(path: Any, label: Any) -> tuple[Any, Any]:
            if label_mode == "binary":
                label = ops.expand_dims(ops.cast(label, dtypes.float32), -1)
            return load(path), ops.one_hot(label, classes) if label_mode == "categorical" else label

        rows = (paths, [self.labels[number] for number in chosen]) if label_mode else paths
        ds: Any = Dataset.from_tensor_slices(rows)
        if shuffle:  # The buffer holds only positions, so it can span all the files.
            ds = ds.shuffle(len(paths), seed)
        ds = ds.map(load_pair if label_mode else load, num_parallel_calls=AUTOTUNE)
        if batch_size is not None:
            ds = ds.padded_batch(batch_size) if padded else ds.batch(batch_size)
        ds = ds.prefetch(AUTOTUNE)
        ds.class_names, ds.file_paths = self.class_names, paths
        return ds
