"""The `tf.*` functions, in families. Each is written for one element; see `_values.chunks.dispatch`."""
