"""For trainers that resume by reading an epoch again and dropping its first batches: its order must be the same."""

from __future__ import annotations

from torchtfdata._pipeline.blocks.seeds import Seed
from torchtfdata._pipeline.blocks.stage import Stage
from torchtfdata._pipeline.stages.mapping import Map
from torchtfdata._pipeline.stages.splitting import ordering_stages
from torchtfdata._tape.reach import Reach
from torchtfdata._values.errors import FailedPreconditionError

_DRAWING_WORDS = frozenset(("random", "shuffle", "list_files", "sample_from_datasets"))


def seeds_of_order(stage: Stage) -> list[Seed]:
    """Those that may decide which example comes where."""
    choosing = (part for part in stage.walk() if not isinstance(part, Map) and hasattr(part, "seed"))
    drawing = [part for part in choosing if any(Reach(f.original).words & _DRAWING_WORDS for f in part.functions)]
    return [part.seed for part in (*ordering_stages(stage, anew=False), *drawing)]


def check_seeded(stage: Stage, who: str, remedy: str) -> None:
    for seed in stage.seeds:
        seed.settle()
    if any(seed.is_random for seed in seeds_of_order(stage)):
        raise FailedPreconditionError(
            f"{who} resumes by skipping batches, but this dataset's order has no seed, so it is not that of the first "
            "run and examples would be lost and repeated. In both runs, call torch.manual_seed before the dataset is "
            f"first used, or pass seed= to the shuffle. Or {remedy}."
        )
