"""`simplecache::` and `filecache::` in front of a URL.

fsspec downloads straight to a copy's final name, and trusts whatever is there. Here its cache is filled under a
lock, and a note beside each copy says which version it holds in full.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torchtfdata._formats.filesystems.stores import Store
from torchtfdata._values.errors import UnimplementedError

_PREFIX = re.compile(r"(simplecache|filecache|blockcache|cached)::")


def split(url: str) -> tuple[str | None, str]:
    """The name of the cache, if any, and the URL of the original."""
    found = _PREFIX.match(url)
    return (found[1], url[found.end() :]) if found else (None, url)


def place_of(url: str, store: Store, default_folder: Path) -> Path:
    import fsspec

    cache = split(url)[0]
    settings = {"cache_storage": str(default_folder), **fsspec.config.conf.get(cache, {})}
    if cache not in ("simplecache", "filecache") or settings.get("compression"):
        raise UnimplementedError(f"{url}: only whole, plain copies are kept. Use simplecache::, with no compression.")
    if settings["cache_storage"] == "TMP":  # It would be another folder for each reader.
        settings["cache_storage"] = str(default_folder)
    system = fsspec.filesystem("simplecache", fs=store.system, skip_instance_cache=True, **settings)
    return Path(system.storage[-1], system.hash_name(store.path))


def open_copy(copy: Path, identity: str, download: Callable[[str], None]) -> Any:
    """The copy, after `download(target)` has made it if it is not that of `identity`."""
    import filelock

    note, partial, lock = (copy.with_name(f".{copy.name}.{suffix}") for suffix in ("version", "partial", "lock"))
    digest = hashlib.sha256(os.fsencode(identity)).hexdigest()
    with filelock.FileLock(lock):
        with contextlib.suppress(FileNotFoundError):
            if note.read_text() == f"{digest} {copy.stat().st_size}":
                return open(copy, "rb")
        try:
            download(str(partial))
            note.unlink(missing_ok=True)
            partial.replace(copy)  # Those who have the old one open keep it.
        finally:
            partial.unlink(missing_ok=True)
        note.write_text(f"{digest} {copy.stat().st_size}")
        return open(copy, "rb")
