"""Writes starting inputs for fuzz_records.c into the folder given."""

import sys
from pathlib import Path

from torchtfdata import train
from torchtfdata._formats.records.framing import frame


def listed(kind, *values):
    return {f"{kind}_list": {"value": values}}


features = {
    "a": listed("int64", 300),
    "b": listed("float", 0.5),
    "c": listed("bytes", b"text"),
    "d": listed("int64", 1, -1, 2**40),
    "e": listed("float", 1, 2),
    "f": listed("bytes", b"", b"x" * 200),
    "g": listed("int64"),
    "i": listed("int64", *range(100, 140)),
    "j": listed("float", 1, 2, 3),
    "a/long/key": listed("bytes", b"y", b"z"),
}
seeds = [b"\3\1" + b"".join(frame(bytes(size)) for size in sizes) for sizes in ((0, 5, 200, 9), (1, 7000, 1, 1))]
for keys in (*[[key] for key in features], features):
    context = {"feature": {key: features[key] for key in keys}}
    steps = {"feature_list": {key: {"feature": [features[key], {}]} for key in keys}}
    record = train.SequenceExample(context=context, feature_lists=steps).SerializeToString()
    seeds += [b"\0\0" + record, b"\1\21" + record]
for number, seed in enumerate(seeds):
    Path(sys.argv[1], f"seed-{number}").write_bytes(seed)
