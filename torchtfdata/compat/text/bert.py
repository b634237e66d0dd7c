"""BERT's tokenizers: text to words and marks, and those to WordPiece's pieces."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import map_strings, strings_of
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_bytes
from torchtfdata._values.ragged.layout import Layout, layout_of
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata._values.strings import StringArray
from torchtfdata.compat.text.normalizing import CharacterMap, case_folded, decoded, encoded, normalize_utf8
from torchtfdata.compat.text.splitting import Spans, Splitting, is_space
from torchtfdata.compat.text.tokenizing import Cutter, Detokenizer
from torchtfdata.compat.text.wordpieces import WordpieceTokenizer
from torchtfdata.lookup import KeyValueTensorInitializer, StaticHashTable
from torchtfdata.strings import lower

_IDEOGRAPH = re.compile(
    "[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002a6df\U0002a700-\U0002ceaf\U0002f800-\U0002fa1f]"
)


def _set_apart(character: str) -> str:
    alone = character in string.punctuation or unicodedata.category(character)[0] == "P" or _IDEOGRAPH.match(character)
    return f" {character} " if alone else character


def _without_case(text: str) -> str:
    return unicodedata.normalize("NFD", case_folded(text)).translate(_NO_ACCENTS)


_NO_ACCENTS = CharacterMap(lambda character: "" if unicodedata.category(character) == "Mn" else character)
_NO_CONTROLS = CharacterMap(lambda character: " " if unicodedata.category(character) in ("Cc", "Cf") else character)
_SPACED = CharacterMap(lambda character: _set_apart(_NO_CONTROLS[ord(character)]))
_SPACED_AT_ANY_SPACE = CharacterMap(lambda character: " " if is_space(character) else _set_apart(character))
_PLAIN = CharacterMap(lambda character: _without_case(character).translate(_NO_CONTROLS))


@op(elementwise=True, vmap=False)
def _lowered(input: Any) -> Any:
    return map_strings(lambda text: text.lower() if text.isascii() else encoded(_without_case(decoded(text))), input)


class BasicTokenizer(Splitting):
    """Splits at spaces and control characters, and sets punctuation and Chinese characters apart.

    `lower_case` also removes accents. Offsets are those in the text after these changes.
    """

    _one_string_is_a_batch = True

    def __init__(
        self,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: str | None = None,
        preserve_unused_token: bool = False,
    ) -> None:
        if lower_case and normalization_form not in (None, "NFD"):
            raise ValueError(f"lower_case implies the normalization_form 'NFD', but got {normalization_form!r}")
        self._lower_case, self._form = lower_case, normalization_form
        kept = [" +"] * keep_whitespace + [r"\[unused[0-9]+\]"] * preserve_unused_token
        self._kept = f"({'|'.join(kept)})" if kept else None

    def lower_case(self, text_input: Any) -> Any:
        return _lowered(text_input)

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        if self._lower_case or self._form:
            given = StringArray.from_list(texts)
            changed = self.lower_case(given) if self._lower_case else normalize_utf8(given, self._form or "")
            texts = strings_of(changed).flat_list()
        return super()._cut(texts, offsets)

    def _words(self, text: bytes) -> list[bytes]:
        if self._kept is None:
            return encoded(decoded(text).translate(_SPACED)).split()
        parts = enumerate(re.split(self._kept, decoded(text).translate(_NO_CONTROLS)))
        return [
            word
            for n, part in parts
            for word in ([part.encode()] if n % 2 else encoded(part.translate(_SPACED)).split())
        ]

    def _spans(self, text: bytes) -> Spans:
        return super()._spans(encoded(decoded(text).translate(_NO_CONTROLS)))


class AccentPreservingBasicTokenizer(BasicTokenizer):
    def lower_case(self, text_input: Any) -> Any:
        return lower(text_input, "utf-8")


def _pieces_of_words(wordpiece: WordpieceTokenizer, words: list[Layout]) -> list[Layout]:
    """From `words`, perhaps with their starts and ends, the same of pieces: one level deeper."""
    pieces, *offsets = wordpiece._cut(words[0].flat.flat_list(), len(words) > 1)
    moved = [part.with_flat(part.flat + words[1].flat[pieces.levels[0].ids()]) for part in offsets]
    return [part.under(*words[0].levels) for part in (pieces, *moved)]


class BertTokenizer(Cutter, Detokenizer):
    """`BasicTokenizer`, then `WordpieceTokenizer`. It gives [texts, words, pieces], also for one string."""

    _one_string_is_a_batch = True

    def __init__(
        self,
        vocab_lookup_table: Any,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        max_chars_per_token: int | None = None,
        token_out_type: Any = dtypes.int64,
        unknown_token: str | None = "[UNK]",
        split_unknown_characters: bool = False,
        lower_case: bool = False,
        keep_whitespace: bool = False,
        normalization_form: str | None = None,
        preserve_unused_token: bool = False,
        basic_tokenizer_class: Any = BasicTokenizer,
    ) -> None:
        self._basic_tokenizer = basic_tokenizer_class(
            lower_case, keep_whitespace, normalization_form, preserve_unused_token
        )
        limits = max_bytes_per_word, max_chars_per_token
        self._wordpiece_tokenizer = WordpieceTokenizer(
            vocab_lookup_table, suffix_indicator, *limits, token_out_type, unknown_token, split_unknown_characters
        )

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        basic, given = self._basic_tokenizer, StringArray.from_list(texts)
        words = basic.tokenize_with_offsets(given) if offsets else [basic.tokenize(given)]
        return _pieces_of_words(self._wordpiece_tokenizer, list(map(layout_of, words)))

    def detokenize(self, token_ids: Any) -> Any:
        return self._wordpiece_tokenizer.detokenize(token_ids)


class _WordsAndMarks(Splitting):
    def _words(self, text: bytes) -> list[bytes]:
        return encoded(decoded(text).translate(_SPACED_AT_ANY_SPACE)).split()


class FastWordpieceTokenizer(Cutter, Detokenizer):
    """The pieces of each text, with no axis for words. `vocab` is a list. With `no_pretokenization` it takes words."""

    def __init__(
        self,
        vocab: Iterable[Any] | None = None,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        token_out_type: Any = dtypes.int64,
        unknown_token: str = "[UNK]",
        no_pretokenization: bool = False,
        support_detokenization: bool = False,
        model_buffer: Any = None,
    ) -> None:
        if vocab is None or model_buffer is not None:
            raise NotImplementedError("a tokenizer that was compiled for TensorFlow Lite cannot be read: give vocab")
        pieces = list(map(as_bytes, vocab))
        if as_bytes(unknown_token) not in pieces:
            raise ValueError(f"the vocabulary lacks the unknown_token {unknown_token!r}")
        table = StaticHashTable(KeyValueTensorInitializer(pieces, torch.arange(len(pieces))), -1)
        self._wordpiece = WordpieceTokenizer(
            table, suffix_indicator, max_bytes_per_word, None, token_out_type, unknown_token
        )
        self._takes_words = no_pretokenization

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        if self._takes_words:
            return self._wordpiece._cut(texts, offsets)
        return [part.merged(1, 2) for part in _pieces_of_words(self._wordpiece, _WordsAndMarks()._cut(texts, offsets))]

    @op(vmap=False)
    def detokenize(self, input: Any) -> Any:
        """One string in place of the last axis, which has the ids of its pieces."""
        sentences, ids = self._wordpiece._sentences(input)
        return assemble(Layout(StringArray.from_list(sentences, None if ids.levels else ()), ids.levels[:-1]))


class FastBertTokenizer(FastWordpieceTokenizer):
    """`FastWordpieceTokenizer` after `BasicTokenizer`'s changes to the text. Offsets are those in the text as given."""

    def __init__(
        self,
        vocab: Iterable[Any] | None = None,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        token_out_type: Any = dtypes.int64,
        unknown_token: str = "[UNK]",
        no_pretokenization: bool = False,
        support_detokenization: bool = False,
        fast_wordpiece_model_buffer: Any = None,
        lower_case_nfd_strip_accents: bool = False,
        fast_bert_normalizer_model_buffer: Any = None,
    ) -> None:
        compiled = fast_bert_normalizer_model_buffer if fast_wordpiece_model_buffer is None else True
        options = max_bytes_per_word, token_out_type, unknown_token, no_pretokenization, support_detokenization
        super().__init__(vocab, suffix_indicator, *options, compiled)
        self._lower_case = lower_case_nfd_strip_accents

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        changes = _PLAIN if self._lower_case else _NO_CONTROLS
        pieces, *bounds = super()._cut([encoded(decoded(text).translate(changes)) for text in texts], offsets)
        for part in bounds:
            for text, row in zip(texts, part.flat.split(part.levels[0].lengths.tolist())):
                row.copy_(_sources(decoded(text), changes)[row])
        return [pieces, *bounds]


def _sources(text: str, changes: CharacterMap) -> torch.Tensor:
    """For each byte of the changed text and for its end, where in `text` the character that gave it starts."""
    starts = np.cumsum([0, *(len(encoded(each)) for each in text)])
    return torch.from_numpy(starts.repeat([*(len(encoded(changes[ord(each)])) for each in text), 1]))
