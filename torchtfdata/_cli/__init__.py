"""The `torchtfdata` command."""
