"""`ReadConfig`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata.data.options import Options
from torchtfdata.tfds.splits import FileInstruction

BY_DATA_SET = "missing"


@dataclasses.dataclass(eq=False)
class ReadConfig:
    """How `as_dataset` reads the files.

    Attributes:
        options: Given to `with_options`.
        try_autocache: No effect. A cache would hold decoded examples where a shuffle needs only their positions.
        repeat_filenames: Goes through the files for ever.
        add_tfds_id: Adds "tfds_id": the file's name, two underscores and the record's number.
        shuffle_seed: For `shuffle_files`, as is `shuffle_reshuffle_each_iteration`.
        interleave_cycle_length: By default 16, or 1 for a data set that was written in order.
        input_context: A `tf.distribute.InputContext`; each pipeline gets every nth file.
        experimental_interleave_sort_fn: Takes and returns the list of file instructions.
        skip_prefetch: No effect, as nothing is prefetched until you call `prefetch` or `workers`.
        enable_ordering_guard: Refuses to shuffle or interleave the files of a data set that was written in order.
        assert_cardinality: False leaves the length unknown, and reads files whatever their number of records.
        override_buffer_size: Bytes to read at a time from remote files.
    """

    options: Options = dataclasses.field(default_factory=Options)
    try_autocache: bool = True
    repeat_filenames: bool = False
    add_tfds_id: bool = False
    shuffle_seed: int | None = None
    shuffle_reshuffle_each_iteration: bool | None = None
    interleave_cycle_length: int | str | None = BY_DATA_SET
    interleave_block_length: int | None = 16
    input_context: Any = None
    experimental_interleave_sort_fn: Callable[[Sequence[FileInstruction]], Sequence[FileInstruction]] | None = None
    skip_prefetch: bool = False
    num_parallel_calls_for_decode: int | None = AUTOTUNE
    num_parallel_calls_for_interleave_files: int | None = AUTOTUNE
    enable_ordering_guard: bool = True
    assert_cardinality: bool = True
    override_buffer_size: int | None = None
    file_format: Any = None

    def replace(self, **kwargs: Any) -> ReadConfig:
        """A copy with some settings changed."""
        return dataclasses.replace(self, **kwargs)
