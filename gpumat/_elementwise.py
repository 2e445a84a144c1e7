"""Elementwise functions that are composed from the core's ufuncs, and fuse as those do."""

import operator
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._dispatch import answers, implements
from gpumat._methods import method

__all__ = [
    "abs",
    "angle",
    "around",
    "astype",
    "bitwise_not",
    "clip",
    "conj",
    "divmod",
    "frexp",
    "imag",
    "iscomplex",
    "isreal",
    "mod",
    "modf",
    "real",
    "real_if_close",
    "round",
    "sinc",
    "true_divide",
]

Pair = tuple[Any, Any]

abs = _core.absolute
bitwise_not = _core.invert
conj = _core.conjugate
mod = _core.remainder
true_divide = _core.divide


def deliver(result: DeviceMatrix, out: Any, casting: str = "unsafe") -> Any:
    """The result, or if there is an `out`, that with the result written to it.

    NumPy's reductions and selections cast to any type, and what it builds on ufuncs does not.
    """
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
    # Taking the larger of equals is a copy that follows the ufuncs' rules for out=.
    return _core.maximum(result, result, out=out, casting=casting)


@implements(np.clip)
def _clip(a: DeviceMatrix, low: Any, high: Any, out: Any, **options: Any) -> Any:
    if a.dtype.kind in "iu":  # a Python int beyond the type's range limits nothing
        low = None if type(low) is int and low <= np.iinfo(a.dtype).min else low
        high = None if type(high) is int and high >= np.iinfo(a.dtype).max else high
    if high is None:
        return _core.maximum(a, a if low is None else low, out=out, **options)
    return _core.minimum(a if low is None else _core.maximum(a, low), high, out=out, **options)


@method
@answers(np.clip)
def clip(
    a: Any,
    min: Any = None,
    max: Any = None,
    out: Any = None,
    *,
    a_min: Any = None,
    a_max: Any = None,
    **options: Any,
) -> Any:
    """Items limited to [min, max]. Either bound may be None."""
    low, high = a_min if min is None else min, a_max if max is None else max
    return _clip(asarray(a), low, high, out, **options)


@method
@implements(np.round)
def round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    """Items rounded to a number of decimals, with halves going to the even neighbour."""
    a, decimals = asarray(a), operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return _core.positive(a, out=out)
    if decimals == 0:
        return _core.rint(a, out=out)
    if a.dtype.kind == "c":
        result = a.copy("K")[...]
        result.real, result.imag = round(a.real, decimals), round(a.imag, decimals)
        return deliver(result[()], out, "same_kind")
    scale = 10.0 ** max(decimals, -decimals)
    result = _core.rint(a * scale) / scale if decimals > 0 else _core.rint(a / scale) * scale
    return deliver(result.astype(a.dtype, copy=False), out, "same_kind")


around = answers(np.around)(round)


def _both(first: Any, second: Any, inputs: Any, out: Any, options: Any) -> Pair:
    if not (out or options):
        return _core._twins(first(*inputs), second(*inputs))
    out = options.pop("out", None) or (*out, None, None)
    # The second is taken before the first is written, since a destination may be an input.
    later = second(*inputs, **{name: options[name] for name in options if name != "where"})
    sooner = first(*inputs, out=out[0], **options)
    if out[1] is None:
        return sooner, later
    return sooner, _core.maximum(later, later, out=out[1], where=options.get("where", True))


def divmod(x1: Any, x2: Any, /, *out: Any, **options: Any) -> Pair:
    """The floored quotient and the remainder."""
    return _both(_core.floor_divide, _core.remainder, (x1, x2), out, options)


def modf(x: Any, /, *out: Any, **options: Any) -> Pair:
    """The fractional and the whole part of each item, both with its sign."""
    x = asarray(x)
    x = x if x.dtype.kind == "f" else x.astype(np.promote_types(x.dtype, np.float16))
    return _both(_core._fraction, _core.trunc, (x,), out, options)


def frexp(x: Any, /, *out: Any, **options: Any) -> Pair:
    """Mantissas in [0.5, 1) and exponents, such that x = mantissa * 2**exponent."""
    return _both(_core._mantissa, _core._exponent, (x,), out, options)


_core._ufuncs.update({np.divmod: divmod, np.modf: modf, np.frexp: frexp})


@answers(np.real)
def real(val: Any) -> DeviceMatrix:
    """A view of the real parts."""
    return asarray(val).real


@answers(np.real_if_close)
def real_if_close(a: Any, tol: float = 100) -> DeviceMatrix:
    """A view of the real parts if all imaginary ones are below `tol`, in epsilons if above 1."""
    a = asarray(a)
    if _core.isrealobj(a):
        return a
    limit = tol * np.finfo(a.dtype).eps if tol > 1 else tol
    return a.real if (abs(a.imag) < limit).all() else a


@answers(np.imag)
def imag(val: Any) -> DeviceMatrix:
    """A view of the imaginary parts."""
    return asarray(val).imag


@answers(np.astype)
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> DeviceMatrix:
    """A copy of another type."""
    if device is None:
        return asarray(x).astype(dtype, copy=copy)
    return asarray(x, dtype, device=device, copy=copy or None)


@answers(np.angle)
def angle(z: Any, deg: bool = False) -> DeviceMatrix:
    """The argument of each complex number."""
    z = asarray(z)
    if z.dtype.kind == "f":
        radians = _core._where(z != z, z, _core.signbit(z) * z.dtype.type(np.pi))
    else:
        radians = _core.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return _core.degrees(radians) if deg else radians


@answers(np.sinc)
def sinc(x: Any) -> DeviceMatrix:
    """sin(pi * x) / (pi * x), and 1 at zero."""
    x = asarray(x) * np.pi
    return _core._where(x == 0, 1, _core.sin(x) / x)


def _compare_imaginary(compare: _core.ufunc, x: DeviceMatrix) -> DeviceMatrix:
    if x.dtype.kind == "c":
        return compare(x.imag, 0)
    result = _core._empty_like(x, bool, "A", None)
    result.fill(compare is _core.equal)
    return result if result.ndim else result[()]


@answers(np.isreal)
def isreal(x: Any) -> DeviceMatrix:
    """Whether each item's imaginary part is zero."""
    return _compare_imaginary(_core.equal, asarray(x))


@answers(np.iscomplex)
def iscomplex(x: Any) -> DeviceMatrix:
    """Whether each item's imaginary part is not zero."""
    return _compare_imaginary(_core.not_equal, asarray(x))
