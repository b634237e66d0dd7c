"""Functions on sparse tensors and sets."""
