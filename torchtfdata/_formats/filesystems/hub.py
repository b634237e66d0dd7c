"""`hf://`. The Hub allows few API calls, so a file is read at a commit, where nothing has to be asked twice."""

from __future__ import annotations

import time
from typing import NamedTuple

import fsspec
from huggingface_hub import HfApi, constants

from torchtfdata._formats.filesystems.stores import Info, Store, by_name, connect, time_limit
from torchtfdata._values.processes import new_lock

_TRUSTED_SECONDS = 30


class _Head(NamedTuple):
    commit: str | None
    asked_at: float


_lock = new_lock()
_systems: dict[str, fsspec.AbstractFileSystem] = {}  # The back end would make one for each thread, and list anew.
_heads: dict[tuple[str, ...], _Head] = {}


class Hub(Store):
    first_block = 1 << 21  # Downloads are counted too.
    lists_versions = True
    can_append = False

    def __init__(self, url: str) -> None:
        settings = repr((constants.ENDPOINT, fsspec.config.conf.get("hf")))
        if settings not in _systems:
            _systems.setdefault(settings, connect("hf://", skip_instance_cache=True)[0])
        self.system, self.path = _systems[settings], url.removeprefix("hf://").rstrip("/")

    def _at_commit(self, since: float) -> str:
        try:
            place = self.system.resolve_path(self.path)
        except FileNotFoundError:
            self.system.invalidate_cache()  # Or it would stay missing after a login.
            raise
        key = self.system.endpoint, place.repo_type, place.repo_id, place.revision
        head = known = _heads.get(key)
        if head is None or head.asked_at < since:
            now, api = time.monotonic(), HfApi(self.system.endpoint, self.system.token)
            found = api.repo_info(
                place.repo_id, repo_type=place.repo_type, revision=place.revision, timeout=time_limit()
            )
            head = _heads[key] = _Head(found.sha, now)
            if known is not None and (head.commit is None or head.commit != known.commit):
                self.system.invalidate_cache()
        if head.commit is None:  # A mirror that names no commits.
            return self.path
        kind = constants.REPO_TYPES_URL_PREFIXES.get(place.repo_type, "")
        return f"{kind}{place.repo_id}@{head.commit}/{place.path_in_repo}".rstrip("/")

    def info(self, since: float | None = None) -> Info:
        with _lock:
            return self.system.info(self._at_commit(time.monotonic() - _TRUSTED_SECONDS if since is None else since))

    def entries(self, since: float | None = None) -> dict[str, Info]:
        with _lock:
            path = self._at_commit(time.monotonic() if since is None else since)
            return by_name(self.system.ls(path, detail=True), path)

    def read(self, info: Info, start: int, end: int) -> tuple[bytes, Info]:
        block = self.system.cat_file(info["name"], start=start, end=end, cache_type="none")
        return block, self.info() if info["name"] == self.path else info

    def note_change(self) -> None:
        with _lock:
            _heads.clear()
            self.system.invalidate_cache()
