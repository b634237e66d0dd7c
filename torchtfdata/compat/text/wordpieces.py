"""WordPiece: a word as the longest piece of a vocabulary that starts it, then the longest that goes on, and so on."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import chained, one_string, rows_of
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_bytes, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, layout_of
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata._values.strings import StringArray
from torchtfdata.compat.text.normalizing import decoded
from torchtfdata.compat.text.tokenizing import Cutter, Detokenizer, library, rows_like
from torchtfdata.lookup import StaticHashTable, StaticVocabularyTable, TextFileIndex, TextFileInitializer

# The library sees each byte as one character, so its limits and offsets count bytes, and these two are in no text.
_GOES_ON, _NO_MATCH = "\u0100", "\u0101"
_KNOWN, _UNKNOWN, _REST_OF_CHARACTER = range(3)


class _Matcher:
    """Finds where a word's pieces start, and which of them are unknown."""

    def __init__(self, pieces: Sequence[bytes], suffix: bytes, max_bytes: int, max_chars: int, by_character: bool):
        self._arguments = pieces, suffix, max_bytes, max_chars, by_character
        kinds = {_NO_MATCH: _UNKNOWN}
        for mark, prefix in (("", b""), (_GOES_ON, suffix)):
            if by_character:
                kinds |= {mark + chr(n): _REST_OF_CHARACTER if mark and n >> 6 == 2 else _UNKNOWN for n in range(256)}
            stems = (piece[len(prefix) :] for piece in pieces if piece.startswith(prefix))
            short = (stem for stem in stems if not max_chars or len(decoded(stem)) <= max_chars)
            kinds |= {mark + stem.decode("latin-1"): _KNOWN for stem in short}
        tokenizers = library("tokenizers")
        options = {"unk_token": _NO_MATCH, "continuing_subword_prefix": _GOES_ON, "max_input_chars_per_word": max_bytes}
        self._tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(kinds, **options))

    def __reduce__(self) -> Any:
        return _Matcher, self._arguments

    def pieces(self, words: list[bytes]) -> list[tuple[int, int, int]]:
        """For each piece: the number of its word, its start and its kind."""
        found = self._tokenizer.encode([word.decode("latin-1") for word in words], is_pretokenized=True)
        pieces = zip(found.word_ids, found.offsets, found.ids)
        return [(word, start, kind) for word, (start, _), kind in pieces if kind != _REST_OF_CHARACTER]


class WordpieceTokenizer(Cutter, Detokenizer):
    """Cuts words into the pieces of a vocabulary, which is a static table or a file with a piece on each line.

    A word that cannot be cut, or is longer than `max_bytes_per_word`, becomes `unknown_token`; if that is None, it
    stays. With `split_unknown_characters`, only the characters that match nothing do.
    """

    def __init__(
        self,
        vocab_lookup_table: Any,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        max_chars_per_token: int | None = None,
        token_out_type: Any = dtypes.int64,
        unknown_token: str | None = "[UNK]",
        split_unknown_characters: bool = False,
    ) -> None:
        table = vocab_lookup_table
        if isinstance(table, (str, bytes, os.PathLike)):
            whole_lines = dtypes.string, TextFileIndex.WHOLE_LINE, dtypes.int64, TextFileIndex.LINE_NUMBER
            table = StaticVocabularyTable(TextFileInitializer(table, *whole_lines), 1)
        known = table._table if isinstance(table, StaticVocabularyTable) else table
        if not isinstance(known, StaticHashTable) or known.key_dtype is not dtypes.string:
            raise TypeError(f"a vocabulary is a file's path or a static table of strings, but got {table!r:.80}")
        self._vocab_lookup_table, self._dtype = table, dtypes.as_dtype(token_out_type)
        self._suffix, self._unknown = one_string(suffix_indicator, "suffix_indicator"), as_bytes(unknown_token or "")
        pieces, ids = (part.tolist() for part in known.export())
        self._pieces = dict(zip(ids, pieces))
        options = max_bytes_per_word, max_chars_per_token or 0, split_unknown_characters
        self._matcher = _Matcher(pieces, self._suffix, *options)

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        places: dict[bytes, int] = {}
        order = torch.tensor([places.setdefault(word, len(places)) for word in texts], dtype=torch.int64)
        words = list(places)  # Most words come many times.
        found = self._matcher.pieces(words)
        ends = [start or len(words[word]) for (word, _, _), (_, start, _) in zip(found, [*found[1:], (0, 0, 0)])]
        tokens: Any = StringArray.from_list([
            (self._suffix if start else b"") + ((kind == _UNKNOWN and self._unknown) or words[word][start:end])
            for (word, start, kind), end in zip(found, ends)
        ])  # fmt: skip
        if self._dtype is not dtypes.string:
            tokens = convert(self._vocab_lookup_table.lookup(tokens)).to(self._dtype.torch_dtype)
        owners, starts, _ = np.array(found, np.int64).reshape(-1, 3).T
        parts = [tokens, torch.from_numpy(starts), torch.tensor(ends, dtype=torch.int64)] if offsets else [tokens]
        rows = rows_of(np.bincount(owners, minlength=len(words)))
        return [Layout(part, [rows]).take(order) for part in parts]

    def vocab_size(self, name: str | None = None) -> Any:
        """The number of ids, a table's spare buckets included."""
        return self._vocab_lookup_table.size()

    def _sentences(self, token_ids: Any) -> tuple[list[bytes], Layout]:
        """The text of each run of ids along the last axis, and the ids."""
        ids = layout_of(token_ids)
        if not ids.rank:
            raise ValueError("detokenize takes lists of ids, but got one id")
        ids = ids.deepened(ids.rank - 1)
        if not isinstance(ids.flat, torch.Tensor) or ids.flat.is_floating_point() or (ids.flat < 0).any():
            raise InvalidArgumentError("detokenize takes ids, which are integers from 0 upwards")
        rows = ids.below(len(ids.levels) - 1).to_list() if ids.levels else [ids.flat.tolist()]
        joint, unknown = re.compile(re.escape(b" " + self._suffix) + b"(?=[^ ])"), self._unknown or b"[UNK]"
        return [joint.sub(b"", b" ".join(self._pieces.get(n, unknown) for n in row)) for row in rows], ids

    @op(vmap=False)
    def detokenize(self, token_ids: Any) -> Any:
        """Words in place of the last axis, which has the ids of their pieces."""
        sentences, ids = self._sentences(token_ids)
        if not ids.levels:
            raise ValueError("detokenize takes a batch of lists of ids, but got one list")
        words = [sentence.split(b" ") for sentence in sentences]
        return assemble(Layout(chained(words)[0], [*ids.levels[:-1], rows_like(words)]))
