"""`torchtfdata show`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from torchtfdata._cli import console, show_images, show_records, verify
from torchtfdata._cli.console import counted, say
from torchtfdata._values.redacting import redacted

if TYPE_CHECKING:
    from torchtfdata._formats.records.listing import Listing

_RECORDS, _RECORDS_FOR_IMAGES = 3, 32


def add_parser(subparsers: Any) -> None:
    parser = console.add_command(subparsers, "show", "print records, or draw their pictures on one sheet", run)
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument(
        "-n",
        "--count",
        type=console.at_least(1),
        metavar="N",
        help=f"how many records ({_RECORDS}; with --images, {_RECORDS_FOR_IMAGES})",
    )
    amount.add_argument("--all", action="store_true", help="every record")
    parser.add_argument("--skip", type=console.at_least(0), default=0, metavar="N", help="records to pass over first")
    parser.add_argument("--full", action="store_true", help="do not shorten long values (JSON never does)")
    parser.add_argument("--images", metavar="OUT.png", help="write a labelled contact sheet in place of the text")


def run(args: Any, listing: Listing) -> int:
    drawing, problems = args.images is not None, list[str]()
    count = args.count or (_RECORDS_FOR_IMAGES if drawing else _RECORDS)
    total = sum(console.sizes_of(listing.paths)) if args.all else None
    with console.progress_bar("show", total) as progress:
        everything = _records(listing.paths, progress, problems)
        records = itertools.islice(everything, args.skip, None if args.all else args.skip + count)
        if drawing:
            _draw(records, args, listing.paths)
        elif not sum(_print(*record, args) for record in records):
            console.note("there are no records to show")
    return console.FAULTY if problems else console.SOUND


def _records(paths: list[str], progress: console.Progress, problems: list[str]) -> Iterator[tuple[str, int, bytes]]:
    """Yields shown path, number and record. Faults are printed as they are passed, and added to `problems`."""
    for path in paths:
        report, known = verify.FileReport(path, 0), len(problems)
        for records in itertools.chain(verify.intact_records(report, progress), [[]]):
            if len(report.faults) + bool(report.error) > len(problems) - known:
                for line in report.problems[len(problems) - known :]:
                    console.note(line)
                    problems.append(line)
            first = report.records - len(records) + len(report.faults)
            yield from ((redacted(path), number, record) for number, record in enumerate(records, first))


def _print(path: str, number: int, record: bytes, args: Any) -> int:
    if args.json:
        console.say_json({"file": path, "record": number}, indent=None, data=show_records.as_json(record))
    else:
        heading, *lines = show_records.as_text(record, args.full)
        for line in f"{path}: record {number}: {heading}", *lines:
            console.say_data(line)
    return 1


def _draw(records: Iterator[tuple[str, int, bytes]], args: Any, paths: list[str]) -> None:
    from torchtfdata._formats.filesystems.files import as_path
    from torchtfdata._values.errors import InvalidArgumentError, NotFoundError

    output = as_path(args.images)
    console.refuse_input(output, paths)
    if not output.lower().endswith(".png"):  # `--images a.tfrecord b.tfrecord` must not destroy the first.
        raise InvalidArgumentError(f"--images needs a name that ends in .png, but got {output}")
    found = (tile for record in records for tile in show_images.tiles_of(*record, with_file=len(paths) > 1))
    tiles = list(itertools.islice(found, show_images.MOST_TILES))
    if not tiles:
        raise NotFoundError("these records hold no JPEG, PNG, GIF, WebP or BMP picture, so no sheet was written")
    if next(found, None):
        console.note(f"the sheet is full: only the first {len(tiles)} pictures are on it")
    with console.writing(output) as file:
        show_images.contact_sheet(tiles).save(file, "PNG")
    if args.json:
        console.say_json({"sheet": output, "pictures": [tile.source for tile in tiles]}, indent=None)
    else:
        say(f"wrote {counted(len(tiles), 'picture')} to {output}")
