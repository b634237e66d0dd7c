"""Where each download came from. It is noted in a hidden file beside it, with no secret in it."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from pathlib import Path

from torchtfdata._values.redacting import redacted

_VERSION = 1
# These change whenever an address is signed again. Others, such as `id=`, choose the file.
_SIGNING = re.compile(
    r"(x-amz-.*|x-goog-.*|awsaccesskeyid|googleaccessid|key-pair-id|policy|expires|signature|(access_)?token"
    r"|sig|s[eprtv]|spr|sk.*)=",
    re.IGNORECASE,
)


def _digest(origin: str) -> str:
    address, _, query = origin.partition("?")
    kept = sorted(part for part in query.split("&") if part and not _SIGNING.match(part))
    return hashlib.sha256(repr((redacted(address).removeprefix("file://"), kept)).encode()).hexdigest()


def _note_of(path: str) -> Path:
    return Path(path).with_name(f".{Path(path).name}.origin")


def other_origin(path: str, origin: str) -> str | None:
    """Where `path` came from, if that is known and is not `origin`."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        note = json.loads(_note_of(path).read_bytes())
        if Path(path).exists() and note["digest"] != _digest(origin):
            return note["origin"]
    return None


def note_origin(path: str, origin: str) -> None:
    text = json.dumps({"version": _VERSION, "origin": redacted(origin), "digest": _digest(origin)})
    with contextlib.suppress(OSError):  # A cache that others have filled may be read-only.
        if not (note := _note_of(path)).exists() or note.read_text() != text:
            note.write_text(text)
