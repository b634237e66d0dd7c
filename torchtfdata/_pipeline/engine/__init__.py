"""Iterating: the cut between readers, epochs, workers, ranks and saved state."""
