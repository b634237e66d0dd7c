"""Finding prepared folders, by path or by name."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable
from typing import Any

from torchtfdata.formats import files
from torchtfdata.tfds import folders
from torchtfdata.tfds.builders import DatasetBuilder
from torchtfdata.tfds.info import FILE_FORMAT, DatasetInfo, check_file_format
from torchtfdata.tfds.read_config import ReadConfig
from torchtfdata.tfds.splits import SplitDict, SplitInfo

_NAME = re.compile(r"([a-zA-Z]\w*)(?:/([\w+.-]+))?(?::((?:\d+|\*)(?:\.(?:\d+|\*)){2}))?")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


def builder_from_directory(builder_dir: Any, file_format: Any = None) -> DatasetBuilder:
    """The data set in a folder, local or remote, that holds `dataset_info.json`."""
    check_file_format(file_format or FILE_FORMAT)
    return DatasetBuilder(DatasetInfo(folders.as_folder(builder_dir)))


def builder_from_directories(builder_dirs: Iterable[Any], *, filetype_suffix: str | None = None) -> DatasetBuilder:
    """One data set from folders with the same features. Splits of one name are joined; the rest is the first's."""
    infos = [builder_from_directory(folder, filetype_suffix).info for folder in dict.fromkeys(builder_dirs)]
    if not infos:
        raise ValueError("builder_from_directories needs at least one folder")
    first, joined = infos[0], SplitDict()
    for info in infos:
        if info.features.get_serialized_info() != first.features.get_serialized_info():
            raise ValueError(f"the features of {info.data_dir} differ from those of {first.data_dir}")
    for name in dict.fromkeys(name for info in infos for name in info.splits):
        splits = [info.splits[name] for info in infos if name in info.splits]
        shards = [shard for split in splits for shard in split.shards]
        joined[name] = SplitInfo(name, shards, sum(split.num_bytes for split in splits))
    first.splits = joined
    return DatasetBuilder(first)


def builder(
    name: str,
    *,
    data_dir: Any = None,
    config: str | None = None,
    version: Any = None,
    file_format: Any = None,
    try_gcs: bool = False,
) -> DatasetBuilder:
    """The prepared data set `name[/config][:version]`. Nothing is downloaded or prepared.

    Args:
        name: Such as "mnist", "cifar10:3.*.*" or "glue/cola:2.0.0". The highest version that matches is taken.
        data_dir: The folder that holds `name`, or a list of such; by default `TFDS_DATA_DIR` or ~/tensorflow_datasets.
        config: Instead of naming it in `name`. By default the one that TFDS has noted as the default.
        version: Instead of naming it in `name`.
        file_format: Only "tfrecord".
        try_gcs: No effect: only `data_dir` is searched, which may be a bucket.
    """
    if (match := _NAME.fullmatch(name)) is None:
        raise ValueError(f"{name!r} is not of the form name[/config][:1.2.3]. For a path, use builder_from_directory.")
    if (config and match[2]) or (version and match[3]):
        raise TypeError(f"{name!r} names a config or version that is also given as an argument")
    name, config, version = folders.snake_case(match[1]), config or match[2], str(version or match[3] or "*")
    data_dir = data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    roots = dict.fromkeys(map(folders.as_folder, data_dir if isinstance(data_dir, list) else [data_dir]))
    homes = [f"{root}/{name}" for root in roots]
    found = [folder for home in homes if (folder := _find(home, config, version))]
    if len(found) > 1:
        raise ValueError(f"{match[0]!r} is in several places: {found}. Give one data_dir.")
    if not found:
        holdings = (f"{home} holds {', '.join(_subfolders(home)) or 'nothing'}" for home in homes)
        raise folders.not_found(f"there is no prepared data set {match[0]!r}: {'; '.join(holdings)}")
    return builder_from_directory(found[0], file_format)


def _find(home: str, config: str | None, version: str) -> str | None:
    if config:
        return _newest(folders.inside(home, config), version)
    path = f"{home}/.config/metadata.json"
    noted = folders.read_json(path) or {}
    with folders.interpreting(path):
        default = noted.get("default_config_name")
        return _newest(folders.inside(home, default) if default else home, version)


def _newest(parent: str, wanted: str) -> str | None:
    # An exact version needs no listing, which a web server may not give.
    names = [wanted] if _VERSION.fullmatch(wanted) else fnmatch.filter(_subfolders(parent), wanted)
    versions = sorted(filter(_VERSION.fullmatch, names), key=lambda name: [-int(n) for n in name.split(".")])
    return next((f"{parent}/{name}" for name in versions if files.exists(f"{parent}/{name}/{folders.INFO_FILE}")), None)


def _subfolders(folder: str) -> list[str]:
    try:
        return sorted(name for name, is_folder in files.list_folder(folder).items() if is_folder and name[0] != ".")
    except folders.ABSENT:
        return []


def load(
    name: str,
    *,
    split: Any = None,
    data_dir: Any = None,
    batch_size: int | None = None,
    shuffle_files: bool = False,
    download: bool = True,
    as_supervised: bool = False,
    decoders: Any = None,
    read_config: ReadConfig | None = None,
    with_info: bool = False,
    builder_kwargs: dict[str, Any] | None = None,
    download_and_prepare_kwargs: dict[str, Any] | None = None,
    as_dataset_kwargs: dict[str, Any] | None = None,
    try_gcs: bool = False,
    file_format: Any = None,
) -> Any:
    """`builder(name, data_dir=data_dir).as_dataset(...)`; with `with_info`, a pair of that and the `DatasetInfo`.

    The data must be prepared already, whatever `download` says.
    """
    found = builder(name, **{"data_dir": data_dir, "file_format": file_format, **(builder_kwargs or {})})
    if download:
        found.download_and_prepare(**(download_and_prepare_kwargs or {}))
    arguments = {
        "split": split,
        "batch_size": batch_size,
        "shuffle_files": shuffle_files,
        "as_supervised": as_supervised,
        "decoders": decoders,
        "read_config": read_config,
    }
    datasets = found.as_dataset(**arguments | (as_dataset_kwargs or {}))
    return (datasets, found.info) if with_info else datasets
