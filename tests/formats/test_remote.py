"""Files on S3 and on a web server that misbehaves."""

import multiprocessing
import sys
import threading

import pytest

import torchtfdata as tf
from tests.support.record_files import flat, forget_indexes, random_records, until_error, write
from tests.support.servers import loopback_only, s3, web  # noqa: F401
from torchtfdata._formats.filesystems import files, remote
from torchtfdata._formats.records import framing, record_index
from torchtfdata._formats.records.tfrecord import stream_records

# ruff: noqa: F811

RECORDS = random_records(400, 2000)
CONTENT = b"".join(map(framing.frame, RECORDS))
gfile = tf.io.gfile


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch, loopback_only):
    monkeypatch.setattr(remote, "RETRY_PAUSES", (0,) * len(remote.RETRY_PAUSES))
    monkeypatch.setattr(remote, "_last_whole_read", 0)


def read(url, **options):
    return flat(stream_records(url, None, **options))


def test_s3_round_trip_and_counts(s3):
    paths = [write(f"{s3.url}/data/{kind or 'plain'}.tfrecord", RECORDS[:50], kind) for kind in ("GZIP", "ZLIB", "")]
    assert files.glob(f"{s3.url}/d*/*.tfrecord") == paths
    assert [read(path) for path in paths] == [RECORDS[:50]] * 3
    assert record_index.count_records(paths, None) == [50] * 3
    forget_indexes()
    before = s3.served
    assert record_index.count_records(paths, None) == [50] * 3
    assert s3.served == before
    write(paths[2], RECORDS[:3])
    assert record_index.known_count(paths[2], None) is None


def test_s3_gfile(s3, tmp_path):
    folder = f"{s3.url}/a"
    gfile.makedirs(folder)
    tf.io.write_file(f"{folder}/b/one", "1\n2\n")
    gfile.copy(f"{folder}/b/one", f"{folder}/two")
    gfile.copy(f"{folder}/two", tmp_path / "local")
    gfile.rename(f"{folder}/two", f"{folder}/three")
    with gfile.GFile(f"{folder}/three", "a") as file:
        file.write("3")
    assert list(gfile.walk(folder)) == [(folder, ["b"], ["three"]), (f"{folder}/b", [], ["one"])]
    assert gfile.GFile(f"{folder}/three").readlines() == ["1\n", "2\n", "3"]
    assert (tmp_path / "local").read_text() == "1\n2\n"
    assert gfile.isdir(folder) and gfile.stat(f"{folder}/three").length == 5
    gfile.remove(f"{folder}/three")
    gfile.rmtree(f"{folder}/b")
    assert not gfile.exists(f"{folder}/b/one") and gfile.glob(f"{folder}/*") == []
    for attempt in (tf.io.read_file, gfile.remove, gfile.listdir):
        with pytest.raises(tf.errors.NotFoundError, match="three"):
            attempt(f"{folder}/three")


def test_s3_range_fetches_little_more_than_is_read(s3):
    path = write(f"{s3.url}/r", RECORDS * 2)
    record_index.write_index(path)
    assert record_index.known_count(path, "") == 800
    wanted = sum(map(len, RECORDS[100:]))
    before = s3.served
    assert read(path, start=100, stop=400) == RECORDS[100:]
    assert s3.served - before < 1.02 * wanted
    before, seen = s3.served, 0
    for records in stream_records(path, "", 100):
        if (seen := seen + len(records)) >= 300:
            break
    assert s3.served - before < 1.3 * wanted


def read_into(queue, path):
    queue.put(read(path))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_s3_after_a_fork(s3):
    path = write(f"{s3.url}/r", RECORDS[:5])
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=read_into, args=(queue, path), daemon=True)
    child.start()
    assert queue.get(timeout=60) == RECORDS[:5] == read(path)
    child.join()


@pytest.mark.parametrize("lengths", [True, False])
def test_dropped_connections_lose_nothing(web, lengths):
    web.files["r"], web.drop_after, web.lengths = CONTENT, 9000, lengths
    assert read(f"{web.url}/r") == RECORDS


@pytest.mark.parametrize("lengths", [True, False])
def test_a_link_that_stays_down_raises(web, lengths):
    web.files["r"], web.lengths = CONTENT, lengths
    stream = stream_records(f"{web.url}/r", "")
    first = next(stream)
    web.drop_after = 0
    rest, message = until_error(stream, tf.errors.UnavailableError)
    seen = first + flat(rest)
    assert seen == RECORDS[: len(seen)] and "8 times in a row" in message


@pytest.mark.parametrize("replacement", [CONTENT[::-1], CONTENT[:100]], ids=["same size", "shorter"])
def test_a_replaced_file_raises(web, replacement):
    web.files["r"] = CONTENT
    with files.open_file(f"{web.url}/r") as file:
        file.read(10)
        web.files["r"] = replacement
        with pytest.raises(tf.errors.DataLossError, match="was replaced"):
            file.read()


def test_passing_and_lasting_http_errors(web):
    web.files["r"], web.statuses = b"content", [503, 500, 429]
    assert tf.io.read_file(f"{web.url}/r?signature=1").numpy() == b"content"
    assert files.glob(f"{web.url}/r?signature=1") == [f"{web.url}/r?signature=1"]
    assert not gfile.exists(f"{web.url}/missing")
    for status, kind in (403, tf.errors.PermissionDeniedError), (503, tf.errors.UnavailableError):
        web.statuses = [status] * 99
        with pytest.raises(kind):
            gfile.exists(f"{web.url}/r")


def test_a_server_without_ranges_sends_the_file_once(web):
    web.files["r"], web.ranges = CONTENT, False
    assert read(f"{web.url}/r") == RECORDS
    assert web.served <= len(CONTENT)


def test_a_stalled_server_times_out(web, monkeypatch):
    web.files["r"] = CONTENT
    with files.open_file(f"{web.url}/r") as file:
        web.stall = True
        monkeypatch.setenv("TORCHTFDATA_TIMEOUT", "0.05")
        with pytest.raises(tf.errors.DeadlineExceededError):
            file.read(1)


def test_stopping_early_leaves_no_thread(web):
    web.files["r"] = CONTENT
    with files.open_file(f"{web.url}/r") as file:
        assert file.read(250_000) == CONTENT[:250_000]
    assert not [thread for thread in threading.enumerate() if thread.name == "torchtfdata-fetch"]


def test_a_missing_back_end_names_the_extra(monkeypatch):
    def missing(url, **options):
        raise ImportError("no back end")

    monkeypatch.setattr("fsspec.core.url_to_fs", missing)
    for scheme, extra in {"s3": "s3", "gs": "gcs", "https": "http", "hf": "hf"}.items():
        with pytest.raises(tf.errors.UnimplementedError, match=rf"torchtfdata\[{extra}\]"):
            files.open_file(f"{scheme}://bucket/file")


def test_a_mistyped_bucket_is_not_created(s3):
    import fsspec

    typo, rows = f"{s3.url}x", tf.data.Dataset.range(3)
    for write_there in (
        lambda: gfile.makedirs(f"{typo}/a"),
        lambda: gfile.mkdir(typo),
        lambda: rows.save(f"{typo}/a"),
        lambda: list(rows.snapshot(f"{typo}/a")),
        lambda: tf.io.write_file(f"{typo}/a", "text"),
        lambda: tf.write_examples([{"n": 1}], f"{typo}/a"),
    ):
        with pytest.raises(tf.errors.NotFoundError, match="bucket does not exist"):
            write_there()
    assert typo.removeprefix("s3://") not in fsspec.filesystem("s3").ls("", refresh=True)


def test_brackets_in_a_name_are_no_pattern(s3):
    for name in ("c[1]", "c1", "run[1]/a[2]", "run[1]/a2", "run1/a", "old[1]/a", "old1/a"):
        tf.io.write_file(f"{s3.url}/{name}", name)
    gfile.rename(f"{s3.url}/c[1]", f"{s3.url}/c[1]", overwrite=True)
    gfile.rename(f"{s3.url}/c[1]", f"{s3.url}/d[1]")
    gfile.rename(f"{s3.url}/run[1]", f"{s3.url}/moved")
    gfile.rmtree(f"{s3.url}/old[1]")
    found = [f"{folder}/{name}" for folder, _, names in gfile.walk(s3.url) for name in names]
    assert {path.removeprefix(f"{s3.url}/"): gfile.GFile(path).read() for path in found} == {
        "c1": "c1",
        "d[1]": "c[1]",
        "moved/a[2]": "run[1]/a[2]",
        "moved/a2": "run[1]/a2",
        "run1/a": "run1/a",
        "old1/a": "old1/a",
    }
