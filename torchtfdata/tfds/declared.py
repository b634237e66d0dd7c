"""Data sets that a program defines by a class."""

from __future__ import annotations

from typing import Any, ClassVar

from torchtfdata.tfds.builders import DatasetBuilder
from torchtfdata.tfds.finding import parse_builder_name_kwargs, prepared_folder
from torchtfdata.tfds.folders import DatasetNotFoundError, camelcase_to_snakecase
from torchtfdata.tfds.info import DatasetInfo

DECLARED: dict[str, type[GeneratorBasedBuilder]] = {}


class GeneratorBasedBuilder(DatasetBuilder):
    """A subclass reads the folder that TFDS has prepared from it, which its name, `VERSION` and configs lead to.

    Its `_info`, `_split_generators` and `_generate_examples` are not called.
    """

    DEFAULT_BUILDER_CONFIG_NAME: ClassVar[str | None] = None
    builder_configs: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, skip_registration: bool = False, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "name" not in vars(cls):
            # TFDS names a class `Builder` after its module, NAME_dataset_builder.
            module = cls.__module__.rpartition(".")[2].removesuffix("_dataset_builder")
            cls.name = module if cls.__name__ == "Builder" else camelcase_to_snakecase(cls.__name__)
        cls.builder_configs = {config.name: config for config in cls.BUILDER_CONFIGS}
        if not skip_registration:
            DECLARED[cls.name] = cls

    def __init__(self, *, data_dir: Any = None, config: Any = None, version: Any = None, file_format: Any = None):
        if hasattr(self, "_as_dataset"):
            raise NotImplementedError(f"{type(self).__name__} has an _as_dataset of its own: override as_dataset")
        config = config or self.DEFAULT_BUILDER_CONFIG_NAME or next(iter(self.builder_configs), None)
        config = self.builder_configs.get(config, config) if isinstance(config, str) else config
        if not isinstance(config, str):  # One that the class does not know may be on disk all the same.
            version = version or getattr(config, "version", None) or self.VERSION
        folder = prepared_folder(self.name, data_dir, getattr(config, "name", config), version)
        super().__init__(DatasetInfo(folder, file_format))
        if not isinstance(config, str):
            self._builder_config = config


class BeamBasedBuilder(GeneratorBasedBuilder, skip_registration=True):
    """For reading, the same."""


def builder_cls(name: str) -> type[GeneratorBasedBuilder]:
    """The class that this program has defined for a data set. TFDS's catalogue of them is not here."""
    bare, parts = parse_builder_name_kwargs(name)
    if parts:
        raise ValueError(f"builder_cls takes a name with no config or version, but got {name!r}")
    if bare not in DECLARED:
        raise DatasetNotFoundError(f"no class defines {name!r}. tfds.builder reads a prepared data set without one.")
    return DECLARED[bare]
