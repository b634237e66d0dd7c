"""`Dataset`, put together from its families of methods."""

from __future__ import annotations

from torchtfdata.data.grouping import Grouping
from torchtfdata.data.ordering import Ordering
from torchtfdata.data.scaling import Scaling
from torchtfdata.data.sources import Sources
from torchtfdata.data.storing import Storing
from torchtfdata.data.transforming import Transforming
from torchtfdata.runtime.stage import StagedDataset


class Dataset(Sources, Transforming, Ordering, Grouping, Storing, Scaling):
    """An immutable description of a sequence of elements, and a `torch.utils.data.IterableDataset`.

    An element is a tensor, or tuples and dicts of them. Under a DataLoader it divides itself
    among the workers.

    >>> ds = tf.data.Dataset.range(6).map(lambda x: 2 * x).batch(3)
    >>> list(torch.utils.data.DataLoader(ds, batch_size=None, num_workers=2))
    [tensor([0, 2, 4]), tensor([ 6,  8, 10])]
    """


StagedDataset.wrap = Dataset
