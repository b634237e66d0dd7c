"""How fast `torchtfdata verify` checks cached plain files.

    python benchmarks/verifying.py [--megabytes 1024] [--record-bytes 100000] [--jobs 1 2]

Run it on an idle machine. The exit status is 1 if one job checks less than 1 GB/s of 100 KB records.
"""

import argparse
import contextlib
import io
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from torchtfdata._cli.main import main as command
from torchtfdata._formats.records.framing import frame

FILES, REPEATS, USUAL_RECORD_BYTES, TARGET = 8, 5, 100_000, 1e9


def write_files(folder: Path, size: int, record_bytes: int) -> int:
    """Returns the number of records."""
    draw, in_block = random.Random(0), max(4_000_000 // record_bytes, 1)
    block = b"".join(frame(draw.randbytes(record_bytes)) for _ in range(in_block))
    blocks = max(size // FILES // len(block), 1)
    for number in range(FILES):
        with open(folder / f"part-{number}", "wb") as file:
            file.writelines([block] * blocks)
    return FILES * blocks * in_block


def measure(folder: Path, jobs: int, records: int) -> tuple[float, float]:
    """Bytes a second, by the clock and by processor time."""
    wall, cpu = time.perf_counter(), time.process_time()
    with contextlib.redirect_stdout(io.StringIO()) as output:
        command(["verify", str(folder), "--json", f"--jobs={jobs}"])
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    report = json.loads(output.getvalue())
    assert report["ok"] and report["records"] == records
    size = sum(file["bytes"] for file in report["files"])
    return size / wall, size / cpu


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--record-bytes", type=int, default=USUAL_RECORD_BYTES)
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()
    too_slow = False
    with tempfile.TemporaryDirectory() as folder:
        records = write_files(Path(folder), args.megabytes * 10**6, args.record_bytes)
        measure(Path(folder), 1, records)  # Imports, and the page cache.
        for jobs in args.jobs:
            runs = [measure(Path(folder), jobs, records) for _ in range(REPEATS)]
            by_clock, by_cpu = (sorted(rates)[REPEATS // 2] for rates in zip(*runs))
            print(f"--jobs {jobs}: {by_clock / 1e9:.2f} GB/s, {by_cpu / 1e9:.2f} GB a processor second (medians)")
            too_slow |= jobs == 1 and args.record_bytes == USUAL_RECORD_BYTES and by_clock < TARGET
    return int(too_slow)


if __name__ == "__main__":
    sys.exit(main())
