"""The value types, and the context in which a map function runs. Imports nothing else of ours."""

from torchtfdata.values import operators as operators  # Gives the value types their operators.
