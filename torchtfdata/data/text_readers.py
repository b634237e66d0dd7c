"""Datasets of lines and of fixed-length records."""

from __future__ import annotations

import functools
from typing import Any

from torchtfdata._formats.text.fixed_length import FixedLayout
from torchtfdata._formats.text.pieces import MAX_RECORD_BYTES
from torchtfdata._pipeline.stages.text import FixedLengthFile, LineFile
from torchtfdata._values.convert import as_int
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata.data.arguments import positive
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.readers import STRINGS, compression_argument, files_stage


def _byte_count(value: Any, name: str) -> int:
    count = 0 if value is None else as_int(value)
    if count < 0:
        raise InvalidArgumentError(f"{name} must be 0 or more, but is {count}")
    return count


def _storage(compression_type: Any, buffer_size: Any) -> dict[str, Any]:
    compression = compression_argument(compression_type) or ""
    return {"compression": compression, "buffer_size": _byte_count(buffer_size, "buffer_size")}


class TextLineDataset(Dataset):
    r"""The lines of files, as scalar strings without their line ends.

    Lines end in LF, CRLF or CR. Stray carriage returns and a byte order mark are dropped; all other bytes are kept.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "poem.txt")
    >>> _ = path.write_bytes(b"one\r\n\nthree")
    >>> list(tf.data.TextLineDataset(path))
    [b'one', b'', b'three']

    Args:
        filenames: A path or URL, several, or a dataset of them.
        compression_type: "GZIP" or "ZLIB". By default the files are plain.
        buffer_size: Bytes to read at a time; kept between 1 and 16 MiB.
        num_parallel_reads: How many files to interleave, a line at a time; 8 for `AUTOTUNE`.
    """

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        reader = functools.partial(LineFile, **_storage(compression_type, buffer_size))
        super().__init__(files_stage(filenames, reader, STRINGS, "TextLine", num_parallel_reads, name))


class FixedLengthRecordDataset(Dataset):
    """Records of `record_bytes` bytes each, as scalar strings. A file must hold a whole number of them.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "pairs.bin")
    >>> _ = path.write_bytes(b"Haabb")
    >>> list(tf.data.FixedLengthRecordDataset(path, 2, header_bytes=1))
    [b'aa', b'bb']

    Args:
        filenames: A path or URL, several, or a dataset of them.
        header_bytes: Bytes to pass over at the start of each file.
        footer_bytes: Bytes to pass over at the end of each file.
        buffer_size: Bytes to read at a time from compressed and remote files; kept between 1 and 16 MiB.
        compression_type: "GZIP" or "ZLIB". By default the files are plain.
        num_parallel_reads: How many files to interleave, a record at a time; 8 for `AUTOTUNE`.
    """

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        size = positive(record_bytes, "record_bytes")
        if size > MAX_RECORD_BYTES:
            raise InvalidArgumentError(f"record_bytes may be at most {MAX_RECORD_BYTES}, but is {size}")
        layout = FixedLayout(size, _byte_count(header_bytes, "header_bytes"), _byte_count(footer_bytes, "footer_bytes"))
        reader = functools.partial(FixedLengthFile, layout=layout, **_storage(compression_type, buffer_size))
        super().__init__(files_stage(filenames, reader, STRINGS, "FixedLengthRecord", num_parallel_reads, name))
