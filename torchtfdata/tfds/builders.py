"""`DatasetBuilder`: from a prepared folder to datasets."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.stages.interleaving import DEFAULT_CYCLE
from torchtfdata._values import nest
from torchtfdata.data.arguments import parallelism, positive
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.options import settings_of
from torchtfdata.tfds.connectors import Decoding, FeatureConnector, decode_record
from torchtfdata.tfds.declaring import BuilderConfig, no_preparing
from torchtfdata.tfds.decode import PartialDecoding
from torchtfdata.tfds.info import ARRAY_RECORD, DatasetInfo, chosen_format
from torchtfdata.tfds.read_config import BY_DATA_SET, ReadConfig
from torchtfdata.tfds.shards import Shards
from torchtfdata.tfds.splits import FileInstruction

_USUAL_CYCLE = 16
_ID = "tfds_id"


class DatasetBuilder:
    """A prepared data set. `builder` and `builder_from_directory` make one."""

    name: str
    VERSION: ClassVar[str | None] = None
    BUILDER_CONFIGS: ClassVar[Sequence[BuilderConfig]] = ()
    _builder_config: BuilderConfig | None = None

    def __init__(self, info: DatasetInfo) -> None:
        self.info = info
        self.name, self.version, self.data_dir = info.name, info.version, info.data_dir
        if info.config_name:
            self._builder_config = BuilderConfig(info.config_name, info.version, description=info.config_description)

    @property
    def builder_config(self) -> BuilderConfig | None:
        return self._builder_config

    def is_prepared(self) -> bool:
        return True

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Does nothing, as a builder exists only for data that is prepared already."""
        mode = kwargs.get("download_mode", getattr(kwargs.get("download_config"), "download_mode", None))
        if getattr(mode, "value", mode) not in (None, "reuse_dataset_if_exists"):
            raise no_preparing()
        chosen_format(kwargs.get("file_format"), self.info.file_format)

    def as_dataset(
        self,
        split: Any = None,
        *,
        batch_size: int | None = None,
        shuffle_files: bool = False,
        decoders: Any = None,
        read_config: ReadConfig | None = None,
        as_supervised: bool = False,
    ) -> Any:
        """The decoded examples of a split, in TFDS's order.

        Args:
            split: A name, slice or sum, such as "train[:10%]+test". A list, tuple or dict of them gives the
                same of datasets; None gives a dict of all the splits.
            batch_size: Makes padded batches. With -1, the result is the whole split as tensors.
            shuffle_files: Takes the files in a random order. Their records keep theirs.
            decoders: Nested like the features, or a `PartialDecoding`.
            read_config: See `ReadConfig`.
            as_supervised: Gives tuples of the features that `info.supervised_keys` names.
        """
        config = read_config or ReadConfig()
        chosen_format(config.file_format, self.info.file_format)
        function = self._map_function(decoders, config.add_tfds_id, as_supervised)

        def read(one: Any) -> Any:
            records = self._records(one, config, shuffle_files)
            examples = records.map(function, config.num_parallel_calls_for_decode or AUTOTUNE)
            if config.options is not None and settings_of(config.options):
                examples = examples.with_options(config.options)
            if batch_size == -1:
                return examples.padded_batch(self.info.splits[one].num_examples).get_single_element()
            return examples.padded_batch(batch_size) if batch_size else examples

        return nest.map_leaves(read, {name: name for name in self.info.splits} if split is None else split, lists=True)

    def _map_function(self, decoders: Any, with_id: bool, as_supervised: bool) -> Any:
        features = self.info.features
        if isinstance(decoders, PartialDecoding):
            features, decoders = decoders.extract_features(features), decoders.decoders
        function = self._record_decoding(features, decoders)
        if with_id:
            function = functools.partial(decode_with_id, function)
        if not as_supervised:
            return function
        if not (keys := self.info.supervised_keys):
            raise ValueError(f"as_supervised needs supervised keys, and {self.name} declares none")
        if absent := [key for key in nest.flatten(keys) if key not in features]:
            raise ValueError(f"as_supervised needs the feature {absent[0]!r}, which is not among those that are read")
        return functools.partial(decode_supervised, function, keys)

    def _record_decoding(self, features: FeatureConnector, decoders: Any) -> Any:
        """`deserialize_example`, with the decoders checked and set up once."""
        return functools.partial(decode_record, features._parser, features._applied(decoders, 0))

    def _records(self, split: Any, config: ReadConfig, shuffle_files: bool) -> Dataset:
        parts: Sequence[FileInstruction] = self.info.splits[split].file_instructions
        if config.experimental_interleave_sort_fn is not None:
            parts = config.experimental_interleave_sort_fn(list(parts))
        if not parts:
            raise ValueError(f"the split {split!r} holds no examples")
        own = share_of_pipeline(config.input_context, len(parts))
        numbers = Dataset.range(len(parts[own]))
        if shuffle_files:
            numbers = numbers.shuffle(len(numbers), config.shuffle_seed, config.shuffle_reshuffle_each_iteration)
        block = config.interleave_block_length
        return Dataset(
            Shards(
                (numbers.repeat() if config.repeat_filenames else numbers)._stage,
                Seed(),
                self._cycle(config, shuffle_files),
                1 if block is None else positive(block, "interleave_block_length"),
                config.num_parallel_calls_for_interleave_files is not None,
                tuple(parts[own]),
                _id_prefixes(parts)[own] if config.add_tfds_id else None,
                config.assert_cardinality,
                config.override_buffer_size,
                self.info.file_format == ARRAY_RECORD,
            )
        )

    def _cycle(self, config: ReadConfig, shuffle_files: bool) -> int:
        ordered, asked = self.info.disable_shuffling, config.interleave_cycle_length
        if asked == BY_DATA_SET:
            asked = 1 if ordered else _USUAL_CYCLE
        if ordered and (shuffle_files or asked != 1):
            problem = f"{self.name} was written in order, which shuffling or interleaving its files breaks"
            if config.enable_ordering_guard:
                raise ValueError(f"{problem}. ReadConfig(enable_ordering_guard=False) allows that.")
            warnings.warn(problem, stacklevel=2)
        sizes = (asked, config.num_parallel_calls_for_interleave_files, DEFAULT_CYCLE)
        checked = (parallelism(size, "interleave_cycle_length") for size in sizes)
        return next(size for size in checked if size is not None and size != AUTOTUNE)


def decode_with_id(decoding: Decoding, record: Any, tfds_id: Any) -> Any:
    example = decoding(record)
    if not isinstance(example, dict):
        raise TypeError(f"add_tfds_id needs examples that are dicts, but got {type(example).__name__}")
    return {**example, _ID: tfds_id}


def decode_supervised(decoding: Any, keys: Any, *record: Any) -> Any:
    return nest.map_leaves(decoding(*record).__getitem__, keys)


def share_of_pipeline(context: Any, count: int) -> slice:
    if context is None:
        return slice(None)
    index, pipelines = int(context.input_pipeline_id), int(context.num_input_pipelines)
    if not 0 <= index < pipelines <= count:
        raise ValueError(
            f"cannot give input pipeline {index} of {pipelines} its share of {count} files. "
            "Dataset.distribute and even_splits divide examples, however few the files are."
        )
    return slice(index, None, pipelines)


def _id_prefixes(parts: Sequence[FileInstruction]) -> tuple[str, ...]:
    """File names; for several folders, with the ends of their paths from the last name in which they differ."""
    paths = [part.filename.split("/") for part in parts]
    from_the_end = zip(*[reversed(path[:-1]) for path in paths])
    depth = next((depth for depth, names in enumerate(from_the_end, 2) if len(set(names)) > 1), 1)
    return tuple("/".join(path[-depth:]) for path in paths)
