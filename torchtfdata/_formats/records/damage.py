"""Says what is wrong with a record, why that may be, and what to do."""

from __future__ import annotations

import re

from torchtfdata._formats.filesystems.compression import looks_like
from torchtfdata._formats.records.framing import FRAME_BYTES, HEADER_BYTES, MAX_RECORD_BYTES, declared_length
from torchtfdata._values.errors import DataLossError

INDEX_MAGIC = b"TFRINDEX"
RIEGELI_MAGIC = b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f"  # ArrayRecord is built on that format.
HEAD_BYTES = 64  # Enough of a file to tell what else it may be.

_CUT = "The writer was probably not closed, or a copy was interrupted."
_FLIPPED = "Bytes probably changed on the disk or in a copy."
_OTHER_FILES = (
    (rb"version https://git-lfs", "a Git LFS pointer. Run `git lfs pull` to fetch the data"),
    (rb"(?i)\s*<(!doctype|html|\?xml)", "a web page, probably from a download that failed. Download it again"),
    (INDEX_MAGIC + rb"|0 \d+\r?\n", "a record index. Narrow the file pattern so that it leaves indexes out"),
    (rb"crc\0", "a checksum from Spark or Hadoop. Leave .crc files out, with a pattern such as part-*"),
    (rb"PAR1", "a Parquet table. `torchtfdata convert` makes shards of it"),
    (re.escape(RIEGELI_MAGIC), "an ArrayRecord or Riegeli file. tf.read_examples reads ArrayRecord from a local disk"),
    (rb"PK\x03\x04|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd", "a zip, bzip2, xz or zstd archive. Unpack it first"),
)


def _place(path: str, number: int, offset: int, compression: str) -> str:
    return f"{path}: record {number} (counting from 0) at byte {offset}{' of the content' if compression else ''}"


def _remedy(number: int) -> str:
    keep = f"keep the {number} record{'s' * (number != 1)} before it and " if number else ""
    return f"Write or copy the file again, or add .ignore_errors() to {keep}go on with the next file."


def other_file(path: str, head: bytes, compression: str = "") -> DataLossError | None:
    """The error for a file whose first bytes show that it holds something other than records."""
    for pattern, explanation in _OTHER_FILES:
        if re.match(pattern, head):
            return DataLossError(f"{_place(path, 0, 0, compression)} is not a record: the file is {explanation}.")
    return None


def bad_record(
    path: str, number: int, offset: int, head: bytes, remaining: int, compression: str = "", indexed: int | None = None
) -> DataLossError:
    """The error for a record that did not pass.

    Args:
        path: Its file.
        number: How many records come before it.
        offset: Where it starts.
        head: Its first bytes, up to `HEAD_BYTES`.
        remaining: The bytes from `offset` to the end of the file.
        compression: What the file was opened as.
        indexed: The size of its frame according to an index.
    """
    place, length = _place(path, number, offset, compression), declared_length(head)
    if length is None and not offset:
        if error := other_file(path, head, compression):
            return error
        if found := looks_like(head):
            remedy = "It was compressed twice: unpack it once" if compression else f'Pass compression_type="{found}"'
            return DataLossError(f"{place} is not a record: the data is compressed with {found}. {remedy}.")
    if remaining < HEADER_BYTES:
        problem = f"is cut short: only {max(remaining, 0)} of its {HEADER_BYTES} header bytes remain. {_CUT}"
    elif length is None:
        cause = _FLIPPED if offset else "This is probably not a TFRecord file, or its first bytes are damaged."
        stale = " If the file was rewritten, delete any index beside it." if indexed and offset else ""
        problem = f"has a header that fails its checksum. {cause}{stale}"
    elif indexed not in (None, length + FRAME_BYTES):
        return DataLossError(
            f"{place} has {length} bytes of data, which is not what its index says. The file changed after it was "
            "indexed. Delete any index beside it and restart; do not rewrite files while they are being read."
        )
    elif length > MAX_RECORD_BYTES:
        problem = f"declares {length} bytes of data, but a record must be under 2 GiB. Its writer is probably at fault."
    elif length + FRAME_BYTES > remaining:
        problem = (
            f"is cut short: its header declares {length} bytes of data and 4 of checksum, "
            f"but only {remaining - HEADER_BYTES} remain. {_CUT}"
        )
    else:
        problem = f"has {length} bytes of data that fail their checksum. {_FLIPPED}"
    return DataLossError(f"{place} {problem} {_remedy(number)}")


def broken_stream(path: str, number: int, offset: int, compression: str, problem: Exception) -> DataLossError:
    remedy = "" if "compression_type" in str(problem) else f" {_remedy(number)}"
    return DataLossError(f"{_place(path, number, offset, compression)} cannot be read: {problem}.{remedy}")


def wrong_count(path: str, number: int, offset: int, compression: str, expected: int) -> DataLossError:
    return DataLossError(
        f"{_place(path, number, offset, compression)} is the end of the file, but its index or its data set's metadata "
        f"lists {expected} records. The file was probably cut or rewritten since. Copy it again, or delete any index "
        "beside it."
    )
