"""Parsing, decoding and files."""
