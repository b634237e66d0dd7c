"""`http://` and `https://`."""

from __future__ import annotations

import re
import urllib.parse
from typing import Any

import aiohttp
import yarl
from fsspec.asyn import sync

from torchtfdata._formats.filesystems.stores import Info, Store, connect, silence_limit, time_limit

_VALIDATORS = ("ETag", "Last-Modified")


class _AsWritten(aiohttp.ClientRequest):
    """Escapes only what a request cannot hold, such as spaces: a signature may cover the address's exact text."""

    def __init__(self, method: str, url: yarl.URL, **options: Any) -> None:
        target = urllib.parse.quote(url.raw_path_qs, "!$%&'()*+,/:;=?@[]", errors="surrogateescape")
        super().__init__(method, yarl.URL(f"{yarl.URL(str(url.origin()))}{target}", encoded=True), **options)


class Web(Store):
    """With `decodes`, a Content-Encoding that the server insists on is undone."""

    def __init__(self, url: str, decodes: bool = True) -> None:
        client = {
            "timeout": silence_limit(time_limit()),
            "trust_env": True,
            "auto_decompress": decodes,
            "requote_redirect_url": False,
            "request_class": _AsWritten,
        }
        options = {"client_kwargs": client, "headers": {"Accept-Encoding": "identity"}, "encoded": True}
        self.system, self.path = connect("https://", ("http", "https"), **options)[0], url

    def info(self, since: float | None = None) -> Info:
        info = super().info()
        # Servers that make an answer as it is asked for give HEAD a length of 0.
        return {"type": "file", "size": info["size"] or None} | {
            name: info[name] for name in _VALIDATORS if name in info
        }

    def read(self, info: Info, start: int, end: int) -> tuple[bytes, Info]:
        block, headers = sync(self.system.loop, self._get, start, end, **self.one_request)
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
        if span and int(span[1]) != start:
            raise ConnectionError(f"asked for the bytes from {start}, but got those from {span[1]}")
        validators = [name for name in _VALIDATORS if name in info]
        if span and all(name in headers for name in validators):
            return block, {"size": int(span[2])} | {name: headers[name] for name in validators}
        return block, self.info()

    async def _get(self, start: int, end: int) -> tuple[bytes, Any]:
        """`cat_file` drops the headers, which spare a second request for the version."""
        options, session = self.system.kwargs, await self.system.set_session()
        options = options | {"headers": options["headers"] | {"Range": f"bytes={start}-{end - 1}"}}
        async with session.get(self.system.encode_url(self.path), **options) as answer:
            answer.raise_for_status()
            return await answer.read(), answer.headers

    def create(self, mode: str) -> Any:
        raise NotImplementedError("files cannot be written over HTTP")
