"""The command's entry point.

Each command is the module of its name here, whose `add_parser(subparsers)` adds its parser and gives that a default
`run(args) -> int`. Only the chosen one is imported, so `--help` does not wait for torch.
"""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

COMMANDS = {
    "check": "list what scripts and notebooks use that is missing or different here",
    "compare": "run a dataset function under TensorFlow and here, and report the first difference",
    "convert": "turn pictures by class, CSV, JSON Lines or Parquet into TFRecord shards",
    "inspect": "describe TFRecord files, and print code that parses them",
    "show": "print records, or draw their pictures on one sheet",
    "verify": "check every checksum of TFRecord files",
    "index": "write an index beside each TFRecord file, so that readers need not scan it",
}


def _parser(chosen: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="torchtfdata", description="Tools for tf.data code and TFRecord files.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        if name in chosen:
            importlib.import_module(f"torchtfdata._cli.{name}").add_parser(subparsers)
        else:
            subparsers.add_parser(name, help=summary)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command. The exit status is 0 if all is well, 1 if the command found a fault, 2 if it could not run."""
    argv = sys.argv[1:] if argv is None else argv
    args = _parser(argv[:1]).parse_args(argv)
    from torchtfdata._values.errors import OpError  # Loads torch, which `--help` has no need of.

    try:
        status = args.run(args)
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # As in `torchtfdata show ... | head`. Python flushes once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # What the shell reports for a program that SIGPIPE ends.
    except (OpError, OSError) as error:
        print("torchtfdata:", " ".join(str(error).split()), file=sys.stderr)
        return 2
