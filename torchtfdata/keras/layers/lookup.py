"""Layers that number the tokens of a vocabulary."""

from __future__ import annotations

import collections
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata import io, lookup
from torchtfdata._formats.text.vocabularies import read_tokens
from torchtfdata._ops.arrays import where
from torchtfdata._values import dtypes
from torchtfdata._values.call import probe_size
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import convert
from torchtfdata._values.devices import to_device
from torchtfdata._values.errors import FailedPreconditionError, InvalidArgumentError
from torchtfdata._values.ragged.tensor import RaggedTensor
from torchtfdata._values.redacting import redacted
from torchtfdata._values.sparse import SparseTensor
from torchtfdata._values.strings import StringArray
from torchtfdata.keras._arguments import one_of
from torchtfdata.keras.layers.adapting import batches, check_version, is_whole, saved
from torchtfdata.keras.layers.base import Layer, cast_numbers, map_entries
from torchtfdata.keras.layers.categories import hash_buckets, salt_pair
from torchtfdata.keras.layers.encoding import MODES, checked_mode, encode

_NOT_FOUND = -1
_LEAVES_NO_MARK = 2**63 - 1


class _Lookup(Layer):
    """Ids run: the mask token (in "int" mode), the buckets for unknown tokens, then the vocabulary."""

    _converts_inputs = False

    def __init__(
        self,
        token_dtype: dtypes.DType,
        max_tokens: int | None,
        num_oov_indices: int,
        mask_token: Any,
        oov_token: Any,
        vocabulary: Any,
        idf_weights: Any,
        invert: bool,
        output_mode: str,
        sparse: bool,
        pad_to_max_tokens: bool,
        salt: Any,
        oov_method: str = "farmhash",
        dtype: Any = None,  # Keras takes it, and gives the same result for any.
        **kwargs: Any,
    ) -> None:
        super().__init__(dtype=token_dtype, **kwargs)
        self.output_mode = checked_mode(output_mode, sparse, (*MODES, "tf_idf"))
        self.oov_method = one_of("oov_method", oov_method, ("floormod", "farmhash"))
        for is_wrong, problem in (
            (max_tokens is not None and max_tokens < 2, f"max_tokens must be at least 2, but got {max_tokens}"),
            (pad_to_max_tokens and max_tokens is None, "pad_to_max_tokens needs max_tokens"),
            (num_oov_indices < 0, f"num_oov_indices must not be negative, but got {num_oov_indices}"),
            (invert and self.output_mode != "int", "invert=True needs output_mode='int'"),
            (idf_weights is not None and self.output_mode != "tf_idf", "idf_weights needs output_mode='tf_idf'"),
            (salt is not None and oov_method != "farmhash", "salt needs oov_method='farmhash'"),
        ):
            if is_wrong:
                raise ValueError(problem)
        self.max_tokens, self.pad_to_max_tokens = max_tokens, pad_to_max_tokens
        self.num_oov_indices, self.mask_token, self.oov_token = num_oov_indices, mask_token, oov_token
        self.invert, self.sparse, self.salt = invert, sparse, salt_pair(salt)
        self._first_bucket = int(mask_token is not None and self.output_mode == "int")
        self._first_token = self._first_bucket + num_oov_indices
        self._was_given = vocabulary is not None
        self._store(None, None)
        if vocabulary is not None:
            self.set_vocabulary(vocabulary, idf_weights)

    def _plain(self, tokens: Any) -> list[Any]:
        """A flat list of bytes or ints."""
        return convert(cast_numbers(tokens, self._dtype), self._dtype).reshape(-1).tolist()

    def _key(self, token: Any) -> Any:
        return None if token is None else self._plain(token)[0]

    def _shown(self, token: Any) -> Any:
        """A token as `get_vocabulary` gives it."""
        raise NotImplementedError

    def _store(self, tokens: Sequence[Any] | None, idf_weights: Any) -> None:
        """`idf_weights` has a number for each id."""
        self._tokens: Any = None
        self._table: Any = None
        self.idf_weights = None if idf_weights is None else convert(idf_weights).float()
        if tokens is None:
            return
        self._tokens = convert(tokens, self._dtype).cpu()
        ids = torch.arange(len(tokens)) + self._first_token
        if self.invert:
            self._table = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(ids, self._tokens), self.oov_token)
        else:
            self._table = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(self._tokens, ids), _NOT_FOUND)

    def vocabulary_size(self) -> int:
        """The number of ids, those of the mask and of unknown tokens included."""
        return self._first_token + (0 if self._tokens is None else len(self._tokens))

    def get_vocabulary(self, include_special_tokens: bool = True) -> list[Any]:
        """The token of each id."""
        tokens = [] if self._tokens is None else [self._shown(token) for token in self._tokens.tolist()]
        return self._special_tokens() + tokens if include_special_tokens else tokens

    def _special_tokens(self) -> list[Any]:
        return [self.mask_token] * self._first_bucket + [self.oov_token] * self.num_oov_indices

    def set_vocabulary(self, vocabulary: Any, idf_weights: Any = None) -> None:
        """Takes tokens, which may start with the special ones, or the path of a file with a token on each line."""
        if (idf_weights is not None) != (self.output_mode == "tf_idf"):
            raise ValueError("a vocabulary comes with idf_weights if output_mode is 'tf_idf', and only then")
        if isinstance(vocabulary, (str, os.PathLike)):
            if idf_weights is not None:
                raise ValueError("output_mode='tf_idf' needs the vocabulary as a list, not as a file")
            return self._store(self._read_tokens(os.fspath(vocabulary)), None)
        given = self._plain(vocabulary)
        has_special = given[: self._first_token] == [self._key(token) for token in self._special_tokens()]
        tokens = given[self._first_token :] if has_special else given
        reserved = {self._key(self.mask_token), self._key(self.oov_token) if self.invert else None}
        if not given:
            raise ValueError("the vocabulary is empty")
        if repeated := _repeated(tokens):
            raise ValueError(f"the vocabulary repeats {repeated[:10]}")
        if misplaced := reserved.intersection(tokens):
            raise ValueError(f"the vocabulary holds {misplaced.pop()!r}, but does not start {self._special_tokens()}")
        if self.max_tokens is not None and self._first_token + len(tokens) > self.max_tokens:
            raise ValueError(f"the vocabulary needs {self._first_token + len(tokens)} ids, more than max_tokens")
        if idf_weights is not None:
            idf_weights = np.asarray(idf_weights, np.float64)
            if idf_weights.shape != (len(given),):
                raise ValueError(f"{len(given)} tokens need as many idf_weights, but got shape {idf_weights.shape}")
            idf_weights = idf_weights if has_special else self._with_special_weights(idf_weights)
        self._store(tokens, idf_weights)

    def _with_special_weights(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([np.full(self._first_token, weights.mean() if len(weights) else 0.0), weights])

    def _read_tokens(self, path: str) -> list[Any]:
        if not io.gfile.exists(path):
            raise ValueError(f"the vocabulary file {redacted(path)} does not exist")
        lines: list[Any] = [line.replace(b"\r", b"") for line in read_tokens(path)]
        if not lines:
            raise InvalidArgumentError(f"the vocabulary file {path} is empty")
        is_text = self._dtype is dtypes.string
        for number, line in enumerate(lines, 1):
            if not (line if is_text else line.strip().removeprefix(b"-").isdigit()):
                raise InvalidArgumentError(f"{path}: line {number} is not a token: {line!r}")
        lines = lines if is_text else [int(line) for line in lines]
        if repeated := _repeated(lines):
            raise FailedPreconditionError(f"{path} repeats {repeated[:10]}")
        return lines

    def adapt(self, data: Any, steps: int | None = None) -> None:
        """Learns the commonest tokens of an array or a dataset. For "tf_idf", each row is a document."""
        self._learn(batches(data, steps), is_whole(data))

    def _learn(self, stream: Iterable[Any], vector_is_column: bool) -> None:
        if self._was_given:
            raise ValueError(f"this {type(self).__name__} was given its vocabulary, so it cannot adapt")
        counts: collections.Counter[Any] = collections.Counter()
        holders: collections.Counter[Any] = collections.Counter()
        documents = 0
        for batch in stream:
            batch = batch if isinstance(batch, (RaggedTensor, SparseTensor)) else convert(batch)
            tokens = self._plain(_entries(batch))
            counts.update(tokens)
            if self.output_mode == "tf_idf":
                owners, count = _documents(batch, vector_is_column)
                holders.update(token for _, token in set(zip(owners, tokens)))
                documents += count
        for special in (self.mask_token, self.oov_token):
            counts.pop(self._key(special), None)
        ranked = sorted(counts, key=lambda token: (counts[token], token), reverse=True)
        if self.max_tokens is not None:
            ranked = ranked[: max(0, self.max_tokens - self._first_token)]
        weights = np.log(1 + documents / (1 + np.array([holders[token] for token in ranked])))
        self._store(ranked, self._with_special_weights(weights) if self.output_mode == "tf_idf" else None)

    def call(self, inputs: Any) -> Any:
        if self._table is None:
            error = FailedPreconditionError if self.output_mode == "int" or self.pad_to_max_tokens else RuntimeError
            raise error(f"{self.name} has no vocabulary yet: call adapt() or set_vocabulary()")
        if self.invert:
            return map_entries(cast_numbers(inputs, dtypes.int64), self._tokens_of)
        ids = map_entries(cast_numbers(inputs, self._dtype), self._ids_of)
        depth: Any = self.max_tokens if self.pad_to_max_tokens else self.vocabulary_size()
        if self.idf_weights is None:
            return encode(ids, self.output_mode, depth, dtypes.int64, self.sparse)
        weights = torch.nn.functional.pad(self.idf_weights, (0, depth - len(self.idf_weights)))
        return _weigh(encode(ids, "count", depth, dtypes.float32, self.sparse), weights)

    def _ids_of(self, tokens: Any) -> torch.Tensor:
        ids = convert(self._table.lookup(tokens))
        if self.mask_token is not None:
            is_mask = convert(tokens == self._key(self.mask_token))
            ids = ids.masked_fill(is_mask, 0 if self.output_mode == "int" else _LEAVES_NO_MARK)
        unknown = ids == _NOT_FOUND
        if self.num_oov_indices > 1:
            count = self.num_oov_indices
            buckets = tokens % count if self.oov_method == "floormod" else hash_buckets(tokens, count, self.salt)
            return torch.where(unknown, buckets + self._first_bucket, ids)
        if not self.num_oov_indices and not probe_size() and unknown.any():
            token = self._plain(tokens)[int(unknown.flatten().nonzero()[0])]
            raise InvalidArgumentError(f"{token!r} is not in the vocabulary, and num_oov_indices is 0")
        return ids.masked_fill(unknown, self._first_bucket)

    def _tokens_of(self, ids: torch.Tensor) -> Any:
        tokens = convert(self._table.lookup(ids))
        return tokens if self.mask_token is None else convert(where(ids == 0, self._key(self.mask_token), tokens))

    def get_config(self) -> dict[str, Any]:
        vocabulary = None if self._tokens is None else self.get_vocabulary()
        weights = None if self.idf_weights is None else self.idf_weights.tolist()
        return {**super().get_config(), "vocabulary": vocabulary, "idf_weights": weights}

    def get_extra_state(self) -> dict[str, Any]:
        tokens, lengths = self._tokens, None
        if isinstance(tokens, StringArray):
            lengths = torch.tensor(tokens.lengths)
            tokens = torch.tensor(tokens.packed().data)
        return saved(tokens=tokens, lengths=lengths, idf_weights=self.idf_weights)

    def set_extra_state(self, state: dict[str, Any]) -> None:
        check_version(state)
        tokens, lengths = state["tokens"], state["lengths"]
        if lengths is not None:
            tokens = StringArray.from_packed(tokens.numpy(force=True).tobytes(), lengths.numpy(force=True))
        self._store(tokens, state["idf_weights"])


def _repeated(tokens: Sequence[Any]) -> list[Any]:
    return [token for token, count in collections.Counter(tokens).items() if count > 1]


def _entries(batch: Any) -> Any:
    return (
        batch.flat_values
        if isinstance(batch, RaggedTensor)
        else batch.values
        if isinstance(batch, SparseTensor)
        else batch
    )


def _documents(batch: Any, vector_is_column: bool) -> tuple[list[int], int]:
    """The document that each entry belongs to, and the number of documents."""
    rank = len(batch.shape)
    count = batch.shape[0] if rank > 1 or (rank == 1 and vector_is_column) else 1
    if isinstance(batch, RaggedTensor):
        return batch.merge_dims(1, -1).value_rowids().tolist(), count
    if isinstance(batch, SparseTensor):
        return (convert(batch.indices)[:, 0] % max(count, 1)).tolist(), count
    return np.repeat(np.arange(count), batch.numel() // max(count, 1)).tolist(), count


@op(elementwise=True)
def _weigh(counts: Any, weights: torch.Tensor) -> Any:
    if isinstance(counts, SparseTensor):
        values = convert(counts.values) * weights[convert(counts.indices)[:, -1]]
        return SparseTensor.unchecked(counts.indices, values, counts.dense_shape)
    return convert(counts) * to_device(weights, counts.device)


class StringLookup(_Lookup):
    """Strings to ids, or back with `invert`, by a given or adapted vocabulary.

    >>> tf.keras.layers.StringLookup(vocabulary=["cat", "dog"])(["dog", "emu"]).tolist()
    [2, 0]
    """

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: str | None = None,
        oov_token: str = "[UNK]",
        vocabulary: Any = None,
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        pad_to_max_tokens: bool = False,
        sparse: bool = False,
        encoding: str = "utf-8",
        name: str | None = None,
        salt: Any = None,
        **kwargs: Any,
    ) -> None:
        tokens = max_tokens, num_oov_indices, mask_token, oov_token, vocabulary, idf_weights
        super().__init__(
            dtypes.string, *tokens, invert, output_mode, sparse, pad_to_max_tokens, salt, name=name, **kwargs
        )
        self.encoding = encoding

    def _shown(self, token: bytes) -> str:
        return np.str_(token.decode(self.encoding))


class IntegerLookup(_Lookup):
    """Integers to ids from a small range, or back with `invert`, by a given or adapted vocabulary."""

    def __init__(
        self,
        max_tokens: int | None = None,
        num_oov_indices: int = 1,
        mask_token: int | None = None,
        oov_token: int = -1,
        vocabulary: Any = None,
        vocabulary_dtype: str = "int64",
        idf_weights: Any = None,
        invert: bool = False,
        output_mode: str = "int",
        sparse: bool = False,
        pad_to_max_tokens: bool = False,
        oov_method: str = "floormod",
        salt: Any = None,
        **kwargs: Any,
    ) -> None:
        one_of("vocabulary_dtype", vocabulary_dtype, ("int64",))
        tokens = max_tokens, num_oov_indices, mask_token, oov_token, vocabulary, idf_weights
        super().__init__(
            dtypes.int64, *tokens, invert, output_mode, sparse, pad_to_max_tokens, salt, oov_method, **kwargs
        )

    def _shown(self, token: int) -> np.int64:
        return np.int64(token)
