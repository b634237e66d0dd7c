"""The CSV functions of `tf.io`."""

from __future__ import annotations

import itertools
from typing import Any

from torchtfdata._ops.csv.grammar import ANY_NUMBER
from torchtfdata._ops.csv.parser import Parser, dialect_of, fields_of
from torchtfdata._ops.io.features import is_literal
from torchtfdata._ops.io.string_input import strings
from torchtfdata._values import dtypes, nest
from torchtfdata._values.chunks.columns import Column, Stacked, Varying
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.convert import as_bytes, as_ints, convert, placeholder

__all__ = ["decode_csv"]

_KEPT_PARSERS = 64
_parsers: dict[str, Parser] = {}


@op(vmap=False)
def decode_csv(
    records: Any,
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Splits each string into fields, and gives one tensor of the shape of `records` for each column.

    A column has the type of its default, which replaces an empty field or `na_value`. An empty
    tensor as the default makes the field required. With `select_cols`, there is one default for
    each selected column, and the fields after the last of them are not looked at.

    >>> count, name = tf.io.decode_csv(['3,"Doe, J"', ",Roe"], [-1, ""])
    >>> count.tolist(), name.tolist()
    ([3, -1], [b'Doe, J', b'Roe'])
    """
    parser = _parser(record_defaults, field_delim, use_quote_delim, na_value, select_cols)
    texts = strings(records, "records") if hasattr(records, "dtype") else convert(records, dtypes.string)
    columns, flaws = parser.parse(texts)
    for row, flaw in flaws.items():
        raise parser.error(f"decode_csv: record {row}" if texts.ndim else "decode_csv", flaw)
    return columns if texts.ndim == 1 else [column.reshape(texts.starts.shape) for column in columns]


def _parser(
    record_defaults: Any,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    select_cols: Any = None,
    name: str | None = None,
) -> Parser:
    settings = list(record_defaults), field_delim, use_quote_delim, na_value, select_cols
    if not is_literal(settings):
        return _new_parser(*settings)
    if (parser := _parsers.get(key := repr(settings))) is None:
        if len(_parsers) >= _KEPT_PARSERS:
            _parsers.clear()
        parser = _parsers[key] = _new_parser(*settings)
    return parser


def _new_parser(
    defaults: list[Any], field_delim: str, use_quote_delim: bool, na_value: str, select_cols: Any
) -> Parser:
    places = list(range(len(defaults))) if select_cols is None else as_ints(select_cols)
    if select_cols is not None and (places[0] < 0 or any(a >= b for a, b in itertools.pairwise(places))):
        raise ValueError(f"select_cols must be increasing column numbers from 0 on, but is {places}")
    if len(places) != len(defaults):
        raise ValueError(f"select_cols names {len(places)} columns, but record_defaults has {len(defaults)} entries")
    fields, dialect = fields_of(defaults, places), dialect_of(field_delim, use_quote_delim)
    most = len(fields) if select_cols is None else ANY_NUMBER
    return Parser(fields, places[-1] + 1, most, dialect, as_bytes(na_value), from_file=False)


@chunk_rule(decode_csv)
def _decode_chunk(records: Any, *args: Any, **kwargs: Any) -> Any:
    others = nest.flatten((args, kwargs), lists=True)
    if not isinstance(records, (Stacked, Varying)) or any(isinstance(other, Column) for other in others):
        return NotImplemented
    columns = decode_csv.operation.function(records.values, *args, **kwargs)  # type: ignore[attr-defined]
    return [Stacked(column) if isinstance(records, Stacked) else Varying(column, records.splits) for column in columns]


@probe_rule(decode_csv)
def _decode_probe(records: Any, *args: Any, **kwargs: Any) -> Any:
    shape = tuple(strings(records, "records").shape)
    return [placeholder(field.dtype, shape) for field in _parser(*args, **kwargs).fields]
