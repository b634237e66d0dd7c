"""`torchtfdata convert`."""

from __future__ import annotations

import argparse
import math
import os
import re
from typing import Any

from torchtfdata._cli import console
from torchtfdata._cli.console import counted, say

_SHARD_BYTES = 128 << 20
_PICTURES_FOR_A_WORKER = 500
_CLASSES_NAMED = 20
_KINDS = {"csv": r"[ct]sv(\.gz)?", "jsonl": r"(jsonl?|ndjson)(\.gz)?", "parquet": "parquet|pq"}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "convert",
        description="Turn a folder of pictures by class, or CSV, JSON Lines or Parquet files, into TFRecord shards.",
        epilog="Exit status: 0 if all is well, 2 if the source was refused. Nothing is written then.",
    )
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a file, quoted pattern, folder or URL")
    add("prefix", metavar="PREFIX", help="how the shards' paths start, such as data/train")
    add("--format", choices=["pictures", *_KINDS], help="by default, what the files' names tell")
    add("--shards", type=console.at_least(1), metavar="N", help="by default, one for each 128 MiB of the source")
    add("--compression", type=str.upper, choices=["GZIP", "ZLIB"])
    add("--shuffle", action=argparse.BooleanOptionalAction, help="by default, only pictures are shuffled")
    add("--seed", type=int, default=0, help="for the shuffle (%(default)s)")
    add("--workers", type=console.at_least(0), metavar="N", help="by default, many pictures get one for each core")
    add = parser.add_argument_group("CSV").add_argument
    add("--delimiter", help="by default a comma, semicolon, tab or bar, as the file shows")
    add("--encoding", default="utf-8")
    add("--names", metavar="A,B,...", help="the columns' names, for files with no header")
    add("--na-value", action="append", default=[], metavar="TEXT", help="marks a missing number; may be repeated")
    add("--text", action="append", default=[], metavar="COLUMN", help="keeps a column as text; may be repeated")
    parser.set_defaults(run=run)


def run(args: Any) -> int:
    from torchtfdata._values.errors import OpError

    try:
        _convert(args)
    except (OpError, ValueError, TypeError, LookupError, ImportError) as error:
        console.note(f"torchtfdata: {error}")
        return console.FAILED
    except KeyboardInterrupt:
        return console.INTERRUPTED
    return console.SOUND


def _convert(args: Any) -> None:
    from torchtfdata._cli import convert_pictures, convert_tables
    from torchtfdata._pipeline.engine.workers import own_share_of_cores
    from torchtfdata._records import write_examples

    kind, paths = _sources(args.source, args.format)
    if kind != "csv" and (args.delimiter or args.names or args.na_value or args.text or args.encoding != "utf-8"):
        raise ValueError(f"--delimiter, --encoding, --names, --na-value and --text are for CSV, not for {kind}")
    rows: Any
    workers, shuffle = args.workers or 0, kind == "pictures" if args.shuffle is None else args.shuffle
    if kind == "pictures":
        rows = convert_pictures.PictureFolder(paths[0])
        paths, count = rows.paths, len(rows)
        if args.workers is None and count >= 2 * _PICTURES_FOR_A_WORKER:
            workers = min(own_share_of_cores(), count // _PICTURES_FOR_A_WORKER)
    else:
        rows, count = convert_tables.READERS[kind](paths, args)
    if not count:
        raise ValueError(f"{args.source} holds no rows")
    number = args.shards or max(1, min(math.ceil(sum(console.sizes_of(paths)) / _SHARD_BYTES), count))
    seed = args.seed if shuffle else None
    shards = write_examples(rows, args.prefix, number, args.compression, workers=workers, shuffle=shuffle, seed=seed)
    if kind == "pictures":
        classes = [f"{label} {name}" for label, name in enumerate(rows.classes)]
        say(f"labels: {', '.join(classes[:_CLASSES_NAMED] + ['...'] * (len(classes) > _CLASSES_NAMED))}")
    more = f" and {len(shards) - 1:,} more" if len(shards) > 1 else ""
    say(f"wrote {counted(count, 'row')} to {shards[0]}{more} ({console.size_text(sum(console.sizes_of(shards)))})")


def _kind_of(path: str) -> str | None:
    name = os.path.basename(path).partition("?")[0].lower()
    return next((kind for kind, ending in _KINDS.items() if re.search(rf"\.({ending})$", name)), None)


def _sources(source: str, kind: str | None) -> tuple[str, list[str]]:
    """The format, and the tables or the folder of pictures."""
    from torchtfdata._formats.filesystems import files
    from torchtfdata._values.errors import NotFoundError

    paths = [source] if files.exists(source) else files.glob(source)
    if not paths:
        raise NotFoundError(f"{source}: No such file or directory, and no file matches it as a pattern")
    if len(paths) == 1 and files.status(paths[0]).is_directory:
        folder = paths[0].rstrip("/")
        entries = {name: is_folder for name, is_folder in files.list_folder(paths[0]).items() if name[0] != "."}
        if kind == "pictures" or (kind is None and any(entries.values())):
            return "pictures", [folder]
        if any(entries.values()):
            raise ValueError(f"{folder} has subfolders. Name its tables by a quoted pattern.")
        paths = [f"{folder}/{name}" for name in sorted(entries) if _kind_of(name) and kind in (None, _kind_of(name))]
        for name in sorted(entries.keys() - set(map(os.path.basename, paths)))[:_CLASSES_NAMED] if paths else ():
            console.note(f"skipped {folder}/{name} (not named as a table)")
        if not paths:
            raise ValueError(f"{folder} holds neither tables nor a subfolder of pictures for each class")
    kinds = {kind or _kind_of(path) for path in paths}
    if len(kinds) > 1 or kinds & {None, "pictures"}:
        raise ValueError(
            f"{source} is neither a folder of pictures nor tables whose names end in one of .csv, .tsv, .jsonl and "
            ".parquet. Name tables of one format, and pass --format if their names do not tell it."
        )
    return str(kinds.pop()), paths
