"""The command's entry point.

A module of this package is a command if it has `add_parser(subparsers)`, which adds its parser and gives that a
default `run(args) -> int`. Every module is imported for `--help`, so each imports torch and the like inside `run`.
"""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import sys
from collections.abc import Sequence

from torchtfdata import cli


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="torchtfdata", description="Tools for tf.data code and TFRecord files.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(cli.__path__):
        module = importlib.import_module(f"{cli.__name__}.{found.name}")
        if hasattr(module, "add_parser"):
            module.add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command. The exit status is 0 if all is well, 1 if the command found a fault, 2 if it could not run."""
    args = build_parser().parse_args(argv)
    from torchtfdata.values.errors import OpError  # Loads torch, which `--help` has no need of.

    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As in `torchtfdata show ... | head`. Python flushes once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OpError, OSError) as error:
        print("torchtfdata:", " ".join(str(error).split()), file=sys.stderr)
        return 2
