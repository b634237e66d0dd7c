"""Looking at examples in a notebook. Matplotlib and pandas are imported when they are needed."""

from __future__ import annotations

import base64
import functools
import html
import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from torchtfdata._ops.io.pictures import encode_png
from torchtfdata._values import nest
from torchtfdata.data.dataset import Dataset
from torchtfdata.tfds.arrays import as_numpy
from torchtfdata.tfds.features import ClassLabel, Image, Sequence
from torchtfdata.tfds.info import DatasetInfo


def _examples(ds: Iterable[Any], info: DatasetInfo | None) -> Iterator[Any]:
    """With NumPy values; and as dicts again, if they were read `as_supervised`."""
    keys = info and info.supervised_keys
    for example in as_numpy(ds) if isinstance(ds, Dataset) else ds:
        named = keys and isinstance(example, tuple) and len(example) == len(keys)
        yield dict(zip(nest.flatten(keys), nest.flatten(example))) if named else example


def _only_key(info: DatasetInfo, kind: type, given: str | None) -> str | None:
    keys = [key for key, feature in info.features.items() if isinstance(feature, kind)]
    if given is not None and given not in keys:
        raise ValueError(f"{given!r} is not among the features of the class {kind.__name__}, which are {keys}")
    return given or (keys[0] if len(keys) == 1 else None)


def _label_text(feature: ClassLabel, number: Any) -> str:
    return f"{feature.int2str(number)} ({number})" if number >= 0 else f"no label ({number})"


def show_examples(
    ds: Any,
    ds_info: Any,
    is_batched: bool = False,
    *,
    rows: int = 3,
    cols: int = 3,
    plot_scale: float = 3.0,
    image_key: str | None = None,
    label_key: str | None = None,
) -> Any:
    """Plots the first pictures with their labels, and returns the Matplotlib figure."""
    import matplotlib.pyplot as plt

    if isinstance(ds, DatasetInfo):  # The order of older tutorials.
        ds, ds_info = ds_info, ds
    image_key, label_key = _only_key(ds_info, Image, image_key), _only_key(ds_info, ClassLabel, label_key)
    if image_key is None:
        raise ValueError(f"{ds_info.name} does not have exactly one picture in an example: name one with image_key")
    pairs = ((each[image_key], each.get(label_key)) for each in _examples(ds, ds_info))
    if is_batched:
        pairs = (
            pair for images, labels in pairs for pair in zip(images, [None] * len(images) if labels is None else labels)
        )
    shown = [(np.asarray(image), label) for image, label in itertools.islice(pairs, rows * cols)]
    if any(image.ndim != 3 for image, _ in shown):
        raise ValueError(
            f"a picture has 3 axes, but {image_key!r} has {shown[0][0].ndim}. For batches, pass is_batched."
        )
    figure = plt.figure(figsize=(plot_scale * cols, plot_scale * rows), layout="tight")
    for place, (image, label) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, cols, place, xticks=[], yticks=[])
        axes.imshow(image, cmap="gray")
        if label is not None:
            axes.set_xlabel(_label_text(ds_info.features[label_key], int(label)), parse_math=False)
    plt.show()
    return figure


def _cells(value: Any, feature: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any, Any]]:
    """Each leaf's column, its value, and its feature if that is known."""
    while isinstance(feature, Sequence):
        feature = feature.feature
    if not isinstance(value, (dict, tuple)):
        yield "/".join(path), value, feature
        return
    for key, part in sorted(value.items()) if isinstance(value, dict) else enumerate(value):
        yield from _cells(part, feature.get(key) if isinstance(feature, Mapping) else None, (*path, str(key)))


def _as_html(feature: Any, value: Any) -> str:
    if isinstance(feature, Image) and np.ndim(value) == 3 and value.dtype == np.uint8:
        return f'<img src="data:image/png;base64,{base64.b64encode(encode_png(value)).decode()}">'
    if isinstance(feature, ClassLabel) and isinstance(value, np.integer):
        value = _label_text(feature, value)
    return html.escape(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def as_dataframe(ds: Dataset, ds_info: DatasetInfo | None = None) -> Any:
    """A pandas frame with a row for each element and a column for each leaf, such as "objects/label".

    All of `ds` is read into memory, so `take` some first. With `ds_info`, a notebook shows pictures and labels' names.
    """
    import pandas as pd

    rows = [list(_cells(example, ds_info and ds_info.features)) for example in _examples(ds, ds_info)]
    frame = pd.DataFrame([{name: value for name, value, _ in row} for row in rows])
    if ds_info is not None and rows:
        formatters = {name: functools.partial(_as_html, feature) for name, _, feature in rows[0]}
        vars(frame)["_repr_html_"] = functools.partial(_frame_as_html, frame, formatters)
    return frame


def _frame_as_html(frame: Any, formatters: dict[str, Any]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"

    plain = functools.partial(_as_html, None)
    columns = [map(plain, frame.index), *(map(formatters.get(name, plain), frame[name].to_numpy()) for name in frame)]
    body = (line("td", row) for row in zip(*columns))
    return f'<table class="dataframe">{line("th", map(plain, ["", *frame]))}{"".join(body)}</table>'


def display_progress_bar(enable: bool) -> None:
    """No effect: the bars are those of downloading and preparing."""


def enable_progress_bar() -> None:
    """No effect: the bars are those of downloading and preparing."""


def disable_progress_bar() -> None:
    """No effect: the bars are those of downloading and preparing."""
