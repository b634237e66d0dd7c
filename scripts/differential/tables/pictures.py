"""`tf.image` and the picture codecs, over grids of dtypes, shapes and arguments."""

import functools
import io
import itertools
import struct
import zlib

import numpy as np
import simplejpeg  # It writes samplings that Pillow does not.
from PIL import Image

RANDOM = np.random.RandomState(0)
DTYPES = ("uint8", "float32", "int16", "uint16", "int32", "int64", "float16", "float64")
METHODS = ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")
ODD_SHAPES = ((5, 7), (0, 4, 3), (4, 0, 3), (0, 4, 5, 3), (2, 2, 4, 5, 3), (1, 1, 1), (4, 5, 2), (3,))


def picture(shape, dtype="float32"):
    values = RANDOM.rand(*shape)
    return (values if "float" in dtype else values * min(np.iinfo(dtype).max, 2**62)).astype(dtype)


def photo(height, width, channels=3):
    y, x = np.mgrid[:height, :width]
    waves = [128 + 90 * np.sin(x / (3 + c) + y / (7 - c)) for c in range(channels)]
    return (np.stack(waves, -1) + RANDOM.randint(-30, 30, (height, width, channels))).astype(np.uint8)


def saved(pixels, kind, mode=None, **options):
    out = io.BytesIO()
    if isinstance(pixels, np.ndarray):
        pixels = Image.frombytes(mode or ("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1], pixels.shape[1::-1], pixels)
    pixels.save(out, kind, **options)
    return out.getvalue()


def grid(**choices):
    return [dict(zip(choices, values)) for values in itertools.product(*choices.values())]


def png_file(colour, depth, interlace=0, **extra):
    """Pillow writes few of PNG's forms."""
    samples = RANDOM.randint(0, 2**depth, (9, 11, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]))
    samples[0, :3] = 1
    adam7 = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
    rows = [
        row for y, x, down, across in (adam7 if interlace else [(0, 0, 1, 1)]) for row in samples[y::down, x::across]
    ]
    raw = b"".join(b"\0" + np.packbits(row[..., None] >> np.arange(depth)[::-1] & 1).tobytes() for row in rows)
    chunks = {"IHDR": struct.pack(">IIBBBBB", 11, 9, depth, colour, 0, 0, interlace)}
    chunks |= {name: body for name, body in extra.items() if name != "tRNS"}
    chunks |= {"PLTE": RANDOM.bytes(3 * 2**depth)} if colour == 3 else {}
    chunks |= extra | {"IDAT": zlib.compress(raw), "IEND": b""}
    named = [name.encode() + body for name, body in chunks.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in named
    )


def jpeg_window_calls():
    for height, width in ((64, 64), (53, 71), (33, 18), (9, 5), (40, 3)):
        inks = RANDOM.randint(0, 256, (height, width, 4)).astype(np.uint8)
        colour = inks[..., :3].copy()
        files = [
            simplejpeg.encode_jpeg(pixels, 90, space, sampling)
            for pixels, space in ((colour, "RGB"), (inks, "CMYK"))
            for sampling in ("420", "422", "440", "444", "411")
        ]
        kinds = grid(subsampling=(0, 1, 2), progressive=(True,)) + grid(restart_marker_blocks=(3,))
        files += [saved(colour, "JPEG", **kind) for kind in kinds] + [saved(inks[..., :1].copy(), "JPEG")]
        for data, _ in itertools.product(files, range(80)):
            ratio = int(RANDOM.choice([1, 1, 1, 2, 4, 8]))
            size = -(-np.array([height, width]) // ratio)
            corner = RANDOM.randint(0, size)
            corner[1] -= corner[1] % RANDOM.choice([1, 16 // ratio])  # Starts of blocks and narrow windows are special.
            extent = np.minimum(RANDOM.randint(0, size - corner) + 1, [height, RANDOM.choice([2, width, width])])
            options = {"channels": int(RANDOM.choice([0, 1, 3])), "fancy_upscaling": bool(RANDOM.randint(4))}
            options |= {"ratio": ratio, "dct_method": str(RANDOM.choice(["", "INTEGER_ACCURATE"]))}
            yield "decode_and_crop_jpeg", (data, [*corner.tolist(), *extent.tolist()]), options


def jpeg_calls():
    yield from jpeg_window_calls()
    sizes = ((1, 1), (3, 5), (7, 2), (9, 20), (37, 50))
    files = [saved(photo(*size), "JPEG", **kind) for size in sizes for kind in grid(subsampling=(0, 1, 2))]
    files += [saved(photo(33, 41), "JPEG", progressive=True), saved(photo(33, 41, 1), "JPEG")]
    files += [saved(photo(33, 41, 4), "JPEG", "CMYK"), saved(photo(33, 41), "JPEG", keep_rgb=True)]
    methods = ("", "INTEGER_ACCURATE")
    for data in files:
        yield "extract_jpeg_shape", (data,), {}
        for options in grid(channels=(0, 1, 3), ratio=(1, 2, 4, 8), fancy_upscaling=(True, False), dct_method=methods):
            yield "decode_jpeg", (data,), options
    for data, _ in itertools.product(files[-7:], range(12)):
        top, left = RANDOM.randint(0, 20, 2)
        window = [int(at) for at in (top, left, *RANDOM.randint(0, 24, 2))]
        for options in grid(ratio=(1, 2), fancy_upscaling=(True, False)):
            yield "decode_and_crop_jpeg", (data, window), options
    for options in ({"channels": 2}, {"channels": 4}, {"channels": 5}, {"ratio": 3}, {"dct_method": "FLOAT"}):
        yield "decode_jpeg", (files[0],), options
    for kind in ({"subsampling": 0}, {"subsampling": 2}, {"progressive": True}):
        whole = saved(photo(70, 40), "JPEG", quality=90, **kind)
        middle = len(whole) * 2 // 3
        damaged = [whole[:end] for end in (2, 100, 700, middle, -200, -2, -1)] + [whole + b"trailing bytes"]
        damaged += [whole[:20] + b"junk" + whole[20:], whole[:11] + b"\2" + whole[12:]]
        if "progressive" not in kind:  # How missing detail is smoothed over depends on libjpeg's version.
            damaged += [whole[:middle] + b"\xff\xd9", whole[:middle] + whole[middle + 9 :]]
        for data in damaged:
            # Told to recover a file that is cut within a header, TensorFlow may never return.
            recover = len(data) > 650 and "progressive" not in kind
            for options in ({}, {"try_recover_truncated": recover}, {"acceptable_fraction": 0.3}):
                yield "decode_jpeg", (data,), options
            yield "decode_and_crop_jpeg", (data, [2, 2, 9, 9]), {}
            yield "extract_jpeg_shape", (data,), {}
    settings = grid(quality=(0, 50, 100), progressive=(0, 1), optimize_size=(0, 1), chroma_downsampling=(0, 1))
    settings = [{key: value if key == "quality" else bool(value) for key, value in each.items()} for each in settings]
    settings += grid(format=("rgb", "grayscale", "cmyk")) + grid(quality=(-1, 101)) + grid(density_unit=("cm", "m"))
    for channels, options in itertools.product((1, 3, 4), [*settings, {"xmp_metadata": "<x/>", "x_density": 72}]):
        yield "encode_jpeg", (photo(19, 26, channels),), options
    for dtype, channels, quality in itertools.product(DTYPES[:4], (1, 3), (0, 75)):
        yield "adjust_jpeg_quality", (picture((9, 12, channels), dtype), quality), {}


def other_codec_calls():
    forms = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}
    clear = {0: b"\0\1", 2: b"\0\1" * 3, 3: b"\x80\0"}
    for colour, depths in forms.items():
        extras = [{}, {"interlace": 1}, {"gAMA": struct.pack(">I", 45455)}, {"sRGB": b"\0"}]
        for depth, extra in itertools.product(depths, [*extras, {"tRNS": clear[colour]}] if colour < 4 else extras):
            data = png_file(colour, depth, **extra)
            for options in grid(channels=range(5), dtype=("uint8", "uint16")):
                yield "decode_png", (data,), options
    for shape, dtype in itertools.product(
        ((9, 7, 1), (9, 7, 2), (2, 9, 7, 3), (3, 3, 5), (0, 3, 3), (3, 3)), DTYPES[:4]
    ):
        yield "encode_png", (picture(shape, dtype),), {}
    frames = [Image.fromarray(photo(9, 12)).quantize(16) for _ in range(3)]
    frames.append(frames[-1].copy())
    frames[-1].paste(3, (2, 3, 6, 5))
    moving = {"save_all": True, "append_images": frames[1:]}
    files = [saved(frames[0], "GIF", **kind) for kind in ({}, {"transparency": 2}, moving)]
    files += [
        saved(frames[0], "GIF", transparency=1, disposal=2, **moving),
        saved(photo(30, 20), "GIF", interlace=True),
    ]
    files += [saved(photo(5, 7, channels), "BMP") for channels in (1, 3, 4)] + [saved(frames[0], "BMP")]
    files += [saved(photo(9, 12, channels), "WEBP", lossless=exact) for channels in (3, 4) for exact in (False, True)]
    files += [saved(frames[0], "WEBP", **moving), saved(photo(9, 12), "JPEG"), png_file(2, 8), png_file(0, 16)]
    for data in [*files, *[whole[:end] for whole in files for end in (10, -20, -1)], b"", b"text", [files[0]]]:
        yield "decode_gif", (data,), {}
        yield "is_jpeg", (data,), {}
        for name, channels in itertools.product(("jpeg", "png", "bmp", "webp"), range(5)):
            yield f"decode_{name}", (data,), {"channels": channels}
        for options in grid(channels=(None, 1, 3, 4), dtype=DTYPES[:4], expand_animations=(True, False)):
            yield "decode_image", (data,), options


def resize_calls():
    for method, antialias in itertools.product(METHODS, (False, True)):
        options = {"method": method, "antialias": antialias}
        for _ in range(25):
            height, width, *size = RANDOM.randint(1, 40, 4).tolist()
            yield "resize", (picture((height, width, RANDOM.randint(1, 7))), size), options
            yield "resize_with_pad", (picture((height, width, 1)), *size), options
            yield "resize", (picture((2, height, width, 1)), size), options | {"preserve_aspect_ratio": True}
        yield "resize", (picture((375, 500, 3), "uint8"), [224, 224]), options
        for dtype in (*DTYPES, "int8"):
            yield "resize", (picture((5, 7, 3), dtype), [4, 9]), options
        for shape in ODD_SHAPES:
            yield "resize", (picture(shape), [3, 3]), options
    for size in ([0, 3], [-1, 3], [3], [3, 3, 3], [2.0, 3.0], [2.5, 3.0], 3, np.int32([2, 3]), np.float32([2, 3])):
        yield "resize", (picture((5, 7, 3)), size), {}
    yield "resize", (picture((5, 7, 3)), [2, 2], "cubic"), {}
    for _, corners in itertools.product(range(20), (False, True)):
        height, width, *size = RANDOM.randint(1, 14, 4).tolist()
        arguments = picture((2, height, width, 2), "uint8"), size
        yield "v1.resize_area", (*arguments, corners), {}
        for name, centres in itertools.product(("bilinear", "nearest_neighbor", "bicubic"), (False, True)):
            yield f"v1.resize_{name}", (*arguments, corners), {"half_pixel_centers": centres}
        for method in (0, 1, 2, 3, "bilinear", "lanczos3"):
            yield "v1.resize_images", (*arguments, method, corners), {}
            yield "v1.resize_image_with_pad", (arguments[0], *size, method, corners), {}


def pixel_calls():
    plain = (
        "flip_left_right flip_up_down transpose rot90 per_image_standardization rgb_to_grayscale rgb_to_hsv hsv_to_rgb"
    )
    plain += " rgb_to_yuv yuv_to_rgb rgb_to_yiq yiq_to_rgb total_variation image_gradients sobel_edges grayscale_to_rgb"
    settings = {name: [()] for name in plain.split()} | {
        "rot90": [(k,) for k in range(-1, 4)],
        "central_crop": [(fraction,) for fraction in (0, 0.1, 0.5, 0.75, 1, 1.5)],
        "resize_with_crop_or_pad": [(3, 10), (8, 2), (0, 2)],
        "crop_to_bounding_box": [(1, 2, 3, 2), (-1, 0, 2, 2), (0, 0, 0, 2), (3, 3, 9, 9)],
        "pad_to_bounding_box": [(1, 2, 9, 11), (-1, 0, 9, 9), (3, 3, 4, 4)],
        "adjust_brightness": [(0.2,), (-0.7,), (1,), (np.float32([0.1, 0.2, 0.3]),)],
        "adjust_contrast": [(0.3,), (2,), (-1.0,), ([1.0, 2.0],)],
        "adjust_saturation": [(0.0,), (0.5,), (4,), (-1.0,)],
        "adjust_hue": [(0.3,), (-0.9,), (1.5,)],
        "adjust_gamma": [(), (0.5, 2), (0,), (-1,)],
        "random_crop": [([9, 9, 9],), ([9, 9],)],
        "random_brightness": [(0,), (-1,)],
        "random_hue": [(0,), (0.6,)],
    }
    inputs = [picture(shape, dtype) for shape in ((5, 7, 3), (2, 6, 5, 3), (5, 7, 1)) for dtype in DTYPES]
    inputs += [picture(shape) for shape in ODD_SHAPES] + [picture((2, 6, 5, 3)) * 3 - 1, np.ones((4, 5, 3), bool)]
    for (name, choices), pixels in itertools.product(settings.items(), inputs):
        yield from ((name, (pixels, *arguments), {}) for arguments in choices)
    every = (*DTYPES, "int8", "uint32", "uint64")
    for source, target, saturate in itertools.product(every, (*every, "bool"), (False, True)):
        values = picture((40,), source)
        values = np.concatenate([values, values * 3 - 1 if "float" in source else -values]) if saturate else values
        yield "convert_image_dtype", (values, target, saturate), {}
    for shape, dtype in itertools.product(((20, 23, 3), (2, 24, 21, 1), (4, 4, 1)), DTYPES[:2]):
        pair = picture(shape, dtype), picture(shape, dtype)
        arguments = pair[0], (pair[0] / 2 + pair[1] / 2).astype(dtype), 255 if dtype == "uint8" else 1.0
        yield "psnr", arguments, {}
        yield from (("ssim", arguments, each) for each in grid(filter_size=(11, 4), return_index_map=(False, True)))
        yield "ssim_multiscale", arguments, {"power_factors": (0.2, 0.3, 0.5), "filter_size": 3}


def box_calls():
    for _ in range(30):
        images, boxes = picture((2, 7, 9, 3)), picture((2, 12, 4)) * 1.4 - 0.2
        size, which = RANDOM.randint(1, 7, 2).tolist(), RANDOM.randint(0, 2, 12).astype(np.int32)
        for options in grid(method=("bilinear", "nearest"), extrapolation_value=(0.0, 2.0)):
            yield "crop_and_resize", (images, boxes[0], which, size), options
        yield "crop_and_resize", (images, [[0, 0, 1, 1]], [RANDOM.randint(3)], size), {}
        for colours in (None, picture((3, 4))):
            yield "draw_bounding_boxes", (images, boxes, colours), {}
        for options in grid(centered=(True, False), normalized=(True, False), noise=("zero",)):
            yield "extract_glimpse", (images, size, boxes[:, 0, :2] * 2 - 0.5), options
        for padding in ("SAME", "VALID"):
            yield (
                "extract_patches",
                (images, *[[1, *RANDOM.randint(1, 5, 2).tolist(), 1] for _ in range(3)], padding),
                {},
            )
        scores, count = picture((2, 12)).round(1), RANDOM.randint(1, 15)
        ordered = np.sort(boxes.reshape(2, 12, 2, 2), 2).reshape(2, 12, 4)
        for options in grid(iou_threshold=(0.1, 0.5), score_threshold=(-np.inf, 0.4)):
            yield "non_max_suppression", (boxes[0], scores[0], count), options
            yield "non_max_suppression_overlaps", (picture((12, 12)), scores[0], count, *options.values()), {}
            yield "non_max_suppression_with_scores", (boxes[0], picture((12,)), count, *options.values(), 0.3), {}
            yield "non_max_suppression_padded", (ordered[0], scores[0], count), options
            yield (
                "non_max_suppression_padded",
                (ordered, scores, count, *options.values(), True),
                {"sorted_input": count > 7},
            )
            for kinds, pad in itertools.product((1, 3), (False, True)):
                arguments = picture((2, 9, kinds, 4)) * 1.2, picture((2, 9, 3)), 3, count
                yield "combined_non_max_suppression", arguments, options | {"pad_per_class": pad, "clip_boxes": pad}
    nothing = np.zeros((0, 4), np.float32)
    yield "crop_and_resize", (images, nothing, np.int32([]), [2, 2]), {}
    yield "non_max_suppression", (nothing, nothing[:, 0], 3), {}
    whole = {"area_range": (1, 1), "aspect_ratio_range": (2, 2)}
    for options in ({}, {"area_range": (0, 1)}, {"max_attempts": 0}, {"use_image_if_no_bounding_boxes": True}):
        for objects in (nothing[None], [[[0, 0, 1, 1]]], [[[0, 0, 1, 1.5]]], [[0, 0, 1, 1]]):
            yield "sample_distorted_bounding_box", (np.int64([8, 16, 3]), objects), whole | options


def known_difference(name, arguments, options):
    """The differences that docs/images.md lists, and calls that are wrong in two ways at once."""
    first, dtype = arguments[0], getattr(arguments[0], "dtype", None)
    if isinstance(first, bytes):
        lenient_webp = first.startswith(b"RIFF") and (options.get("dtype", "uint8") != "uint8" or b"ANIM" in first)
        cut_gif = first.startswith(b"GIF") and not first.endswith(b"\0;")
        cut_jpeg = options.get("try_recover_truncated") and b"\xff\xd9" not in first
        deep_luma = first[24:25] == b"\x10" and options.get("channels") == 1 and (b"gAMA" in first or b"sRGB" in first)
        bmp_palette = first.startswith(b"BM") and first[28:29] == b"\x08" and first[54:61] != b"\0\0\0\0\1\1\1"
        return lenient_webp or cut_gif or cut_jpeg or deep_luma or bmp_palette
    if name == "convert_image_dtype":  # TensorFlow overflows even when told to saturate.
        return (dtype.kind == "f" or arguments[1] == "uint64") and (
            arguments[1].endswith("int64") or (dtype == "float16" and "int32" in arguments[1])
        )
    if name.startswith("adjust"):
        return dtype in ("int64", "bool")
    return name in ("encode_png", "sobel_edges") and not first.size


def close(name, want, got):
    largest = np.abs(want[np.isfinite(want)].astype(float)).max(initial=1)
    if want.dtype.kind == "f":
        allowed = largest * (4e-3 if want.itemsize == 2 else 1e-5)
    else:  # A float32 result that lies on a boundary may round to either level.
        allowed = max(1, largest * 1e-6) if name.startswith(("adjust", "rgb", "random")) and "jpeg" not in name else 0
    return np.array_equal(want, got) or np.allclose(want.astype(float), got.astype(float), 0, allowed, equal_nan=True)


def text(value, as_tensor=True):
    if not isinstance(value, np.ndarray):
        return repr(value)
    array = f"np.array({value.ravel().tolist()}, {value.dtype.name!r}).reshape({value.shape})"
    return f"tf.constant({array})" if as_tensor else array


def calls():
    made = itertools.chain(jpeg_calls(), other_codec_calls(), resize_calls(), pixel_calls(), box_calls())
    for name, arguments, options in made:
        if not known_difference(name, arguments, options):
            path = f"compat.v1.image.{name[3:]}" if name.startswith("v1.") else f"image.{name}"
            named = (
                f"{key}=tf.{one}" if key == "dtype" else f"{key}={text(one, False)}" for key, one in options.items()
            )
            source = f"tf.{path}({', '.join([*map(text, arguments), *named])})"
            if name == "encode_png":  # Deflate's output is not fixed, so the pixels are compared.
                source = f"[tf.image.decode_png(one, dtype=tf.uint16) for one in tf.reshape({source}, [-1])]"
            yield path, source, functools.partial(close, name)
