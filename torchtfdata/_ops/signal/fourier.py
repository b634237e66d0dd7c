"""Fourier and cosine transforms over the last axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from torchtfdata._values.arithmetic import FLOATS, checked, named
from torchtfdata._values.chunks.dispatch import op
from torchtfdata._values.convert import as_int, as_ints, convert, rearrange
from torchtfdata._values.errors import InvalidArgumentError

_REAL, _COMPLEX = (torch.float32, torch.float64), (torch.complex64, torch.complex128)


def _input(value: Any, dtypes: tuple[torch.dtype, ...], rank: int, error: type[Exception]) -> torch.Tensor:
    x = convert(value, hint=None if hasattr(value, "dtype") else dtypes[0])
    if x.dtype not in dtypes:
        raise error(f"this transform takes {dtypes[0]} or {dtypes[1]}, but got {x.dtype}")
    if x.ndim < rank:
        raise error(f"this transform needs at least {rank} axes, but got shape {list(x.shape)}")
    return x


def _lengths(fft_length: Any, default: list[int]) -> list[int]:
    lengths = default if fft_length is None else as_ints(fft_length)
    if len(lengths) != len(default) or min(lengths) < 0:
        raise InvalidArgumentError(f"fft_length must hold {len(default)} sizes, but is {lengths}")
    return lengths


def _complex_transform(name: str, kernel: Callable[..., Any], rank: int, doc: str) -> Callable[..., Any]:
    def transform(input: Any, name: str | None = None) -> Any:
        x = _input(input, _COMPLEX, rank, InvalidArgumentError)
        return kernel(x, dim=tuple(range(-rank, 0))) if x.numel() else x

    return op(named(transform, name, __name__, doc))


def _from_real(name: str, rank: int, doc: str) -> Callable[..., Any]:
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
        x = _input(input_tensor, _REAL, rank, ValueError)
        lengths = _lengths(fft_length, list(x.shape[-rank:]))
        if x.numel() and all(lengths):
            return torch.fft.rfftn(x, lengths, tuple(range(-rank, 0)))
        bins = lengths[-1] and lengths[-1] // 2 + 1
        return x.new_zeros((*x.shape[:-rank], *lengths[:-1], bins), dtype=x.dtype.to_complex())

    return op(named(transform, name, __name__, f"{doc} The input is cut or padded to `fft_length`."))


def _to_real(name: str, rank: int, doc: str) -> Callable[..., Any]:
    def transform(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Any:
        x = _input(input_tensor, _COMPLEX, rank, ValueError)
        lengths = _lengths(fft_length, [*x.shape[-rank:-1], max(0, 2 * (x.shape[-1] - 1))])
        if x.numel() and all(lengths):
            return torch.fft.irfftn(x, lengths, tuple(range(-rank, 0)))
        return x.new_zeros((*x.shape[:-rank], *lengths), dtype=x.dtype.to_real())

    return op(named(transform, name, __name__, f"{doc} An odd length must be given in `fft_length`."))


fft = _complex_transform("fft", torch.fft.fftn, 1, "The Fourier transform of complex values along the last axis.")
fft2d = _complex_transform("fft2d", torch.fft.fftn, 2, "`fft` along the last two axes.")
fft3d = _complex_transform("fft3d", torch.fft.fftn, 3, "`fft` along the last three axes.")
ifft = _complex_transform("ifft", torch.fft.ifftn, 1, "The inverse of `fft`.")
ifft2d = _complex_transform("ifft2d", torch.fft.ifftn, 2, "The inverse of `fft2d`.")
ifft3d = _complex_transform("ifft3d", torch.fft.ifftn, 3, "The inverse of `fft3d`.")
rfft = _from_real("rfft", 1, "The first `n // 2 + 1` Fourier coefficients of real values along the last axis.")
rfft2d = _from_real("rfft2d", 2, "`rfft` along the last axis and `fft` along the one before.")
rfft3d = _from_real("rfft3d", 3, "`rfft` along the last axis and `fft` along the two before.")
irfft = _to_real("irfft", 1, "The inverse of `rfft`.")
irfft2d = _to_real("irfft2d", 2, "The inverse of `rfft2d`.")
irfft3d = _to_real("irfft3d", 3, "The inverse of `rfft3d`.")


@op
def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Any:
    """Rolls `axes`, or all axes, so that the zero frequency lies in the middle."""
    return rearrange(convert(x), lambda tensor: torch.fft.fftshift(tensor, None if axes is None else as_ints(axes)))


@op
def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Any:
    """The inverse of `fftshift`."""
    return rearrange(convert(x), lambda tensor: torch.fft.ifftshift(tensor, None if axes is None else as_ints(axes)))


def _cosine_sums(x: torch.Tensor, kind: int) -> torch.Tensor:
    """The unnormalised transform, as the real part of a Fourier transform of twice the length."""
    size = x.shape[-1]
    if kind == 1:
        return torch.fft.rfft(torch.cat([x, x[..., 1:-1].flip(-1)], -1)).real
    if kind == 4:
        return _cosine_sums(torch.nn.functional.pad(x, (0, size)), 2)[..., 1::2]
    twist = 2 * torch.exp(-0.5j * math.pi / size * torch.arange(size, dtype=x.dtype, device=x.device))
    if kind == 2:
        return (torch.fft.rfft(x, 2 * size)[..., :size] * twist).real
    return torch.fft.fft(x * twist, 2 * size)[..., :size].real - x[..., :1]


@op
def dct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Any:
    """The cosine transform of `type` 1 to 4 along the last axis, cut or padded to `n`; scaled as SciPy's."""
    if axis != -1:
        raise NotImplementedError(f"axis must be -1, but is {axis}")
    if type not in (1, 2, 3, 4) or norm not in (None, "ortho") or (type == 1 and norm):
        raise ValueError(f"type must be 1 to 4 and norm None or, above type 1, 'ortho'; got {type} and {norm!r}")
    x = _input(checked(input, FLOATS, ValueError), _REAL, 1, ValueError)
    size = x.shape[-1] if n is None else as_int(n)
    if size < (2 if type == 1 else 1):
        raise ValueError(f"a transform of type {type} cannot have length {size}")
    x = torch.nn.functional.pad(x, (0, size - x.shape[-1]))
    if not x.numel():
        return x
    if norm is None:
        return _cosine_sums(x, type).contiguous()
    first = torch.where(torch.arange(size, device=x.device) == 0, x.new_full((), math.sqrt(2)), 1)
    result = _cosine_sums(x * first if type == 3 else x, type) / math.sqrt(2 * size)
    return result / first if type == 2 else result


@op
def idct(
    input: Any, type: int = 2, n: Any = None, axis: int = -1, norm: str | None = None, name: str | None = None
) -> Any:
    """The inverse of `dct`; unless `norm` is "ortho", up to a factor of about twice the length."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm)
