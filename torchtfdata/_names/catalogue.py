"""Every name of TensorFlow and Keras, as scripts/record_names.py found them; and likewise of its companions.

A *path* is a dotted name without "tf.". A *reference* is a path, or "module:name" for what Python can import.
The private paths are tied to the public ones that TensorFlow gives the same object.
"""

from __future__ import annotations

import functools
import gzip
import importlib.resources
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

_PRIVATE = re.compile(r"(python|core|compiler|dtensor|tools|keras\.src)\b")
_COMPANION = re.compile(r"(tfds|compat\.(addons|graphics|text))\b")
_LOOKUP_OPS = (
    "index_table_from_file", "index_table_from_tensor", "index_to_string_table_from_file",
    "index_to_string_table_from_tensor",
)  # fmt: skip
_NEST = ("flatten", "is_nested", "map_structure", "pack_sequence_as")
# A private module, a public one, and the functions that the public one only wraps.
_NAMESAKES = (
    ("framework.ops", "compat.v1.", "convert_to_tensor name_scope"),
    ("ops.array_ops", "", "constant"),
    ("ops.image_ops", "image.", "adjust_brightness adjust_gamma random_crop"),
    ("ops.image_ops", "image.", "random_brightness stateless_random_brightness"),
    ("ops.math_ops", "math.", "maximum minimum mod"),
)

# The ties that the recording cannot see: objects that differ in TensorFlow, and paths of its earlier versions.
_LINKS = {
    "__internal__.EagerTensor": "Tensor",
    "__internal__.types.Tensor": "Tensor",
    "compat.v1.app.flags": "compat.v1.flags",
    "compat.v1.app.run": "torchtfdata.compat.flags:run",
    "compat.v1.flags": "torchtfdata.compat.flags:",
    "keras.backend.is_keras_tensor": "torchtfdata._names.resolving:is_keras_tensor",
    "python.data.ops.dataset_ops.DatasetV1Adapter": "data.Dataset",
    "python.data.ops.dataset_ops.UnaryDataset": "torchtfdata.compat.private_datasets:UnaryDataset",
    "python.data.ops.dataset_ops.UnaryUnchangedStructureDataset": "torchtfdata.compat.private_datasets:UnaryDataset",
    **{f"python.data.util.nest.{name}": f"torchtfdata.compat.private:{name}" for name in _NEST},
    "python.ops.gen_experimental_dataset_ops.sliding_window_dataset": (
        "torchtfdata.compat.private_datasets:sliding_window_dataset"
    ),
    **{f"python.{home}.{name}": f"{public}{name}" for home, public, names in _NAMESAKES for name in names.split()},
    "python.framework.ops.internal_convert_to_tensor": "compat.v1.convert_to_tensor",
    "python.data.ops.iterator_ops.OwnedIterator": "data.Iterator",
    "python.eager.context.executing_eagerly": "executing_eagerly",
    "python.framework.ops.Tensor": "Tensor",
    "python.keras.applications": "keras.applications",
    "python.keras.datasets": "keras.datasets",
    "python.keras.layers.experimental": "keras.layers.experimental",
    "python.keras.preprocessing": "keras.preprocessing",
    "python.lib.io.file_io.FileIO": "io.gfile.GFile",
    "python.lib.io.file_io.read_file_to_string": "torchtfdata.compat.private:read_file_to_string",
    "python.lib.io.file_io.write_string_to_file": "torchtfdata.compat.private:write_string_to_file",
    "python.ops.control_flow_ops.with_dependencies": "torchtfdata.compat.private:with_dependencies",
    "python.ops.resource_variable_ops.ResourceVariable": "Variable",
    "python.platform.flags": "compat.v1.flags",
    **{f"python.ops.lookup_ops.{name}": f"torchtfdata.compat.private:{name}" for name in _LOOKUP_OPS},
    "tfds.core.naming.camelcase_to_snakecase": "torchtfdata.tfds.folders:camelcase_to_snakecase",
    "tfds.core.naming.parse_builder_name_kwargs": "torchtfdata.tfds.finding:parse_builder_name_kwargs",
    "tfds.core.utils.shard_utils.FileInstruction": "torchtfdata.tfds.splits:FileInstruction",
    **{
        f"compat.text.python.ops.bert_tokenizer.{name}": f"torchtfdata.compat.text.bert:{name}"
        for name in ("AccentPreservingBasicTokenizer", "BasicTokenizer")
    },
}


class Entry(NamedTuple):
    """One of TensorFlow's objects.

    Attributes:
        paths: All its names, the best known first.
        kind: "module", "class", "enum", "function", "constant", "object" (any other value) or "link".
        value: A constant's value, an enum's members, or the reference to what a link stands for.
        is_int: Whether an enum's members are ints.
        bases: A class's nearest public ancestors.
        heirs: Its public descendants; for a union, its members.
        methods: Those that `bases` lack or that it overrides.
        constants: A class's own.
        parts: For a protocol buffer, the class of each field that is a message.
    """

    paths: Sequence[str]
    kind: str
    value: Any = None
    is_int: bool = False
    bases: Sequence[str] = ()
    heirs: Sequence[str] = ()
    methods: Sequence[str] = ()
    constants: Mapping[str, Any] = {}
    parts: Mapping[str, str] = {}


def is_private(path: str) -> bool:
    return bool(_PRIVATE.match(path))


def _section(path: str) -> str:
    return "companions" if _COMPANION.match(path) else "private" if is_private(path) else "public"


@functools.cache
def entries(section: str) -> dict[str, Entry]:
    """The entry of each "public" path, of each "private" one, or of each of the "companions"."""
    file = importlib.resources.files(__package__) / f"{section}.json.gz"
    recorded = (Entry(**fields) for fields in json.loads(gzip.decompress(file.read_bytes())))
    table = {path: entry for entry in recorded for path in entry.paths}
    for path, reference in _LINKS.items():
        if _section(path) == section:
            paths = table[path].paths if path in table else [path]
            table.update(dict.fromkeys(paths, Entry(paths, "link", reference)))
    return table


def find(path: str) -> Entry | None:
    return entries(_section(path)).get(path)


def names_in(module: str) -> list[str]:
    """What `from module import *` takes."""
    members = (path.rpartition(".") for path in entries(_section(module)))
    return sorted(name for home, _, name in members if home == module and not name.startswith("_"))
