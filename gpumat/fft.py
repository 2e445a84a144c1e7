"""Fourier transforms, with the names of numpy.fft. On cuda they run on cuFFT."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import Where, arange
from gpumat._dispatch import NeedsCuda, Unsupported, answers, implements, named
from gpumat._elementwise import deliver
from gpumat._joining import roll
from gpumat._views import moveaxis

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]


def _dense(shape: Any, dtype: Any, like: DeviceMatrix) -> DeviceMatrix:
    """A vector has no rows to pad."""
    return _core.empty(math.prod(shape), dtype, device=like.device).reshape(shape)


def _fitted(a: DeviceMatrix, lengths: list[int], dtype: Any, must_copy: bool) -> DeviceMatrix:
    """A dense array whose last axes are cut, or filled with zeros, to these lengths."""
    shape = (*a.shape[: -len(lengths)], *lengths)
    if not must_copy and a.shape == shape and a.dtype == dtype and _core._is_dense(a):
        return a
    result, common = (
        _dense(shape, dtype, a),
        tuple(slice(min(pair)) for pair in zip(a.shape, shape, strict=True)),
    )
    if result[common].shape != shape:
        result.fill(0)
    result[common] = a[common]
    return result


def _pass(
    a: DeviceMatrix, lengths: list[int], axes: Any, is_real: bool, is_inverse: bool
) -> DeviceMatrix:
    """One unscaled transform over at most three axes."""
    last = range(-len(axes), 0)
    is_last = list(axes) == list(range(a.ndim - len(axes), a.ndim))
    a = a if is_last else moveaxis(a, axes, last)
    complex_type = np.result_type(a.dtype if a.dtype.kind in "fc" else float, np.complex64)
    whole = (lengths, np.finfo(complex_type).dtype if is_real else complex_type)
    spectrum = ([*lengths[:-1], lengths[-1] // 2 + 1] if is_real else lengths, complex_type)
    before, after = (spectrum, whole) if is_inverse else (whole, spectrum)

    source = _fitted(a, *before, must_copy=is_real and is_inverse)  # which destroys its input
    if is_real and is_inverse and len(axes) == 1:  # NumPy ignores these parts; cuFFT may not
        source.imag[..., :: lengths[-1] // 2 if lengths[-1] % 2 == 0 else lengths[-1]] = 0
    result = _dense((*a.shape[: -len(axes)], *after[0]), after[1], a)
    if result.size:
        _core._transform(source, result, len(axes), is_inverse)
    return result if is_last else moveaxis(result, last, axes)


def _is_quicker_by_axes(lengths: list[int]) -> bool:
    """cuFFT is slow along the columns of a large plane, and more so with prime factors above 7."""
    size = math.prod(lengths)
    return len(lengths) == 2 and size >= (2**21 if pow(2 * 3 * 5 * 7, 64, size) else 2**23)


def _transform(
    a: Any, s: Any, axes: Any, norm: str | None, is_real: bool, is_inverse: bool
) -> DeviceMatrix:
    a = asarray(a)
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    if is_real and not is_inverse and a.dtype.kind == "c":
        raise TypeError("a real transform cannot take complex input")
    axes = normalize_axis_tuple(
        range(-(a.ndim if s is None else len(s)), 0) if axes is None else axes,
        a.ndim,
        allow_duplicate=True,
    )
    if len(set(axes)) < len(axes) or not axes:
        raise Unsupported("over repeated axes, or none")
    if a.device.kind != "cuda":
        raise NeedsCuda
    lengths = [
        a.shape[axis] if n in (None, -1) else int(n)
        for axis, n in zip(axes, [None] * len(axes) if s is None else s, strict=True)
    ]
    if is_real and is_inverse and (s is None or s[-1] is None):
        lengths[-1] = 2 * (lengths[-1] - 1)
    if min(lengths) < 1:
        raise ValueError(f"invalid numbers of points for a transform: {lengths}")

    order = _core._axis_order(a)
    stays_half = a.dtype == np.float16 and is_real and is_inverse and len(axes) == 1  # as in NumPy
    if not is_real and len(axes) > 1:  # which may then be taken as they lie in memory
        length_of = dict(zip(axes, lengths, strict=True))
        axes = [axis for axis in order if axis in length_of]
        lengths = [length_of[axis] for axis in axes]

    # cuFFT's real inverse over several axes takes the input's symmetry on trust, as NumPy does not.
    is_split = (is_real and is_inverse) or _is_quicker_by_axes(lengths)
    cut = len(axes) - 1 if is_split else max(len(axes) - 3, 0)
    passes = [
        (lengths[i : min(i + 3, cut)], axes[i : min(i + 3, cut)], False) for i in range(0, cut, 3)
    ]
    passes.append((lengths[cut:], axes[cut:], is_real))
    for own_lengths, own_axes, is_own_real in passes[:: -1 if is_real and not is_inverse else 1]:
        a = _pass(a, own_lengths, own_axes, is_own_real, is_inverse)
    if norm == "ortho":
        a = a * math.prod(lengths) ** -0.5
    elif is_inverse != (norm == "forward"):
        a = a * (1 / math.prod(lengths))
    return _core._in_order(a.astype(np.float16) if stays_half else a, order)


def _public(function: Any, name: str, doc: str) -> Any:
    return implements(getattr(np.fft, name))(named(function, name, doc))


def _family(name: str, is_real: bool, is_inverse: bool) -> tuple[Any, Any, Any]:
    def one(
        a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Any:
        if n is not None and n < 1:
            raise ValueError(f"invalid number of points for a transform: {n}")
        return deliver(_transform(a, [n], [axis], norm, is_real, is_inverse), out, "same_kind")

    def two(
        a: Any, s: Any = None, axes: Any = (-2, -1), norm: str | None = None, out: Any = None
    ) -> Any:
        return deliver(_transform(a, s, axes, norm, is_real, is_inverse), out, "same_kind")

    def many(
        a: Any, s: Any = None, axes: Any = None, norm: str | None = None, out: Any = None
    ) -> Any:
        return deliver(_transform(a, s, axes, norm, is_real, is_inverse), out, "same_kind")

    doc = f"The {'inverse ' * is_inverse}discrete Fourier transform{' of real data' * is_real}"
    return (
        _public(one, name, f"{doc}, along one axis."),
        _public(two, f"{name}2", f"{doc}, along two axes."),
        _public(many, f"{name}n", f"{doc}, along any axes."),
    )


fft, fft2, fftn = _family("fft", False, False)
ifft, ifft2, ifftn = _family("ifft", False, True)
rfft, rfft2, rfftn = _family("rfft", True, False)
irfft, irfft2, irfftn = _family("irfft", True, True)

_OPPOSITE: dict[Any, str] = {None: "forward", "backward": "forward", "forward": "backward"}


@answers(np.fft.hfft)
def hfft(
    a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
) -> Any:
    """The transform of data with Hermitian symmetry, whose spectrum is real."""
    return irfft(asarray(a).conj(), n, axis, _OPPOSITE.get(norm, norm), out)


@answers(np.fft.ihfft)
def ihfft(
    a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
) -> Any:
    """The inverse of hfft."""
    return _core.conjugate(rfft(a, n, axis, _OPPOSITE.get(norm, norm)), out=out)


def fftfreq(n: int, d: float = 1.0, *, dtype: Any = None, device: Where = None) -> DeviceMatrix:
    """The frequencies of fft's results, for samples d apart."""
    steps = (arange(n, device=device) + n // 2) % n - n // 2
    return (steps * (1 / (n * d))).astype(dtype or float, copy=False)


def rfftfreq(n: int, d: float = 1.0, *, dtype: Any = None, device: Where = None) -> DeviceMatrix:
    """The frequencies of rfft's results."""
    return (arange(n // 2 + 1, device=device) * (1 / (n * d))).astype(dtype or float, copy=False)


def _shift(x: Any, axes: Any, sign: int) -> DeviceMatrix:
    x = asarray(x)
    axes = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim)
    return roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes) if axes else x.copy()


@answers(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> DeviceMatrix:
    """The spectrum with the zero frequency moved to the middle."""
    return _shift(x, axes, 1)


@answers(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> DeviceMatrix:
    """The inverse of fftshift."""
    return _shift(x, axes, -1)
