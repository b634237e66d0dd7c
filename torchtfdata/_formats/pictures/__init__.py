"""Picture files to and from NumPy arrays shaped `[height, width, channels]`."""
