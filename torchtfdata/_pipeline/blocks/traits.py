"""What stages tell the planner, and what the planner asks of them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from torchtfdata._values.draws import fold

# With more ranks than this, even moving everyone's positions through a shuffle is too much for each.
MANY_RANKS = 64


class Traits(NamedTuple):
    """What is known of a stage, together with all above it, without running it.

    Attributes:
        works: Moving elements through the stage itself, without computing them, is real work.
        repeats_work: That holds for it or for a stage above, so readers that all run it repeat work.
        heavy: Computing an element costs more than next to nothing.
        opaque: Computing an element runs code that may have side effects.
        runs_opaque_code: Such code runs even if no element is computed, and so in every reader.
        reorders: The user has left the order of elements open.
    """

    works: bool = False
    repeats_work: bool = False
    heavy: bool = False
    opaque: bool = False
    runs_opaque_code: bool = False
    reorders: bool = False

    @classmethod
    def of(cls, inputs: Iterable[Traits]) -> Traits:
        """Those of a stage that adds nothing to its inputs."""
        return cls(*map(any, zip(*inputs)))._replace(works=False)

    def plus(self, works: bool = False, heavy: bool = False, opaque: bool = False, reorders: bool = False) -> Traits:
        works, opaque = works or self.works, opaque or self.opaque
        runs_opaque_code = self.runs_opaque_code or (works and opaque)
        return Traits(
            works, works or self.repeats_work, heavy or self.heavy, opaque, runs_opaque_code, reorders or self.reorders
        )


class Share(NamedTuple):
    """One reader's part of a stream: that of a rank, or of a worker within its rank."""

    reader: int
    readers: int
    among: Literal["ranks", "workers"]
    remainder: Literal["keep", "drop", "pad"] = "keep"

    @property
    def salt(self) -> int:
        return fold(fold(self.among == "ranks", self.readers), self.reader)

    def size(self, total: int) -> int:
        """How many of `total` elements are this reader's."""
        extra = {"drop": 0, "pad": self.readers - 1, "keep": self.readers - 1 - self.reader}[self.remainder]
        return (total + extra) // self.readers


class Demand(NamedTuple):
    """What the stages below a possible cut between readers ask of it.

    Attributes:
        exact: The number of elements that each reader ends up with is promised.
        everything: Cut as high as possible, whether or not that saves real work.
        strict: `ignore_errors` follows.
        unit: The size of the batches; 0 if no batching has been passed.
        whole_units: That batching drops a short batch.
        inspected: A stage has been passed that would tell one way of batching from another.
        endless: A repeat without end has been passed.
        steady: A cache keeps the first share for good, so shares should be even.
        coarse: The next stage makes many elements of each, so a reader that gets none would be idle.
        any_order: The user does not mind which elements share a batch.
        pools: The readers hand in what makes no whole batch, and one more makes batches of that.
        numbered: `enumerate` follows, so each element's position in the whole must be known.
        spare: The cache holds what does not go round too, in units of this size, and leaves out others each epoch.
        as_in_version_1: Plan as the release did whose saved states do not carry their cut.
    """

    share: Share
    exact: bool = False
    everything: bool = False
    strict: bool = False
    unit: int = 0
    whole_units: bool = False
    inspected: bool = False
    endless: bool = False
    steady: bool = False
    coarse: bool = False
    any_order: bool = False
    pools: bool = False
    numbered: bool = False
    spare: int = 0
    as_in_version_1: bool = False

    @property
    def wants_ranges(self) -> bool:
        """Whether readers should take even, contiguous ranges where the elements can be counted."""
        return self.exact or self.steady or self.numbered or (self.everything and self.share.readers > MANY_RANKS)

    def sifted(self, inspects: bool = True) -> Demand | None:
        """Above a stage that gives any number of outputs for each input."""
        return None if self.exact else self._replace(inspected=self.inspected or inspects)

    def grouped(self, shuffled: bool, drops: bool, endless_input: bool) -> Demand | None:
        """Above a stage that makes batches, if their number is not promised. It may drop those that are short."""
        if self.exact:
            return None
        if self.as_in_version_1:
            return None if self.unit or self.inspected else self._replace(unit=1)
        # Unless they are shuffled, neighbours may belong together, as the tokens of a text do.
        if not (shuffled or self.any_order):
            return None
        if (self.unit or self.inspected) and not (drops or endless_input):  # Each reader would add a short one.
            return None
        loses_more = drops and not (self.endless or endless_input) and (self.steady or not self.pools)
        return None if loses_more else self._replace(unit=1, inspected=False)
