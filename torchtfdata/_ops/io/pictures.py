"""The picture codecs of `tf.io`, which `tf.image` also names. They run on the host.

As in TensorFlow, the JPEG, PNG and GIF decoders go by the contents, so each reads the others' files.
"""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from torchtfdata._formats.pictures import jpeg_usual
from torchtfdata._formats.pictures.levels import rescaled
from torchtfdata._ops.io.provenance import naming_the_file
from torchtfdata._values import dtypes
from torchtfdata._values.chunks.columns import Listed, Stacked
from torchtfdata._values.chunks.dispatch import chunk_rule, op, probe_rule
from torchtfdata._values.chunks.shortcuts import require, stacked_ints, varies
from torchtfdata._values.composite import plain
from torchtfdata._values.convert import as_bytes, as_int, as_ints, convert, placeholder
from torchtfdata._values.errors import InvalidArgumentError, UnimplementedError
from torchtfdata._values.strings import StringArray

__all__ = [
    "decode_and_crop_jpeg", "decode_bmp", "decode_gif", "decode_image", "decode_jpeg", "decode_png", "decode_webp",
    "encode_jpeg", "encode_png", "extract_jpeg_shape", "is_jpeg",
]  # fmt: skip

_JPEG_START = b"\xff\xd8\xff"
_STARTS = {"jpeg": _JPEG_START, "png": b"\x89PNG\r\n\x1a\n", "gif": b"GIF8", "bmp": b"BM"}
_JPEG_XL_STARTS = (b"\xff\x0a", b"\0\0\0\x0cJXL ")


@functools.cache
def _codec(kind: str) -> Any:
    """Imported on first use, along with its library."""
    return importlib.import_module(f"torchtfdata._formats.pictures.{kind}")


def _file(contents: Any) -> bytes:
    if isinstance(contents, bytes):
        return bytes.__getitem__(contents, slice(None))  # A `String` is slow to index, and headers take many looks.
    strings = convert(contents)
    if not isinstance(strings, StringArray) or strings.ndim:
        raise InvalidArgumentError(
            f"expected one picture file as a scalar string, but got shape {tuple(strings.shape)} of {strings.dtype}; "
            "decode before batching"
        )
    return strings.item()


def _kind_of(data: bytes) -> str:
    for kind, start in _STARTS.items():
        if data.startswith(start):
            return kind
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "webp"
    if data.startswith(_JPEG_XL_STARTS):
        raise UnimplementedError("torchtfdata does not decode JPEG XL")
    found = f"it starts with {data[:24]!r}" if data else "it is empty"
    raise InvalidArgumentError(f"this is not a JPEG, PNG, GIF, BMP or WebP picture: {found}")


def _channel_count(channels: Any) -> int:
    count = 0 if channels is None else as_int(channels)
    if count not in (0, 1, 3, 4):
        raise InvalidArgumentError(f"channels must be 0, 1, 3 or 4, but it is {count}")
    return count


def _is_usual(options: dict[str, Any]) -> bool:
    return options.get("ratio", 1) == 1 and options.get("fancy_upscaling", True)


def _usual(data: bytes, channels: int, options: dict[str, Any], window: Any = None) -> torch.Tensor | None:
    if not data.startswith(_JPEG_START) or not _is_usual(options):
        return None
    return jpeg_usual.decode(StringArray.full((), data), channels, options.get("fast_dct", True), window)[0]


def _decode(
    contents: Any, kinds: Sequence[str], channels: Any, deep: bool = False, first_only: bool = False, **jpeg: Any
) -> torch.Tensor:
    """uint8 pixels, or uint16 from a PNG if `deep`. GIF and WebP, which every decoder takes, give frames."""
    data, channels = _file(contents), _channel_count(channels)
    if "jpeg" in kinds and (usual := _usual(data, channels, jpeg)) is not None:
        return usual
    with naming_the_file(data):
        kind = _kind_of(data)
        if kind not in kinds and kind != "webp":
            raise InvalidArgumentError(f"this is a {kind.upper()} picture: read it with decode_{kind} or decode_image")
        if kind == "jpeg":
            pixels = _codec(kind).decode(data, channels, **jpeg)
        elif kind == "png":
            pixels = _codec(kind).decode(data, channels, deep)
        elif kind == "gif":
            if channels not in (0, 3):
                raise InvalidArgumentError(f"a GIF picture gives 3 channels, not {channels}")
            pixels = _codec(kind).decode(data, first_only)
        elif kind == "webp":
            pixels = _codec(kind).decode(data, channels, first_only)
        else:
            pixels = _codec(kind).decode(data, channels)
    return torch.from_numpy(pixels)


def _still(contents: Any, pixels: torch.Tensor) -> torch.Tensor:
    """A GIF loses its axis of frames. As in TensorFlow, a WebP picture keeps it."""
    if pixels.ndim == 3 or _kind_of(_file(contents)) == "webp":
        return pixels
    if len(pixels) == 1:
        return pixels[0]
    with naming_the_file(_file(contents)):
        raise InvalidArgumentError(f"this picture has {len(pixels)} frames: read it with decode_gif or decode_image")


def _jpeg_options(ratio: Any, fancy_upscaling: Any, recover: Any, fraction: Any, dct_method: Any) -> dict[str, Any]:
    ratio, method = 1 if ratio is None else as_int(ratio), as_bytes(dct_method or "")
    if ratio not in (1, 2, 4, 8):
        raise InvalidArgumentError(f"ratio must be 1, 2, 4 or 8, but it is {ratio}")
    if method not in (b"", b"INTEGER_FAST", b"INTEGER_ACCURATE"):
        raise InvalidArgumentError(f"dct_method must be '', 'INTEGER_FAST' or 'INTEGER_ACCURATE', not {dct_method!r}")
    return {
        "ratio": ratio,
        "fancy_upscaling": fancy_upscaling is None or bool(fancy_upscaling),
        "recover": bool(recover),
        "acceptable_fraction": 1 if fraction is None else float(fraction),
        "fast_dct": method != b"INTEGER_ACCURATE",
    }


_INTERCHANGEABLE = ("jpeg", "png", "gif")


@op(vmap=False)
def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Any:
    """uint8 pixels, `[height, width, channels]`. CMYK becomes RGB; the EXIF orientation is not applied.

    >>> tf.io.decode_jpeg(tf.io.encode_jpeg(np.zeros((6, 9, 1), np.uint8)), channels=3, ratio=2).shape
    TensorShape([3, 5, 3])

    Args:
        contents: The file, as a scalar string.
        channels: 1 for gray, 3 for RGB, or 0 for what the file has.
        ratio: Shrink by 1, 2, 4 or 8 while decoding, which is faster than resizing afterwards.
        fancy_upscaling: Interpolate subsampled colour rather than repeat it.
        try_recover_truncated: Fill in what a cut file lacks.
        acceptable_fraction: Otherwise, the share of rows that must be there; the rest are black.
        dct_method: "INTEGER_FAST", which is the default, or "INTEGER_ACCURATE", which gives Pillow's pixels.
        name: Unused.
    """
    options = _jpeg_options(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return _still(contents, _decode(contents, _INTERCHANGEABLE, channels, **options))


@op(vmap=False)
def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Any:
    """The part of `decode_jpeg`'s result in `crop_window`: top, left, height and width.

    As in TensorFlow, subsampled colour is smoothed without looking beyond the window's sides, so the first and last
    columns can differ from those of the whole picture.
    """
    window = as_ints(crop_window)
    if len(window) != 4:
        raise InvalidArgumentError(f"crop_window must be top, left, height and width, but it is {window}")
    options = _jpeg_options(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    data, channels = _file(contents), _channel_count(channels)
    if (usual := _usual(data, channels, options, window)) is not None:
        return usual
    with naming_the_file(data):
        return torch.from_numpy(_codec("jpeg_windows").decode(data, window, channels, **options))


@op(vmap=False)
def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Any:
    """uint8 or uint16 pixels, `[height, width, channels]`. A palette is expanded; unwanted alpha is dropped."""
    dtype = dtypes.as_dtype(dtype or dtypes.uint8)
    if dtype not in (dtypes.uint8, dtypes.uint16):
        raise InvalidArgumentError(f"decode_png gives uint8 or uint16, not {dtype.name}")
    return rescaled(
        _still(contents, _decode(contents, _INTERCHANGEABLE, channels, dtype is dtypes.uint16)), dtype.torch_dtype
    )


@op(vmap=False)
def decode_gif(contents: Any, name: str | None = None) -> Any:
    """uint8 RGB frames, `[frames, height, width, 3]`."""
    pixels = _decode(contents, _INTERCHANGEABLE, 3)
    return pixels if pixels.ndim == 4 else pixels[None]


@op(vmap=False)
def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Any:
    """uint8 pixels, `[height, width, channels]`, of a BMP file. A palette is expanded."""
    return _decode(contents, ("bmp",), channels)


@op(vmap=False)
def decode_webp(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Any:
    """uint8 frames, `[frames, height, width, channels]`, even of a still picture."""
    if dtypes.as_dtype(dtype or dtypes.uint8) is not dtypes.uint8:
        raise InvalidArgumentError(f"decode_webp gives uint8, not {dtypes.as_dtype(dtype).name}")
    return _decode(contents, ("jpeg", "png"), channels)


@op(vmap=False)
def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Any:
    """A JPEG, PNG, GIF, BMP or WebP picture in `dtype`, on that dtype's scale.

    GIF and WebP get an axis of frames in front, unless `expand_animations` is false: then the first frame is taken.
    """
    dtype = dtypes.torch_dtype(dtype)
    pixels = _decode(contents, tuple(_STARTS), channels, dtype is not torch.uint8, not expand_animations)
    if dtype not in (torch.uint8, torch.float32):
        pixels = rescaled(pixels, torch.uint16)
    return rescaled(pixels if expand_animations or pixels.ndim == 3 else pixels[0], dtype)


@op(vmap=False)
def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Any:
    """Height, width and channels, from the header alone."""
    dtype = dtypes.as_dtype(output_type or dtypes.int32)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise InvalidArgumentError(f"output_type must be int32 or int64, not {dtype.name}")
    with naming_the_file(data := _file(contents)):
        return torch.from_numpy(np.array(_codec("jpeg").read_header(data)[:3], dtype.name))


@op(elementwise=True)
def is_jpeg(contents: Any, name: str | None = None) -> Any:
    """Whether each string starts as a JPEG file does."""
    strings = convert(contents, dtypes.string)
    return torch.tensor([view[:3] == _JPEG_START for view in strings.views()], dtype=torch.bool).reshape(strings.shape)


def _host_pixels(image: Any, kinds: Sequence[torch.dtype], most_rank: float) -> np.ndarray:
    pixels = convert(image)
    if pixels.dtype not in kinds or not 3 <= pixels.ndim <= most_rank:
        raise InvalidArgumentError(
            f"expected a picture of {' or '.join(map(str, kinds))} with channels last, "
            f"but got {pixels.dtype} of shape {tuple(pixels.shape)}"
        )
    return pixels.numpy(force=True)


@op(vmap=False)
def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Any:
    """A JPEG file of a uint8 picture with 1 or 3 channels. `format`, "grayscale" or "rgb", must match them."""
    pixels = _host_pixels(convert(image, hint=torch.uint8), [torch.uint8], 3)
    if format and {b"grayscale": 1, b"rgb": 3}.get(as_bytes(format)) != pixels.shape[-1]:
        raise InvalidArgumentError(f"format {format!r} does not fit a picture of shape {pixels.shape}")
    density = as_bytes(density_unit).decode(), as_int(x_density), as_int(y_density)
    flags = bool(progressive), bool(optimize_size), bool(chroma_downsampling)
    return StringArray.full((), _codec("jpeg").encode(pixels, as_int(quality), *flags, density, as_bytes(xmp_metadata)))


@op(vmap=False)
def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Any:
    """A PNG file of each uint8 or uint16 picture, with 1 to 4 channels. `compression` is zlib's level."""
    pixels = _host_pixels(image, [torch.uint8, torch.uint16], math.inf)
    lead = pixels.shape[:-3]
    return StringArray.from_list(
        [_codec("png").encode(pixels[at], as_int(compression)) for at in np.ndindex(lead)], lead
    )


def _files(contents: Any) -> StringArray:
    require(type(contents) is Stacked and type(contents.values) is StringArray and contents.values.ndim == 1)
    return contents.values


def _decoded_chunk(
    contents: Any, channels: Any, decode_one: Callable[..., Any], dct_method: Any = "", windows: Any = None
) -> Any:
    """`decode_one` takes each file that is unusual, with its window if there is one."""
    files, fast_dct = _files(contents), _jpeg_options(1, True, False, 1, dct_method)["fast_dct"]
    pictures = jpeg_usual.decode(files, _channel_count(channels), fast_dct, windows)
    if type(pictures) is not list:
        return Stacked(pictures)
    require(any(picture is not None for picture in pictures))
    for row in [row for row, picture in enumerate(pictures) if picture is None]:
        pictures[row] = plain(decode_one(files.select(row), *[] if windows is None else [windows[row]]))
    return Listed(pictures)


@chunk_rule(decode_jpeg)
def _decode_jpegs(
    contents: Any, channels: Any = 0, *, fancy_upscaling: Any = True, dct_method: Any = "", **rest: Any
) -> Any:
    require(
        fancy_upscaling is True and rest.get("ratio", 1) == 1 and not varies(channels, dct_method, [*rest.values()])
    )
    one = functools.partial(decode_jpeg, channels=channels, dct_method=dct_method, **rest)
    return _decoded_chunk(contents, channels, one, dct_method)


@chunk_rule(decode_and_crop_jpeg)
def _decode_windows(contents: Any, crop_window: Any, channels: Any = 0, *, dct_method: Any = "", **rest: Any) -> Any:
    require(rest.get("fancy_upscaling", True) is True and rest.get("ratio", 1) == 1)
    require(
        not varies(channels, dct_method, [*rest.values()]) and (windows := stacked_ints(crop_window)).shape[1:] == (4,)
    )
    one = functools.partial(decode_and_crop_jpeg, channels=channels, dct_method=dct_method, **rest)
    return _decoded_chunk(contents, channels, one, dct_method, windows)


def _if_jpegs(decode: Any) -> None:
    @chunk_rule(decode)
    def rule(contents: Any, channels: Any = None, dtype: Any = dtypes.uint8, *others: Any, **rest: Any) -> Any:
        require(not varies(channels, dtype, others, [*rest.values()]) and dtypes.as_dtype(dtype) is dtypes.uint8)
        return _decoded_chunk(contents, channels, lambda file: decode(file, channels, dtype, *others, **rest))


_if_jpegs(decode_image)
_if_jpegs(decode_png)


@chunk_rule(extract_jpeg_shape)
def _shapes_of_jpegs(contents: Any, output_type: Any = dtypes.int32, name: Any = None) -> Any:
    files, dtype = _files(contents), dtypes.as_dtype(output_type)
    require(dtype in (dtypes.int32, dtypes.int64))
    shapes = jpeg_usual.shapes(files).astype(dtype.name)
    for row in np.flatnonzero(shapes[:, 0] == 0).tolist():
        shapes[row] = _codec("jpeg").read_header(files.select(row).item())[:3]
    return Stacked(torch.from_numpy(shapes))


@probe_rule(decode_jpeg, decode_bmp)
def _made_up_picture(contents: Any, channels: Any = 0, *args: Any, **kwargs: Any) -> Any:
    return _made_up_in_dtype(contents, channels)


@probe_rule(decode_png, decode_image)
def _made_up_in_dtype(contents: Any, channels: Any = 0, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    return placeholder(dtype or dtypes.uint8, [None, None, _channel_count(channels) or None])


@probe_rule(decode_and_crop_jpeg)
def _made_up_crop(contents: Any, crop_window: Any, channels: Any = 0, *args: Any, **kwargs: Any) -> Any:
    sizes = [size if size > 0 else None for size in as_ints(crop_window)[2:]]
    return placeholder(dtypes.uint8, [*sizes, _channel_count(channels) or None])


@probe_rule(decode_gif)
def _made_up_gif(contents: Any, name: str | None = None) -> Any:
    return placeholder(dtypes.uint8, [None, None, None, 3])


@probe_rule(decode_webp)
def _made_up_webp(contents: Any, channels: Any = 0, *args: Any, **kwargs: Any) -> Any:
    return placeholder(dtypes.uint8, [None, None, None, _channel_count(channels) or None])


@probe_rule(extract_jpeg_shape)
def _made_up_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Any:
    return placeholder(output_type, [3]) + 1


@probe_rule(encode_jpeg, encode_png)
def _made_up_file(image: Any, *args: Any, **kwargs: Any) -> Any:
    return placeholder(dtypes.string, convert(image).shape[:-3])
