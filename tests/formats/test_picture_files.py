"""Broken, cut and oversized picture files."""

import io
import re
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image

import torchtfdata as tf

KINDS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")


def saved(kind, **options):
    out = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 24, 3), np.uint8)).save(out, kind, **options)
    return out.getvalue()


def patched(data, at, replacement):
    return data[:at] + replacement + data[at + len(replacement) :]


def oversized(kind):
    data = saved(kind, lossless=True)
    if kind == "JPEG":
        return patched(data, data.index(b"\xff\xc0") + 5, struct.pack(">HH", 60000, 60000))
    if kind == "PNG":
        data = patched(data, 16, struct.pack(">II", 60000, 60000))
        return patched(data, 29, struct.pack(">I", zlib.crc32(data[12:29])))
    if kind == "GIF":
        return patched(data, data.index(struct.pack("<B4H", 0x2C, 0, 0, 24, 20)) + 5, struct.pack("<HH", 60000, 60000))
    return (
        patched(data, 18, struct.pack("<ii", 60000, 60000)) if kind == "BMP" else patched(data, 21, b"\xff\xff\xff\x0f")
    )


@pytest.mark.parametrize("kind", KINDS)
def test_header_above_the_pixel_limit_is_refused(kind):
    with pytest.raises(tf.errors.InvalidArgumentError, match="the limit is 178,956,970 pixels"):
        tf.io.decode_image(oversized(kind))


@pytest.mark.parametrize("kind", KINDS)
def test_cut_file_is_named_as_such(kind):
    data = saved(kind)
    for end in (14, 40, len(data) // 2, len(data) - 30):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"(?i){kind}.*cut short"):
            tf.io.decode_image(data[:end])


@pytest.mark.parametrize("kind", KINDS)
def test_changed_bytes_give_a_picture_or_an_invalid_argument(kind):
    data, random, refused = saved(kind), np.random.default_rng(1), 0
    for at in [*range(40), *random.integers(0, len(data), 150).tolist(), *random.integers(140, 200, 60).tolist()]:
        try:
            assert tf.io.decode_image(patched(data, at, random.bytes(1)), 3, expand_animations=False).shape[-1] == 3
        except tf.errors.InvalidArgumentError:
            refused += 1
    assert refused


@pytest.mark.parametrize("progressive", [False, True])
def test_window_of_a_damaged_jpeg_is_refused_or_is_part_of_the_picture(progressive):
    whole = io.BytesIO()
    random = np.random.default_rng(2)
    Image.fromarray(random.integers(0, 256, (90, 24, 3), np.uint8)).save(whole, "JPEG", progressive=progressive)
    data, refused = whole.getvalue(), 0
    markers = [at for at in range(len(data) - 14) if data[at] == 0xFF and data[at + 1] in b"\xc0\xc2\xc4\xda"]
    for at in (marker + offset for marker in markers for offset in range(4, 14)):
        damaged = patched(data, at, bytes([random.choice([0, 0x12, 0x7F])]))
        try:
            window = tf.io.decode_and_crop_jpeg(damaged, [1, 16, 4, 6], 3)
        except tf.errors.InvalidArgumentError:
            refused += 1
        else:
            assert np.array_equal(window[:, 1:-1], tf.io.decode_jpeg(damaged, 3)[1:5, 17:21])
    assert refused


def test_jpeg_error_after_a_warning_is_raised():
    data = saved("JPEG", progressive=True)
    last_scan = data.rindex(b"\xff\xda")
    data = data[:last_scan] + b"stray bytes, then an unknown component" + patched(data[last_scan:], 5, b"\x7f")
    with pytest.raises(tf.errors.InvalidArgumentError, match="JPEG data is broken"):
        tf.io.decode_jpeg(data)


@pytest.mark.parametrize("level", [0x5A, 0xA5])
def test_window_of_one_flat_level_is_not_taken_for_unwritten(level):
    data = tf.io.encode_jpeg(np.full((8, 8, 1), level, np.uint8), quality=100)
    assert (tf.io.decode_and_crop_jpeg(data, [0, 0, 8, 8]).numpy() == level).all()


def test_png_checksum_is_verified():
    data = saved("PNG")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"IDAT.*checksum"):
        tf.io.decode_png(patched(data, 100, bytes([data[100] ^ 1])))


def test_cut_jpeg_can_be_recovered():
    data = saved("JPEG", subsampling=0)
    recovered = tf.io.decode_jpeg(data[: len(data) * 3 // 4], try_recover_truncated=True).numpy()
    assert np.array_equal(recovered[:8], tf.io.decode_jpeg(data).numpy()[:8])
    assert (recovered[-1, -1] == 128).all()


def test_jpeg_with_unusual_sampling_factors_is_read():
    data = saved("JPEG")
    data = patched(data, data.index(b"\xff\xc0") + 11, b"\x31")
    assert np.array_equal(tf.io.decode_jpeg(data, dct_method="INTEGER_ACCURATE"), Image.open(io.BytesIO(data)))


def test_other_contents_are_quoted():
    with pytest.raises(tf.errors.InvalidArgumentError, match="starts with b'<html>"):
        tf.io.decode_jpeg(b"<html>404</html>")
    with pytest.raises(tf.errors.InvalidArgumentError, match="decode before batching"):
        tf.io.decode_jpeg([saved("JPEG")] * 2)
    with pytest.raises(tf.errors.UnimplementedError, match="JPEG XL"):
        tf.io.decode_image(b"\xff\x0a" + bytes(20))


@pytest.mark.parametrize(("mode", "channels"), [("P", 3), ("1", 1), ("L", 1), ("RGB", 3), ("RGBA", 4)])
@pytest.mark.parametrize("trailing", [b"", bytes(2), b"a colour profile"])
def test_bmp_with_a_palette_or_trailing_bytes(mode, channels, trailing):
    picture, out = Image.open(io.BytesIO(saved("PNG"))).crop((0, 0, 13, 5)).convert(mode), io.BytesIO()
    picture.save(out, "BMP")
    assert tf.io.decode_bmp(out.getvalue() + trailing).shape == (5, 13, channels)
    assert np.array_equal(tf.io.decode_bmp(out.getvalue() + trailing, 4), picture.convert("RGBA"))


@pytest.mark.parametrize(
    ("bits", "method", "table", "row", "expected"),
    [
        (4, 0, b"\0\0\xff\0\xff\0\0\0", b"\x10\0\0\0", [[0, 0, 255], [255, 0, 0]]),
        (8, 1, b"\0\0\xff\0\xff\0\0\0", b"\2\1\0\1", [[0, 0, 255], [0, 0, 255]]),
        (8, 0, b"\xff\xff\xff\0\7\7\7\0", b"\0\1\0\0", [[255], [7]]),
        (8, 0, b"", b"\3\4\0\0", [[3], [4]]),
        (32, 3, struct.pack("<3I", 0xFF << 24, 0xFF << 16, 0xFF << 8), b"\0\1\2\3" * 2, [[3, 2, 1], [3, 2, 1]]),
    ],
    ids=["16 colours", "run lengths", "grays", "no palette", "masks"],
)
def test_kinds_of_bmp(bits, method, table, row, expected):
    header = struct.pack("<2s8xIIiiHHI12xI4x", b"BM", 54 + len(table), 40, 2, 1, 1, bits, method, len(table) // 4)
    assert tf.io.decode_bmp(header + table + row).tolist() == [expected]


@pytest.mark.parametrize(
    "between", [lambda ds: ds, lambda ds: ds.cache().shuffle(30), lambda ds: ds.batch(7).unbatch()]
)
@pytest.mark.parametrize(
    "decode", [tf.io.decode_jpeg, tf.io.decode_image, lambda data: tf.io.decode_and_crop_jpeg(data, [0, 0, 2, 2])]
)
def test_error_names_the_file(tmp_path, between, decode):
    for number in range(30):
        (tmp_path / f"{number}.jpg").write_bytes(saved("JPEG")[: 100 if number == 25 else None])
    contents = tf.data.Dataset.list_files(str(tmp_path / "*")).map(tf.io.read_file)
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(f"contents of {tmp_path / '25.jpg'}")):
        list(between(contents).map(decode))


def test_error_names_the_record(tmp_path):
    with tf.io.TFRecordWriter(path := str(tmp_path / "a")) as writer:
        for end in (None, 100, None):
            writer.write(saved("JPEG")[:end])
    with pytest.raises(tf.errors.InvalidArgumentError, match="a: record 1"):
        list(tf.data.TFRecordDataset(path).enumerate().shuffle(3).map(lambda _, data: tf.io.decode_jpeg(data)))


def test_codec_libraries_load_on_first_use():
    code = "import sys, torchtfdata.image; sys.exit('PIL' in sys.modules or 'simplejpeg' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
