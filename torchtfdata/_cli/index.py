"""`torchtfdata index`."""

from __future__ import annotations

import array
from typing import TYPE_CHECKING, Any

from torchtfdata._cli import console, verify
from torchtfdata._cli.console import counted, say
from torchtfdata._values.errors import OpError

if TYPE_CHECKING:
    from torchtfdata._formats.records.index_store import Index
    from torchtfdata._formats.records.listing import Listing


def add_parser(subparsers: Any) -> None:
    summary = "write an index beside each TFRecord file, so that readers need not scan it"
    console.add_jobs(console.add_command(subparsers, "index", summary, run))


def run(args: Any, listing: Listing) -> int:
    entries = []
    for entry in console.for_each_file(_write, listing.paths, "index", args.jobs):
        entries.append(entry)
        if not args.json:
            say(entry["error"] or f"{entry['index']}: {counted(entry['records'], 'record')}")
    failed = sum(entry["error"] is not None for entry in entries)
    if args.json:
        console.say_json({"ok": not failed, "skipped": listing.skipped, "files": entries})
    elif len(entries) > 1:
        say(f"indexed {len(entries) - failed:,} of {counted(len(entries), 'file')}")
    return console.FAULTY if failed else console.SOUND


def _write(path: str, size: int, progress: console.Progress) -> dict[str, Any]:
    from torchtfdata._formats.filesystems import files
    from torchtfdata._formats.records import index_store, tfrecord

    report, target = verify.FileReport(path, size), index_store.own_index_path(path)
    try:
        with tfrecord.open_records(path) as file:
            identity = files.content_mark(file)
        index = _scanned(report, progress)
        if not report.problems:
            with console.writing(target) as file:
                file.write(index_store.encode(index, identity))
            return {"path": path, "index": target, "records": index.records, "error": None}
    except OpError as error:
        report.error = str(error)
    return {"path": path, "index": None, "records": None, "error": f"not indexed: {report.problems[0]}"}


def _scanned(report: verify.FileReport, progress: console.Progress) -> Index:
    """Reads every record, so that no index vouches for a damaged file."""
    import numpy as np

    from torchtfdata._formats.records.framing import FRAME_BYTES
    from torchtfdata._formats.records.index_store import Index
    from torchtfdata._values.chunks.columns import splits_of

    lengths = array.array("q")
    for records in verify.intact_records(report, progress):
        lengths.extend(map(len, records))
    bounds = None if report.compression else splits_of(np.array(lengths, np.int64) + FRAME_BYTES)
    return Index(report.compression or "", report.records, bounds)
