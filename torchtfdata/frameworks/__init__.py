"""Classes for training frameworks. Each module imports its framework, so import the one that you use by name."""
