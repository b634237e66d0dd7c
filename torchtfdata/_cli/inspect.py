"""`torchtfdata inspect`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from torchtfdata._cli import console
from torchtfdata._cli.console import counted, say

if TYPE_CHECKING:
    from torchtfdata._formats.records.listing import Listing

_FILES_LISTED, _SIZES_LISTED, _LABELS_LISTED = 20, 3, 10


def add_parser(subparsers: Any) -> None:
    parser = console.add_command(subparsers, "inspect", "describe TFRecord files, and print code that parses them", run)
    parser.add_argument(
        "--all", action="store_true", help="look at the features of every record, not of up to 10,000 or 64 MiB"
    )
    console.add_jobs(parser)


def run(args: Any, listing: Listing) -> int:
    from torchtfdata._cli.inspect_report import make_report

    report = make_report(listing.paths, args.all, args.jobs)
    problems = [line for file in report["files"] for line in file["problems"]]
    if args.json:
        console.say_json({"ok": not problems, "skipped": listing.skipped} | report)
    else:
        _print_files(report["files"])
        for group in report["groups"]:
            _print_group(group, len(group["paths"]) < len(report["files"]))
        for line in [""] * bool(problems) + problems:
            say(line)
    return console.FAULTY if problems else console.SOUND


def _print_files(files: list[dict[str, Any]]) -> None:
    def row(name: str, some: list[dict[str, Any]]) -> list[str]:
        compressions = sorted({file["compression"] or "none" for file in some if file["compression"] is not None})
        size, records = (sum(file[field] for file in some) for field in ("bytes", "records"))
        return [name, ", ".join(compressions), console.size_text(size), f"{records:,}"]

    rows = [row(file["path"], [file]) for file in files[:_FILES_LISTED]]
    if rest := files[_FILES_LISTED:]:
        rows.append(row(f"and {len(rest):,} more", rest))
    if len(files) > 1:
        rows.append(row(f"all {len(files):,} files", files))
    console.say_table([["file", "compression", "size", "records"], *rows])


def _print_group(group: dict[str, Any], named: bool) -> None:
    from torchtfdata._formats.records.contents import DESCRIPTIONS, EXAMPLE, SEQUENCE_EXAMPLE

    say()
    if named:
        others = len(group["paths"]) - 1
        say(f"== {group['paths'][0]}{f' and {others:,} more like it' if others else ''}")
    whole = group["sampled"] >= group["records"]
    scope = "Every record was" if whole else f"{group['sampled']:,} of {group['records']:,} records were"
    say(f"{scope} looked at{'' if whole else ' (--all looks at every one)'}.")
    for name, count in group["types"].items():
        remark = "" if name in (EXAMPLE, SEQUENCE_EXAMPLE) else ", not an Example"
        say(f"{counted(count, 'record')}: {'each ' * (count > 1)}{DESCRIPTIONS[name]}{remark}.")
    for title, field in ("feature", "features"), ("feature list", "feature_lists"):
        if entries := group[field]:
            is_list = field == "feature_lists"
            header = [title, "kind", *["steps"] * is_list, "values a step" if is_list else "values", "present", ""]
            say()
            console.say_table(
                [header, *(_feature_row(key, entry, group["examples"]) for key, entry in entries.items())]
            )
    if labelled := {key: entry["labels"] for key, entry in group["features"].items() if len(entry["labels"]) > 1}:
        say()
        console.say_table([["feature", "distinct", "counts"], *(_label_row(*item) for item in labelled.items())])
    if group["code"]:
        for line in ["", *group["code"].splitlines()]:
            say(line)


def _feature_row(key: str, entry: dict[str, Any], examples: int) -> list[str]:
    present = "always" if entry["present"] == examples else f"in {entry['present']:,}"
    remarks = [_pictures_text(entry["pictures"])] if entry["pictures"] else []
    if written := entry["written_as"]:
        remarks.append(
            f"written as {written['dtype']}{_shape_text(written['shape']) if written['shape'] != () else ''}"
        )
    if entry["tensors"]:
        remarks.append(_tensors_text(entry["tensors"]))
    if bounds := entry["range"]:
        is_single = "float32" in entry["kinds"] and not (written and written["dtype"] == "float64")
        digits = ".7g" if is_single or entry["tensors"] else ""
        remarks.append(
            " to ".join(format(end, digits if isinstance(end, float) else "") for end in dict.fromkeys(bounds))
        )
    if entry["nans"]:
        remarks.append(f"NaN {counted(entry['nans'], 'time')}")
    if sizes := entry["string_bytes"]:
        remarks.append(f"{_range_text(sizes)} byte{'s' * (sizes != [1, 1])}")
    if entry["no_kind"]:
        remarks.append(f"no kind {counted(entry['no_kind'], 'time')}")
    steps = [_range_text(entry["steps"])] if "steps" in entry else []
    return [
        key,
        " or ".join(entry["kinds"]) or "none",
        *steps,
        _range_text(entry["length"]),
        present,
        "; ".join(remarks),
    ]


def _label_row(key: str, labels: list[dict[str, Any]]) -> list[str]:
    """The commonest, and the rarest."""
    texts = [f"{label['value']!r}: {label['count']:,}" for label in labels]
    shown = texts if len(texts) <= _LABELS_LISTED else [*texts[: _LABELS_LISTED - 2], "...", texts[-1]]
    return [key, f"{len(labels):,}", ", ".join(shown)]


def _shape_text(shape: Any) -> str:
    return " of any rank" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def _tensors_text(tensors: list[dict[str, Any]]) -> str:
    shapes = [tensor["shape"] for tensor in tensors]
    common = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes)]
    dtypes = " or ".join(dict.fromkeys(tensor["dtype"] for tensor in tensors))
    return f"serialized {dtypes}{_shape_text(common if len(set(map(len, shapes))) == 1 else None)}"


def _range_text(bounds: list[int] | None) -> str:
    return " to ".join(f"{bound:,}" for bound in dict.fromkeys(bounds or [0]))


def _pictures_text(pictures: list[dict[str, Any]]) -> str:
    readable = [picture for picture in pictures if picture["height"]]
    if len(readable) <= _SIZES_LISTED:
        parts = [f"{p['format']} {p['mode']} {p['width']}x{p['height']}" for p in readable]
    else:
        kinds = ", ".join(dict.fromkeys(f"{p['format']} {p['mode']}" for p in readable))
        width, height = (
            [min(p[side] for p in readable), max(p[side] for p in readable)] for side in ("width", "height")
        )
        parts = [f"{kinds}, {_range_text(width)} wide, {_range_text(height)} high"]
    parts += [f"{p['count']:,} {p['format']} with a bad header" for p in pictures if not p["height"]]
    return ", ".join(parts)
