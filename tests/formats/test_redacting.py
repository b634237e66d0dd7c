"""The secrets in a URL are in nothing that is shown or stored."""

import traceback
import warnings

import pytest

import torchtfdata as tf
from tests.support.servers import loopback_only, web  # noqa: F401
from torchtfdata._cli.main import main
from torchtfdata._formats.filesystems import remote
from torchtfdata._formats.records import framing
from torchtfdata._values.redacting import redacted

# ruff: noqa: F811

SECRET = "0123456789abcdef"
LINK = "https://example.com/cat.jpg?size=large"
EXAMPLE = tf.train.Example(features={"feature": {"link": tf.train.Feature(bytes_list={"value": [LINK.encode()]})}})
RECORD = framing.frame(EXAMPLE.SerializeToString())
CONTENTS = {
    "missing": None,
    "empty": b"",
    "sound": RECORD,
    "cut": RECORD + RECORD[:-2],
    "wide": "a,b\n1,2\n".encode("utf-16"),
    "ragged": b"a,b\n1,2,3\n1\n1\n",
    "numbers": b"1,2\n,\n3,4\n",
    "titled": b"Title,\na,b\n1,NA\n",
}
USES = {
    "records": lambda url: list(tf.data.TFRecordDataset(url)),
    "mapped": lambda url: list(tf.data.TextLineDataset(url).map(lambda line: 1 / 0 if len(line.numpy()) else 0)),
    "csv": lambda url: list(tf.data.experimental.CsvDataset(url, [0, 0], header=True)),
    "csv batches": lambda url: list(tf.data.experimental.make_csv_dataset(url, 2, num_epochs=1)),
    "layer": lambda url: tf.keras.layers.StringLookup(vocabulary=url),
    "ignored": lambda url: list(tf.data.TFRecordDataset(url).ignore_errors(log_warning=True)),
    "examples": lambda url: list(tf.read_examples(url)),
    "indexed": lambda url: tf.IndexedRecords(url)[0],
    "fixed": lambda url: list(tf.data.FixedLengthRecordDataset(url, 7)),
    "list": lambda url: list(tf.data.Dataset.list_files(url)),
    "picture": lambda url: tf.io.decode_png(tf.io.read_file(url)),
    "table": lambda url: tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(url, tf.string, -2, tf.int64, -1), 0),
    "write": lambda url: tf.io.write_file(url, "text"),
    "load": tf.data.Dataset.load,
    "tfds": lambda url: tf.tfds.builder_from_directory(url),
    "folder": lambda url: tf.keras.utils.text_dataset_from_directory(url),
    "download": lambda url: tf.keras.utils.get_file("copy", url, cache_dir=".", file_hash="0" * 64),
}


@pytest.fixture
def urls(web, loopback_only, monkeypatch, tmp_path):
    monkeypatch.setattr(remote, "RETRY_PAUSES", (0,))
    monkeypatch.chdir(tmp_path)
    web.files = {name: data for name, data in CONTENTS.items() if data is not None}
    web.redirects = {"/moved": f"/missing?Signature={SECRET}"}
    signed = {name: f"{web.url}/{name}?X-Amz-Signature={SECRET}" for name in CONTENTS}
    return signed | {"moved": f"{web.url}/moved", "login": web.url.replace("//", f"//me:{SECRET}@") + "/sound"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://h/a?sig=S&b=S: gone", "https://h/a?***: gone"),
        ("['http://h/a?S', 'http://S@h/b']", "['http://h/a?***', 'http://***@h/b']"),
        ("https://h/my file?name=a b&sig=S.", "https://h/my file?name=*** b&sig=***."),
        ("simplecache::s3://key:S@bucket/a", "simplecache::s3://***@bucket/a"),
        ("abfs://container@account/a?sig=S", "abfs://container@account/a?sig=***"),
        ("gs://bucket/part-?????-of-00002", None),
        ("hf://datasets/a/b@main/c and http://h:80/a@b.png", None),
        ("is a?b=c a file?", None),
    ],
)
def test_redacted(text, shown):
    assert redacted(text) == redacted(redacted(text)) == (shown or text)


@pytest.mark.parametrize("use", USES)
def test_errors_and_warnings(urls, use, capsys, caplog):
    import torchtfdata.tfds  # noqa: F401

    said = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for url in urls.values():
            try:
                USES[use](url)
            except Exception as error:
                said += ["".join(traceback.format_exception(error)), *getattr(error, "__notes__", ())]
    said += [*(str(warning.message) for warning in caught), *capsys.readouterr(), caplog.text]
    assert [line for text in said for line in text.splitlines() if SECRET in line] == []
    assert "?***" in "".join(said)


def test_a_failing_server(urls, web):
    for status in (403, 503):
        web.statuses = [status] * 9
        with pytest.raises(tf.errors.OpError, match=str(status)) as caught:
            tf.io.read_file(urls["sound"])
        assert caught.value.__cause__ is caught.value.__context__ is None and SECRET not in repr(caught.value)


@pytest.mark.parametrize("command", ["inspect", "show", "verify", "index"])
def test_commands(urls, command, capsys):
    for name in ("sound", "cut", "missing"):
        for options in ([], ["--json"]):
            main([command, urls[name], *options])
            said = "".join(capsys.readouterr())
            assert SECRET not in said
            assert command != "show" or name == "missing" or LINK in said  # A record's own text stays.


def test_what_is_stored_or_explained(urls, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHTFDATA_CACHE", str(tmp_path / "cache"))
    sources = [urls["sound"], urls["login"], f"simplecache::{urls['sound']}"]
    dataset = (
        tf.data.TFRecordDataset(sources)
        .shuffle(3, seed=1)
        .distribute("pad", rank=0, world_size=2)
        .cache(str(tmp_path / "rows"))
    )
    assert list(dataset)
    stored = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(stored) > 3 and not [path for path in stored if SECRET.encode() in bytes(path) + path.read_bytes()]
    assert SECRET not in f"{dataset!r} {dataset.explain()} {dataset.state_dict()}"
