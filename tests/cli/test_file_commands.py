"""`inspect`, `show`, `verify` and `index`."""

import base64
import gzip
import io
import json
import os
import random
import sys
import time
import types
from pathlib import Path

import pytest
from PIL import Image

import torchtfdata as tf
from tests.support.example_files import event, example, picture, plain, ranking_list
from tests.support.record_files import both_paths, flat, forget_indexes, random_records, write  # noqa: F401
from tests.support.servers import web  # noqa: F401
from torchtfdata._cli import console
from torchtfdata._cli.main import main
from torchtfdata._formats.records import framing, record_index, salvage
from torchtfdata._records import survey

COMMANDS = "inspect", "show", "verify", "index"


@pytest.fixture
def run(capsys):
    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        is_one_document = "--json" in arguments and arguments[0] != "show"
        return types.SimpleNamespace(out=out, err=err, json=json.loads(out) if is_one_document else None)

    return run


def dataset_of(code):
    names = {}
    exec(code, names)
    return names["dataset"]


def scanned(path):
    parts = list(salvage.scan(str(path), salvage.compression_of(str(path)), int))
    return flat(part for part in parts if type(part) is list), [part for part in parts if type(part) is not list]


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 4]) + data[position + 1 :]


def test_inspect_describes_features_and_prints_code_that_runs(tmp_path, run):
    rows = [
        {"image": picture("JPEG" if n else "PNG", 8 + n, 4), "tags": ["a"] * (n % 3), "rare": 0.5 if n == 5 else None}
        for n in range(10)
    ]
    tf.write_examples(rows, tmp_path / "train", 5, "GZIP")
    (tmp_path / "info.json").write_text("{}")
    result = run("inspect", tmp_path, "--json")
    assert "skipped" in result.err and list(result.json["skipped"]) == [f"{tmp_path}/info.json"]
    assert [(file["compression"], file["records"]) for file in result.json["files"]] == [("GZIP", 2)] * 5
    (group,) = result.json["groups"]
    tags, rare, image = (group["features"][key] for key in ("tags", "rare", "image"))
    assert (tags["kinds"], tags["length"], tags["present"], tags["no_kind"]) == ({"string": 10}, [0, 2], 10, 0)
    assert (rare["kinds"], rare["present"]) == ({"float32": 1}, 1)
    assert {"format": "PNG", "height": 4, "width": 8, "mode": "RGB", "count": 1} in image["pictures"]
    text = run("inspect", tmp_path).out
    assert "PNG RGB, JPEG RGB, 8 to 17 wide, 4 high" in text and group["code"] in text and "gfile.glob" in text
    assert [row["image"].shape for row in dataset_of(group["code"])] == [(4, 8 + n, 3) for n in range(10)]


def test_inspect_gives_ranges_and_label_counts(tmp_path, run):
    rows = [{"id": n, "label": int(n > 6), "kind": "ab"[n % 2], "x": [n / 10, float("nan")]} for n in range(10)]
    paths = tf.write_examples(rows, tmp_path / "a")
    features = run("inspect", *paths, "--json").json["groups"][0]["features"]
    assert (features["id"]["range"], features["id"]["labels"], features["x"]["nans"]) == ([0, 9], [], 10)
    assert features["label"]["labels"] == [{"value": 0, "count": 7}, {"value": 1, "count": 3}]
    text = run("inspect", *paths).out
    assert "0 to 0.9; NaN 10 times" in text and "0: 7, 1: 3" in text and "'a': 5, 'b': 5" in text


def test_serialized_tensors_are_understood(tmp_path, run):
    tensors = [tf.io.serialize_tensor(tf.fill([n, 2], tf.constant(n - 2, tf.int16))) for n in (1, 5)]
    path = write(tmp_path / "a", [example({"t": [bytes(tensor)], "other": [b"\x08\x01\x12?"]}) for tensor in tensors])
    (group,) = run("inspect", path, "--json").json["groups"]
    assert "serialized int16[?, 2]; -1 to 3" in run("inspect", path).out and not group["features"]["other"]["tensors"]
    assert [row["t"].tolist() for row in dataset_of(group["code"])] == [[[-1, -1]], [[3, 3]] * 5]
    assert "<tensor int16[1, 2]: -1, -1>" in run("show", path).out
    (entry,) = json.loads(run("show", path, "--json", "-n", 1).out)["features"]["t"]["tensors"]
    assert entry == {"dtype": "int16", "shape": [1, 2], "values": [-1, -1]}
    whole = write(tmp_path / "b", [tf.io.serialize_tensor(["a", "b"])])
    assert "<tensor string[2]: 'a', 'b'>" in run("show", whole).out


def test_the_commands_know_what_was_written(tmp_path, run):
    rows = [
        {"time": 1_700_000_001.5 + n, "mask": tf.ones([n, 2], tf.bool), "image": picture("PNG", 2, 1)} for n in (1, 2)
    ]
    (path,) = tf.write_examples(rows, tmp_path / "a")
    text, (group,) = run("inspect", path).out, run("inspect", path, "--json").json["groups"]
    assert "written as float64; 1700000002.5 to 1700000003.5" in text and "written as bool[?, 2]" in text
    assert list(group["features"]) == ["image", "mask", "time"] and "1700000002.5" in run("show", path).out
    first = next(iter(dataset_of(group["code"])))
    assert (float(first["time"]), first["mask"].shape, first["image"].shape) == (1700000002.5, (1, 2), (1, 2, 3))


def test_inspect_keeps_unlike_files_apart(tmp_path, run):
    write(tmp_path / "a", [example({"id": [1]}, steps=[[1.0], [2.0, 3.0]])])
    write(tmp_path / "b", [event(1), event(2)])
    write(tmp_path / "c", [ranking_list(1)])
    write(tmp_path / "d", [example({"mixed": [1], "n": [1]}), example({"mixed": [b"x"], "n": [2]})])
    write(tmp_path / "e", [], "ZLIB")
    write(tmp_path / "f", [tf.io.serialize_tensor([1.5]), picture("GIF", 2, 2), b"plain words.", b"\x18\x01"])
    sequences, events, ranking, mixed, others = run("inspect", tmp_path, "--json").json["groups"]
    assert sequences["feature_lists"]["steps"]["steps"] == [2, 2]
    assert [plain(lists) for _, lists in dataset_of(sequences["code"])] == [{"steps": [[1.0], [2.0, 3.0]]}]
    assert (events["types"], events["code"]) == ({"Event": 2}, None)
    assert (ranking["types"], ranking["features"]) == ({"ExampleListWithContext": 1}, {})
    assert list(map(plain, dataset_of(mixed["code"]))) == [{"n": 1}, {"n": 2}]
    assert list(others["types"]) == ["TensorProto", "picture", "bytes", "message"]
    assert "each a TensorBoard event, not an Example" in run("inspect", tmp_path).out
    shown = run("show", tmp_path, "--all").out
    for words in "step: 2", "'loss'", "example 2 of 2", "<GIF P 2x2", "'plain words.'", "2 steps", "2.0, 3.0":
        assert words in shown


def test_inspect_says_how_much_it_looked_at(tmp_path, run, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_RECORDS", 4)
    path = write(tmp_path / "a", [example({"n": [1]})] * 9 + [example({"n": [1], "late": [1]})])
    assert "4 of 10 records were looked at" in run("inspect", path).out
    assert "late" in run("inspect", path, "--all", "--json").json["groups"][0]["features"]


def test_show_as_json_loses_nothing(tmp_path, run):
    features = {"f": [0.1, float("nan"), float("-inf")], "i": [2**63 - 1], "s": [b"\xff", "é".encode()], "v": []}
    path = write(tmp_path / "a", [b"", example(features, steps=[[1], []]), event(1), b""])
    first, second = map(json.loads, run("show", path, "--json", "--skip", 1, "-n", 2).out.splitlines())
    assert first == {
        "file": path,
        "record": 1,
        "type": "SequenceExample",
        "features": {
            "f": {"kind": "float32", "values": [0.1, "NaN", "-Infinity"]},
            "i": {"kind": "int64", "values": [2**63 - 1]},
            "s": {"kind": "string", "values": [{"base64": "/w=="}, "é"]},
            "v": {"kind": None, "values": []},
        },
        "feature_lists": {"steps": [{"kind": "int64", "values": [1]}, {"kind": None, "values": []}]},
    }
    assert second["type"] == "Event" and base64.b64decode(second["data"]["base64"]) == event(1)


def test_show_shortens_unless_told_not_to(tmp_path, run):
    path = write(tmp_path / "a", [example({"n": list(range(100)), "s": [b"x" * 500]})] * 5)
    short, full = run("show", path).out, run("show", path, "--full").out
    assert short.count("an Example") == 3 and "6, 7, ..." in short and "... (500 bytes)" in short
    assert "98, 99" in full and "x" * 500 in full


@pytest.mark.parametrize("options", [(), ("--json",)])
@pytest.mark.parametrize("command", COMMANDS)
def test_control_characters_never_reach_the_terminal(tmp_path, run, command, options):
    odd = "a\x1b[2J\x07\r\nb\x7f\x9b\u202e\"'"
    path = write(tmp_path / odd, [example({odd: [odd.encode()]})])
    (tmp_path / f"{odd}.json").write_text("{}")
    (tmp_path / f"{odd}-bad").write_text("this holds no records")
    result, missing = run(command, tmp_path, *options, status=1), run(command, f"{path}-none", status=2)
    text = result.out + result.err + missing.err
    assert text.replace("\n", "").isprintable() and "\nb" not in text
    if command == "inspect" and options:
        assert list(map(plain, dataset_of(result.json["groups"][0]["code"]))) == [{odd: odd.encode()}]


def test_contact_sheet(tmp_path, run):
    pictures = [picture("PNG", 30, 30, "blue"), picture("JPEG", 900, 2), picture("PNG", 9, 9)[:45]]
    path = write(tmp_path / "a.png", [example({"image": pictures, "label\x1b" * 30: [3]}), picture("BMP", 5, 5)])
    result = run("show", path, "--images", tmp_path / "sheet.png", "--json")
    assert [tile["format"] for tile in json.loads(result.out)["pictures"]] == ["PNG", "JPEG", "PNG", "BMP"]
    assert "image[2]" in result.err
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert sheet.getpixel((100, 100)) == (0, 0, 255) and sheet.getpixel((300, 340)) == (255, 0, 0)
        assert sheet.crop((8, 200, 200, 240)).convert("L").getextrema()[0] < 100  # The label.
    assert "one of the files to read" in run("show", path, "--images", path, status=2).err
    assert "ends in .png" in run("show", path, "--images", tmp_path / "b.tfrecord", status=2).err
    assert "no JPEG" in run("show", write(tmp_path / "b", [b""]), "--images", tmp_path / "c.png", status=2).err


@pytest.mark.usefixtures("both_paths")
def test_any_flipped_byte_or_cut_loses_one_record(tmp_path):
    records = [b"first", b"", bytes(20), b"last"]
    data, path = b"".join(map(framing.frame, records)), tmp_path / "a"
    start = 0
    for number, record in enumerate(records):
        size = len(record) + 16
        for position in range(start, start + size):
            path.write_bytes(flipped(data, position))
            kept, (fault,) = scanned(path)
            assert kept == records[:number] + records[number + 1 :]
            assert fault[:4] == (number, start, size, "header" if position < start + 12 else "data")
            path.write_bytes(data[:position])
            kept, faults = scanned(path)
            assert kept == records[:number]
            assert [fault[:4] for fault in faults] == [(number, start, position - start, "cut")] * (position > start)
        start += size


@pytest.mark.parametrize("seed", range(40))
def test_salvage_keeps_exactly_the_untouched_records(tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    monkeypatch.setattr(salvage, "_READ_BYTES", draw.choice([7, 100, 5000]))
    monkeypatch.setattr(salvage, "_SEARCH_BYTES", draw.choice([12, 50, 5000]))
    kept, parts = [], []
    for record in random_records(60, 200, seed):
        frame = framing.frame(record)
        if parts and draw.random() < 0.2:
            cut = draw.randrange(1, len(frame) - 4)
            frame = draw.choice([frame[:cut], frame[cut:], bytes(300), frame[:cut] + b"extra" + frame[cut:]])
        else:
            kept.append(record)
        parts.append(frame)
    (tmp_path / "a").write_bytes(b"".join(parts))
    records, faults = scanned(tmp_path / "a")
    assert records == kept
    assert sum(fault.size for fault in faults) == sum(map(len, parts)) - sum(len(record) + 16 for record in kept)


def test_damage_that_misleads(tmp_path):
    path, end = tmp_path / "a", framing.frame(b"end")
    path.write_bytes(flipped(framing.frame(framing.frame(b"inner") + b"x"), 33) + end)
    assert scanned(path)[0] == [b"end"]
    path.write_bytes(flipped(framing.frame(bytes(0x9C78)), 9) + end)  # It begins as a ZLIB stream does.
    assert scanned(path)[0] == [b"end"]
    huge = (2**40).to_bytes(8, "little")
    path.write_bytes(huge + framing.checksum(huge).to_bytes(4, "little") + end)
    records, (fault,) = scanned(path)
    assert records == [b"end"] and "under 2 GiB" in fault.problem


def test_verify_reports_each_fault_and_salvages(tmp_path, run):
    records = [bytes([n]) * 84 for n in range(10)]
    data = b"".join(map(framing.frame, records))
    (tmp_path / "a").write_bytes(flipped(flipped(data, 250), 503))
    (tmp_path / "b").write_bytes(data)
    (tmp_path / "c").write_bytes(gzip.compress(data)[:-4])
    report = run("verify", tmp_path, "--json", status=1).json
    assert [[(f["record"], f["offset"], f["kind"]) for f in file["faults"]] for file in report["files"]] == [
        [(2, 200, "data"), (5, 500, "header")],
        [],
        [(10, 1000, "stream")],
    ]
    assert "no faults" in run("verify", tmp_path / "b").out
    shown = run("show", tmp_path / "a", "--json", "--all", status=1)
    assert [json.loads(line)["record"] for line in shown.out.splitlines()] == [0, 1, 3, 4, 6, 7, 8, 9]
    assert len(shown.err.splitlines()) == 2
    assert run("inspect", tmp_path / "a", "--json", status=1).json["records"] == 8
    for name, compression in ("out", ""), ("new/out.gz", "GZIP"):
        text = run("verify", tmp_path / "[abc]", "--salvage", tmp_path / name, status=1).out
        assert f"{tmp_path}/a: record 5 at byte 500" in text and "3 faults in 2 files" in text
        saved = list(tf.data.TFRecordDataset(tmp_path / name, compression))
        assert saved == records[:2] + records[3:5] + records[6:] + records * 2


def test_salvage_never_replaces_a_file(tmp_path, run):
    path, other = write(tmp_path / "a", [b"x"]), write(tmp_path / "b", [b"y"])
    os.link(path, tmp_path / "link")
    for target in path, tmp_path / "link", f"file://{path}", other, tmp_path:
        run("verify", path, "--salvage", target, status=2)
    assert list(tf.data.TFRecordDataset([path, other])) == [b"x", b"y"] and len(os.listdir(tmp_path)) == 3


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_files_get_a_message_and_status_1(tmp_path, run, command):
    good = framing.frame(example({"n": [1]}))
    bad = {
        b"version https://git-lfs.github.com/spec/v1": "Git LFS",
        b"<!DOCTYPE html><html></html>": "web page",
        random.Random(0).randbytes(500): "not a TFRecord file",
        good + good[:-1]: "cut short",
        flipped(good, 15) + good: "checksum",
        gzip.compress(gzip.compress(good)): "twice",
        b"\x1f\x8b\x08" + b"\xff" * 40: "GZIP stream",
    }
    for number, (data, words) in enumerate(bad.items()):
        (tmp_path / str(number)).write_bytes(data)
        result = run(command, tmp_path / str(number), status=1)
        assert words in result.out + result.err
    (tmp_path / "7").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "8")
    result = run(command, tmp_path, *["--all"] * (command == "show"), status=1)
    assert "7: No such file" in result.out + result.err and "not a regular file" in result.out + result.err
    assert len(os.listdir(tmp_path)) == 9
    assert "No such file" in run(command, tmp_path / "none", status=2).err


def test_what_is_skipped(tmp_path, run):
    names = "info.json", "_SUCCESS", "README", "a.idx", ".a.crc"
    for name in names:
        (tmp_path / name).write_text("{}")
    assert "no record files" in run("verify", tmp_path, status=2).err
    path = write(tmp_path / "records.txt", [b"x"])
    for paths in [tmp_path], [tmp_path / "*"], sorted(tmp_path.iterdir()):
        report = run("verify", *paths, "--json").json
        assert [file["path"] for file in report["files"]] == [path] and len(report["skipped"]) == len(names)
    run("verify", tmp_path / "info.json", status=1)


def test_index_writes_what_the_readers_use(tmp_path, run):
    paths = [write(tmp_path / "a", random_records(9, 50)), write(tmp_path / "b", [b"x"] * 4, "GZIP")]
    paths.append(write(tmp_path / "c", []))
    entries = run("index", tmp_path, "--json").json["files"]
    forget_indexes()
    assert [record_index.known_count(path, None) for path in paths] == [e["records"] for e in entries] == [9, 4, 0]
    for entry in entries:
        written = Path(entry["index"]).read_bytes()
        assert Path(record_index.write_index(entry["path"])).read_bytes() == written
    assert "indexed 3 of 3 files" in run("index", tmp_path).out


def test_commands_take_urls(tmp_path, run, web):  # noqa: F811
    web.files["a"] = b"".join(framing.frame(example({"n": [n]})) for n in range(3))
    url, copy = f"{web.url}/a", f"memory://{tmp_path.name}/copy"
    assert run("inspect", url, "--json").json["records"] == 3
    assert "record 2" in run("show", url).out
    assert "not indexed" in run("index", url, status=1).out
    run("verify", url, "--salvage", copy)
    assert run("index", f"memory://{tmp_path.name}", "--json").json["files"][0]["records"] == 3
    run("verify", f"{web.url}/b", status=2)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal_only(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    with console.progress_bar("verify", 100) as advance:
        time.sleep(0.6 * is_terminal)
        advance(50)
    assert ("50%" in stream.getvalue()) == is_terminal
