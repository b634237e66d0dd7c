"""`torchtfdata index`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from torchtfdata.cli import console
from torchtfdata.cli.console import counted, say
from torchtfdata.values.errors import DataLossError, OpError

if TYPE_CHECKING:
    from torchtfdata.formats.listing import Listing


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
    from torchtfdata.formats import record_index

    entry: dict[str, Any] = {"path": path, "index": None, "records": None, "error": None}
    try:
        entry["index"] = record_index.write_index(path)
        entry["records"] = record_index.count_records([path], None)[0]
    except DataLossError as error:  # The readers' remedy does not apply here.
        entry["error"] = f"{str(error).partition(' Write or copy the file again')[0]} No index was written."
    except OpError as error:
        entry["error"] = f"{path} was not indexed: {error}"
    return entry
