"""The methods of `Dataset` that keep elements, in memory or in files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from torchtfdata.data.base import DatasetBase, wrap
from torchtfdata.stages.caching import Cache

if TYPE_CHECKING:
    from torchtfdata.data.dataset import Dataset


class Storing(DatasetBase):
    def cache(self, filename: Any = "", name: str | None = None) -> Dataset:
        """Keeps the elements of the first complete pass, and serves later passes from them.

        >>> ds = tf.data.Dataset.range(9).shuffle(9).cache()
        >>> list(ds) == list(ds)
        True
        """
        if filename:
            raise NotImplementedError("a cache in files is not offered")
        return wrap(Cache(self._stage, name=name))
