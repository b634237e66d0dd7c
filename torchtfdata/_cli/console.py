"""What the commands on record files share: their arguments, safe output, progress bars and threads."""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from torchtfdata._formats.filesystems import partials
from torchtfdata._values.errors import AlreadyExistsError, OpError
from torchtfdata._values.redacting import redacted

if TYPE_CHECKING:
    from torchtfdata._formats.records.listing import Listing
    from torchtfdata._formats.records.salvage import Fault

T = TypeVar("T")
Progress = Callable[[int], Any]

SOUND, FAULTY, FAILED, INTERRUPTED = 0, 1, 2, 130
DEFAULT_JOBS = min(max(os.cpu_count() or 1, 4), 16)
_SKIPS_NAMED = 10


def add_command(subparsers: Any, name: str, summary: str, run: Callable[[Any, Listing], int]) -> Any:
    """A parser that takes paths and `--json`. `run` gets the arguments and the files found."""
    parser = subparsers.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog="Exit status: 0 if all is well, 1 if a file is damaged or unreadable, 2 if the command could not run.",
    )
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, quoted pattern, folder or URL")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=functools.partial(_guarded, run))
    return parser


def add_jobs(parser: Any) -> None:
    parser.add_argument(
        "-j", "--jobs", type=at_least(1), default=DEFAULT_JOBS, metavar="N", help="files at a time (%(default)s)"
    )


def at_least(smallest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < smallest:
            raise argparse.ArgumentTypeError(f"must be at least {smallest}")
        return int(text)

    return number


def _guarded(run: Callable[[Any, Listing], int], args: Any) -> int:
    from torchtfdata._formats.records.listing import find_record_files

    try:
        args.broken_sets = []
        listing = find_record_files(args.paths, args.broken_sets.append)
        for problem in args.broken_sets:
            note(problem)
        for path, kind in list(listing.skipped.items())[:_SKIPS_NAMED]:
            note(f"skipped {path} ({kind})")
        if len(listing.skipped) > _SKIPS_NAMED:
            note(f"skipped {len(listing.skipped) - _SKIPS_NAMED} more")
        return run(args, listing)
    except OpError as error:  # Not left to `main`: the message may hold a file's name, which needs escaping.
        note(f"torchtfdata: {error}")
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def escaped(text: str) -> str:
    """`text` with nothing that a terminal would act on, line breaks included."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(line: str = "", stream: Any = None) -> None:
    """Prints one line, with the secrets in its URLs hidden."""
    say_data(redacted(line), stream)


def say_data(line: str, stream: Any = None) -> None:
    """Prints one line, clear of any progress bar. All output goes through here, so all of it is escaped."""
    from tqdm import tqdm

    stream = stream or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    tqdm.write(escaped(line).encode(encoding, "backslashreplace").decode(encoding), stream)


def note(line: str) -> None:
    say(line, sys.stderr)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {_redacted(key): _redacted(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_redacted, value))
    return redacted(value) if isinstance(value, str) else value


def say_json(value: dict[str, Any], indent: int | None = 2, data: dict[str, Any] | None = None) -> None:
    """`data` has more entries, which are a record's own and so stay as they are."""
    print(json.dumps(_redacted(value) | (data or {}), indent=indent, allow_nan=False).replace("\x7f", "\\u007f"))


def say_table(rows: Sequence[Sequence[str]], indent: str = "") -> None:
    cells = [[escaped(redacted(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        say((indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths))).rstrip())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def fault_text(path: str, fault: Fault, compression: str | None) -> str:
    place = f"record {fault.record} at byte {fault.offset}{' of the content' if compression else ''}"
    lost = "the rest cannot be read" if fault.size is None else f"{counted(fault.size, 'byte')} passed over"
    return f"{path}: {place}: {fault.problem} ({lost})"


def refuse_input(output: str, inputs: Sequence[str]) -> None:
    """Raises if writing `output` would replace one of `inputs`, under any name."""
    from torchtfdata._formats.filesystems import files

    is_here = files.is_local(output) and os.path.exists(output)
    for path in inputs:
        if path == output or (is_here and os.path.exists(path) and os.path.samefile(path, output)):
            raise AlreadyExistsError(f"{output} is one of the files to read. Name another file to write.")


@contextlib.contextmanager
def writing(output: str) -> Iterator[Any]:
    """A binary file that appears only when it is complete."""
    from torchtfdata._formats.filesystems import files
    from torchtfdata._formats.filesystems.file_errors import translated

    with translated(output):
        if files.is_local(output):
            files.make_folders(os.path.dirname(output))
        with partials.atomic_write(output) as file:
            yield file


def sizes_of(paths: Sequence[str]) -> list[int]:
    from torchtfdata._formats.filesystems import files

    def size(path: str) -> int:
        with contextlib.suppress(OpError):  # Reading the file reports it.
            return files.status(path).length
        return 0

    with ThreadPoolExecutor(DEFAULT_JOBS) as pool:
        return list(pool.map(size, paths))


@contextlib.contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Progress]:
    """A function that advances a bar by some bytes. The bar shows after half a second, on a terminal only."""
    from tqdm import tqdm

    lock = threading.Lock()
    tqdm.monitor_interval = 0  # Its thread would outlive the command, and with `miniters=1` has nothing to do.
    with tqdm(None, label, total, leave=False, miniters=1, disable=None, unit="B", unit_scale=True, delay=0.5) as bar:

        def advance(size: int) -> None:
            with lock:
                bar.update(size)

        yield advance


def for_each_file(work: Callable[[str, int, Progress], T], paths: Sequence[str], label: str, jobs: int) -> Iterator[T]:
    """Yields `work(path, size, progress)` in order, `jobs` at a time. Once it is closed, `progress` stops the rest."""
    sizes, stopped = sizes_of(paths), threading.Event()

    def run(path: str, size: int) -> T:
        left = size

        def progress(step: int) -> None:
            nonlocal left
            if stopped.is_set():
                raise CancelledError
            left -= step
            advance(step)

        result = work(path, size, progress)
        advance(max(left, 0))
        return result

    with progress_bar(label, sum(sizes)) as advance:
        pool = ThreadPoolExecutor(jobs, f"torchtfdata-{label}")
        try:
            yield from pool.map(run, paths, sizes)
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
