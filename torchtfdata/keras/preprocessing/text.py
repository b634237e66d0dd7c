"""`tf.keras.preprocessing.text`: numbering the words of Python strings, before any dataset is made."""

from __future__ import annotations

import collections
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata.keras._arguments import one_of

__all__ = ["Tokenizer", "text_to_word_sequence", "tokenizer_from_json"]

_PUNCTUATION = '!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~\t\n'
_SETTINGS = "num_words", "filters", "lower", "split", "char_level", "oov_token", "document_count"
_TABLES = "word_counts", "word_docs", "index_docs", "index_word", "word_index"


def text_to_word_sequence(
    input_text: str, filters: str = _PUNCTUATION, lower: bool = True, split: str = " "
) -> list[str]:
    """The pieces between `split` and any of the characters in `filters`."""
    text = (input_text.lower() if lower else input_text).translate(dict.fromkeys(map(ord, filters), split))
    return list(filter(None, text.split(split)))


@has_effects
class Tokenizer:
    """Numbers words from 1, the commonest first. Only the numbers below `num_words` are used.

    Other words become `oov_token`, or are dropped if there is none.

    >>> words = tf.keras.preprocessing.text.Tokenizer(oov_token="?")
    >>> words.fit_on_texts(["A cat, a hat."])
    >>> words.texts_to_sequences(["a red hat"])
    [[2, 1, 4]]
    """

    def __init__(
        self,
        num_words: int | None = None,
        filters: str = _PUNCTUATION,
        lower: bool = True,
        split: str = " ",
        char_level: bool = False,
        oov_token: Any = None,
        analyzer: Callable[[str], list[str]] | None = None,
        document_count: int = 0,
    ) -> None:
        self.num_words, self.filters, self.lower, self.split = num_words, filters, lower, split
        self.char_level, self.oov_token, self.analyzer = char_level, oov_token, analyzer
        self.document_count = document_count
        self.word_counts: collections.Counter[Any] = collections.Counter()
        self.word_docs: collections.Counter[Any] = collections.Counter()
        self.index_docs: collections.Counter[int] = collections.Counter()
        self.word_index: dict[Any, int] = {}
        self.index_word: dict[int, Any] = {}

    def _words(self, text: Any) -> Any:
        if isinstance(text, list):
            return [word.lower() for word in text] if self.lower else text
        if self.char_level:
            return text.lower() if self.lower else text
        return (
            self.analyzer(text) if self.analyzer else text_to_word_sequence(text, self.filters, self.lower, self.split)
        )

    def fit_on_texts(self, texts: Iterable[Any]) -> None:
        for words in map(self._words, texts):
            self.document_count += 1
            self.word_counts.update(words)
            self.word_docs.update(set(words))
        ranked = [self.oov_token] * (self.oov_token is not None) + [word for word, _ in self.word_counts.most_common()]
        self.word_index = {word: number for number, word in enumerate(ranked, 1)}
        self.index_word = {number: word for word, number in self.word_index.items()}
        self.index_docs = collections.Counter({self.word_index[word]: n for word, n in self.word_docs.items()})

    def fit_on_sequences(self, sequences: Iterable[Iterable[int]]) -> None:
        for numbers in sequences:
            self.document_count += 1
            self.index_docs.update(set(numbers))

    def _usable(self, numbers: Iterable[int | None]) -> list[int]:
        unknown = self.word_index.get(self.oov_token)
        found = (unknown if n is None or (self.num_words and n >= self.num_words) else n for n in numbers)
        return [number for number in found if number is not None]

    def texts_to_sequences_generator(self, texts: Iterable[Any]) -> Iterator[list[int]]:
        return (self._usable(map(self.word_index.get, self._words(text))) for text in texts)

    def texts_to_sequences(self, texts: Iterable[Any]) -> list[list[int]]:
        return list(self.texts_to_sequences_generator(texts))

    def sequences_to_texts_generator(self, sequences: Iterable[Iterable[Any]]) -> Iterator[str]:
        for numbers in sequences:
            known = self._usable(number if number in self.index_word else None for number in map(int, numbers))
            yield " ".join(self.index_word[number] for number in known)

    def sequences_to_texts(self, sequences: Iterable[Iterable[Any]]) -> list[str]:
        return list(self.sequences_to_texts_generator(sequences))

    def texts_to_matrix(self, texts: Iterable[Any], mode: str = "binary") -> np.ndarray:
        return self.sequences_to_matrix(self.texts_to_sequences(texts), mode)

    def sequences_to_matrix(self, sequences: Any, mode: str = "binary") -> np.ndarray:
        """A row for each sequence, with each number's presence ("binary"), "count", "freq" or "tfidf"."""
        one_of("mode", mode, ("binary", "count", "freq", "tfidf"))
        if not (self.num_words or self.word_index) or (mode == "tfidf" and not self.document_count):
            raise ValueError("call fit_on_texts() first")
        width = self.num_words or len(self.word_index) + 1
        rows = np.zeros((len(sequences), width))
        for row, numbers in zip(rows, sequences):
            row += np.bincount(np.array(numbers, int), minlength=width)[:width]
            row /= max(len(numbers), 1) if mode == "freq" else 1
        if mode != "tfidf":
            return np.sign(rows) if mode == "binary" else rows
        rarity = np.log1p(self.document_count / np.array([1 + self.index_docs[number] for number in range(width)]))
        return np.sign(rows) * (1 + np.log(np.maximum(rows, 1))) * rarity

    def get_config(self) -> dict[str, Any]:
        tables = {name: json.dumps(getattr(self, name)) for name in _TABLES}
        return {name: getattr(self, name) for name in _SETTINGS} | tables

    def to_json(self, **kwargs: Any) -> str:
        """In Keras's format. An `analyzer` is left out."""
        return json.dumps({"class_name": type(self).__name__, "config": self.get_config()}, **kwargs)


def tokenizer_from_json(json_string: str) -> Tokenizer:
    config = json.loads(json_string)["config"]
    tokenizer = Tokenizer(**{name: config[name] for name in _SETTINGS})
    for name in _TABLES:
        table = json.loads(config[name])
        getattr(tokenizer, name).update({int(key) if name.startswith("index") else key: table[key] for key in table})
    return tokenizer
