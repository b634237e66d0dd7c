"""The value types, and the context in which a map function runs. Imports nothing else of ours."""

from torchtfdata._values import operators as operators  # Gives the value types their operators.
from torchtfdata._values.ragged import operations as operations  # And makes their methods operations.
