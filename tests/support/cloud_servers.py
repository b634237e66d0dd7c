"""Stand-ins for Google Cloud Storage and the Hugging Face Hub. Their fixtures let the clients reach nothing else."""

import gzip
import hashlib
import http.server
import json
import re
import sys
import threading
import time
import urllib.parse
import zlib

import fsspec
import pytest

from tests.support.servers import serving


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        self.query = dict(urllib.parse.parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {self.path}")
        status, body, headers = self.server.answer(self, url.path)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *args):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Holds `files` (name to bytes) under `url`.

    Attributes:
        requests: The method and target of each request so far.
        served: The bytes of files that it has sent.
        refusal: The status of every answer, if not None.
        page: The entries in a page of a listing.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.served, self.refusal, self.page = {}, [], 0, None, 1000
        self.lock = threading.Lock()

    def content(self, request, data, **headers):
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            data = data[int(wanted[1]) : int(wanted[2]) + 1]
        with self.lock:
            self.served += len(data)
        return 206 if wanted else 200, data, headers

    def handle_error(self, *args):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(*args)


def children(names, prefix):
    """Folders end in a slash."""
    below = (name.removeprefix(prefix) for name in list(names) if name.startswith(prefix))
    return sorted({prefix + "".join(name.partition("/")[:2]) for name in below})


class Google(Server):
    """The JSON API, with one bucket, whose own description is private.

    Attributes:
        encoded: The files that are stored with Content-Encoding: gzip.
        page_seconds: How long a page of a listing takes.
        failing_parts: The numbers of the parts of an upload that are refused.
    """

    url = "gs://bucket"

    def __init__(self):
        super().__init__()
        self.encoded, self.page_seconds, self.failing_parts, self.uploads = set(), 0, (), []

    def stored(self, name):
        return gzip.compress(self.files[name], mtime=0) if name in self.encoded else self.files[name]

    def described(self, name):
        data = self.stored(name)
        found = {"bucket": "bucket", "name": name, "size": str(len(data)), "generation": str(zlib.crc32(data) + 1)}
        return found | {"kind": "storage#object"} | ({"contentEncoding": "gzip"} if name in self.encoded else {})

    def answer(self, request, path):
        bucket, *rest = map(urllib.parse.unquote, path.partition("/b/")[2].split("/"))
        if status := self.refusal or (404 if bucket != "bucket" else None if rest else 401):
            return status, {"error": {"code": status, "message": "The caller has no access."}}, {}
        if path.startswith("/upload"):
            return self.upload(request, path)
        if len(rest) == 1:
            return self.listing(request.query)
        if (name := rest[1]) not in self.files:
            return 404, {}, {}
        if request.command == "DELETE":
            del self.files[name]
            return 204, b"", {}
        if rest[2:3] == ["moveTo"]:
            self.files[rest[-1]] = self.files.pop(name)
            return 200, self.described(rest[-1]), {}
        if request.query.get("alt") != "media":
            return 200, self.described(name), {}
        return self.content(request, self.stored(name), **{"Content-Encoding": "gzip"} if name in self.encoded else {})

    def listing(self, query):
        time.sleep(self.page_seconds)
        names, first = children(self.files, query.get("prefix", "")), int(query.get("pageToken", 0))
        stop = first + min(self.page, int(query.get("maxResults", self.page)))
        items = [self.described(name) for name in names[first:stop] if name[-1] != "/"]
        page = {"kind": "storage#objects", "items": items, "prefixes": [n for n in names[first:stop] if n[-1] == "/"]}
        return 200, page | ({"nextPageToken": str(stop)} if stop < len(names) else {}), {}

    def upload(self, request, path):
        if request.command == "DELETE":
            return 499, b"", {}
        if request.query.get("uploadType") == "resumable":
            self.uploads.append((json.loads(request.body)["name"], []))
            return 200, b"", {"Location": f"http://{request.headers['Host']}{path}?upload_id={len(self.uploads) - 1}"}
        if "upload_id" in request.query:
            name, parts = self.uploads[int(request.query["upload_id"])]
            parts.append(request.body)
            if len(parts) - 1 in self.failing_parts:
                parts[-1] = b""
                return 403, {}, {}
            if request.headers["Content-Range"].endswith("*"):
                return 308, b"", {"Range": f"bytes=0-{sum(map(len, parts)) - 1}"}
        else:
            boundary = re.search(r'boundary="?([^"]+)', request.headers["Content-Type"])[1]
            head, data = (part.split(b"\n\n", 1)[1] for part in request.body.split(f"--{boundary}".encode())[1:3])
            name, parts = json.loads(head)["name"], [data[:-1]]
        self.files[name] = b"".join(parts)
        return 200, self.described(name), {}


@pytest.fixture
def google(loopback_only, monkeypatch):
    server = Google()
    with serving(server) as server.address:
        for name in ("NO_GCE_CHECK", "GCSFS_NO_TELEMETRY"):  # Both would ask the cloud's metadata server.
            monkeypatch.setenv(name, "true")
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", server.address)
        monkeypatch.delenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", raising=False)
        for protocol in ("gs", "gcs"):
            monkeypatch.setitem(fsspec.config.conf, protocol, {"token": "anon", "endpoint_url": server.address})
        pytest.importorskip("gcsfs")
        yield server


class Hub(Server):
    """One data set. Each state of `files` is a commit, and downloads are redirected to a signed address.

    Attributes:
        limited: How many of the next API calls are refused as too many.
    """

    url = "hf://datasets/someone/data"

    def __init__(self):
        super().__init__()
        self.commits, self.limited = {}, 0

    @property
    def calls(self):
        return sum(" /api/datasets/" in request for request in self.requests)

    def commit(self, revision):
        if revision != "main":
            return revision
        name = hashlib.sha1(repr([(name, hash(data)) for name, data in self.files.items()]).encode()).hexdigest()
        self.commits.setdefault(name, dict(self.files))
        return name

    def answer(self, request, path):
        found = re.fullmatch(r"(/api|/signed)?/datasets/someone/data(?:/(\w+)/(\w+)/?(.*))?", path)
        if self.refusal or not found:
            return self.refusal or 404, {}, {"X-Error-Code": "GatedRepo"} if self.refusal == 403 else {}
        commit, name = self.commit(found[3] or "main"), urllib.parse.unquote(found[4] or "")
        files = self.commits[commit]
        if found[1] == "/signed":
            return self.content(request, files[name])
        if found[1] is None:
            return 302, b"", {"Location": f"/signed{path}?Signature=secret"}
        if self.limited:
            self.limited -= 1
            return 429, {}, {"RateLimit": '"api";r=0;t=55', "RateLimit-Policy": '"fixed window";"api";q=500;w=300'}
        if found[2] != "tree":
            return 200, {"id": "someone/data", "sha": commit}, {}
        names, first = children(files, f"{name}/".lstrip("/")), int(request.query.get("cursor", 0))
        if not names:
            return 404, {}, {"X-Error-Code": "EntryNotFound"}
        page = [
            {"type": "file", "path": name, "size": len(files[name]), "oid": f"{hash(files[name]):x}"}
            if name in files
            else {"type": "directory", "path": name[:-1], "oid": "0"}
            for name in names[first : first + self.page]
        ]
        following = f'<{self.address}{path}?cursor={first + self.page}>; rel="next"'
        return 200, page, {"Link": following} if first + self.page < len(names) else {}


@pytest.fixture
def hub(loopback_only, monkeypatch, tmp_path):
    constants, server = pytest.importorskip("huggingface_hub.constants"), Hub()
    with serving(server) as server.address:
        # The library reads its environment once, when it is imported.
        downloads = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", downloads)
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        settings = {"endpoint": server.address, "token": False, "test": str(tmp_path)}  # A port may be used twice.
        monkeypatch.setitem(fsspec.config.conf, "hf", settings)
        yield server
