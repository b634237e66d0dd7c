"""`CsvDataset`."""

from __future__ import annotations

import functools
import itertools
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.filesystems import files
from torchtfdata._ops.csv.grammar import ANY_NUMBER, Storage
from torchtfdata._ops.csv.layout import COMMA, Expectation
from torchtfdata._ops.csv.parser import COLUMN_TYPES, Parser, dialect_of, fields_of
from torchtfdata._values import dtypes
from torchtfdata._values.convert import as_bytes, as_ints, convert
from torchtfdata._values.errors import InvalidArgumentError
from torchtfdata.data.arguments import positive
from torchtfdata.data.csv.rows import CsvFile, RowForm
from torchtfdata.data.dataset import Dataset
from torchtfdata.data.readers import compression_argument, files_stage

_BY_NUMBER: dict[Any, dtypes.DType] = {dtype.as_datatype_enum: dtype for dtype in COLUMN_TYPES}


def defaults_of(given: Any) -> list[Any]:
    """The defaults, with an empty tensor for each that is a dtype."""
    return [default if (dtype := _as_type(default)) is None else convert([], dtype) for default in given]


def _as_type(default: Any) -> dtypes.DType | None:
    # TensorFlow takes a NumPy array for its dtype, and a bare 1, 2, 3, 7 or 9 for the dtype with that number.
    if isinstance(default, (int, float, np.number)) and default in _BY_NUMBER:
        return _BY_NUMBER[default]
    if isinstance(default, np.ndarray) and default.dtype.kind in "if":
        default = default.dtype
    if isinstance(default, str):
        return next((dtype for dtype in COLUMN_TYPES if dtype == default), None)
    if not isinstance(default, (dtypes.DType, torch.dtype, np.dtype, type)):
        return None
    if (dtype := dtypes.as_dtype(default)) not in COLUMN_TYPES:
        raise ValueError(f"a CSV column is int32, int64, float32, float64 or string, not {dtype.name}")
    return dtype


def blank_is_a_value(parser: Parser) -> bool:
    """In a file of one column that has a default, an empty line is how a missing value is written."""
    return parser.most == 1 and parser.fields[0].default is not None


def _column_numbers(given: Any, name: str) -> list[int]:
    numbers = [] if given is None else as_ints(given)
    if any(a >= b for a, b in itertools.pairwise([-1, *numbers])):
        raise InvalidArgumentError(f"{name} must be increasing column numbers from 0 on, but is {numbers}")
    return numbers


def _places(count: int, select_cols: Any, exclude_cols: Any) -> tuple[list[int], int]:
    """The columns to read, and the most fields that a record may have."""
    selected, excluded = _column_numbers(select_cols, "select_cols"), set(_column_numbers(exclude_cols, "exclude_cols"))
    if not selected:
        *places, most = itertools.islice((place for place in itertools.count() if place not in excluded), count + 1)
        return places, most
    if excluded:
        raise InvalidArgumentError("pass select_cols or exclude_cols, not both")
    if len(selected) != count:
        raise InvalidArgumentError(f"select_cols names {len(selected)} columns, but record_defaults has {count}")
    return selected, ANY_NUMBER


class CsvDataset(Dataset):
    r"""The records of CSV files, each as a tuple of scalars. A byte order mark and blank rows are passed over.

    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "pets.csv")
    >>> _ = path.write_text('name,age\n"Rex, Jr.",3\nTom,\n')
    >>> [(name, int(age)) for name, age in tf.data.experimental.CsvDataset(path, [tf.string, -1], header=True)]
    [(b'Rex, Jr.', 3), (b'Tom', -1)]

    Args:
        filenames: A path or URL, or several.
        record_defaults: For each column that is read, a dtype if a value is required, or else the
            value for empty fields. As in TensorFlow, a NumPy array or a bare 1, 2, 3, 7 or 9
            stands for a dtype: write `[1]`.
        compression_type: "GZIP" or "ZLIB". By default the files are plain.
        buffer_size: Bytes to read at a time; kept between 1 and 16 MiB.
        header: Whether to pass over the header of each file, and any title above it.
        field_delim: By default a comma, or in a file that plainly has them, a semicolon, a tab or a bar.
        use_quote_delim: If False, a quote is an ordinary character.
        na_value: Text that counts as an empty field.
        select_cols: The numbers of the columns to read, from 0 and increasing.
        exclude_cols: Or those of the columns to leave out.
    """

    def __init__(
        self,
        filenames: Any,
        record_defaults: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        header: Any = False,
        field_delim: Any = COMMA,
        use_quote_delim: Any = True,
        na_value: Any = "",
        select_cols: Any = None,
        exclude_cols: Any = None,
    ) -> None:
        if isinstance(filenames, Dataset):
            raise ValueError("filenames must be paths; for a dataset of them, call CsvDataset inside flat_map")
        if (paths := convert(filenames, dtypes.string)).ndim > 1:
            raise InvalidArgumentError(f"filenames must be one path or a list, but has shape {list(paths.shape)}")
        defaults = defaults_of(record_defaults)
        places, most = _places(len(defaults), select_cols, exclude_cols)
        fields, dialect = fields_of(defaults, places), dialect_of(field_delim, use_quote_delim)
        parser = Parser(fields, places[-1] + 1, most, dialect, as_bytes(na_value))
        form = RowForm(parser, tuple(range(len(fields))))
        size = None if buffer_size is None else positive(buffer_size, "buffer_size")
        storage = Storage(compression_argument(compression_type) or "", size)
        expected = Expectation(storage, dialect, field_delim is not COMMA, bool(header), parser.fewest, most)
        first = files.as_path(paths.flat_list()[0]) if paths.numel() > 1 else None
        reader = functools.partial(
            CsvFile, form=form, expected=expected, keeps_blanks=blank_is_a_value(parser), first=first
        )
        super().__init__(files_stage(paths, reader, form.spec, "Csv", None, None))
