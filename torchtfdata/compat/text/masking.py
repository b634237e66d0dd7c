"""BERT's masked language model: choosing tokens, and what to put in their place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values import draws
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.composite import publish
from torchtfdata._values.convert import as_int, as_ints, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata._values.ragged.layout import Layout, Rows, on_one_device, positive_axis
from torchtfdata._values.ragged.tensor import assemble
from torchtfdata.compat.text.segments import batch_of


def _owners(ids: Layout, axis: int) -> torch.Tensor:
    """For each token, the number of the item along `axis` that holds it."""
    return ids.below(axis).coordinates()[0]


class RandomItemSelector:
    """Chooses `selection_rate` of each example's items, rounded up, but at most `max_selections_per_batch`.

    An item that holds one of `unselectable_ids` is neither counted nor chosen. `shuffle_fn` orders the positions of an
    example's items, of which the first are chosen.
    """

    def __init__(
        self,
        max_selections_per_batch: Any,
        selection_rate: Any,
        unselectable_ids: Any = None,
        shuffle_fn: Callable[[Any], Any] | None = None,
    ) -> None:
        if selection_rate is None:
            raise ValueError("selection_rate must be a number")
        self.max_selections_per_batch, self.selection_rate = max_selections_per_batch, selection_rate
        self.unselectable_ids = [] if unselectable_ids is None else as_ints(unselectable_ids)
        self.shuffle_fn = shuffle_fn

    @op(vmap=False)
    def get_selection_mask(self, input_ids: Any, axis: int = 1) -> Any:
        """Which items along `axis` are chosen. For [batch, words, pieces], axis 1 chooses whole words."""
        ids = batch_of(input_ids)
        axis = positive_axis(axis, ids.rank)
        examples = ids.merged(1, axis).levels[0].ids()
        free = torch.ones_like(examples, dtype=torch.bool)
        free[_owners(ids, axis)[torch.isin(ids.flat, ids.flat.new_tensor(self.unselectable_ids))]] = False
        candidates = free.nonzero()[:, 0]
        rows = Rows.of_ids(examples[candidates], len(ids))
        if self.shuffle_fn is None:
            mixed = candidates[draws.bits(draws.next_key(), candidates.shape, ids.device).argsort()]
            candidates = mixed[examples[mixed].argsort(stable=True)]
        elif len(ids):
            candidates = torch.cat(
                [convert(self.shuffle_fn(publish(row))) for row in candidates.split(rows.lengths.tolist())]
            )
        counts = (
            (rows.lengths.float() * float(self.selection_rate)).ceil().clamp(max=float(self.max_selections_per_batch))
        )
        chosen = torch.zeros_like(free)
        chosen[candidates[rows.ranges() < counts[rows.ids()]]] = True
        return assemble(Layout(chosen, ids.levels[:axis], ids.splits_dtype))


class MaskValuesChooser:
    """Makes some ids `mask_token` and some a random id below `vocab_size`, at the rates given. The rest stay."""

    def __init__(
        self, vocab_size: Any, mask_token: Any, mask_token_rate: float = 0.8, random_token_rate: float = 0.1
    ) -> None:
        if mask_token_rate is None or random_token_rate is None:
            raise ValueError("the rates must be numbers")
        self.vocab_size, self.mask_token = vocab_size, mask_token
        self.mask_token_rate, self.random_token_rate = mask_token_rate, random_token_rate

    @op(vmap=False)
    def get_mask_values(self, masked_lm_ids: Any) -> Any:
        changed = self.mask_token_rate + self.random_token_rate
        if changed > 1:
            raise InvalidArgumentError(f"mask_token_rate and random_token_rate add up to {changed}, which is above 1")
        ids, key = batch_of(masked_lm_ids), draws.next_key()
        lots = draws.uniform(draws.fold(key, 0), ids.flat.shape, device=ids.device)
        others = draws.integers(draws.fold(key, 1), ids.flat.shape, as_int(self.vocab_size), ids.device)
        values = (
            others.to(ids.flat.dtype)
            .where(lots < changed, ids.flat)
            .masked_fill(lots < self.mask_token_rate, as_int(self.mask_token))
        )
        return assemble(ids.with_flat(values))


@op(vmap=False)
def _chosen(input_ids: Any, mask: Any) -> tuple[Any, Any]:
    """The positions in their examples, and the ids, of the tokens in the chosen items."""
    ids, items = on_one_device(batch_of(input_ids), batch_of(mask))
    chosen, rows = items.flat[_owners(ids, items.rank - 1)], ids.merged(1, ids.rank - 1).levels[0]
    levels = [Rows.of_ids(rows.ids()[chosen], len(ids))]
    return assemble(Layout(rows.ranges()[chosen], levels)), assemble(Layout(ids.flat[chosen], levels))


@op(vmap=False)
def _replaced(input_ids: Any, positions: Any, values: Any) -> Any:
    ids, places, new = on_one_device(*map(batch_of, (input_ids, positions, values)))
    ids = ids.merged(1, ids.rank - 1)
    at = ids.levels[0].starts[places.levels[0].ids()] + places.flat
    return assemble(ids.with_flat(ids.flat.index_put((at,), new.flat.to(ids.flat.dtype))))


def mask_language_model(input_ids: Any, item_selector: Any, mask_values_chooser: Any, axis: int = 1) -> tuple[Any, ...]:
    """The ids with some replaced, the positions of those, and the ids that they had. Each is [batch, tokens]."""
    positions, originals = _chosen(input_ids, item_selector.get_selection_mask(input_ids, axis))
    return _replaced(input_ids, positions, mask_values_chooser.get_mask_values(originals)), positions, originals
