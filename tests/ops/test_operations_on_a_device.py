"""Every operation and layer, as the parity cases and the generated tables call it, on a second device."""

import fnmatch
import functools
import gc
import inspect
import pathlib
import re

import pytest

from tests.support.device_checks import check
from tests.support.library_calls import TABLES, calls_in_cases, calls_in_table, calls_in_text
from tests.support.second_device import device_of_kind, on_each_device
from torchtfdata._values.chunks.dispatch import Operation

CASES = (
    "arrays", "companion_addons", "companion_graphics", "companion_text", "image", "image_details", "keras_augmenting",
    "keras_layers", "keras_operations", "keras_utilities", "mathematics", "ops", "ragged_and_sparse",
    "strings_and_lookups", "version_one",
)  # fmt: skip
RAGGED = "tf.ragged.constant([[1], [2, 3]])"
OTHERS = (
    "tf.TensorArray(tf.float32, 2).unstack(tf.ones([2, 3])).gather(tf.constant([1, 0]))",
    "tf.compat.v1.image.resize_bilinear(tf.ones([1, 2, 2, 1]), [3, 3])",
    "tf.RaggedTensor.from_nested_row_splits(tf.range(3), [tf.constant([0, 2]), tf.constant([0, 1, 3])])",
    "tf.RaggedTensor.from_nested_value_rowids(tf.range(3), [tf.constant([0, 0]), tf.constant([0, 1, 1])])",
    f"{RAGGED}.with_flat_values(tf.ones(3)).with_values(tf.zeros(3)).with_row_splits_dtype(tf.int32)",
    f"tf.io.serialize_sparse({RAGGED}.to_sparse()), tf.io.serialize_many_sparse({RAGGED}.to_sparse())",
    "tf.io.serialize_tensor(tf.ones(2))",
    "list(tf.data.Dataset.range(9).map(lambda n: tf.SparseTensor(n[None, None], n[None], [9])))",
)
ON_NUMBERS = re.compile(r"torchtfdata\.(_values|keras|_ops\.(?!io|csv|strings))")
TAKE_NO_TENSOR_OR_CALL_PYTHON = {"_new", "close", "size", "default_value", "_call_python", "print_"}
SOURCES = ["others", *CASES, *sorted(f"generated {path.stem}" for path in TABLES.glob("tables/*.py"))]
MANUAL = (pathlib.Path(__file__).parents[2] / "docs" / "images.md").read_text()
LISTED = re.findall(r"`([\w*]+)`", MANUAL.partition("### What waits")[2].partition("\n#")[0])
# The manual covers these in words: their first argument is a size, a seed, an index or the like, or they make strings.
FIRST_ARGUMENTS_READ = {"shape", "dims", "seed", "start", "image_size", "indices"}
IN_WORDS = {
    "write", "create_rng_state", "as_string", "unicode_encode", "detokenize", "StringLookup", "eval",
    "number", "sample", "div", "switch",
}  # fmt: skip
# The operations behind functions that it lists.
PARTS = {
    "_coordinates", "_first_true", "_assertion", "choose", "_encode", "_matmul", "_fold_in", "_where", "map_entries",
}  # fmt: skip


def may_wait(call):
    first = next((name for name in inspect.signature(call.function).parameters if name != "self"), None)
    is_listed = any(fnmatch.fnmatchcase(call.name.removeprefix("stateless_"), pattern) for pattern in LISTED)
    return is_listed or first in FIRST_ARGUMENTS_READ or call.name in IN_WORDS | PARTS


@functools.cache
def calls_in(source):
    if source == "others":
        return calls_in_text(OTHERS)
    return calls_in_cases(source) if source in CASES else calls_in_table(source.removeprefix("generated "), 4)


@pytest.mark.filterwarnings("ignore")
def test_the_calls_reach_every_operation_on_numbers():
    called = {call.function for source in SOURCES for call in calls_in(source)}
    functions = {item.function for item in gc.get_objects() if type(item) is Operation}
    missed = {function.__name__ for function in functions - called if ON_NUMBERS.match(function.__module__)}
    assert missed <= TAKE_NO_TENSOR_OR_CALL_PYTHON


@on_each_device
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", SOURCES)
def test_calls_agree_with_the_host_and_wait_only_if_the_manual_says_so(source, kind):
    device, problems = device_of_kind(kind), {}
    for call in calls_in(source):
        faults, waits = check(call, device)
        if faults or (waits and not may_wait(call)):
            problems.setdefault(call.name, faults[0] if faults else f"{call.name} waits, {waits[0]}")
    assert not problems, "\n".join(problems.values())
