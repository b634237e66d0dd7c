"""SentencePiece, by its own library."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import torch

from torchtfdata._ops.strings.common import chained, one_string, strings_of
from torchtfdata._pipeline.blocks.threads import default_threads
from torchtfdata._values import draws, dtypes
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_bytes, as_int, convert
from torchtfdata._values.errors import InternalError, InvalidArgumentError, OutOfRangeError
from torchtfdata._values.ragged.layout import Layout, layout_of
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata._values.strings import StringArray
from torchtfdata.compat.text.sampling import Sampler
from torchtfdata.compat.text.tokenizing import Cutter, Detokenizer, library, numbers, rows_like, starts_and_ends


@functools.lru_cache(maxsize=8)
def _processor(model: bytes) -> Any:
    """A tokenizer holds only the model's bytes. SeqIO makes a new one for each call."""
    sentencepiece = library("sentencepiece")
    try:
        processor = sentencepiece.SentencePieceProcessor()
        processor.LoadFromSerializedProto(model)
    except (RuntimeError, ValueError, OSError) as error:
        raise InternalError(f"model must be the contents of a SentencePiece model file: {error}") from None
    return processor


@functools.lru_cache(maxsize=8)
def _sampler(model: bytes) -> Sampler:
    return Sampler(_processor(model))


def _threads_for(texts: list[bytes]) -> int:
    """The library starts them anew for each call."""
    return 1 if torch.utils.data.get_worker_info() else min(1 + len(texts) // 200, default_threads())


class SentencepieceTokenizer(Cutter, Detokenizer):
    """Text as int32 ids, or with `out_type=tf.string` as pieces. `model` is the contents of a `.model` file.

    With an `nbest_size` other than 0 or 1, a way to cut each text is drawn from that many best ones, or from all
    if it is negative. Each has a chance in proportion to its likelihood to the power `alpha`.
    """

    def __init__(
        self,
        model: Any = None,
        out_type: Any = dtypes.int32,
        nbest_size: Any = 0,
        alpha: Any = 1.0,
        reverse: bool = False,
        add_bos: bool = False,
        add_eos: bool = False,
        return_nbest: bool = False,
        name: str | None = None,
    ) -> None:
        if return_nbest:
            raise NotImplementedError("return_nbest is not offered: call sentencepiece's nbest_encode in a py_function")
        self.out_type, self.nbest_size, self.alpha = out_type, nbest_size, alpha
        self.reverse, self.add_bos, self.add_eos = reverse, add_bos, add_eos
        self._model = model if type(model) is bytes else one_string(model, "model")
        _processor(self._model)

    def _cut(self, texts: list[bytes], offsets: bool) -> list[Layout]:
        processor, dtype = _processor(self._model), dtypes.as_dtype(self.out_type)
        if dtype not in (dtypes.int32, dtypes.string):
            raise InvalidArgumentError(f"out_type must be int32 or string, but is {dtype.name}")
        kind = int if dtype is dtypes.int32 else str
        if (best := as_int(self.nbest_size)) in (0, 1):
            rows = processor.encode(texts, out_type=kind, num_threads=_threads_for(texts))
        elif offsets:
            raise NotImplementedError("offsets are not offered with an nbest_size that draws")
        else:
            chance, sampler = np.random.default_rng(draws.next_key()), _sampler(self._model)
            rows = [sampler.pieces(text, best, float(self.alpha), chance) for text in texts]
            rows = [list(map(processor.piece_to_id, row)) for row in rows] if kind is int else rows
        marks = [self._mark(wanted, name) for wanted, name in ((self.add_bos, "bos"), (self.add_eos, "eos"))]
        if kind is int:
            parts = [numbers(self._framed(rows, *marks), np.int32)]
        else:
            rows = self._framed(rows, *[list(map(processor.id_to_piece, mark)) for mark in marks])
            parts = [Layout(chained([list(map(as_bytes, row)) for row in rows])[0], [rows_like(rows)])]
        if offsets:
            message = library("sentencepiece.sentencepiece_pb2").SentencePieceText
            found = map(message.FromString, processor.encode(texts, out_type="serialized_proto", num_threads=1))
            spans = [[(piece.begin, piece.end) for piece in each.pieces] for each in found]
            parts += starts_and_ends(self._framed(spans, *[[(0, 0)] * len(mark) for mark in marks]))
        return parts

    def _mark(self, wanted: Any, name: str) -> list[int]:
        ids = [getattr(_processor(self._model), f"{name}_id")()] if wanted else []
        if -1 in ids:
            raise InternalError(f"add_{name} is set, but the model has no such piece")
        return ids

    def _framed(self, rows: list[list[Any]], before: list[Any], after: list[Any]) -> list[list[Any]]:
        rows = [before + row + after for row in rows] if before or after else rows
        return [row[::-1] for row in rows] if self.reverse else rows

    def _checked(self, ids: Any) -> Any:
        if not isinstance(ids, torch.Tensor) or ids.dtype is not torch.int32:
            raise InvalidArgumentError(f"ids must be int32, but are {dtypes.as_dtype(ids.dtype).name}")
        if (outside := ids[(ids < 0) | (ids >= len(_processor(self._model)))]).numel():
            raise OutOfRangeError(f"the model has {len(_processor(self._model))} pieces, so no id {int(outside[0])}")
        return ids

    @op(vmap=False)
    def detokenize(self, input: Any, name: str | None = None) -> Any:
        """One string in place of the last axis, which has its ids or pieces."""
        tokens = layout_of(input, hint=dtypes.int32)
        if not tokens.rank:
            raise ValueError("detokenize takes lists of tokens, but got one token")
        tokens = tokens.deepened(tokens.rank - 1)
        if not isinstance(tokens.flat, StringArray):
            self._checked(tokens.flat)
        rows = tokens.below(len(tokens.levels) - 1).to_list() if tokens.levels else [tokens.flat.tolist()]
        texts = [as_bytes(_processor(self._model).decode(row[:: -1 if self.reverse else 1])) for row in rows]
        return assemble(Layout(StringArray.from_list(texts, None if tokens.levels else ()), tokens.levels[:-1]))

    @op
    def vocab_size(self, name: str | None = None) -> Any:
        return convert(len(_processor(self._model)))

    @op(elementwise=True, vmap=False)
    def id_to_string(self, input: Any, name: str | None = None) -> Any:
        ids = self._checked(convert(input, hint=dtypes.int32))
        pieces = map(_processor(self._model).id_to_piece, ids.reshape(-1).tolist())
        return StringArray.from_list(list(map(as_bytes, pieces)), ids.shape)

    @op(elementwise=True, vmap=False)
    def string_to_id(self, input: Any, name: str | None = None) -> Any:
        pieces = strings_of(input)
        ids = list(map(_processor(self._model).piece_to_id, pieces.flat_list()))
        return torch.tensor(ids, dtype=torch.int32).reshape(tuple(pieces.shape))


class FastSentencepieceTokenizer(SentencepieceTokenizer):
    """The same ids, with int32 row splits."""

    _splits_dtype = torch.int32

    def __init__(self, model: Any, reverse: bool = False, add_bos: bool = False, add_eos: bool = False) -> None:
        super().__init__(model, reverse=reverse, add_bos=add_bos, add_eos=add_eos)

    def detokenize(self, input: Any, name: str | None = None) -> Any:
        """It takes the ids in the order given, whatever `reverse` is."""
        return SentencepieceTokenizer(self._model).detokenize(input)

    def vocab_size(self, name: str | None = None) -> int:
        return len(_processor(self._model))
