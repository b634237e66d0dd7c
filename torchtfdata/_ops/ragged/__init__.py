"""Functions on ragged tensors."""
