"""`ImageFolder`."""

from __future__ import annotations

import functools
import os
import random
from typing import Any

import torch

from torchtfdata._formats.filesystems import files
from torchtfdata._ops.io.whole_files import read_file
from torchtfdata.data.dataset import Dataset
from torchtfdata.tfds.builders import DatasetBuilder, share_of_pipeline
from torchtfdata.tfds.connectors import Decoding, FeatureConnector
from torchtfdata.tfds.features import ClassLabel, FeaturesDict, Image, Text
from torchtfdata.tfds.finding import subfolders
from torchtfdata.tfds.folders import DatasetNotFoundError, as_folder
from torchtfdata.tfds.info import DatasetInfo
from torchtfdata.tfds.read_config import ReadConfig

_ENDINGS = (".jpg", ".jpeg", ".png")


def _pictures_in(folder: str) -> list[str]:
    names = (name for name, is_folder in files.list_folder(folder).items() if not is_folder and name[0] != ".")
    return sorted(name for name in names if name.lower().endswith(_ENDINGS))


def decode_file(decoding: Decoding, path: Any, label: Any) -> Any:
    return decoding({"image": read_file(path), "image/filename": path, "label": label})


class ImageFolder(DatasetBuilder):
    """The JPEG and PNG files ROOT/SPLIT/LABEL/*, as "image", "label" and "image/filename", in TFDS's mixed order.

    Labels are numbered in the order of their names, over all splits. Hidden files and folders are left out.
    """

    def __init__(self, root_dir: Any, *, shape: Any = None, dtype: Any = None) -> None:
        root = as_folder(root_dir)
        homes = [(split, label) for split in subfolders(root) for label in subfolders(f"{root}/{split}")]
        if not homes:
            raise DatasetNotFoundError(f"{root} has no folders SPLIT/LABEL, such as train/cat, to hold the pictures")
        labels = ClassLabel(names=sorted({label for _, label in homes}))
        self._examples: dict[str, list[tuple[str, int]]] = {split: [] for split, _ in homes}
        shown = os.path.expanduser(files.as_path(root_dir)).rstrip("/")  # "image/filename" starts as it was given.
        for split, label in homes:
            names = _pictures_in(f"{root}/{split}/{label}")
            self._examples[split] += [(f"{shown}/{split}/{label}/{name}", labels.str2int(label)) for name in names]
        for split, examples in self._examples.items():
            random.Random(split).shuffle(examples)
        fields = {
            "name": "image_folder",
            "version": "1.0.0",
            "supervised_keys": {"input": "image", "output": "label"},
            "splits": [{"name": split, "shard_lengths": [len(each)]} for split, each in self._examples.items()],
        }
        features = FeaturesDict({"image": Image(shape=shape, dtype=dtype), "image/filename": Text(), "label": labels})
        super().__init__(DatasetInfo.described(root, fields, features))

    def _record_decoding(self, features: FeatureConnector, decoders: Any) -> Any:
        return functools.partial(decode_file, features._decoding(decoders, 0))

    def _records(self, split: Any, config: ReadConfig, shuffle_files: bool) -> Dataset:
        if split not in self._examples:
            raise ValueError(f"an ImageFolder gives whole splits, here {list(self._examples)}, but got {split!r}")
        if config.add_tfds_id or config.experimental_interleave_sort_fn:
            raise NotImplementedError("an ImageFolder has no record files, so no ids and no interleaving")
        if not (examples := self._examples[split]):
            raise ValueError(f"the split {split!r} holds no pictures")
        paths, labels = zip(*examples[share_of_pipeline(config.input_context, len(examples))])
        pairs = Dataset.from_tensor_slices((list(paths), torch.tensor(labels)))
        if shuffle_files:
            pairs = pairs.shuffle(len(pairs), config.shuffle_seed, config.shuffle_reshuffle_each_iteration)
        return pairs.repeat() if config.repeat_filenames else pairs
