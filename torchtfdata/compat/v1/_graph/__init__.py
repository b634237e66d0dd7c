"""TensorFlow 1's graph mode. A call whose result can vary is recorded as a node, and a session makes it later.

Any other call runs at once and gives an ordinary tensor or dataset.
"""

from torchtfdata.compat.v1._graph import hooks  # noqa: F401
