"""What `inspect` finds out, as the data that `--json` prints."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from torchtfdata._cli import console, verify
from torchtfdata._values.errors import OpError

if TYPE_CHECKING:
    from torchtfdata._records.fields import Field
    from torchtfdata._records.survey import Tally


@dataclasses.dataclass
class _File:
    """`type` and `keys` are those of the first record."""

    report: verify.FileReport
    type: str | None = None
    keys: frozenset[str] = frozenset()


def make_report(paths: Sequence[str], exhaustive: bool, jobs: int) -> dict[str, Any]:
    files = list(console.for_each_file(_glance, paths, "count", jobs))
    groups = [_describe([file.report for file in group], exhaustive) for group in _grouped(files)]
    entries = [
        {field: getattr(file.report, field) for field in ("path", "bytes", "compression", "records", "problems")}
        for file in files
    ]
    return {"records": sum(entry["records"] for entry in entries), "files": entries, "groups": groups}


def _glance(path: str, size: int, progress: console.Progress) -> _File:
    from torchtfdata._formats.filesystems import files
    from torchtfdata._formats.records import contents, record_index

    start = verify.FileReport(path, size)
    first = next(verify.intact_records(start, lambda size: None), None)
    try:  # An index, or the headers of a plain local file, tell the count at little cost.
        is_cheap = start.compression == "" and files.is_local(path)
        count = record_index.count_records([path], "")[0] if is_cheap else record_index.known_count(path, None)
    except OpError:
        count = None
    if count is None or start.problems:
        report = verify.check(path, size, progress)
    else:
        report = dataclasses.replace(start, records=count)
    if first is None:
        return _File(report)
    example = contents.as_example(first[0])
    if example is None:
        return _File(report, contents.type_of(first[0], None))
    return _File(report, contents.EXAMPLE, frozenset([*example.context.feature, *example.feature_lists.feature_list]))


def _grouped(files: Sequence[_File]) -> list[list[_File]]:
    """Files whose first records are of one type and share most keys are taken for shards of one data set."""
    groups: list[list[_File]] = []
    for file in files:
        for group in groups:
            first = group[0]
            if first.type == file.type and 2 * len(first.keys & file.keys) >= min(len(first.keys), len(file.keys)):
                group.append(file)
                break
        else:
            groups.append([file])
    return [group for group in groups if group[0].type is not None]


def _describe(reports: list[verify.FileReport], exhaustive: bool) -> dict[str, Any]:
    from torchtfdata._cli.inspect_code import parsing_code
    from torchtfdata._cli.inspect_values import Values
    from torchtfdata._formats.records import contents
    from torchtfdata._records.fields import EXACT, LENGTHS, SHAPE
    from torchtfdata._records.survey import Survey, sample

    by_path, survey = {report.path: report for report in reports}, Survey()
    types: collections.Counter[str] = collections.Counter()
    values, list_values = collections.defaultdict[str, Values](Values), collections.defaultdict[str, Values](Values)
    fields = _described_fields(list(by_path))

    def read(path: str) -> Iterator[bytes]:
        seen = verify.FileReport(path, by_path[path].bytes)
        for records in verify.intact_records(seen, progress):
            if seen.problems and not by_path[path].problems:  # Counting by headers does not meet bad data.
                vars(by_path[path]).update(vars(verify.check(path, seen.bytes, lambda size: None)))
            yield from records
        vars(by_path[path]).update(vars(seen))

    with console.progress_bar("inspect", sum(report.bytes for report in reports) if exhaustive else None) as progress:
        for _, _, record in sample(list(by_path), read, exhaustive):
            example = contents.as_example(record)
            types[contents.type_of(record, example)] += 1
            if example is None:
                continue
            survey.add(example)
            for key, feature in example.context.feature.items():
                values[key].add(*_values_of(example, key, [feature], fields.get(key)))
            for key, steps in example.feature_lists.feature_list.items():
                list_values[key].add(*_values_of(example, key, steps.feature, fields.get(key)))
    for key, ending in itertools.product(fields, (EXACT, SHAPE, LENGTHS)):
        survey.features.pop(key + ending, None)
    decoders = {
        key: "image" if own.are_pictures else own.tensor_dtype for key, own in values.items() if key in survey.features
    }
    has_features = survey.features or survey.feature_lists
    return {
        "paths": list(by_path),
        "records": sum(report.records for report in reports),
        "sampled": types.total(),
        "examples": survey.records,
        "types": dict(types.most_common()),
        "features": {
            key: _entry(tally, values[key].entry(), fields.get(key)) for key, tally in sorted(survey.features.items())
        },
        "feature_lists": {
            key: _entry(tally, list_values[key].entry(), fields.get(key)) | {"steps": _bounds(tally.steps)}
            for key, tally in sorted(survey.feature_lists.items())
        },
        "code": parsing_code(reports, survey, decoders, fields) if has_features else None,
    }


def _described_fields(paths: list[str]) -> dict[str, Field]:
    """Empty if no description covers the files. They are then shown as the plain Examples that they are."""
    from torchtfdata._records.recognising import described_fields

    try:
        return described_fields(paths)
    except OpError:
        return {}


def _values_of(
    example: Any, key: str, features: Sequence[Any], field: Field | None
) -> tuple[str | None, Sequence[Any]]:
    """The kind and the values of a feature, or of all the steps of a feature list."""
    from torchtfdata._formats.records import contents
    from torchtfdata._records.restoring import exact_values

    if field and (exact := exact_values(example, key)) is not None:
        return "float64", exact.tolist()
    parts = [part for part in map(contents.values_of, features) if part[0]]
    kind = parts[0][0] if parts else None
    values = [value for own, part in parts if own == kind for value in part]
    return kind, [value % 2**64 for value in values] if field and (field.dtype, kind) == ("uint64", "int64") else values


def _bounds(numbers: Any) -> list[int] | None:
    return [min(numbers), max(numbers)] if numbers else None


def _entry(tally: Tally, values: dict[str, Any], field: Field | None) -> dict[str, Any]:
    return {
        "kinds": dict(tally.kinds.most_common()),
        "length": _bounds(tally.lengths),
        "present": tally.present,
        "no_kind": tally.no_kind,
        "written_as": None if field is None or field.is_plain else {"dtype": field.dtype, "shape": field.shape},
    } | values
