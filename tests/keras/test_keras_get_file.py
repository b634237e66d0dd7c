"""`keras.utils.get_file`, against local files and a loopback server."""

import gzip
import hashlib
import http.server
import io
import pathlib
import shutil
import tarfile
import threading
import zipfile

import pytest

from torchtfdata.keras.utils import get_file

BODY = b"a,b\n1,2\n"
PACKED = gzip.compress(BODY)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path == "/missing.csv":
            return self.send_error(404)
        body = PACKED if self.path.endswith(".gz") else BODY
        self.send_response(200)
        self.send_header("Content-Length", str(len(body) + (100 if self.path == "/cut.csv" else 0)))
        if body is PACKED:
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "datasets"


def archive(path, members):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as out:
            for name, data in members.items():
                out.writestr(name, data)
    else:
        with tarfile.open(path, "w:gz") as out:
            for name, data in members.items():
                member = tarfile.TarInfo(name)
                member.size = len(data)
                out.addfile(member, io.BytesIO(data))
    return path.as_uri()


def test_downloads_once_unless_forced_or_damaged(server, cache):
    origin = f"{server.url}/rows.csv?token=a%2Fb"
    assert get_file(origin=origin) == get_file(origin=origin) == str(cache / "rows.csv")
    assert server.requests == ["/rows.csv?token=a%2Fb"]
    get_file(origin=origin, force_download=True)
    (cache / "rows.csv").write_bytes(b"damaged")
    get_file(origin=origin, file_hash=hashlib.sha256(BODY).hexdigest())
    get_file(origin=origin, md5_hash=hashlib.md5(BODY).hexdigest())
    assert len(server.requests) == 3
    assert [path.read_bytes() for path in cache.glob("[!.]*")] == [BODY]


def test_a_compressed_file_arrives_as_it_is_served(server):
    assert pathlib.Path(get_file(origin=f"{server.url}/rows.gz")).read_bytes() == PACKED


@pytest.mark.parametrize(
    ("name", "options", "error"),
    [("missing.csv", {}, FileNotFoundError), ("cut.csv", {}, OSError), ("a.csv", {"file_hash": "0" * 64}, ValueError)],
)
def test_a_failed_download_leaves_nothing(server, cache, name, options, error):
    with pytest.raises(error, match=name):
        get_file(origin=f"{server.url}/{name}", **options)
    assert list(cache.iterdir()) == []


def test_a_file_url_may_hold_escapes(tmp_path):
    (tmp_path / "my rows.csv").write_bytes(BODY)
    path = get_file("a.csv", (tmp_path / "my rows.csv").as_uri(), cache_dir=tmp_path / "new", cache_subdir="")
    assert path == str(tmp_path / "new" / "a.csv")
    assert pathlib.Path(path).read_bytes() == BODY


@pytest.mark.parametrize(
    ("source", "options", "folder", "kept"),
    [
        ("a.tgz", {"fname": "photos", "untar": True}, "photos", "photos_archive"),
        ("a.tgz", {"fname": "photos.tar.gz", "extract": True}, "photos_extracted", "photos.tar.gz"),
        ("a.zip", {"extract": True}, "a.zip", "a.zip_archive"),
    ],
)
def test_extraction_paths_and_repair(tmp_path, cache, source, options, folder, kept):
    origin = archive(tmp_path / source, {"top/cat/1.txt": b"1", "top/dog/2.txt": b"2"})
    assert get_file(origin=origin, **options) == str(cache / folder)
    shutil.rmtree(cache / folder / "top" / "dog")
    get_file(origin=origin, **options)
    assert sorted(path.read_bytes() for path in (cache / folder).rglob("*.txt")) == [b"1", b"2"]
    assert {path.name for path in cache.glob("[!.]*")} == {folder, kept}


def test_members_stay_inside_the_folder(tmp_path, cache):
    members = {"fine.txt": b"1", "../outside.txt": b"2"}
    with pytest.raises(ValueError, match="outside"):
        get_file("tarred", archive(tmp_path / "a.tgz", members), extract=True)
    get_file("zipped", archive(tmp_path / "a.zip", members), extract=True)
    assert {path.name for path in cache.glob("[!.]*")} == {"tarred_archive", "zipped", "zipped_archive"}


def test_bad_arguments(tmp_path):
    (tmp_path / "rows.csv").write_bytes(BODY)
    origin = (tmp_path / "rows.csv").as_uri()
    with pytest.raises(ValueError, match="origin"):
        get_file("rows.csv")
    with pytest.raises(ValueError, match="cache_subdir"):
        get_file("deep/rows.csv", origin)
    with pytest.raises(IsADirectoryError):
        get_file("folder", tmp_path.as_uri())
    with pytest.raises(ValueError, match="not an archive"):
        get_file(origin=origin, extract=True)


def test_a_name_serves_one_origin(server, cache):
    first = get_file(origin=f"{server.url}/train/rows.csv?id=1&Signature=secret")
    assert get_file(origin=f"{server.url}/train/rows.csv?Signature=other&id=1") == first
    assert not any(b"secret" in path.read_bytes() for path in cache.iterdir())
    for other in ("test/rows.csv?id=1", "train/rows.csv?id=2"):
        with pytest.raises(FileExistsError, match=r"came from .*train/rows\.csv.*fname"):
            get_file(origin=f"{server.url}/{other}")
    assert get_file(origin=f"{server.url}/mirror/rows.csv", file_hash=hashlib.sha256(BODY).hexdigest()) == first
    assert len(server.requests) == 1
    assert get_file(origin=f"{server.url}/test/rows.csv", force_download=True) == first


def test_a_note_of_version_1_is_understood(server, cache):
    cache.mkdir(parents=True)
    (cache / "rows.csv").write_bytes(BODY)
    shutil.copy(pathlib.Path(__file__).parents[1] / "samples" / "origin-1.json", cache / ".rows.csv.origin")
    assert get_file(origin="file:///data/rows.csv") == str(cache / "rows.csv")
    with pytest.raises(FileExistsError, match=r"came from file:///data/rows\.csv"):
        get_file(origin=f"{server.url}/rows.csv")


def test_a_folder_serves_one_archive(tmp_path):
    get_file("set.a.zip", archive(tmp_path / "a.zip", {"1.txt": b"a"}), extract=True)
    with pytest.raises(FileExistsError, match=r"set_extracted came from .*a\.zip"):
        get_file("set.b.zip", archive(tmp_path / "b.zip", {"1.txt": b"b"}), extract=True)


@pytest.mark.parametrize(
    ("links", "is_inside"),
    [
        ({"sub/up": "../fine.txt", "same": "./fine.txt"}, True),
        ({"up": ".."}, False),
        ({"root": "/"}, False),
        ({"here": ".", "here/up": ".."}, False),
        ({"here": ".", "up": "here/.."}, False),
    ],
)
def test_links_stay_inside_the_folder(tmp_path, links, is_inside):
    with tarfile.open(tmp_path / "a.tar", "w") as out:
        out.addfile(tarfile.TarInfo("fine.txt"))
        for name, target in links.items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            out.addfile(member)
    if is_inside:
        folder = pathlib.Path(get_file(origin=(tmp_path / "a.tar").as_uri(), extract=True))
        assert {(folder / name).resolve() for name in links} == {folder / "fine.txt"}
    else:
        with pytest.raises(ValueError, match="outside"):
            get_file(origin=(tmp_path / "a.tar").as_uri(), extract=True)
