"""What is particular to gs://, hf:// and https://, and to local copies."""

import gzip
import multiprocessing
import pathlib
import sys

import fsspec
import pytest

import torchtfdata as tf
from tests.support.cloud_servers import google, hub  # noqa: F401
from tests.support.record_files import random_records
from tests.support.servers import WebServer, loopback_only, s3, secure_web, serving, web  # noqa: F401
from torchtfdata._formats.filesystems import remote
from torchtfdata._formats.records import framing

# ruff: noqa: F811

RECORDS = random_records(100, 2000)
CONTENT = b"".join(map(framing.frame, RECORDS))
SIGNED = "/a?type=text%2Fplain&Expires=2030-01-01T00%3A00&Signature=a%2Fb%7E"
gfile = tf.io.gfile
forks = pytest.mark.skipif(sys.platform != "linux", reason="forks")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch, loopback_only):
    monkeypatch.setattr(remote, "RETRY_PAUSES", (0,) * len(remote.RETRY_PAUSES))


@pytest.fixture(params=["google", "hub", "secure_web"])
def server(request):
    found = request.getfixturevalue(request.param)
    getattr(found, "trust", bool)()
    return found


def read(url):
    return tf.io.read_file(url).numpy()


def records(dataset):
    return [record.numpy() for record in dataset]


@forks
def test_workers_that_are_forked_after_a_read(server):
    server.files |= {"a": CONTENT, "b": CONTENT}
    dataset = tf.data.TFRecordDataset([f"{server.url}/a", f"{server.url}/b"])
    assert records(dataset) == RECORDS * 2
    forked = dataset.shuffle(9).workers(2, multiprocessing_context="fork", timeout=60)
    assert sorted(records(forked)) == sorted(RECORDS * 2)


@pytest.mark.parametrize(("status", "kind"), [(401, "UnauthenticatedError"), (403, "PermissionDeniedError")])
def test_denied_access_is_no_missing_file_and_is_not_retried(server, status, kind):
    server.files["a"], server.refusal, server.statuses = b"text", status, [status] * 99
    for attempt in (read, gfile.exists, lambda url: gfile.glob(f"{url}*")):
        del server.requests[:]
        with pytest.raises(getattr(tf.errors, kind), match=str(status)):
            attempt(f"{server.url}/a")
        assert len(server.requests) <= 3
    server.refusal, server.statuses = None, []
    assert read(f"{server.url}/a") == b"text" and not gfile.exists(f"{server.url}/b")


# Google Cloud Storage.


def test_google_is_reached_without_grpc(google):
    """Once gRPC has been called, a forked process crashes. gcsfs calls it only over TLS, so the class is checked."""
    from gcsfs.core import GCSFileSystem

    assert {type(remote.locate(url).system) for url in ("gs://bucket/a", "simplecache::gcs://bucket")} == {
        GCSFileSystem
    }


def test_google_gfile(google):
    gfile.makedirs("gs://bucket/d")
    for name in ("d/c[1]", "d/c1"):
        tf.io.write_file(f"gs://bucket/{name}", name)
    gfile.rename("gs://bucket/d/c[1]", "gs://bucket/moved")
    gfile.copy("gs://bucket/moved", "gs://bucket/copied")
    assert google.files == {"d/c1": b"d/c1", "moved": b"d/c[1]", "copied": b"d/c[1]"}
    assert gfile.listdir("gs://bucket") == ["copied", "d", "moved"]
    for write in (gfile.makedirs, lambda url: tf.io.write_file(url, "text")):
        with pytest.raises(tf.errors.NotFoundError):
            write("gs://buckte/d")
    assert not [request for request in google.requests if request.startswith("POST /storage/v1/b?")]


def test_google_appends(google):
    for text in ("one", "two"):
        with gfile.GFile("gs://bucket/log", "a") as file:
            file.write(text)
    assert google.files == {"log": b"onetwo"}
    with pytest.raises(tf.errors.AbortedError, match="by another"), gfile.GFile("gs://bucket/log", "a") as file:
        file.write("three")
        google.files["log"] = b"another's"
    assert google.files == {"log": b"another's"}


def test_a_failed_upload_leaves_the_old_file(google):
    google.files["a"], google.failing_parts = b"old", [1]
    with pytest.raises(tf.errors.OpError), gfile.GFile("gs://bucket/a", "wb") as file:
        for _ in range(20):
            file.write(bytes(1 << 20))
    assert len(google.uploads[0][1]) == 2 and google.files == {"a": b"old"}


def test_google_decodes_an_object_that_is_stored_with_gzip(google):
    google.files["a"], google.encoded = CONTENT, {"a"}
    assert records(tf.data.TFRecordDataset("gs://bucket/a")) == RECORDS


def test_the_timeout_is_for_one_page_of_a_listing(google, monkeypatch):
    google.files, google.page, google.page_seconds = {f"d/{n:02}": b"" for n in range(30)}, 1, 0.05
    monkeypatch.setenv("TORCHTFDATA_TIMEOUT", "1")
    assert len(gfile.glob("gs://bucket/d/*")) == 30


def test_google_through_a_proxy(google, monkeypatch):
    google.files["a"] = b"text"
    monkeypatch.setenv("http_proxy", google.address)
    assert read("gs://bucket/a") == b"text"
    assert all(request.startswith("GET http://") for request in google.requests)  # As a proxy is asked.


# The Hugging Face Hub.


def test_a_pass_over_many_shards_takes_few_api_calls(hub):
    hub.files, hub.page = {f"data/{n:02}": CONTENT for n in range(70)}, 50
    dataset = tf.data.Dataset.list_files(f"{hub.url}/data/*").interleave(tf.data.TFRecordDataset, 4, 1, 4)
    assert len(records(dataset)) == 70 * len(RECORDS)
    assert hub.calls <= 6 and hub.served < 1.01 * 70 * len(CONTENT)
    before = hub.calls
    next(iter(dataset))
    assert hub.calls == before + 1


def test_the_rate_limit_is_waited_out(hub, monkeypatch):
    hub.files["a"], hub.limited, waits = b"text", 2, []
    monkeypatch.setattr("time.sleep", waits.append)
    assert read(f"{hub.url}/a") == b"text"
    assert len(waits) == 2 and min(waits) >= 55
    hub.limited = 999
    with pytest.raises(tf.errors.ResourceExhaustedError, match="429"):
        gfile.glob(f"{hub.url}/*")


def test_a_listing_shows_the_latest_commit(hub):
    for name in "ab":
        hub.files[name] = b"text"
        assert gfile.glob(f"{hub.url}/*") == [f"{hub.url}/{name}" for name in hub.files]


# Web servers.


def test_an_unknown_certificate_is_refused_at_once(secure_web):
    secure_web.files["a"] = b"text"
    with pytest.raises(tf.errors.UnavailableError, match="SSL_CERT_FILE"):
        read(f"{secure_web.url}/a")


def download(url, folder):
    return pathlib.Path(tf.keras.utils.get_file("copy", url, cache_dir=folder, force_download=True)).read_bytes()


def test_a_signed_address_arrives_as_it_was_written(web, tmp_path):
    web.files["a"], web.redirects, web.forbidden = b"text", {"/moved": SIGNED}, ["HEAD"]  # Only GET is signed.
    for path in (SIGNED, "/moved"):
        assert read(web.url + path) == download(web.url + path, tmp_path) == b"text"
    assert {request.split()[1] for request in web.requests} == {SIGNED, "/moved"}


def test_spaces_and_other_letters_in_an_address(web):
    web.files |= {"año 1": b"text", "a 1": b"more"}
    web.redirects = {"/moved": "/a 1"}
    assert [read(f"{web.url}/{name}") for name in ("año 1", "a%C3%B1o%201", "moved")] == [b"text", b"text", b"more"]


def test_the_environment_names_the_proxy(web, monkeypatch, tmp_path):
    proxy = WebServer()
    web.files["a"], proxy.files["a"] = b"direct", b"by proxy"
    with serving(proxy) as address:
        monkeypatch.setenv("http_proxy", address)
        assert read(f"{web.url}/a") == download(f"{web.url}/a", tmp_path) == b"by proxy"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert read(f"{web.url}/a") == b"direct"


@pytest.mark.parametrize("name", ["s3", "hub"])
def test_other_back_ends_use_the_proxy(request, web, monkeypatch, name):
    url, web.statuses = request.getfixturevalue(name).url, [403] * 9
    monkeypatch.setenv("http_proxy", web.url)
    monkeypatch.delenv("NO_PROXY", raising=False)
    close_session = pytest.importorskip("huggingface_hub").close_session  # Its client has read the environment.
    request.addfinalizer(close_session)
    close_session()
    with pytest.raises(tf.errors.PermissionDeniedError):
        read(f"{url}/a")
    assert " http://127.0.0.1:" in web.requests[0]


def test_a_content_encoding_is_undone(web):
    web.files["a"] = gzip.compress(CONTENT)
    web.headers = {method: {"Content-Encoding": "gzip"} for method in ("HEAD", "GET")}
    assert read(f"{web.url}/a") == CONTENT


def test_a_wrong_length_from_head_cuts_nothing_off(web):
    web.files["a"], web.headers = b"cat\ndog\n", {"HEAD": {"Content-Length": "0"}}
    assert records(tf.data.TextLineDataset(f"{web.url}/a")) == [b"cat", b"dog"]
    web.headers = {"HEAD": {"Content-Length": "4"}}
    with pytest.raises(tf.errors.DataLossError, match="from 4 to 8 bytes"):
        read(f"{web.url}/a")


# Local copies.


@pytest.fixture
def copies(tmp_path, monkeypatch):
    for cache in ("simplecache", "filecache"):
        monkeypatch.setitem(fsspec.config.conf, cache, {"cache_storage": str(tmp_path / "copies")})
    return tmp_path / "copies"


@forks
@pytest.mark.parametrize("cache", ["simplecache", "filecache"])
def test_workers_and_epochs_download_each_shard_once(s3, copies, cache):
    for name in "abc":
        tf.io.write_file(f"{s3.url}/{name}", CONTENT)
    dataset = tf.data.TFRecordDataset(gfile.glob(f"{cache}::{s3.url}/*"))
    dataset = dataset.shuffle(9).workers(2, multiprocessing_context="fork")
    assert sorted(records(dataset)) == sorted(records(dataset)) == sorted(RECORDS * 3)
    assert s3.served == 3 * len(CONTENT)
    assert [path.read_bytes() for path in copies.glob("[!.]*")] == [CONTENT] * 3


def test_a_copy_that_is_stale_or_cut_short_is_made_again(server, copies):
    url = f"simplecache::{server.url}/a"
    for text in (b"old", b"new"):
        server.files["a"] = text
        assert records(tf.data.TextLineDataset(url)) == [text]
    (copy,) = copies.glob("[!.]*")
    copy.write_bytes(b"n")
    before = server.served
    assert read(url) == read(url) == b"new"
    assert server.served - before == 3


@forks
def test_a_killed_download_leaves_no_copy(web, copies):
    web.files["a"], web.stall = CONTENT, True
    child = multiprocessing.get_context("fork").Process(target=read, args=(f"simplecache::{web.url}/a",))
    child.start()
    while child.is_alive() and "GET /a" not in web.requests:
        child.join(0.01)
    child.kill()
    child.join()
    web.stall = False
    assert not list(copies.glob("[!.]*"))
    assert read(f"simplecache::{web.url}/a") == CONTENT


def test_a_cache_of_blocks_is_refused(web):
    web.files["a"] = b"text"
    with pytest.raises(tf.errors.UnimplementedError, match="simplecache::"):
        read(f"blockcache::{web.url}/a")
