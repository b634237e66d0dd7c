"""Which file some bytes were read from. Strings carry no label, so the latest files are known by their checksums."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator

import google_crc32c

from torchtfdata._values.errors import OpError, add_context

_MOST_NAMED = 3
_latest: collections.deque[tuple[int, int, str]] = collections.deque(maxlen=1 << 14)


def note_file(path: str, data: bytes) -> None:
    _latest.append((len(data), google_crc32c.value(data), path))


@contextlib.contextmanager
def naming_the_file(data: bytes) -> Iterator[None]:
    """Adds to an error the files that held `data`, the latest first, whatever stages lay between reading and here."""
    try:
        yield
    except OpError as error:
        wanted = len(data), google_crc32c.value(bytes(data))
        paths = dict.fromkeys(path for size, crc, path in reversed(_latest.copy()) if (size, crc) == wanted)
        if paths:
            add_context(error, f"in the contents of {' and of '.join(list(paths)[:_MOST_NAMED])}")
        raise
