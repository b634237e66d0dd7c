"""Frames, windows and spectra."""
