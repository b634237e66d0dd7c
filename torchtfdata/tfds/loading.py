"""Builders and datasets, by path or by name."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from torchtfdata._values.redacting import redacted
from torchtfdata.tfds import folders
from torchtfdata.tfds.builders import DatasetBuilder
from torchtfdata.tfds.declared import DECLARED
from torchtfdata.tfds.finding import parse_builder_name_kwargs, prepared_folder
from torchtfdata.tfds.info import DatasetInfo
from torchtfdata.tfds.read_config import ReadConfig
from torchtfdata.tfds.splits import SplitDict, SplitInfo


def builder_from_directory(builder_dir: Any, file_format: Any = None) -> DatasetBuilder:
    """The data set in a folder, local or remote, that holds `dataset_info.json`."""
    return DatasetBuilder(DatasetInfo(folders.as_folder(builder_dir), file_format))


def builder_from_directories(builder_dirs: Iterable[Any], *, filetype_suffix: str | None = None) -> DatasetBuilder:
    """One data set from folders with the same features. Splits of one name are joined; the rest is the first's."""
    infos = [builder_from_directory(folder, filetype_suffix).info for folder in dict.fromkeys(builder_dirs)]
    if not infos:
        raise ValueError("builder_from_directories needs at least one folder")
    first, joined = infos[0], SplitDict()
    for info in infos:
        if info.file_format != first.file_format:
            raise ValueError(redacted(f"{info.data_dir} holds {info.file_format} files, but {first.data_dir} does not"))
        if info.features.get_serialized_info() != first.features.get_serialized_info():
            raise ValueError(redacted(f"the features of {info.data_dir} differ from those of {first.data_dir}"))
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
    config: Any = None,
    version: Any = None,
    file_format: Any = None,
    try_gcs: bool = False,
    **builder_kwargs: Any,
) -> DatasetBuilder:
    """The prepared data set `name[/config][:version]`. Nothing is downloaded or prepared.

    If the program has defined a class for it, that gives the default config and version, and gets `builder_kwargs`.

    Args:
        name: Such as "mnist", "cifar10:3.*.*" or "glue/cola:2.0.0". The highest version that matches is taken.
        data_dir: The folder that holds `name`, or a list of such; by default `TFDS_DATA_DIR` or ~/tensorflow_datasets.
        config: Instead of naming it in `name`. By default the one that TFDS has noted as the default.
        version: Instead of naming it in `name`.
        file_format: "tfrecord" or "array_record"; by default the first of those that the folder has.
        try_gcs: No effect: only `data_dir` is searched, which may be a bucket.
    """
    name, chosen = parse_builder_name_kwargs(name, config=config, version=version)
    if name in DECLARED:
        given = {"data_dir": data_dir, "file_format": file_format, **chosen}
        return DECLARED[name](**{key: value for key, value in given.items() if value is not None}, **builder_kwargs)
    if builder_kwargs:
        raise TypeError(f"no class defines {name!r}, so nothing takes the arguments {list(builder_kwargs)}")
    config = getattr(chosen["config"], "name", chosen["config"])
    return builder_from_directory(prepared_folder(name, data_dir, config, chosen["version"]), file_format)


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
