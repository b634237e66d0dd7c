"""A first lesson: sources, transformations and iterators. Run it with `python examples/tour.py`."""

import torch

import torchtfdata as tf

Dataset = tf.data.Dataset


def show(title, dataset):
    """Prints each element of a dataset of single tensors."""
    print(f"{title}: {[element.tolist() for element in dataset]}")


def sources():
    """A dataset describes a sequence of elements. Nothing is read until you iterate."""
    show("range", Dataset.range(5))
    show("the rows of a tensor", Dataset.from_tensor_slices([[1, 2], [3, 4]]))
    show("a whole tensor", Dataset.from_tensors([[1, 2], [3, 4]]))
    show("a generator", Dataset.from_generator(lambda: iter([2, 3, 5]), output_signature=tf.TensorSpec([], tf.int32)))

    # Tuples and dicts give elements their structure.
    pets = Dataset.from_tensor_slices({"name": ["cat", "hen"], "legs": [4, 2]})
    print("spec:", pets.element_spec)
    for pet in pets:
        print(f"a {pet['name'].decode()} has {int(pet['legs'])} legs")


def transformations():
    """Each method returns a new dataset, and leaves the old one as it was."""
    numbers = Dataset.range(6)
    show("map", numbers.map(lambda x: x * x))
    show("filter", numbers.filter(lambda x: x % 2 == 0))
    show("batch", numbers.batch(4))

    # Shuffle before repeat, and every element comes once before any comes twice.
    show("shuffle, repeat, batch", numbers.shuffle(6, seed=1).repeat(2).batch(6))

    # Elements of different lengths are padded to the longest of their batch.
    show("padded batch", Dataset.range(1, 5).map(lambda n: tf.fill([n], n)).padded_batch(2))


def iterators():
    """A `for` loop is the usual way. Each loop or iterator is a new pass."""
    batches = Dataset.range(6).batch(2)
    iterator = iter(batches)
    print("next:", next(iterator).tolist())

    # An iterator's state is plain data, so it can go in a checkpoint.
    resumed = iter(batches)
    resumed.load_state_dict(iterator.state_dict())
    show("resumed", resumed)

    print("as NumPy:", next(batches.as_numpy_iterator()))

    # The dataset has made the batches, so the loader should not.
    show("from two workers", torch.utils.data.DataLoader(batches, batch_size=None, num_workers=2))


if __name__ == "__main__":
    sources()
    transformations()
    iterators()
