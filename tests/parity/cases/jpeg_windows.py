"""`decode_and_crop_jpeg`, bit for bit: the outer columns of a window are not always those of the whole picture."""

import io
import zlib

import numpy as np
from PIL import Image

# Sides on and off the starts of blocks, odd and even, at the picture's border, and one or two columns wide.
WINDOWS = ([0, 16, 48, 16], [5, 16, 20, 7], [3, 7, 9, 13], [16, 32, 32, 16], [7, 0, 1, 10], [9, 16, 30, 1])
WINDOWS += ([2, 32, 17, 2], [1, 17, 8, 1], [4, 14, 9, 2], [31, 16, 2, 3], [15, 0, 18, 48])


def saved(mode="RGB", **options):
    out = io.BytesIO()
    Image.frombytes(mode, (48, 48), np.random.RandomState(0).bytes(48 * 48 * 4)).save(out, "JPEG", **options)
    return out.getvalue()


def resampled(data, *factors):
    """The same blocks under other sampling factors, which Pillow does not write."""
    data = bytearray(data)
    at = data.index(b"\xff\xc2" if b"\xff\xc2" in data else b"\xff\xc0") + 11
    data[at : at + 3 * len(factors) : 3] = factors
    return bytes(data)


def adobe(transform):
    return b"\xff\xd8\xff\xee\0\x0eAdobe\0\x64\0\0\0\0" + bytes([transform])


def checksums(tf, data, ratio=1, **options):
    """One for each window."""
    windows = [[top // ratio, left // ratio, max(rows // ratio, 1), max(columns // ratio, 1)] for top, left, rows, columns in WINDOWS]
    crops = [tf.io.decode_and_crop_jpeg(data, window, ratio=ratio, **options).numpy() for window in windows]
    return " ".join(f"{zlib.crc32(np.ascontiguousarray(crop)):08x}" for crop in crops)


def with_each_option(tf, data):
    options = ({}, {"dct_method": "INTEGER_ACCURATE"}, {"fancy_upscaling": False}, {"channels": 1})
    return [checksums(tf, data, **each) for each in (*options, {"ratio": 2}, {"ratio": 4}, {"ratio": 8})]


def case_420(tf, tmp):
    return with_each_option(tf, saved(subsampling=2))


def case_422(tf, tmp):
    return with_each_option(tf, saved(subsampling=1))


def case_440(tf, tmp):
    return with_each_option(tf, resampled(saved(subsampling=1), 0x12))


def case_444_and_gray(tf, tmp):
    return [checksums(tf, data, ratio, channels=3) for data in (saved(subsampling=0), saved("L")) for ratio in (1, 2)]


def case_progressive(tf, tmp):
    files = [saved(subsampling=sampling, progressive=True) for sampling in (0, 1, 2)]
    return [checksums(tf, data, ratio) for data in (*files, resampled(files[1], 0x12)) for ratio in (1, 2)]


def case_restart_markers(tf, tmp):
    return checksums(tf, saved(subsampling=2, restart_marker_blocks=2))


def case_subsampled_rgb(tf, tmp):
    data = adobe(0) + saved(subsampling=2)[20:]
    return [checksums(tf, data, channels=channels) for channels in (1, 3)]


def case_four_components(tf, tmp):
    data = saved("CMYK")
    subsampled = resampled(data, 0x22, 0x11, 0x11, 0x22)
    return [checksums(tf, each) for each in (data, subsampled, adobe(2) + subsampled[18:])]


def case_cut_short(tf, tmp):
    data = saved(subsampling=2)[:-100]
    crops = [tf.io.decode_and_crop_jpeg(data, [2, 16, rows, 8], acceptable_fraction=0.3) for rows in (9, 46)]
    return [zlib.crc32(np.ascontiguousarray(crop.numpy())) for crop in crops]
