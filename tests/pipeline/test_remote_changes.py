"""A remote file that changes during a pass gives its old contents or an error."""

import sys

import pytest
import torch

import torchtfdata as tf
from tests.support.cloud_servers import google, hub  # noqa: F401
from tests.support.pipelines import D
from tests.support.servers import loopback_only, s3, web  # noqa: F401
from torchtfdata._formats.filesystems import remote, remote_stamps
from torchtfdata._formats.records import framing

# ruff: noqa: F811

FILES, ROWS = 8, 40
CHANGES = {"replaced": (b"n", ROWS), "grown": (b"o", ROWS + 1), "shrunk": (b"o", ROWS - 1), "emptied": (b"o", 0)}
FORMATS = {
    "records": (framing.frame, tf.data.TFRecordDataset),
    "lines": (lambda row: row + b"\n", tf.data.TextLineDataset),
    "fixed": (bytes, lambda urls: tf.data.FixedLengthRecordDataset(urls, 4000)),
    "csv": (lambda row: row + b"\n", lambda urls: tf.data.experimental.CsvDataset(urls, [""]).map(lambda cell: cell)),
}

pytestmark = pytest.mark.usefixtures("loopback_only")


def rows(file, filling=b"o", count=ROWS):
    return [(b"%d %d " % (file, row)).ljust(4000, filling) for row in range(count)]


class Shards:
    def __init__(self, server, form="records"):
        self.server, (self.frame, self.reader) = server, FORMATS[form]
        self.urls = [f"{server.url}/d/{file}" for file in range(FILES)]
        self.old = sorted(row for file in range(FILES) for row in rows(file))
        for file in range(FILES):
            self.put(file, rows(file))

    def put(self, file, rows):
        if hasattr(self.server, "files"):
            self.server.files[f"d/{file}"] = b"".join(map(self.frame, rows))
        else:
            tf.io.write_file(self.urls[file], b"".join(map(self.frame, rows)))

    def outcome(self, dataset, changed, change="replaced"):
        """What a pass gives if files are changed after its first element."""
        iterator = iter(dataset)
        seen = [next(iterator).numpy()]
        for file in changed:
            self.put(file, rows(file, *CHANGES[change]))
        try:
            for row in iterator:
                seen.append(row.numpy())
        except (tf.errors.DataLossError, tf.errors.FailedPreconditionError) as error:
            assert "while" in str(error) and set(seen) <= set(self.old)
            return "error"
        assert sorted(seen) == self.old
        return "old"


@pytest.mark.parametrize("name", ["s3", "google", "hub", "web"])
@pytest.mark.parametrize("listed", [True, False], ids=["listed", "asked singly"])
def test_a_file_that_is_opened_late(request, monkeypatch, name, listed):
    monkeypatch.setattr(remote_stamps, "_WORTH_LISTING", 1 if listed else 99)
    shards = Shards(request.getfixturevalue(name))
    dataset = shards.reader(shards.urls)
    assert shards.outcome(dataset, [FILES - 1]) == ("old" if name == "hub" else "error")
    assert [row.numpy() for row in dataset][-ROWS:] == rows(FILES - 1, b"n")


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("change", CHANGES)
def test_every_reader_and_change(web, form, change):
    shards = Shards(web, form)
    assert shards.outcome(shards.reader(shards.urls).ignore_errors(), [FILES - 1], change) == "error"


@pytest.mark.parametrize("name", ["google", "hub", "web"])
def test_a_file_that_is_open(request, monkeypatch, name):
    monkeypatch.setattr(remote, "_LARGEST_BLOCK", 1 << 15)
    shards = Shards(request.getfixturevalue(name))
    assert shards.outcome(shards.reader(shards.urls), [0]) == ("old" if name == "hub" else "error")


def test_names_from_a_plain_list(web):
    shards = Shards(web)
    assert shards.outcome(D.from_tensor_slices(shards.urls).flat_map(shards.reader), [FILES - 1]) == "error"


def test_addresses_that_are_only_data_are_not_asked_about(web):
    shards = Shards(web)
    list(D.zip(D.from_tensor_slices([f"{web.url}/data"]), shards.reader(shards.urls)))
    assert web.requests and not [request for request in web.requests if "/data" in request]


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("change", ["replaced", "grown", "shrunk"])
@pytest.mark.parametrize("loader", ["own", "stock"])
def test_a_worker_that_starts_after_the_change(web, loader, change):
    shards, changed = Shards(web), torch.multiprocessing.get_context("fork").Event()
    put = shards.put
    shards.put = lambda file, rows: (put(file, rows), file == FILES - 1 and changed.set())
    settings = {"worker_init_fn": lambda worker: worker and changed.wait(30), "multiprocessing_context": "fork"}
    dataset = D.from_tensor_slices(shards.urls).flat_map(shards.reader).shuffle(2)
    if loader == "own":
        dataset = dataset.workers(2, **settings)
    else:
        dataset = torch.utils.data.DataLoader(dataset, None, num_workers=2, **settings)
    assert shards.outcome(dataset, range(FILES), change) == "error"
