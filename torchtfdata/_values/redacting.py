"""Keeps the secrets in URLs out of what is shown or stored."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

_HIDDEN = "***"
# In other schemes a name with no password is a container or an account, and "?" is a wildcard.
_LOGIN = re.compile(r"(https?://|://(?=[^/\s?#@]*:))[^/\s?#]+(?=@)", re.IGNORECASE)
_QUERY = re.compile(r"(https?://[^\s?]{0,8192}\?)(\S+)", re.IGNORECASE)
_PARAMETER = re.compile(r"([?&][\w.%-]+=)([^\s&]+)")  # Also those that follow a space in the address.
_PUNCTUATION = ".,:;'\")]>"


def redacted(text: str) -> str:
    """`text` with the login and the query of each URL in it hidden.

    >>> redacted("https://me:secret@example.com/a.csv?Signature=secret: no such file")
    'https://***@example.com/a.csv?***: no such file'
    """
    if "://" not in text:
        return text
    before, mark, after = _QUERY.sub(_hidden, _LOGIN.sub(rf"\1{_HIDDEN}", text)).partition("://")
    return before + mark + _PARAMETER.sub(_hidden, after)


@contextlib.contextmanager
def redacting_errors() -> Iterator[None]:
    """For code that names files in Python's own errors. Those of `tf.errors` are redacted when they are made."""
    try:
        yield
    except Exception as error:
        link: BaseException | None = error
        while link is not None:
            link.args = tuple(redacted(part) if isinstance(part, str) else part for part in link.args)
            link = link.__context__
        raise


def _hidden(found: re.Match[str]) -> str:
    return found[1] + _HIDDEN + found[2][len(found[2].rstrip(_PUNCTUATION)) :]
