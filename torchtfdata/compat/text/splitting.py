"""Tokenizers that need no vocabulary."""

from __future__ import annotations

import abc
import itertools
from typing import Any

from torchtfdata._ops.strings.common import chained, one_string, rows_of
from torchtfdata._ops.strings.regex import compiled
from torchtfdata._ops.strings.scripts import script_of
from torchtfdata._values.ragged.layout import Layout
from torchtfdata.compat.text.normalizing import CharacterMap, decoded, encoded
from torchtfdata.compat.text.tokenizing import Cutter, starts_and_ends

Spans = list[tuple[int, int]]


def is_space(character: str) -> bool:
    """Unicode's White_Space. Python also counts four separators of records."""
    return character.isspace() and character not in "\x1c\x1d\x1e\x1f"


def spans_of(text: bytes, words: list[bytes]) -> Spans:
    """Where `words` lie, between which `text` has only white space."""
    spans, end = [], 0
    for word in words:
        start = text.index(word, end)
        spans.append((start, end := start + len(word)))
    return spans


class Splitting(Cutter):
    @abc.abstractmethod
    def _words(self, text: bytes) -> list[bytes]: ...

    def _spans(self, text: bytes) -> Spans:
        return spans_of(text, self._words(text))

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        words, counts = chained(list(map(self._words, texts)))
        return [Layout(words, [rows_of(counts)]), *(starts_and_ends(list(map(self._spans, texts))) if offsets else ())]


_PLAIN_SPACES = CharacterMap(lambda character: " " if is_space(character) else character)


class WhitespaceTokenizer(Splitting):
    """Splits at Unicode's white space.

    >>> tf.compat.text.WhitespaceTokenizer().tokenize(["to be,\\u2003or", ""])
    <tf.RaggedTensor [[b'to', b'be,', b'or'], []]>
    """

    def _words(self, text: bytes) -> list[bytes]:
        return (text if text.isascii() else encoded(decoded(text).translate(_PLAIN_SPACES))).split()

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        words, *bounds = super()._cut(texts, offsets)
        return [words, *(part.with_flat(part.flat.int()) for part in bounds)]


class UnicodeScriptTokenizer(Splitting):
    """Splits at white space, and where the script changes. Digits and punctuation are of one script.

    As in TensorFlow, white space is of that script too: unless it is kept, "1, 2" is the one token "1,2".
    """

    def __init__(self, keep_whitespace: bool = False) -> None:
        self._keep_whitespace = keep_whitespace

    def _runs(self, text: bytes) -> list[list[tuple[str, int, int]]]:
        """For each token, its characters with their starts and ends."""
        characters = decoded(text)
        bounds = itertools.pairwise(itertools.accumulate((len(encoded(each)) for each in characters), initial=0))
        placed = (("\ufffd" if "\ud800" <= each < "\ue000" else each, *at) for each, at in zip(characters, bounds))
        runs = itertools.groupby(
            placed, lambda item: (script_of(ord(item[0])), self._keep_whitespace and is_space(item[0]))
        )
        kept = ([item for item in run if self._keep_whitespace or not is_space(item[0])] for _, run in runs)
        return list(filter(None, kept))

    def _words(self, text: bytes) -> list[bytes]:
        return ["".join(item[0] for item in run).encode() for run in self._runs(text)]

    def _spans(self, text: bytes) -> Spans:
        return [(run[0][1], run[-1][2]) for run in self._runs(text)]


class RegexSplitter(Splitting):
    """Splits at a pattern in RE2's syntax; by default at the ends of lines. Empty pieces are dropped."""

    _one_string_is_a_batch = True

    def __init__(self, split_regex: Any = None) -> None:
        self._between, self._kept = one_string(split_regex or "\r?\n", "split_regex"), b""

    def _words(self, text: bytes) -> list[bytes]:
        return [text[start:end] for start, end in self._spans(text)]

    def _spans(self, text: bytes) -> Spans:
        spans, end = [], 0
        for match in compiled(self._between).finditer(text):
            spans.append((end, match.start()))
            if self._kept and compiled(self._kept).fullmatch(match[0]):
                spans.append(match.span())
            end = match.end()
        return [(start, stop) for start, stop in (*spans, (end, len(text))) if start < stop]


def _splitter(between: Any, kept: Any) -> RegexSplitter:
    splitter = RegexSplitter()
    splitter._between, splitter._kept = one_string(between, "the pattern"), one_string(kept, "the pattern")
    return splitter


def regex_split(
    input: Any, delim_regex_pattern: Any, keep_delim_regex_pattern: Any = "", name: str | None = None
) -> Any:
    """Splits at the first pattern. A delimiter that matches the second is a token too. One string gives one row."""
    return _splitter(delim_regex_pattern, keep_delim_regex_pattern).tokenize(input)


def regex_split_with_offsets(
    input: Any, delim_regex_pattern: Any, keep_delim_regex_pattern: Any = "", name: str | None = None
) -> Any:
    return _splitter(delim_regex_pattern, keep_delim_regex_pattern).tokenize_with_offsets(input)
