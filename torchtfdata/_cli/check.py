"""`torchtfdata check`: what stands between some scripts and a migration."""

from __future__ import annotations

import argparse
import ast
import collections
from pathlib import Path
from typing import Any, NamedTuple

from torchtfdata._cli.check_differences import differences
from torchtfdata._cli.check_names import Names, why_missing
from torchtfdata._cli.check_sources import files_under, sources_in


class Finding(NamedTuple):
    place: str
    kind: str  # "missing", "differs" or "unread".
    text: str


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        description="Reads scripts and notebooks without running them, and lists each tf.* name that is not offered "
        "and each known difference that applies. The exit status is 1 if a name is missing, or else 2 if some code "
        "could not be read.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a script, a notebook or a folder")
    parser.set_defaults(run=run)


def findings_in(file: Path) -> list[Finding]:
    sources = sources_in(file)
    trees = [source.tree for source in sources if source.tree]
    names = Names(trees)
    found = [(node, "missing", text) for node, name in names.uses if (text := why_missing(name))]
    if any(name.partition(".")[0] == "tf" for _, name in names.uses):
        found += [(node, "differs", text) for node, text in differences(trees, names.dotted)]
    findings = []
    for label, tree, problem in sources:
        if tree is None:
            findings.append(Finding(label, "unread", problem))
            continue
        own = set(ast.walk(tree))
        lines = {(_line(node), kind, text) for node, kind, text in found if node in own}
        findings += [Finding(f"{label}:{line}", kind, text) for line, kind, text in sorted(lines)]
    return findings


def _line(node: Any) -> int:
    """In a chain of calls over several lines, the line of the last name."""
    node = getattr(node, "func", node)
    return (node.end_lineno or node.lineno) if isinstance(node, ast.Attribute) else node.lineno


def run(args: argparse.Namespace) -> int:
    files = list(dict.fromkeys(file for path in args.paths for file in files_under(path)))
    if not files:
        raise FileNotFoundError(f"there is no .py or .ipynb file in {', '.join(map(str, args.paths))}")
    counts: collections.Counter[str] = collections.Counter()
    for file in files:
        for finding in findings_in(file):
            counts[finding.kind] += 1
            print(*finding, sep=": ")
    print(
        f"files: {len(files)}, missing: {counts['missing']}, differs: {counts['differs']}, unread: {counts['unread']}"
    )
    return 1 if counts["missing"] else 2 if counts["unread"] else 0
