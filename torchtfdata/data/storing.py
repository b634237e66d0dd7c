"""The methods of `Dataset` that keep elements, in memory or in files."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torchtfdata.data.arguments import stage_argument
from torchtfdata.data.base import wrap
from torchtfdata.data.v1_methods import V1Methods
from torchtfdata.engine.ranks import Distribute
from torchtfdata.formats import files, stored_specs, tensorflow_saves
from torchtfdata.formats.store import read_manifest
from torchtfdata.runtime.functions import UserFunction
from torchtfdata.runtime.seeds import Seed
from torchtfdata.runtime.stage import Stage
from torchtfdata.stages import loading
from torchtfdata.stages.caching import Cache
from torchtfdata.stages.selecting import AssertCardinality
from torchtfdata.stages.snapshot_keys import snapshot_key
from torchtfdata.stages.storing import FileCache, Save, Snapshot
from torchtfdata.values import draws, errors, nest
from torchtfdata.values.convert import as_bytes
from torchtfdata.values.specs import TypeSpec

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset

# Plain files can be entered anywhere, which is worth more than space. Our quick codec is ISA-L's GZIP.
_COMPRESSIONS = {"": "", "NONE": "", "AUTO": "", "GZIP": "GZIP", "ZLIB": "ZLIB", "SNAPPY": "GZIP"}
_SAVED_AS = "dataset"
_POLL_SECONDS = 0.5


class Storing(V1Methods):
    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the elements of the first complete pass, and serves later passes from them.

        With a `filename` they are kept in files whose names begin with it. Those are served whatever
        the pipeline has become, so delete them when it changes, or use `snapshot`.

        >>> ds = tf.data.Dataset.range(9).shuffle(9).cache()
        >>> list(ds) == list(ds)
        True
        """
        prefix = files.as_path(filename)
        if not prefix:
            return wrap(Cache(self._stage, name=name))
        for stage in self._stage.walk():
            if isinstance(stage, Distribute) and stage.share.readers > 1:  # Each rank has elements of its own.
                prefix += f".rank-{stage.share.reader}-of-{stage.share.readers}"
        if files.exists(f"{prefix}.index") and files.exists(f"{prefix}.data-00000-of-00001"):
            raise errors.UnimplementedError(
                f"{prefix} is a cache written by TensorFlow, which cannot be read. Delete it, or choose another name."
            )
        return wrap(FileCache(self._stage, Seed(0), prefix, name=name))

    def snapshot(
        self,
        path: Any,
        compression: Any = "AUTO",
        reader_func: Callable[[Dataset], Dataset] | None = None,
        shard_func: Callable[..., Any] | None = None,
        name: str | None = None,
    ) -> Dataset:
        """A cache in the folder `path` that is written anew when the pipeline before it changes.

        Its key covers the stages, their functions' code and constants, and the files that they name, as they are now.

        >>> folder = getfixture("tmp_path")
        >>> def scaled(factor):
        ...     return tf.data.Dataset.range(3).map(lambda x: x * factor).snapshot(folder)
        >>> [[int(x) for x in scaled(factor)] for factor in (2, 3, 2)]
        [[0, 2, 4], [0, 3, 6], [0, 2, 4]]
        """
        folder, compression = _folder(path), _compression(compression)
        sharder, reader = _optional(shard_func, "shard_func"), _optional(reader_func, "reader_func")
        prefix = f"{folder}/{snapshot_key(self._stage, sharder, draws.global_seed())}"
        if read_manifest(prefix) is None:
            files.make_folders(folder)
            if any(files.exists(f"{folder}/{run}/{tensorflow_saves.METADATA}") for run in _numbered(folder)):
                warnings.warn(f"{folder} holds snapshots written by TensorFlow, which are not used", stacklevel=2)
        seed = Seed(0) if reader is None else Seed()
        return wrap(Snapshot(self._stage, seed, prefix, compression, sharder, reader, name=name))

    def save(
        self,
        path: Any,
        compression: Any = None,
        shard_func: Callable[..., Any] | None = None,
        checkpoint_args: Any = None,
    ) -> None:
        """Writes all the elements to the folder `path`, in place of any dataset saved there.

        >>> folder = getfixture("tmp_path")
        >>> tf.data.Dataset.range(5).save(folder, "GZIP", shard_func=lambda x: x % 2)
        >>> len(tf.data.Dataset.load(folder))
        5

        Args:
            path: A local or remote folder.
            compression: "GZIP" or "ZLIB". Without it, a loaded dataset can be entered at any element.
            shard_func: Gives each element the integer of the file that it goes to.
            checkpoint_args: Not offered.
        """
        if checkpoint_args:
            raise NotImplementedError("checkpoint_args is not offered: a save that was interrupted starts again")
        folder, sharder = _folder(path), _optional(shard_func, "shard_func")
        stage = Save(self._stage, Seed(0), f"{folder}/{_SAVED_AS}", _compression(compression), sharder)
        files.make_folders(folder)
        with wrap(stage)._read_whole() as writing:
            next(writing, None)

    @staticmethod
    def load(
        path: Any,
        element_spec: Any = None,
        compression: Any = None,
        reader_func: Callable[[Dataset], Dataset] | None = None,
        wait: bool = False,
    ) -> Dataset:
        """What `save`, ours or TensorFlow's, wrote: an element from each shard in turn.

        >>> folder = getfixture("tmp_path")
        >>> tf.data.Dataset.range(5).save(folder, shard_func=lambda x: x % 2)
        >>> [int(x) for x in tf.data.Dataset.load(folder, reader_func=lambda shards: shards.flat_map(lambda s: s))]
        [0, 2, 4, 1, 3]

        Args:
            path: A local or remote folder.
            element_spec: In place of the stored one, from which it may differ in containers and shapes.
            compression: Not needed, as it is recognised.
            reader_func: Makes the dataset from a dataset of the shards.
            wait: Waits until a complete dataset is there.
        """
        folder = _folder(path)
        _compression(compression)
        while (found := _shards_in(folder, element_spec)) is None:
            if not wait:
                raise errors.NotFoundError(f"{folder} holds no complete saved dataset")
            time.sleep(_POLL_SECONDS)
        shards, size = found
        if reader_func is not None:
            return wrap(stage_argument(reader_func(loading.dataset_of_shards(shards)), "what reader_func returns"))
        stage = loading.in_turn(shards)
        return wrap(stage if stage.cardinality == size else AssertCardinality(stage, size))


def _shards_in(folder: str, element_spec: Any) -> tuple[tuple[Stage, ...], int] | None:
    if (manifest := read_manifest(f"{folder}/{_SAVED_AS}")) is not None:
        return loading.our_shards(manifest, _spec_for(folder, manifest.spec, element_spec)), manifest.size
    if files.exists(f"{folder}/dataset_def.pb"):
        raise errors.UnimplementedError(f"{folder} was written by TensorFlow's distributed_save, and cannot be read")
    if files.exists(f"{folder}/{tensorflow_saves.METADATA}"):
        saved = tensorflow_saves.read_folder(folder)
        return loading.tensorflow_shards(saved, _spec_for(folder, saved.spec, element_spec)), saved.size
    return None


def _spec_for(folder: str, stored: Any, given: Any) -> Any:
    if given is None and stored is None:
        raise errors.NotFoundError(f"TensorFlow saved {folder} without its spec; pass element_spec")
    if given is None:
        return stored
    if not all(isinstance(spec, TypeSpec) for spec in nest.flatten(given)):
        raise TypeError(f"element_spec must be specs in tuples and dicts, but is {given}")
    if stored is not None:
        pairs = zip(nest.flatten(stored), nest.flatten(given))
        if not stored_specs.stored_alike(stored, given) or not all(
            a.shape.is_compatible_with(b.shape) for a, b in pairs
        ):
            raise errors.InvalidArgumentError(f"{folder} holds {stored}, which does not fit element_spec {given}")
    return given


def _folder(path: Any) -> str:
    if not (folder := files.as_path(path)):
        raise ValueError("the path of a stored dataset cannot be empty")
    return folder.rstrip("/") or folder


def _numbered(folder: str) -> list[str]:
    return [name for name in files.list_folder(folder) if name.isdigit()] if files.exists(folder) else []


def _compression(compression: Any) -> str:
    name = as_bytes(compression or "").decode()
    if name not in _COMPRESSIONS:
        raise errors.InvalidArgumentError(f'compression must be None, "AUTO", "GZIP", "ZLIB" or "SNAPPY", not {name!r}')
    return _COMPRESSIONS[name]


def _optional(function: Any, role: str) -> UserFunction | None:
    return None if function is None else UserFunction(function, role)
