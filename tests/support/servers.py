"""Servers on loopback for tests of remote files. Import a fixture by name into the module that uses it."""

import contextlib
import http.server
import logging
import os
import re
import socket
import ssl
import threading
import urllib.parse
import uuid
import zlib

import pytest


@pytest.fixture
def loopback_only(monkeypatch):
    """No proxy is used, and this process and its forks can look up or connect to no other machine."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def guard(owner, name, host_of):
        real = getattr(owner, name)

        def guarded(*args, **kwargs):
            assert host_of(*args, **kwargs) in ("127.0.0.1", None), f"a test must stay on loopback: {args}"
            return real(*args, **kwargs)

        monkeypatch.setattr(owner, name, guarded)

    guard(socket, "getaddrinfo", lambda host, *args, **kwargs: host)
    guard(socket.socket, "connect", lambda self, address: address[0] if isinstance(address, tuple) else None)


class Bucket:
    """A new, empty bucket. `served` counts the bytes of objects that the server has sent since it was made."""

    def __init__(self, counter):
        self._counter, self._before = counter, counter.bytes
        self.url = f"s3://bucket-{uuid.uuid4().hex[:12]}"

    @property
    def served(self):
        return self._counter.bytes - self._before


class CountingApp:
    def __init__(self, app):
        self.app, self.bytes, self.lock = app, 0, threading.Lock()

    def __call__(self, environ, start_response):
        body = b"".join(self.app(environ, start_response))
        if environ["REQUEST_METHOD"] == "GET" and not environ["QUERY_STRING"]:
            with self.lock:
                self.bytes += len(body)
        return [body]


@contextlib.contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@contextlib.contextmanager
def s3_server():
    """moto's S3, with the environment that leads this process and its children there and nowhere else."""
    s3fs = pytest.importorskip("s3fs")
    moto = pytest.importorskip("moto.server")
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    counter = CountingApp(moto.create_backend_app("s3"))
    with serving(make_server("127.0.0.1", 0, counter, threaded=True)) as url, pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
            patch.delenv(name, raising=False)
        for name, value in {
            "AWS_ENDPOINT_URL": url,
            "AWS_ENDPOINT_URL_S3": url,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()  # An older instance would talk to an older server.
        yield counter


@pytest.fixture
def s3():
    """A `Bucket` on a server of its own."""
    import fsspec

    with s3_server() as counter:
        bucket = Bucket(counter)
        fsspec.filesystem("s3").mkdir(bucket.url)
        yield bucket


class WebHandler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        body, server = self.answer(), self.server
        if server.stall:
            server.closing.wait(5)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body[: server.drop_after])
        server.served += len(body[: server.drop_after])

    def answer(self):
        server = self.server
        server.requests.append(f"{self.command} {self.path}")
        data = server.files.get(urllib.parse.unquote(urllib.parse.urlsplit(self.path).path[1:]))
        status = server.statuses.pop(0) if server.statuses else 404 if data is None else 200
        if self.path in server.redirects:
            self.send_response(302)
            self.send_header("Location", server.redirects[self.path])
            self.end_headers()
            return b""
        if status != 200 or self.command in server.forbidden:
            self.send_error(403 if status == 200 else status)
            return b""
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")) if server.ranges else None
        body = data[int(wanted[1]) : int(wanted[2]) + 1] if wanted else data
        self.send_response(206 if wanted else 200)
        headers = {"ETag": f'"{zlib.crc32(data)}"'}
        if wanted:
            headers["Content-Range"] = f"bytes {wanted[1]}-{int(wanted[1]) + len(body) - 1}/{len(data)}"
        if server.lengths or self.command == "HEAD":
            headers["Content-Length"] = str(len(body))
        for name, value in (headers | server.headers.get(self.command, {})).items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *args):
        pass


class WebServer(http.server.ThreadingHTTPServer):
    """Serves `files` (name to bytes) under `url`.

    Attributes:
        drop_after: Closes each connection after this many bytes of the body.
        statuses: Error codes for the next requests.
        ranges: Whether it honours Range.
        lengths: Whether a GET has a Content-Length, by which a client can see that it was cut short.
        stall: Whether it holds back bodies.
        redirects: Where a path, with its query, leads.
        forbidden: The methods that get 403.
        headers: By method, further or other headers.
        requests: The method and target of each request so far.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WebHandler)
        self.files, self.statuses, self.served = {}, [], 0
        self.drop_after, self.ranges, self.lengths, self.stall = None, True, True, False
        self.redirects, self.forbidden, self.headers, self.requests = {}, (), {}, []
        self.closing = threading.Event()


@pytest.fixture
def web():
    """A `WebServer`."""
    pytest.importorskip("aiohttp")
    server = WebServer()
    with serving(server) as server.url:
        yield server
        server.closing.set()


@pytest.fixture
def secure_web(tmp_path, monkeypatch):
    """A `WebServer` behind TLS. `trust()` makes its certificate known."""
    import fsspec
    from werkzeug.serving import make_ssl_devcert

    certificate, key = make_ssl_devcert(str(tmp_path / "server"), host="localhost")
    serves, trusts = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context(cafile=certificate)
    serves.load_cert_chain(certificate, key)
    server = WebServer()
    server.socket = serves.wrap_socket(server.socket, server_side=True)
    settings = {"ssl": trusts, "server_hostname": "localhost"}
    server.trust = lambda: monkeypatch.setitem(fsspec.config.conf, "https", settings)
    with serving(server) as url:
        server.url = url.replace("http", "https")
        yield server
