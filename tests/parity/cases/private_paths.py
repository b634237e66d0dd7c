"""Functions of `tensorflow.python` that have no public name."""

import importlib
import os


def private(tf, path):
    return importlib.import_module(f"{tf.__name__}.python.{path}")


def vocabulary(tmp, text="the\ncat\nsat\n"):
    path = os.path.join(tmp, "vocabulary.txt")
    with open(path, "w") as file:
        file.write(text)
    return path


def case_index_tables_from_files(tf, tmp):
    ops, words = private(tf, "ops.lookup_ops"), tf.constant(["sat", "dog", "the", "eel"])
    path = vocabulary(tmp)
    return [
        ops.index_table_from_file(path, default_value=7).lookup(words),
        ops.index_table_from_file(path, num_oov_buckets=5, vocab_size=2).lookup(words),
        ops.index_to_string_table_from_file(path).lookup(tf.constant([2, 9], tf.int64)),
    ]


def case_index_tables_from_columns(tf, tmp):
    ops, path = private(tf, "ops.lookup_ops"), vocabulary(tmp, "10,cat\n30,dog\n")
    by_word = ops.index_table_from_file(path, key_column_index=1, value_column_index=0, delimiter=",")
    by_number = ops.index_table_from_file(path, 3, key_dtype=tf.int32, key_column_index=0, delimiter=",")
    return by_word.lookup(tf.constant(["dog", "eel"])), by_number.lookup(tf.constant([30, 4]))


def case_index_tables_from_tensors(tf, tmp):
    ops, words = private(tf, "ops.lookup_ops"), tf.constant(["b", "z"])
    table = ops.index_table_from_tensor(["a", "b"], num_oov_buckets=4)
    return [
        tf.data.Dataset.from_tensor_slices(words).map(table.lookup),
        ops.index_table_from_tensor(tf.constant(["a", "b"])).lookup(words),
        ops.index_table_from_tensor([5, 7], dtype=tf.int64).lookup(tf.constant([7, 1], tf.int64)),
        ops.index_to_string_table_from_tensor(["a", "b"], "?").lookup(tf.constant([1, 2], tf.int64)),
    ]


def case_index_table_of_another_dtype_raises(tf, tmp):
    return private(tf, "ops.lookup_ops").index_table_from_tensor([5, 7])


def case_whole_files(tf, tmp):
    file_io, path = private(tf, "lib.io.file_io"), os.path.join(tmp, "note")
    file_io.write_string_to_file(path, b"first")
    file_io.write_string_to_file(path, "café\n")
    with file_io.FileIO(path, mode="r") as file:
        return file.read(), file_io.read_file_to_string(path), file_io.read_file_to_string(path, True)


def case_with_dependencies(tf, tmp):
    ops = private(tf, "ops.control_flow_ops")
    return tf.data.Dataset.range(2).map(lambda x: ops.with_dependencies([tf.Assert(x >= 0, [x])], x))


def case_functions_that_public_ones_wrap(tf, tmp):
    ops, maths = private(tf, "framework.ops"), private(tf, "ops.math_ops")
    with ops.name_scope("sizes", "other", []):
        sizes = ops.convert_to_tensor([3, 8], dtype=tf.int64, name="sizes")
    brighter = private(tf, "ops.image_ops").adjust_brightness(tf.zeros([1, 1, 1]), 0.5)
    return maths.maximum(sizes, 5), maths.mod(sizes, 3), private(tf, "ops.array_ops").constant(1.5), brighter


def case_a_list_is_a_leaf_of_a_datasets_structure(tf, tmp):
    nest, structure = private(tf, "data.util.nest"), {"b": ([1, 2], 3), "a": 4}
    sums = nest.map_structure(lambda x, y: x + y, structure, structure)
    return nest.flatten(structure), nest.is_nested([1]), sums, nest.pack_sequence_as(structure, [7, 8, 9])


def case_a_dataset_class_of_sliding_windows(tf, tmp):
    class Windows(private(tf, "data.ops.dataset_ops").UnaryDataset):
        def __init__(self, source, *sizes, whole):
            self._source = source
            self._spec = tf.nest.map_structure(lambda spec: spec._batch(None), source.element_spec)
            slide = private(tf, "ops.gen_experimental_dataset_ops").sliding_window_dataset
            super().__init__(source, slide(source._variant_tensor, *sizes, drop_remainder=whole, **self._flat_structure))

        @property
        def element_spec(self):
            return self._spec

    numbers = tf.data.Dataset.range(7)
    steps = numbers.map(lambda n: {"seen": {"pose": tf.fill([2], n)}, "last": n == 6})
    return (
        Windows(steps, 3, 2, 1, whole=False).map(lambda window: window["seen"]),
        Windows(steps, 3, 2, 1, whole=False).element_spec["seen"]["pose"].shape.as_list(),
        Windows(numbers.enumerate(), 2, 1, 3, whole=True),
        Windows(numbers, 2, 3, 2, whole=False),
    )
