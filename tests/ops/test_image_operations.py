"""Every `tf.image` function: on other devices, on whole chunks, and with and without the C kernels."""

import numpy as np
import pytest
import torch

import torchtfdata as tf
from tests.support.chunks import replayed
from torchtfdata._ops.image import kernels, keys, recipes, v1
from torchtfdata._ops.io import pictures as codecs
from torchtfdata._values import draws, nest
from torchtfdata._values.call import CURRENT, Call
from torchtfdata._values.chunks.columns import Listed, Stacked, column_of
from torchtfdata._values.composite import plain

image = tf.image
BOXES = [[0.1, 0.2, 0.7, 0.9], [0.1, 0.25, 0.7, 0.85], [0.85, 1.15, 0.33, 0.45]]
SEED = (3, 4)
METHODS = ("bilinear", "nearest", "bicubic", "area", "lanczos3", "lanczos5", "gaussian", "mitchellcubic")

# The arguments after the picture, for functions that take one picture or a batch, of bytes or floats.
ANY_PICTURE = {
    "adjust_brightness": [(0.2,), ([0.1, 0.2, 0.3],)],
    "adjust_contrast": [(1.7,)],
    "adjust_gamma": [(0.5, 1.1)],
    "adjust_hue": [(0.3,), (-1.0,)],
    "adjust_saturation": [(0.4,), (3.0,)],
    "central_crop": [(0.6,), (1.0,)],
    "convert_image_dtype": [(tf.float32,), (tf.uint8, True), (tf.int16,)],
    "crop_to_bounding_box": [(1, 2, 3, 4)],
    "flip_left_right": [()],
    "flip_up_down": [()],
    "pad_to_bounding_box": [(1, 2, 11, 13)],
    "per_image_standardization": [()],
    "random_brightness": [(0.3,), (0.3, 5)],
    "random_contrast": [(0.5, 1.5)],
    "random_flip_left_right": [(), (5,)],
    "random_flip_up_down": [()],
    "random_hue": [(0.4,)],
    "random_saturation": [(0.5, 1.5)],
    "resize": [([5, 12], method, False, antialias) for method in METHODS for antialias in (False, True)],
    "resize_with_crop_or_pad": [(4, 12), (11, 4)],
    "resize_with_pad": [(6, 11)],
    "rgb_to_grayscale": [()],
    "rot90": [(k,) for k in range(4)],
    "stateless_random_brightness": [(0.3, SEED)],
    "stateless_random_contrast": [(0.5, 1.5, SEED)],
    "stateless_random_flip_left_right": [(SEED,)],
    "stateless_random_flip_up_down": [(SEED,)],
    "stateless_random_hue": [(0.4, SEED)],
    "stateless_random_saturation": [(0.5, 1.5, SEED)],
    "transpose": [()],
}
# The same for functions that take a batch of floats.
FLOAT_BATCH = {
    **{name: [()] for name in ("hsv_to_rgb", "rgb_to_hsv", "rgb_to_yiq", "rgb_to_yuv", "yiq_to_rgb", "yuv_to_rgb")},
    **{name: [()] for name in ("image_gradients", "sobel_edges", "total_variation")},
    "crop_and_resize": [(BOXES, [1, 0, 1], [4, 5], method) for method in ("bilinear", "nearest")],
    "draw_bounding_boxes": [([BOXES, BOXES], None)],
    "extract_glimpse": [([5, 5], [[0.9, 0.2], [-0.8, 0]], True, True, noise) for noise in ("uniform", "gaussian")],
    "extract_patches": [([1, 2, 3, 1], [1, 2, 2, 1], [1, 2, 1, 1], padding) for padding in ("SAME", "VALID")],
    "random_crop": [([2, 4, 5, 3],), ([1, 4, 5, 2],)],
    "stateless_random_crop": [([2, 4, 5, 3], SEED)],
}
# The rest make their arguments from a batch of floats.
OTHERS = {
    "grayscale_to_rgb": lambda x: image.grayscale_to_rgb(x[..., :1]),
    "psnr": lambda x: image.psnr(x, x * x, 1.0),
    "ssim": lambda x: image.ssim(x, x * x, 1.0, filter_size=3),
    "ssim_multiscale": lambda x: image.ssim_multiscale(x, x * x, 1.0, (0.4, 0.6), filter_size=3),
    "non_max_suppression_padded": lambda x: image.non_max_suppression_padded(
        x[:, :, :4, 0], x[:, :, 0, 1], 4, pad_to_max_output_size=True
    ),
    "combined_non_max_suppression": lambda x: image.combined_non_max_suppression(
        x[:, :, None, :4, 0], x[:, :, 0], 2, 5
    ),
}
# These need values on the host, to size their result or for a codec, so `meta` cannot run them.
NEED_VALUES = {
    "non_max_suppression": lambda x: image.non_max_suppression(x[0, :, :4, 0], x[0, :, 0, 1], 4),
    "non_max_suppression_with_scores": lambda x: image.non_max_suppression_with_scores(
        x[0, :, :4, 0], x[0, :, 0, 1], 4
    ),
    "non_max_suppression_overlaps": lambda x: image.non_max_suppression_overlaps(x[0, :, :7, 0], x[0, :, 0, 1], 4),
    "adjust_jpeg_quality": lambda x: image.adjust_jpeg_quality(x[0], 50),
    "random_jpeg_quality": lambda x: image.random_jpeg_quality(x[0], 20, 90),
    "stateless_random_jpeg_quality": lambda x: image.stateless_random_jpeg_quality(x[0], 20, 90, SEED),
    "sample_distorted_bounding_box": lambda x: image.sample_distorted_bounding_box(
        tf.cast(x[0, 0, 0] * 99 + 9, tf.int32), x[:, :, :4, 0]
    ),
    "stateless_sample_distorted_bounding_box": lambda x: image.stateless_sample_distorted_bounding_box(
        tf.cast(x[0, 0, 0] * 99 + 9, tf.int32), [BOXES[:2]], SEED
    ),
}
V1 = {
    **{name: [([5, 12], method, True) for method in range(4)] for name in ("resize", "resize_images")},
    **{f"resize_{name}": [([5, 12],)] for name in ("area", "bicubic", "bilinear", "nearest_neighbor")},
    "resize_image_with_pad": [(6, 11)],
}
ONE, BATCH = (7, 9, 3), (2, 7, 9, 3)


def bound(function, arguments):
    return lambda x: function(x, *arguments)


def calls(module, table, shapes, dtypes):
    return [
        pytest.param(bound(getattr(module, name), arguments), shape, dtype, id=f"{name}-{len(shape)}")
        for name, choices in table.items()
        for arguments in choices
        for shape, dtype in zip(shapes, dtypes)
    ]


def on_floats(table):
    return [pytest.param(function, BATCH, torch.float32, id=name) for name, function in table.items()]


ON_DEVICE = [
    *calls(image, ANY_PICTURE, (ONE, BATCH), (torch.uint8, torch.float32)),
    *calls(image, FLOAT_BATCH, [BATCH], [torch.float32]),
    *calls(v1, V1, [BATCH], [torch.uint8]),
    *on_floats(OTHERS),
]
EVERY = [*ON_DEVICE, *on_floats(NEED_VALUES)]


def pictures(shape, dtype=torch.float32, seed=0):
    values = torch.rand(shape, generator=torch.Generator().manual_seed(seed))
    return values if dtype.is_floating_point else (values * 256).to(dtype)


def within(call, function, *arguments):
    token = CURRENT.set(call)
    try:
        return [plain(leaf) for leaf in nest.flatten(function(*arguments))]
    finally:
        CURRENT.reset(token)


def run(function, *arguments, path=0):
    return within(Call(path, 7, None), function, *arguments)


def assert_alike(got, want):
    for a, b in zip(got, want, strict=True):
        # A float that lies on the boundary between two levels may round to either.
        torch.testing.assert_close(a.cpu(), b, rtol=1e-5, atol=1 if b.element_size() <= 2 else 1e-4)


def assert_chunk_matches(function, *columns):
    together = replayed(function, *columns)
    for row, got in enumerate(together.rows):
        want = run(function, *[tf.convert_to_tensor(column.rows()[row]) for column in columns], path=row)
        torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-5)
    return together


def test_every_public_function_is_in_a_table():
    covered = {*ANY_PICTURE, *FLOAT_BATCH, *OTHERS, *NEED_VALUES, *codecs.__all__, "ResizeMethod"}
    assert covered == set(image.__all__)
    assert {*V1, "ResizeMethod"} == set(v1.__all__)


@pytest.mark.parametrize(("function", "shape", "dtype"), ON_DEVICE)
def test_stays_on_the_meta_device(function, shape, dtype):
    x = pictures(shape, dtype)
    forms = [(part.device.type, part.shape, part.dtype) for part in run(function, x.to("meta"))]
    assert forms == [("meta", part.shape, part.dtype) for part in run(function, x)]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(("function", "shape", "dtype"), EVERY)
def test_cuda_equals_cpu(function, shape, dtype):
    x = pictures(shape, dtype)
    got = run(function, x.cuda())
    assert all(part.is_cuda for part in got)
    assert_alike(got, run(function, x))


@pytest.mark.parametrize(("function", "shape", "dtype"), ON_DEVICE)
def test_torch_path_equals_c_and_neither_changes_its_input(function, shape, dtype, monkeypatch):
    padded = pictures((*shape[:-3], 9, 12, 3), dtype)
    views = padded[..., 1:8, 2:11, :], padded[..., :9, :7, :].transpose(-2, -3)
    before = padded.clone()
    native = [run(function, view) for view in views]
    monkeypatch.setattr(recipes, "pixels", None)
    for view, got in zip(views, native):
        assert_alike(got, run(function, view))
    assert torch.equal(padded, before)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 5, 9])
@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32, torch.int16])
def test_kernels_agree_at_every_size(channels, dtype, monkeypatch):
    def results():
        random, found = np.random.default_rng(channels), []
        for height, width, *size in [(1, 1, 2, 3), (3, 2, 1, 1), *random.integers(1, 45, (12, 4)).tolist()]:
            x = pictures((2, height, width, channels), dtype)
            offsets = random.integers(-50, 50, (2, 2))
            exact = [
                image.resize(x, size),
                image.flip_left_right(x),
                image.rot90(x),
                kernels.window(x, *offsets, *size),
            ]
            found.append((exact, [image.resize(x, size, "lanczos3"), image.adjust_contrast(x / 1, 1.5)]))
        return found

    native = results()
    monkeypatch.setattr(recipes, "pixels", None)
    for (exact, close), (want_exact, want_close) in zip(native, results()):
        assert all(map(torch.equal, exact, want_exact))
        assert all(torch.allclose(a, b, atol=1e-3) for a, b in zip(close, want_close))


@pytest.mark.parametrize(("function", "shape", "dtype"), EVERY)
def test_chunk_equals_each_element(function, shape, dtype):
    assert_chunk_matches(function, Stacked(pictures((4, *shape), dtype)))


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: image.crop_to_bounding_box(x, i % 3, 1, 4, 5),
        lambda x, i: image.pad_to_bounding_box(x, i, i % 2, 14, 9),
        lambda x, i: image.rot90(x, i),
        lambda x, i: image.adjust_brightness(x, tf.cast(i, tf.float32) * [0.1, 0.2, 0.3]),
        lambda x, i: image.adjust_hue(image.adjust_contrast(x, i / 2), i / 9),
        lambda x, i: image.adjust_gamma(image.adjust_saturation(x, i / 2), 1.0, i / 5),
        lambda x, i: image.stateless_random_flip_left_right(image.stateless_random_crop(x, [4, 4, 3], (i, 2)), (-1, i)),
        lambda x, i: image.stateless_random_brightness(x, 0.5, tf.stack([i, -i])),
        lambda x, i: image.random_crop(image.resize_with_crop_or_pad(x, 11, 11), [5, 5, 3]),
        lambda x, i: image.random_flip_up_down(np.arange(6).reshape(3, 2, 1)),
        lambda x, i: image.sample_distorted_bounding_box(
            tf.stack([i + 30, 40, 3]), [BOXES[:1]], min_object_covered=0.6
        ),
    ],
)
def test_amounts_offsets_and_seeds_may_vary_within_a_chunk(function, native, monkeypatch):
    if not native:
        monkeypatch.setattr(recipes, "pixels", None)
    assert not assert_chunk_matches(
        function, Stacked(pictures((6, 7, 7, 3))), Stacked(torch.arange(6, dtype=torch.int32))
    ).looped


@pytest.mark.parametrize("method", METHODS)
def test_chunk_of_different_sizes_is_resized(method):
    column = Listed([pictures((5 + row, 9 - row, 3), torch.uint8, row) for row in range(4)])
    assert_chunk_matches(lambda x: image.random_flip_left_right(image.resize(x, [6, 4], method)), column)


@pytest.mark.parametrize("widths", [(9, 9, 9), (9, 8, 9)])
@pytest.mark.parametrize("channels", [1, 3])
def test_chunk_of_jpegs_equals_each_file(widths, channels):
    files = column_of([image.encode_jpeg(pictures((7, w, channels), torch.uint8, i)) for i, w in enumerate(widths)])
    assert_chunk_matches(image.decode_jpeg, files)
    assert_chunk_matches(lambda data: image.decode_jpeg(data, 1, dct_method="INTEGER_ACCURATE"), files)
    assert_chunk_matches(lambda data: image.decode_jpeg(data, 3, 2), files)
    assert_chunk_matches(lambda data: image.decode_image(data, 3, expand_animations=False), files)
    assert_chunk_matches(lambda data: image.decode_image(data, dtype=tf.float32), files)


def test_gradients_and_vmap_pass_through():
    def augment(x):
        return image.adjust_contrast(image.flip_left_right(image.resize(x, [4, 4])), 2.0).as_subclass(torch.Tensor)

    x = pictures(BATCH).requires_grad_()
    augment(x).sum().backward()
    assert x.grad.sum().item() == pytest.approx(2 * 4 * 4 * 3)
    torch.testing.assert_close(torch.vmap(augment)(x.detach()), augment(x.detach()))


def test_host_draws_are_those_of_the_shared_generator():
    assert [keys.fraction(99, index) for index in range(5)] == draws.uniform(99, [5]).tolist()
    assert [keys.below(99, 1000, index) for index in range(5)] == draws.integers(99, [5], 1000).tolist()
