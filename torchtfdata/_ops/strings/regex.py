"""Regular expressions in RE2's syntax."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import map_strings, one_string, strings_of
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.errors import InvalidArgumentError


@functools.lru_cache(maxsize=256)
def compiled(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise InvalidArgumentError(f"{pattern!r} is not a regular expression in RE2's syntax: {error}") from None


@op(elementwise=True)
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Any:
    """Whether the whole of each string matches `pattern`."""
    texts, matches = strings_of(input), compiled(one_string(pattern, "pattern")).fullmatch
    return torch.from_numpy(np.array([matches(t) is not None for t in texts.flat_list()], bool).reshape(texts.shape))


@op(elementwise=True)
def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None) -> Any:
    r"""Replaces every match, or the first. In `rewrite`, `\0` is the match, `\1` to `\9` its groups, `\\` a backslash.

    As in TensorFlow, a `rewrite` that names a missing group changes nothing.

    >>> tf.strings.regex_replace("Hi, you!", r"([[:punct:]])", r" \1").numpy()
    b'Hi , you !'
    """
    pattern = one_string(pattern, "pattern")
    regex, twin = compiled(pattern), _ascii_twin(pattern)
    parts, highest_group, well_formed = _template(one_string(rewrite, "rewrite"))
    if highest_group > regex.groups or not (well_formed or replace_global):
        return strings_of(input)

    twin_rewrite = b"".join(x.replace(b"\\", b"\\\\") if type(x) is bytes else b"\\g<%d>" % x for x in parts)

    def replaced(text: bytes) -> bytes:
        if twin is not None and text.isascii():
            return twin.sub(twin_rewrite, text, count=not replace_global)
        pieces, done = [], 0
        for match, start, end in _matches(regex, text):
            pieces.append(text[done:start])
            pieces += [part if type(part) is bytes else match.group(part) or b"" for part in parts]
            done = end
            if not replace_global:
                break
        return b"".join([*pieces, text[done:]])

    return map_strings(replaced, input)


_WIDE_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_LITERAL = re.compile(rb"[^][\\.*+?(){}|^$]+")
_ONE_CLASS = re.compile(rb"(\()?(\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*\]|\\[dswDSW]|\\[pP]\{\w+\})(\+?)(?(1)\))")


@functools.lru_cache(maxsize=256)
def _ascii_twin(pattern: bytes) -> re.Pattern[bytes] | None:
    """For a literal or one character class, a pattern of Python's that finds the same in ASCII text.

    RE2's binding runs Python code for each match, which makes cleaning text of punctuation several times slower.
    """
    if _LITERAL.fullmatch(pattern):
        return re.compile(re.escape(pattern))
    if not (found := _ONE_CLASS.fullmatch(pattern)):
        return None
    members = b"".join(b"\\x%02x" % byte for byte in range(128) if compiled(found[2]).fullmatch(bytes([byte])))
    return re.compile((b"([%s]%s)" if found[1] else b"[%s]%s") % (members, found[3])) if members else None


@functools.lru_cache(maxsize=256)
def _template(rewrite: bytes) -> tuple[list[Any], int, bool]:
    """The literal parts and group numbers before any unknown escape, the highest group, and if all is well."""
    tokens = re.findall(rb"\\.?|[^\\]+", rewrite, re.DOTALL)
    highest = max((int(token[1:]) for token in tokens if re.fullmatch(rb"\\\d", token)), default=0)
    parts: list[Any] = []
    for token in tokens:
        if not token.startswith(b"\\") or token == b"\\\\":
            parts.append(token.replace(b"\\\\", b"\\"))
        elif token[1:].isdigit():
            parts.append(int(token[1:]))
        else:
            return parts, highest, False
    return parts, highest, True


def _matches(regex: Any, text: bytes) -> Iterator[tuple[Any, int, int]]:
    """As RE2's own replacement finds them: no empty match right after another match, or inside a character."""
    last_end, resume = -1, 0
    for match in regex.finditer(text):
        start, end = match.span()
        if start < resume:
            continue
        if not start == end == last_end:
            yield match, start, end
        last_end = resume = end
        if start == end:
            character = _WIDE_CHARACTER.match(text, end)
            resume = character.end() if character else end + 1
