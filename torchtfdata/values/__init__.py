"""The value types, and the context in which a map function runs. Imports nothing else of ours."""

from torchtfdata.values import operators as operators  # Gives the value types their operators.
from torchtfdata.values import ragged_operations as ragged_operations  # And makes their methods operations.
