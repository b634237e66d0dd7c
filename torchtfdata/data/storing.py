"""The arguments of the methods that keep elements in files, and what their folders hold."""

from __future__ import annotations

import warnings
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.storage import stored_specs, tensorflow_saves
from torchtfdata._formats.storage.store import read_manifest
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.stages import loading
from torchtfdata._pipeline.stages.origins import Recipe
from torchtfdata._tape.functions import UserFunction
from torchtfdata._values import errors, nest
from torchtfdata._values.convert import as_bytes
from torchtfdata._values.specs import TypeSpec

# Plain files can be entered anywhere, which is worth more than space. Our quick codec is ISA-L's GZIP.
_COMPRESSIONS = {"": "", "NONE": "", "AUTO": "", "GZIP": "GZIP", "ZLIB": "ZLIB", "SNAPPY": "GZIP"}
SAVED_AS = "dataset"
POLL_SECONDS = 0.5


def shards_in(folder: str, element_spec: Any) -> tuple[tuple[Stage, ...], int] | None:
    if (manifest := read_manifest(f"{folder}/{SAVED_AS}")) is not None:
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


def folder_argument(path: Any) -> str:
    if not (folder := files.as_path(path)):
        raise ValueError("the path of a stored dataset cannot be empty")
    return folder.rstrip("/") or folder


def numbered_runs(folder: str) -> list[str]:
    return [name for name in files.list_folder(folder) if name.isdigit()] if files.exists(folder) else []


def compression_argument(compression: Any) -> str:
    name = as_bytes(compression or "").decode()
    if name not in _COMPRESSIONS:
        raise errors.InvalidArgumentError(f'compression must be None, "AUTO", "GZIP", "ZLIB" or "SNAPPY", not {name!r}')
    return _COMPRESSIONS[name]


def optional_function(function: Any, role: str) -> UserFunction | None:
    return None if function is None else UserFunction(function, role)


def recipe_of(*values: Any) -> Recipe:
    recipe = Recipe.of(*values)
    if recipe.unseen:
        problem = f"The pipeline uses {recipe.unseen[0]}, which cannot be compared between runs"
        warnings.warn(f"{problem}, so each run writes its cache or snapshot anew.", stacklevel=3)
    return recipe
