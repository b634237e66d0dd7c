"""One file for each family of stages. Each says how it treats position, length and values."""
