"""`make_csv_dataset`."""

from __future__ import annotations

import codecs
import collections
import functools
import numbers
from collections.abc import Sequence
from typing import Any

from torchtfdata._formats.filesystems.patterns import matching
from torchtfdata._ops.csv.grammar import ANY_NUMBER, Storage
from torchtfdata._ops.csv.layout import COMMA, Expectation
from torchtfdata._ops.csv.parser import Parser, dialect_of, fields_of
from torchtfdata._pipeline.blocks.threads import AUTOTUNE
from torchtfdata._pipeline.stages.sources import FileNames
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_bytes, as_int, convert
from torchtfdata._values.redacting import redacting_errors
from torchtfdata.data.csv.dataset import blank_is_a_value, defaults_of
from torchtfdata.data.csv.inference import Sampler
from torchtfdata.data.csv.rows import CsvFile, RowForm
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.options import Options
from torchtfdata.data.readers import compression_argument, files_stage


@redacting_errors()
def make_csv_dataset(
    file_pattern: Any,
    batch_size: Any,
    column_names: Any = None,
    column_defaults: Any = None,
    label_name: Any = None,
    select_columns: Any = None,
    field_delim: str = COMMA,
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: Any = None,
    shuffle: bool = True,
    shuffle_buffer_size: Any = 10000,
    shuffle_seed: Any = None,
    prefetch_buffer_size: Any = None,
    num_parallel_reads: Any = None,
    sloppy: bool = False,
    num_rows_for_inference: Any = 100,
    compression_type: Any = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    r"""Batches of CSV rows: a dict of columns by name, or with `label_name` a pair of that and the label.

    By default the rows are shuffled and repeat for ever.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "pets.csv")
    >>> _ = path.write_text("name,kilos,barks\nRex,9.5,1\nTom,4,0\n")
    >>> ds = tf.data.experimental.make_csv_dataset(path, 2, label_name="barks", num_epochs=1, shuffle=False)
    >>> features, labels = next(iter(ds))
    >>> features["kilos"].tolist(), labels.tolist()
    ([9.5, 4.0], [1, 0])

    Args:
        file_pattern: A path, URL or glob pattern, or a list of them. The files are read in sorted order.
        column_names: Of all the columns. By default they come from the header.
        column_defaults: For each column that is read, in the file's order, a dtype if a value is
            required, or else the value for empty fields. By default each column gets the narrowest of
            int32, int64, float32, float64 and string that fits and keeps its numbers apart; empty fields
            become 0 or "", and an empty label is an error.
        select_columns: The names or numbers of the columns to read, the label among them.
        field_delim: By default a comma, or in a file that plainly has them, a semicolon, a tab or a bar.
        num_epochs: None repeats for ever, in batches that are all full.
        sloppy: Allows any order of rows, so that workers can divide the reading.
        num_rows_for_inference: How many rows decide the types; None for all.
        ignore_errors: Drops the rows that cannot be read.
        encoding: Of the files. Strings keep the file's bytes, except that UTF-16 and UTF-32 become UTF-8.
    """
    paths, dialect, missing = _matches(file_pattern), dialect_of(field_delim, use_quote_delim), as_bytes(na_value)
    names_given, typed = column_names is not None, column_defaults is not None
    storage = _storage(compression_type, encoding, sampled=not (names_given and typed))
    if not names_given and not header:
        raise ValueError("with header=False, pass column_names")
    names = list(column_names) if names_given else []
    defaults = defaults_of(column_defaults) if typed else []
    width = (len(defaults) or len(names)) if select_columns is None else 0
    is_named = field_delim is not COMMA
    expected = Expectation(storage, dialect, is_named, bool(header), width or 1, width or ANY_NUMBER, not names_given)
    sampler = Sampler(paths, expected)
    names = names if names_given else sampler.names()
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise ValueError(f"column_names must differ from each other, but repeats {repeated}")
    places = list(range(len(names))) if select_columns is None else _selected(select_columns, names)
    label, whole = names.index(label_name) if label_name in names else None, set()
    if not typed:
        limit = None if num_rows_for_inference is None else as_int(num_rows_for_inference)
        for place, (dtype, counts) in zip(places, sampler.columns(names, places, missing, limit)):
            defaults.append(convert([] if place == label else "" if dtype is dtypes.string else 0, dtype))
            whole |= {place} if counts else set()
    structure = _structure([names[place] for place in places[: len(defaults)]], label_name, names)
    if select_columns is None:
        places = list(range(fewest := len(defaults)))
        most = fewest
    elif len(defaults) != len(places):
        raise ValueError(f"select_columns names {len(places)} columns, but column_defaults has {len(defaults)} entries")
    else:  # A row that is wider or narrower than the header may have its fields in the wrong columns.
        fewest, most = (places[-1] + 1, ANY_NUMBER) if names_given else (len(names), len(names))
    fields = fields_of(defaults, places)
    parser = Parser(fields, fewest, most, dialect, missing, names=tuple(names), label=label, whole=frozenset(whole))

    form = RowForm(parser, structure)
    reader = functools.partial(
        CsvFile,
        form=form,
        expected=expected,
        keeps_blanks=typed and blank_is_a_value(parser),
        drops_errors=bool(ignore_errors),
        first=paths[0] if names_given else None,
    )
    sources = Dataset(FileNames(convert(paths, dtypes.string)))
    if shuffle:
        sources = sources.shuffle(len(paths), shuffle_seed)
    rows = Dataset(files_stage(sources, reader, form.spec, "Csv", num_parallel_reads, None))
    if sloppy:
        options = Options()
        options.deterministic = False
        rows = rows.with_options(options)
    if shuffle:
        rows = rows.shuffle(shuffle_buffer_size, shuffle_seed)
    if num_epochs != 1:
        rows = rows.repeat(num_epochs)
    batches = rows.batch(batch_size, drop_remainder=num_epochs is None)
    return batches.prefetch(AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size)


def _matches(file_pattern: Any) -> list[str]:
    patterns = convert(file_pattern, dtypes.string).flat_list()
    if not (paths := matching(patterns)):
        raise ValueError(f"no file matches file_pattern={file_pattern!r}")
    return paths


def _storage(compression_type: Any, encoding: str, sampled: bool) -> Storage:
    if sampled and compression_type is not None and as_bytes(compression_type) not in (b"", b"GZIP", b"ZLIB"):
        raise ValueError(f'compression_type must be "", "GZIP" or "ZLIB", but got {compression_type!r}')
    return Storage(compression_argument(compression_type) or "", None, codecs.lookup(encoding).name)


def _selected(select_columns: Any, names: list[Any]) -> list[int]:
    places, by_name = [], {name: place for place, name in enumerate(names)}
    for column in select_columns:
        place = int(column) if isinstance(column, numbers.Integral) else by_name.get(column, -1)
        if not 0 <= place < len(names):
            raise ValueError(f"select_columns holds {column!r}, but the {len(names)} columns are {names}")
        places.append(place)
    if not places or len(set(places)) < len(places):
        raise ValueError(f"select_columns must name some columns, each once, but is {list(select_columns)}")
    return sorted(places)


def _structure(read: Sequence[Any], label_name: Any, names: Sequence[Any]) -> Any:
    """An element, with the number of a field for each leaf."""
    features = collections.OrderedDict((name, number) for number, name in enumerate(read))
    if label_name is None:
        return features
    if label_name not in features:
        advice = ". Add it to select_columns and column_defaults" if label_name in names else ""
        raise ValueError(f"label_name={label_name!r} is not among the columns that are read: {list(read)}{advice}")
    label = features.pop(label_name)
    return features, label
