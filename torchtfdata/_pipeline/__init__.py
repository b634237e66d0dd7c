"""Running a dataset: the engine plans and drives stages, and stages pass blocks."""
