"""`torchtfdata verify`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import zlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from torchtfdata._cli import console
from torchtfdata._cli.console import counted, say
from torchtfdata._values.errors import AlreadyExistsError, OpError

if TYPE_CHECKING:
    from torchtfdata._formats.records.listing import Listing
    from torchtfdata._formats.records.salvage import Fault

Keep = Callable[[list[bytes]], None]


@dataclasses.dataclass
class FileReport:
    """`records` counts the intact ones. `error` says why the file could not be read to its end."""

    path: str
    bytes: int
    compression: str | None = None
    records: int = 0
    faults: list[Fault] = dataclasses.field(default_factory=list)
    error: str | None = None

    @property
    def problems(self) -> list[str]:
        lines = [console.fault_text(self.path, fault, self.compression) for fault in self.faults]
        return [*lines, self.error] if self.error else lines

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"faults": [fault._asdict() for fault in self.faults]}


def add_parser(subparsers: Any) -> None:
    parser = console.add_command(subparsers, "verify", "check every checksum of TFRecord files", run)
    parser.add_argument(
        "--salvage", metavar="OUT", help="write all intact records to this new file; compressed if it ends in .gz"
    )
    console.add_jobs(parser)


def run(args: Any, listing: Listing) -> int:
    from torchtfdata._formats.filesystems.files import as_path

    reports = []
    with contextlib.ExitStack() as stack:
        salvaging = args.salvage is not None
        keep = stack.enter_context(_salvage_into(as_path(args.salvage), listing.paths)) if salvaging else None
        jobs = 1 if salvaging else args.jobs  # The records must keep their order.
        results = console.for_each_file(functools.partial(check, keep=keep), listing.paths, "verify", jobs)
        for report in stack.enter_context(contextlib.closing(results)):  # type: ignore[type-var]
            reports.append(report)
            for line in () if args.json else report.problems:
                say(line)
    records, faulty = sum(report.records for report in reports), sum(bool(report.problems) for report in reports)
    is_sound = not faulty and not args.broken_sets
    if args.json:
        summary = {"ok": is_sound, "records": records, "salvaged_to": args.salvage, "skipped": listing.skipped}
        console.say_json(summary | {"broken_sets": args.broken_sets, "files": [report.as_json() for report in reports]})
    else:
        faults = sum(len(report.problems) for report in reports)
        verdict = f"{counted(faults, 'fault')} in {counted(faulty, 'file')}" if faulty else "no faults"
        if args.broken_sets:
            verdict = f"{counted(len(args.broken_sets), 'broken set')} of shards" + (f", {verdict}" if faulty else "")
        size = console.size_text(sum(report.bytes for report in reports))
        say(f"{counted(len(reports), 'file')}, {size}, {counted(records, 'intact record')}: {verdict}")
        if salvaging:
            say(f"wrote {counted(records, 'record')} to {args.salvage}")
    return console.SOUND if is_sound else console.FAULTY


def check(path: str, size: int, progress: console.Progress, keep: Keep | None = None) -> FileReport:
    """Reads a file to its end, and hands its intact records to `keep`."""
    report = FileReport(path, size)
    for records in intact_records(report, progress):
        if keep:
            keep(records)
    return report


def intact_records(report: FileReport, progress: console.Progress) -> Iterator[list[bytes]]:
    """Yields lists of a file's records, and notes in `report` what it has met."""
    from torchtfdata._formats.records import salvage

    try:
        report.compression = salvage.compression_of(report.path)
        for part in salvage.scan(report.path, report.compression, progress):
            if isinstance(part, salvage.Fault):
                report.faults.append(part)
            else:
                report.records += len(part)
                yield part
    except OpError as error:
        report.error = str(error)


@contextlib.contextmanager
def _salvage_into(output: str, inputs: list[str]) -> Iterator[Keep]:
    from torchtfdata._formats.filesystems import compression, files
    from torchtfdata._formats.records import framing

    console.refuse_input(output, inputs)
    if files.exists(output):
        raise AlreadyExistsError(f"{output} exists already. --salvage writes only a new file.")
    compressor = zlib.compressobj(wbits=compression.WINDOW_BITS["GZIP"]) if output.endswith(".gz") else None
    with console.writing(output) as file:

        def keep(records: list[bytes]) -> None:
            data = b"".join(map(framing.frame, records))
            file.write(compressor.compress(data) if compressor else data)

        yield keep
        if compressor:
            file.write(compressor.flush())
