"""`tf.data.experimental`."""

from torchtfdata._pipeline.blocks.stage import INFINITE as INFINITE_CARDINALITY
from torchtfdata._pipeline.blocks.stage import UNKNOWN as UNKNOWN_CARDINALITY
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata.data.csv.batches import make_csv_dataset
from torchtfdata.data.csv.dataset import CsvDataset
from torchtfdata.data.experimental import service
from torchtfdata.data.experimental.consumers import (
    TFRecordWriter,
    at,
    cardinality,
    enable_debug_mode,
    get_next_as_optional,
    get_single_element,
    save,
)
from torchtfdata.data.experimental.examples import make_batched_features_dataset, parse_example_dataset
from torchtfdata.data.experimental.sources import (
    Counter,
    RandomDataset,
    SqlDataset,
    choose_from_datasets,
    from_list,
    load,
    sample_from_datasets,
)
from torchtfdata.data.experimental.tables import DatasetInitializer, index_table_from_dataset, table_from_dataset
from torchtfdata.data.experimental.transformations import (
    Reducer,
    assert_cardinality,
    bucket_by_sequence_length,
    copy_to_device,
    dense_to_ragged_batch,
    dense_to_sparse_batch,
    enumerate_dataset,
    group_by_reducer,
    group_by_window,
    ignore_errors,
    map_and_batch,
    pad_to_cardinality,
    parallel_interleave,
    prefetch_to_device,
    rejection_resample,
    scan,
    shuffle_and_repeat,
    snapshot,
    take_while,
    unbatch,
    unique,
)
from torchtfdata.data.iterators import Optional
from torchtfdata.data.options import (
    AutoShardPolicy,
    AutotuneAlgorithm,
    AutotuneOptions,
    DistributeOptions,
    ExternalStatePolicy,
    OptimizationOptions,
    ServiceOptions,
    ThreadingOptions,
)
from torchtfdata.data.v1_iterators import get_structure

SHARD_HINT = -1  # Only the tf.data service fills it in, so `shard` refuses it.

__all__ = [
    "AUTOTUNE", "INFINITE_CARDINALITY", "SHARD_HINT", "UNKNOWN_CARDINALITY", "AutoShardPolicy", "AutotuneAlgorithm",
    "AutotuneOptions", "Counter", "CsvDataset", "DatasetInitializer", "DistributeOptions", "ExternalStatePolicy",
    "OptimizationOptions", "Optional", "RandomDataset", "Reducer", "ServiceOptions", "SqlDataset", "TFRecordWriter",
    "ThreadingOptions", "assert_cardinality", "at", "bucket_by_sequence_length", "cardinality", "choose_from_datasets",
    "copy_to_device", "dense_to_ragged_batch", "dense_to_sparse_batch", "enable_debug_mode", "enumerate_dataset",
    "from_list", "get_next_as_optional", "get_single_element", "get_structure", "group_by_reducer", "group_by_window",
    "ignore_errors", "index_table_from_dataset", "load", "make_batched_features_dataset", "make_csv_dataset",
    "map_and_batch", "pad_to_cardinality", "parallel_interleave", "parse_example_dataset", "prefetch_to_device",
    "rejection_resample", "sample_from_datasets", "save", "scan", "service", "shuffle_and_repeat", "snapshot",
    "table_from_dataset", "take_while", "unbatch", "unique",
]  # fmt: skip
