"""What differs between fsspec's back ends. Each method makes one attempt, and raises the back end's own errors."""

from __future__ import annotations

import os
import re
from typing import Any

Info = dict[str, Any]

_WILDCARD = re.compile(r"[*?\[]")

# fsspec makes new file systems after a fork. The parent's must stay alive there: their finalizers
# would close its connections, by way of an event loop that no longer runs.
_kept: dict[int, Any] = {}


def time_limit() -> float:
    return float(os.environ.get("TORCHTFDATA_TIMEOUT", 120))


def silence_limit(seconds: float) -> Any:
    """For aiohttp: a transfer may take any time while bytes keep arriving."""
    import aiohttp

    return aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds)


def connect(url: str, protocols: tuple[str, ...] = (), **defaults: Any) -> tuple[Any, str]:
    """This process's file system for `url`, and the path in it. The user's settings for `protocols` come first."""
    import fsspec

    for protocol in protocols:
        for name, value in fsspec.config.conf.get(protocol, {}).items():
            is_merged = isinstance(value, dict) and isinstance(defaults.get(name), dict)
            defaults[name] = defaults[name] | value if is_merged else value
    system, path = fsspec.core.url_to_fs(url, **defaults)
    _kept[id(system)] = system
    return system, path


class Store:
    """One path on any back end.

    Attributes:
        first_block: The fewest bytes that are worth a request when a file is streamed.
        lists_versions: A listing tells as much about a file's version as `info` does.
        can_append: Opening with "ab" keeps what the file holds.
        repeats_requests: The back end has tried again by itself before it raises.
    """

    first_block = 1 << 15
    lists_versions = repeats_requests = False
    can_append = True

    def __init__(self, url: str) -> None:
        self.system, self.path = connect(url)

    @property
    def one_request(self) -> dict[str, float]:
        """fsspec enforces `timeout` on a whole call of an asynchronous back end; the others keep their own."""
        return {"timeout": time_limit()} if self.system.async_impl else {}

    def info(self, since: float | None = None) -> Info:
        """A back end that has to reuse answers takes none from before `since`, a time of `time.monotonic`."""
        self.system.invalidate_cache()
        return self.system.info(self.path, **self.one_request)

    def entries(self, since: float | None = None) -> dict[str, Info]:
        """What the folder holds, by name."""
        self.system.invalidate_cache()
        return by_name(self.system.ls(self.path, detail=True), self.path)

    def read(self, info: Info, start: int, end: int) -> tuple[bytes, Info]:
        """Bytes of the file that `info` described, and a description that is no older than they are."""
        return self.system.cat_file(self.path, start=start, end=end, **self.one_request), self.info()

    def is_whole(self, info: Info) -> bool:
        """Whether the file has to be fetched in one piece."""
        return info.get("size") is None

    def read_whole(self) -> bytes:
        return self.system.cat_file(self.path)

    def create(self, mode: str) -> Any:
        return self.system.open(self.path, mode)

    def note_change(self) -> None:
        """This process has written, moved or removed something."""

    def make_folders(self) -> None:
        # The asynchronous back ends are object stores. They have no folders, and would create a mistyped bucket.
        if not self.system.async_impl:
            self.system.makedirs(self.path, exist_ok=True)

    def remove(self) -> None:
        self.system.rm_file(self.path)

    def remove_tree(self) -> None:
        if not _WILDCARD.search(self.path):  # `rm` and `mv` would take it for a pattern.
            return self.system.rm(self.path, recursive=True)
        for path in self.system.find(self.path):
            self.system.rm_file(path)

    def move(self, target: str, is_folder: bool) -> None:
        if not _WILDCARD.search(self.path):
            return self.system.mv(self.path, target, recursive=is_folder)
        for path in self.system.find(self.path) if is_folder else [self.path]:
            self._move_file(path, target.rstrip("/") + path.removeprefix(self.path.rstrip("/")))

    def _move_file(self, source: str, target: str) -> None:
        self.system.cp_file(source, target)
        self.system.rm_file(source)


def by_name(entries: list[Info], folder: str) -> dict[str, Info]:
    found = {entry["name"].rstrip("/"): entry for entry in entries}
    return {path.rpartition("/")[2]: entry for path, entry in found.items() if path != folder.rstrip("/")}


class S3(Store):
    lists_versions = repeats_requests = True

    def __init__(self, url: str) -> None:
        limits = {"connect_timeout": min(time_limit(), 5), "read_timeout": min(time_limit(), 15)}  # At most s3fs's.
        self.system, self.path = connect(url, ("s3", "s3a"), config_kwargs=limits, use_listings_cache=False)


class Google(Store):
    """Through the JSON API. gcsfs's default class also calls gRPC, after which a forked process crashes or hangs."""

    lists_versions = repeats_requests = True
    can_append = False  # gcsfs would overwrite.

    def __init__(self, url: str) -> None:
        import fsspec
        from gcsfs.core import GCSFileSystem

        fsspec.register_implementation("torchtfdata-gs", GCSFileSystem)
        wants_grpc = os.environ.get("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "").lower() in ("true", "1")
        self.system, self.path = connect(
            url,
            ("gs", "gcs"),
            protocol="gs" if wants_grpc else "torchtfdata-gs",
            requests_timeout=silence_limit(min(time_limit(), 60)),
            session_kwargs={"trust_env": True},
            use_listings_cache=False,
        )

    def info(self, since: float | None = None) -> Info:
        if "/" in self.path.rstrip("/"):
            return super().info()
        self.system.ls(self.path, max_results=1, **self.one_request)  # Few who may read a bucket may ask about it.
        return {"name": self.path, "size": 0, "type": "directory"}

    def is_whole(self, info: Info) -> bool:
        """The size and ranges of an encoded object are those of its stored bytes, not of its content."""
        return info.get("contentEncoding", "identity") != "identity"

    def _move_file(self, source: str, target: str) -> None:
        from fsspec.asyn import sync

        sync(self.system.loop, self.system._mv_file, source, target)
