"""Landmarks: places from which a stage can start without replaying all that came before.

A stage whose output count does not follow from its input's notes, now and then, where its inputs
stood at some output position. They only save time: without one, the stage replays from its start.
"""

from __future__ import annotations

from typing import Any

from torchtfdata._values.processes import new_lock

_KEPT = 10  # Landmarks for one pass of one stage.
_PASSES = 2  # A stage may be a pass ahead of its consumer.

Landmark = list[int]  # The output position, then whatever the stage needs.


class Landmarks:
    """The landmarks of one iteration, by the stage's place in the tree and the key of its pass."""

    spacing = 256  # Elements between landmarks, at least.

    def __init__(self, saved: Any = ()) -> None:
        self._trails: dict[int, dict[int, list[Landmark]]] = {}
        self._lock = new_lock()
        self.version = 0
        self.merge(saved)

    def is_due(self, place: int, key: int, position: int) -> bool:
        trail = self._trails.get(place, {}).get(key)
        return position >= (trail[-1][0] if trail else 0) + self.spacing

    def note(self, place: int, key: int, landmark: Landmark) -> None:
        with self._lock:
            trail = self._trail(place, key)
            trail.append(landmark)
            self.version += 1
            if len(trail) > _KEPT:
                # Keep them dense near the present and ever sparser behind it.
                now = landmark[0]
                crowded = min(
                    range(1, _KEPT), key=lambda i: (trail[i + 1][0] - trail[i - 1][0]) / max(now - trail[i][0], 1)
                )
                del trail[crowded]

    def latest(self, place: int, key: int, start: int) -> Landmark | None:
        with self._lock:
            trail = self._trails.get(place, {}).get(key, ())
            return next((landmark for landmark in reversed(trail) if landmark[0] <= start), None)

    def trail(self, place: int, key: int) -> list[Landmark]:
        with self._lock:
            return list(self._trails.get(place, {}).get(key, ()))

    def _trail(self, place: int, key: int) -> list[Landmark]:
        passes = self._trails.setdefault(place, {})
        if key not in passes and len(passes) == _PASSES:
            del passes[next(iter(passes))]
        return passes.setdefault(key, [])

    def saved(self) -> list[Any]:
        """Plain data. Keys are written in hexadecimal, as they exceed int64."""
        with self._lock:
            return [
                [f"{place:x}", f"{key:x}", list(trail)]
                for place, passes in self._trails.items()
                for key, trail in passes.items()
            ]

    def merge(self, saved: Any) -> None:
        with self._lock:
            for place, key, trail in saved:
                self._trail(int(place, 16), int(key, 16))[:] = trail
