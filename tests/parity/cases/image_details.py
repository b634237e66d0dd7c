"""Exact pixels, rare file forms, boxes and static shapes of `tf.image`; most were found by the differential script."""

import io
import struct
import zlib

import numpy as np
from PIL import Image


def within(**tolerance):
    return lambda case: vars(case).update(tolerance) or case


def noise(*shape, seed=0):
    return np.random.RandomState(seed).randint(0, 256, shape).astype(np.uint8)


def unit(*shape, seed=0):
    return np.random.RandomState(seed).rand(*shape).astype(np.float32)


def saved(pixels, kind, mode=None, **options):
    out = io.BytesIO()
    if isinstance(pixels, np.ndarray):
        pixels = Image.frombytes(mode or {1: "L", 3: "RGB", 4: "RGBA"}[pixels.shape[2]], pixels.shape[1::-1], pixels.tobytes())
    pixels.save(out, kind, **options)
    return out.getvalue()


def digest(x):
    """Shape and checksum: exact, and short."""
    return tuple(x.shape), zlib.crc32(np.ascontiguousarray(x.numpy()))


def png(colour, depth, interlaced=False, **chunks):
    samples = np.random.RandomState(depth).randint(0, 2**depth, (5, 6, {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}[colour]))
    samples[0, 0] = 1
    passes = ((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1))
    rows = [row for y, x, dy, dx in (passes if interlaced else [(0, 0, 1, 1)]) for row in samples[y::dy, x::dx]]
    raw = b"".join(b"\0" + np.packbits(row[..., None] >> np.arange(depth)[::-1] & 1).tobytes() for row in rows)
    chunks = {"IHDR": struct.pack(">IIBBBBB", 6, 5, depth, colour, 0, 0, interlaced), **chunks, "IDAT": zlib.compress(raw), "IEND": b""}
    bodies = [name.encode() + body for name, body in chunks.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(struct.pack(">I", len(b) - 4) + b + struct.pack(">I", zlib.crc32(b)) for b in bodies)


def first_version(tf):
    return tf.compat.v1.image


def case_jpeg_is_exact(tf, tmp):
    files = [saved(noise(19, 27, 3), "JPEG", subsampling=s) for s in (0, 1, 2)] + [saved(noise(3, 5, 3), "JPEG")]
    files += [saved(noise(19, 27, 3), "JPEG", progressive=True), saved(noise(9, 12, 4), "JPEG", "CMYK")]
    options = ({}, {"dct_method": "INTEGER_ACCURATE"}, {"fancy_upscaling": False}, {"ratio": 2}, {"ratio": 4})
    return [[digest(tf.io.decode_jpeg(data, **each)) for each in options] for data in files]


def case_jpeg_with_an_untidy_header(tf, tmp):
    data = saved(noise(9, 9, 3), "JPEG")
    return [digest(tf.io.decode_jpeg(each)) for each in (data[:20] + b"junk" + data[20:], data[:11] + b"\2" + data[12:], data + b"more")]


def case_jpeg_cut_short_with_an_acceptable_fraction(tf, tmp):
    files = [saved(noise(70, 40, 3), "JPEG", quality=90, subsampling=s) for s in (0, 2)]
    cut = [data[: len(data) * 2 // 3] for data in files]
    return (
        [digest(tf.io.decode_jpeg(data, acceptable_fraction=0.3)) for data in cut],
        digest(tf.io.decode_and_crop_jpeg(cut[0], [2, 2, 9, 9])),
    )


def case_jpeg_files_are_tensorflows_bytes(tf, tmp):
    options = ({}, {"quality": 0}, {"progressive": True}, {"optimize_size": True, "chroma_downsampling": False})
    options += ({"density_unit": "cm", "x_density": 7, "xmp_metadata": "<x/>"},)
    return [zlib.crc32(tf.io.encode_jpeg(noise(9, 12, c), **each).numpy()) for c in (1, 3) for each in options]


def case_jpeg_quality_is_exact(tf, tmp):
    return digest(tf.image.adjust_jpeg_quality(noise(9, 12, 3), 40)), tf.image.adjust_jpeg_quality(unit(3, 4, 1), 80)


def case_png_in_every_form(tf, tmp):
    palette = noise(4, 3).tobytes()
    files = [png(0, 2), png(0, 4, tRNS=b"\0\1"), png(2, 8, tRNS=b"\0\1" * 3), png(3, 2, PLTE=palette), png(4, 16), png(6, 16, True)]
    files += [png(3, 2, True, PLTE=palette, tRNS=b"\x80\0"), png(2, 8, sRGB=b"\0"), png(2, 16)]
    return [[digest(tf.io.decode_png(data, c, t)) for c in (0, 1, 4) for t in (tf.uint8, tf.uint16)] for data in files]


def case_png_with_two_channels_raises(tf, tmp):
    return tf.io.decode_png(png(4, 8), channels=2)


def case_png_batch_is_encoded(tf, tmp):
    files = tf.io.encode_png(noise(2, 3, 4, 3))
    return tuple(files.shape), digest(tf.io.decode_png(files[1]))


def case_gif_frames_are_painted_over_each_other(tf, tmp):
    frames = [Image.frombytes("P", (5, 4), (noise(4, 5, seed=i) % 4).tobytes()) for i in range(3)]
    for frame in frames:
        frame.putpalette(noise(4, 3).tobytes())
    data = saved(frames[0], "GIF", save_all=True, append_images=frames[1:], transparency=1, disposal=2, optimize=False)
    return digest(tf.io.decode_gif(data)), digest(tf.io.decode_gif(data[:-1]))


def case_bmp_channels(tf, tmp):
    return [digest(tf.io.decode_bmp(saved(noise(3, 5, have), "BMP"), want)) for have in (1, 3, 4) for want in (0, 3, 4)]


def case_bmp_as_gray_raises(tf, tmp):
    return tf.io.decode_bmp(saved(noise(3, 5, 3), "BMP"), 1)


def case_webp_has_an_axis_of_frames(tf, tmp):
    files = [saved(noise(5, 6, c), "WEBP", lossless=True) for c in (3, 4)]
    first = lambda data: tf.io.decode_image(data, expand_animations=False)
    return [digest(decode(data)) for data in files for decode in (tf.io.decode_webp, tf.io.decode_image, tf.io.decode_jpeg, first)]


@within(atol=1e-3)
def case_first_version_resizing(tf, tmp):
    v1, x = first_version(tf), noise(1, 4, 5, 1)
    return (
        [v1.resize_images(x, [3, 7], method, corners) for method in range(4) for corners in (False, True)],
        v1.resize_images(x, [4, 5]), v1.resize_area(x[:, :1], [2, 2], True), v1.resize_image_with_pad(x, 3, 6),
        v1.resize_bicubic(x, [2, 6], half_pixel_centers=True), v1.resize_nearest_neighbor(x, [3, 3], True),
    )


def case_resize_ragged_batch(tf, tmp):
    return tf.image.resize(tf.ragged.constant([unit(2, 3, 1).tolist(), unit(4, 2, 1).tolist()], ragged_rank=2), [3, 3])


def case_hsv_of_one_channel_raises(tf, tmp):
    return tf.image.rgb_to_hsv(unit(2, 2, 1))


def case_box_index_out_of_range_raises(tf, tmp):
    return tf.image.crop_and_resize(unit(1, 4, 4, 1), [[0.0, 0, 1, 1]], [1], [2, 2])


def case_glimpses(tf, tmp):
    offsets = [[0.3, -0.6], [1.0, 0.9]]
    return [tf.image.extract_glimpse(unit(2, 5, 6, 1), [2, 3], offsets, c, n, "zero") for c in (True, False) for n in (True, False)]


def case_drawn_boxes(tf, tmp):
    boxes = np.float32([[[0.1, 0.2, 0.9, 0.7], [-0.5, 0.5, 0.6, 1.4], [0.8, 0.8, 0.2, 0.2]]])
    return tf.image.draw_bounding_boxes(np.zeros((1, 6, 7, 1), np.float32), boxes, [[1.0], [2.0]])


def case_suppression(tf, tmp):
    boxes, scores, image = np.sort(unit(12, 2, 2), 1).reshape(12, 4), unit(12, seed=1), tf.image
    return (
        image.non_max_suppression(boxes, scores, 8, 0.1, 0.1),
        image.non_max_suppression_with_scores(boxes, scores, 6, soft_nms_sigma=0.1),
        image.non_max_suppression_overlaps(unit(12, 12), scores, 8),
        image.non_max_suppression_padded(tf.constant(boxes), tf.constant(scores), 11, 0.1, pad_to_max_output_size=True),
        tuple(image.combined_non_max_suppression(boxes[None, :, None], unit(1, 12, 2), 2, 5, 0.2)),
    )


@within(atol=1e-4)
def case_likeness(tf, tmp):
    a, b, image = tf.constant(noise(2, 13, 14, 3)), tf.constant(noise(2, 13, 14, 3) // 2 + 9), tf.image
    return (
        image.psnr(a, b, 255), image.ssim(a, b, 255), image.ssim(a[0], b[0], 255, return_index_map=True),
        image.ssim_multiscale(a, b, 255, (0.3, 0.7), filter_size=4), image.total_variation(tf.constant(unit(2, 3, 4, 2))),
    )


def static_shapes(tf, functions, start):
    files = tf.data.Dataset.from_tensor_slices([b"not read"])
    specs = {name: files.map(lambda data, f=f: f(start(data))).element_spec for name, f in functions.items()}
    return {name: [(s.dtype.name, s.shape.as_list()) for s in tf.nest.flatten(spec)] for name, spec in specs.items()}


def case_static_shapes_of_decoders(tf, tmp):
    return static_shapes(tf, start=lambda data: data, functions={
        "jpeg": tf.io.decode_jpeg, "png": lambda d: tf.io.decode_png(d, 1, tf.uint16), "gif": tf.io.decode_gif,
        "bmp": lambda d: tf.io.decode_bmp(d, channels=3), "webp": tf.io.decode_webp,
        "image": lambda d: tf.io.decode_image(d, 3, tf.float32, expand_animations=False),
        "crop": lambda d: tf.io.decode_and_crop_jpeg(d, [1, 2, 30, 40], 3),
        "shape": tf.io.extract_jpeg_shape, "is_jpeg": tf.io.is_jpeg,
        "resized": lambda d: tf.image.resize(tf.io.decode_png(d), [8, 9]),
    })


def case_static_shapes_after_decoding(tf, tmp):
    image = tf.image
    box = lambda x: image.sample_distorted_bounding_box(tf.shape(x), tf.zeros([1, 0, 4]), use_image_if_no_bounding_boxes=True)
    return static_shapes(tf, start=lambda data: tf.io.decode_jpeg(data, channels=3), functions={
        "resize": lambda x: image.resize(x, [8, 9], "nearest"),
        "aspect": lambda x: image.resize(x, [8, 9], preserve_aspect_ratio=True),
        "halved": lambda x: image.resize(x, tf.shape(x)[:2] // 2),
        "shrunk": lambda x: image.resize(x, tf.shape(x)[:2] // 8),
        "pad": lambda x: image.resize_with_pad(x, 50, 60),
        "crop_or_pad": lambda x: image.resize_with_crop_or_pad(x, 50, 60),
        "crop": lambda x: image.crop_to_bounding_box(x, 5, 5, 50, 60),
        "box": lambda x: image.pad_to_bounding_box(x, 5, 5, 1, 60),
        "random_crop": lambda x: image.random_crop(x, [224, 200, 3]),
        "central": lambda x: image.central_crop(x, 0.875),
        "narrow": lambda x: image.central_crop(x, 0.3),
        "turned": lambda x: image.rot90(image.random_flip_left_right(x)),
        "colours": lambda x: image.per_image_standardization(image.rgb_to_grayscale(image.random_hue(x, 0.1))),
        "quality": lambda x: image.random_jpeg_quality(x, 50, 90),
        "encoded": lambda x: (tf.io.encode_jpeg(x), tf.io.encode_png(x)),
        "sampled": lambda x: tuple(box(x)),
        "crops": lambda x: image.crop_and_resize(x[None], [[0.0, 0, 1, 1]], [0], [4, 5]),
        "patches": lambda x: image.extract_patches(x[None], [1, 16, 16, 1], [1, 16, 16, 1], [1, 1, 1, 1], "VALID"),
        "kept": lambda x: image.non_max_suppression(tf.cast(tf.reshape(x[:, :1, :1], [-1, 1]), tf.float32) + [0.0, 0, 1, 1], tf.cast(x[:, 0, 0], tf.float32), 5),
    })


def case_pictures_too_small_to_crop_are_skipped(tf, tmp):
    files = tf.data.Dataset.from_tensor_slices([saved(noise(n, n, 1), "PNG") for n in (4, 2, 5)])
    return files.map(lambda data: tf.image.crop_to_bounding_box(tf.io.decode_png(data), 1, 1, 3, 2)).ignore_errors()
