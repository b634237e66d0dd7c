"""What a data set's definition and a call to prepare it are made of. Programs hold these beside their pipelines."""

from __future__ import annotations

import dataclasses
import enum
import fnmatch
import re
from typing import Any

VERSION = re.compile(r"\d+\.\d+\.\d+")


class Version(str):
    """A text such as "1.2.0" that is ordered by its numbers.

    >>> tf.tfds.core.Version("1.10.0") > "1.9.0", tf.tfds.core.Version("1.10.0").match("1.*.*")
    (True, True)
    """

    def __new__(cls, version: str, experiments: Any = None, tfds_version_to_prepare: Any = None) -> Version:
        if not VERSION.fullmatch(version):
            raise ValueError(f"a version is three numbers, as in '1.2.0', but got {version!r}")
        return super().__new__(cls, version)

    def __init__(self, version: str, *args: Any, **kwargs: Any) -> None:
        self.major, self.minor, self.patch = self.tuple = tuple(map(int, version.split(".")))

    def __lt__(self, other: str) -> bool:
        return self.tuple < Version(other).tuple

    def __le__(self, other: str) -> bool:
        return self.tuple <= Version(other).tuple

    def __gt__(self, other: str) -> bool:
        return self.tuple > Version(other).tuple

    def __ge__(self, other: str) -> bool:
        return self.tuple >= Version(other).tuple

    def match(self, other_version: str) -> bool:
        return fnmatch.fnmatchcase(self, other_version)


@dataclasses.dataclass(eq=False)
class BuilderConfig:
    """One variant of a data set. Its `name` and `version` say which folder is read."""

    name: str
    version: str | None = None
    release_notes: dict[str, str] | None = None
    supported_versions: list[str] = dataclasses.field(default_factory=list)
    description: str | None = None
    tags: list[str] = dataclasses.field(default_factory=list)


class FileFormat(enum.Enum):
    TFRECORD = "tfrecord"
    RIEGELI = "riegeli"
    ARRAY_RECORD = "array_record"
    PARQUET = "parquet"


class GenerateMode(enum.Enum):
    REUSE_DATASET_IF_EXISTS = "reuse_dataset_if_exists"
    REUSE_CACHE_IF_EXISTS = "reuse_cache_if_exists"
    FORCE_REDOWNLOAD = "force_redownload"


class DownloadConfig:
    """As in TFDS, only `download_mode` matters for data that is prepared already."""

    def __init__(self, *, download_mode: GenerateMode = GenerateMode.REUSE_DATASET_IF_EXISTS, **settings: Any) -> None:
        self.download_mode = download_mode
        vars(self).update(settings)


def no_preparing() -> NotImplementedError:
    return NotImplementedError("torchtfdata does not download or prepare data; use tensorflow-datasets for that")


class DownloadManager:
    """Only for annotations."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise no_preparing()
