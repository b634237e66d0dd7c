"""Files with a token on each line, as layers and lookup tables read them."""

from __future__ import annotations

from torchtfdata._formats.text import pieces as text
from torchtfdata._values.errors import InvalidArgumentError


def read_tokens(path: str, limit: int | None = None) -> list[bytes]:
    """The first `limit` lines, the same whichever editor saved them. An empty line would shift the ids below it."""
    content = text.with_line_feeds(text.plain_text(path, text.read_content(path, "", None), can_inflate=False))
    lines = [line.rstrip(b"\r") for line in b"".join(content).split(b"\n")]
    while lines and not lines[-1]:
        lines.pop()
    if len(lines) > 1 and all(line.endswith(b" ") for line in lines):
        lines = [line[:-1] for line in lines]
    lines = lines[:limit]
    if b"" in lines:
        raise InvalidArgumentError(f"{path}: line {lines.index(b'') + 1} is empty. Delete it, or put a token there.")
    return lines
