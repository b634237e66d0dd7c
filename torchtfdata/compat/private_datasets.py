"""What libraries such as RLDS build datasets of their own with. A dataset stands for its own "variant tensor"."""

from __future__ import annotations

from typing import Any, ClassVar

from torchtfdata._names.descriptions import Related
from torchtfdata.data import Dataset


class UnaryDataset(Dataset, metaclass=Related):
    """The base of a class that gives the elements of `variant_tensor`, which it has made from one input."""

    _uncertain, _path = (Dataset,), "python.data.ops.dataset_ops.UnaryDataset"
    _flat_structure: ClassVar[dict[str, Any]] = {}  # Only TensorFlow's kernels need to be told the types.

    def __init__(self, input_dataset: Dataset, variant_tensor: Dataset) -> None:
        super().__init__(variant_tensor._stage)


def sliding_window_dataset(
    input_dataset: Dataset,
    window_size: Any,
    window_shift: Any,
    window_stride: Any,
    output_types: Any = None,
    output_shapes: Any = None,
    drop_remainder: bool = True,
    name: str | None = None,
) -> Dataset:
    """Each window as one batch."""
    is_unpacked = type(input_dataset.element_spec) is tuple
    windows = input_dataset.window(window_size, window_shift, window_stride, drop_remainder)
    return windows.flat_map(lambda *parts: Dataset.zip(parts if is_unpacked else parts[0]).batch(window_size))
