"""Pickles name what is public, and those of every release still open."""

import gzip
import operator
import pathlib
import pickle
import pickletools
import subprocess
import sys

import pytest

import torchtfdata as tf
from tests.support.pickled import CASES, beside_their_files, public_things
from torchtfdata._names import namespaces

SAMPLES = sorted((pathlib.Path(__file__).parents[1] / "samples").glob("pickles-*.gz"))


@pytest.fixture(autouse=True)
def files(tmp_path):
    with beside_their_files(tmp_path):
        yield


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_stored_pickles_open_and_work(sample):
    stored = pickle.loads(gzip.decompress(sample.read_bytes()))
    assert len(stored["objects"]) > 100 and len(stored["names"]) > 1000
    for title, pickled in stored["objects"].items():
        make, use = CASES[title]
        assert use(pickle.loads(pickled)) == use(make()), title
    for path, pickled in stored["names"].items():
        if ".compat.v" not in path:  # Some have since gained TensorFlow 1's arguments.
            assert pickle.loads(pickled) is operator.attrgetter(path.partition(".")[2])(tf), path


@pytest.mark.parametrize("title", ["IndexedRecords", "tfds.builder_from_directory", "tfds.core.DatasetInfo"])
def test_objects_that_hold_paths_survive_a_pickle(title):
    make, use = CASES[title]
    assert use(pickle.loads(pickle.dumps(make()))) == use(make())


def test_everything_public_pickles_under_a_public_name():
    public = {module.__name__: module for module in namespaces.walk(tf)}
    for path, thing in public_things():
        assert thing.__module__ in public and thing.__qualname__ in dir(public[thing.__module__]), path
        assert pickle.loads(pickle.dumps(thing)) is thing


def test_names_do_not_depend_on_what_was_loaded_first():
    program = """
import pickle, sys, torchtfdata.nn, torchtfdata.dtypes, torchtfdata.compat.v1, torchtfdata as tf
try:
    tf.reshape([1], [2])
except Exception as error:
    made = type(error)
from tests.support.pickled import public_things
sys.stdout.buffer.write(pickle.dumps([pickle.dumps(made), {path: pickle.dumps(one) for path, one in public_things()}]))
"""
    run = subprocess.run([sys.executable, "-c", program], cwd=SAMPLES[0].parents[2], capture_output=True, check=True)
    error, names = pickle.loads(run.stdout)
    assert "torchtfdata.errors" in [argument for _, argument, _ in pickletools.genops(error)]
    assert names == {path: pickle.dumps(thing) for path, thing in public_things()}


def test_a_dataset_of_the_last_release_says_what_to_do():
    with pytest.raises(ImportError, match="must be built again"):
        pickle.loads(b"ctorchtfdata.engine.iteration\nPipeline\n.")
