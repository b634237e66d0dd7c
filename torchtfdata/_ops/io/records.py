"""Writing TFRecord files, and reading one without a dataset."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Iterator
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._formats.filesystems.compression import WINDOW_BITS
from torchtfdata._formats.records import tfrecord
from torchtfdata._values.chunks.dispatch import has_effects
from torchtfdata._values.convert import as_bytes
from torchtfdata._values.errors import InvalidArgumentError

__all__ = ["TFRecordOptions", "TFRecordWriter"]


class TFRecordCompressionType:
    """TensorFlow 1's numbers for the kinds of compression."""

    NONE, ZLIB, GZIP = range(3)


_COMPRESSIONS = {None: "", "": "", "ZLIB": "ZLIB", "GZIP": "GZIP", 0: "", 1: "ZLIB", 2: "GZIP"}


@dataclasses.dataclass(eq=False)
class TFRecordOptions:
    """How a file is compressed: "GZIP", "ZLIB" or "", and zlib's settings.

    `flush_mode` and the buffer sizes change nothing that a reader sees, and are not used.
    """

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The compression that options, a name or None stand for."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if kind not in _COMPRESSIONS:
            raise ValueError(f'compression_type must be "GZIP", "ZLIB" or "", but got {kind!r}')
        return _COMPRESSIONS[kind]


def compressor_for(options: Any) -> Any:
    """A `zlib.compressobj`, or None for a plain file."""
    if not isinstance(options, TFRecordOptions):
        options = TFRecordOptions(options)
    compression = options.get_compression_type_string(options)
    if not compression:
        return None
    settings: tuple[Any, ...] = (
        (options.compression_level, zlib.Z_DEFAULT_COMPRESSION),
        (options.compression_method, zlib.DEFLATED),
        (options.window_bits, WINDOW_BITS[compression]),
        (options.mem_level, 9),
        (options.compression_strategy, zlib.Z_DEFAULT_STRATEGY),
    )
    try:
        return zlib.compressobj(*[usual if given is None else given for given, usual in settings])
    except (ValueError, zlib.error) as error:
        raise InvalidArgumentError(f"zlib does not take the settings in {options}") from error


@has_effects
class TFRecordWriter:
    """Writes records to a new file, local or remote. `options` is a `TFRecordOptions` or a compression's name.

    A compressed or remote file is complete only once the writer has been closed.
    """

    def __init__(self, path: Any, options: Any = None) -> None:
        self._writer = tfrecord.RecordWriter(path, compressor_for(options))

    def write(self, record: Any) -> None:
        """Appends one record of under 2 GiB. A `str` is written as UTF-8."""
        if isinstance(record, (bytearray, memoryview)):
            record = bytes(record)
        elif not isinstance(record, (bytes, str)):
            raise TypeError(f"a record is bytes, but got {type(record).__name__}; a message needs SerializeToString()")
        self._writer.write(as_bytes(record))

    def flush(self) -> None:
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@has_effects
def tf_record_iterator(path: Any, options: Any = None) -> Iterator[bytes]:
    """Yields a file's records as `bytes`. With no `options`, its compression is recognised."""
    path = files.as_path(path)
    found = tfrecord.detect_compression(path)  # A missing file is reported now, not at the first record.
    compression = found if options is None else TFRecordOptions.get_compression_type_string(options)
    return (record for records in tfrecord.stream_records(path, compression) for record in records)
