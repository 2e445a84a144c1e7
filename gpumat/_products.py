"""dot and its relatives, on matmul or on a fused multiply and sum."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import on
from gpumat._dispatch import Unsupported, answers, device_of, implements
from gpumat._elementwise import deliver
from gpumat._joining import stack
from gpumat._methods import method
from gpumat._views import expand_dims, moveaxis, sliding_window_view

__all__ = [
    "convolve",
    "correlate",
    "cross",
    "dot",
    "inner",
    "kron",
    "matvec",
    "outer",
    "tensordot",
    "vdot",
    "vecdot",
    "vecmat",
]


def _pair(a: Any, b: Any) -> tuple[DeviceMatrix, DeviceMatrix]:
    if type(a) is type(b) is DeviceMatrix:
        return a, b
    device = device_of(a, b)
    return on(device, a), on(device, b)


@answers(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> DeviceMatrix:
    """The sum of products over pairs of axes."""
    a, b = _pair(a, b)
    pairs: Any = axes if np.iterable(axes) else (range(-operator.index(axes), 0), range(axes))
    in_a, in_b = normalize_axis_tuple(pairs[0], a.ndim), normalize_axis_tuple(pairs[1], b.ndim)
    summed = [a.shape[axis] for axis in in_a]
    if summed != [b.shape[axis] for axis in in_b]:
        raise ValueError(f"shapes {a.shape} and {b.shape} differ along the axes {axes}")
    a = a.transpose([*(i for i in range(a.ndim) if i not in in_a), *in_a])
    b = b.transpose([*in_b, *(i for i in range(b.ndim) if i not in in_b)])
    front, back, depth = a.shape[: a.ndim - len(summed)], b.shape[len(summed) :], math.prod(summed)
    return (a.reshape(math.prod(front), depth) @ b.reshape(depth, math.prod(back))).reshape(
        front + back
    )


@method
@answers(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    """The sum of products over a's last axis and b's last but one."""
    a, b = _pair(a, b)
    if a.ndim == 0 or b.ndim == 0:
        product = _core.multiply(a, b, out=out)
        return _core._in_order(product) if out is None else out
    return (
        _core.matmul(a, b, out)
        if b.ndim <= 2
        else deliver(tensordot(a, b, (-1, -2)), out, "same_kind")
    )


@answers(np.vdot)
def vdot(a: Any, b: Any, /) -> DeviceMatrix:
    """The dot product of the flattened arrays, with the first conjugated."""
    a, b = _pair(a, b)
    return a.conj().reshape(-1) @ b.reshape(-1)


@answers(np.inner)
def inner(a: Any, b: Any, /) -> DeviceMatrix:
    """The sum of products over both last axes."""
    a, b = _pair(a, b)
    return dot(a, b if a.ndim == 0 or b.ndim < 2 else b.mT)


@answers(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    """The product of each item of one flattened array with each of another."""
    a, b = _pair(a, b)
    return _core.multiply(a.reshape(-1, 1), b.reshape(-1), out=out)


def _gufunc_result(result: DeviceMatrix, out: Any) -> Any:
    return deliver(result, out[0] if isinstance(out, tuple) else out, "same_kind")


@answers(np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: int = -1, keepdims: bool = False) -> Any:
    """The dot products of vectors along an axis, with the first conjugated."""
    a, b = (moveaxis(x, axis, -1) for x in _pair(x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vectors of lengths {a.shape[-1]} and {b.shape[-1]} have no dot product")
    result = (a.conj() * b).sum(-1, np.promote_types(a.dtype, b.dtype))
    return _gufunc_result(expand_dims(result, axis) if keepdims else result, out)


def matvec(x1: Any, x2: Any, /, out: Any = None) -> Any:
    """Each matrix of a stack times its vector."""
    a, b = _pair(x1, x2)
    return _gufunc_result((a @ b[..., None])[..., 0], out)


def vecmat(x1: Any, x2: Any, /, out: Any = None) -> Any:
    """Each conjugated vector of a stack times its matrix."""
    a, b = _pair(x1, x2)
    return _gufunc_result((a.conj()[..., None, :] @ b)[..., 0, :], out)


_core._ufuncs.update({np.vecdot: vecdot, np.matvec: matvec, np.vecmat: vecmat})


@answers(np.kron)
def kron(a: Any, b: Any) -> DeviceMatrix:
    """The Kronecker product."""
    a, b = _pair(a, b)
    ndim = max(a.ndim, b.ndim)
    a, b = (x[(*(None,) * (ndim - x.ndim), ...)] for x in (a, b))
    result = _core.empty(
        [m * n for m, n in zip(a.shape, b.shape, strict=True)],
        np.promote_types(a.dtype, b.dtype),
        device=a.device,
    )
    blocks = result.reshape([n for pair in zip(a.shape, b.shape, strict=True) for n in pair])
    _core.multiply(a[(slice(None), None) * ndim], b[(None, slice(None)) * ndim], out=blocks)
    return result


@implements(np.cross)
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> DeviceMatrix:
    """The cross products of vectors of three items."""
    a, b = _pair(a, b)
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise Unsupported("of vectors that do not have three items")
    parts = [a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return stack(parts, normalize_axis_index(axisc, parts[0].ndim + 1))


def _slide(long: DeviceMatrix, short: DeviceMatrix, mode: str) -> DeviceMatrix:
    """The dot product of `short` with each window of `long`."""
    m = len(short)
    margins = {"full": (m - 1, m - 1), "same": (m // 2, (m - 1) // 2), "valid": (0, 0)}
    if long.ndim != 1 or short.ndim != 1 or m == 0 or mode not in margins:
        raise ValueError(f"cannot slide shape {short.shape} along {long.shape} in mode {mode!r}")
    dtype = np.promote_types(long.dtype, short.dtype)
    if mode == "valid":
        return (sliding_window_view(long, m) * short).sum(-1, dtype)
    # A zero in the margin times an infinity must count for nothing. Only those zeros are negative.
    padded = _core.empty(len(long) + sum(margins[mode]), dtype, device=long.device)
    padded.fill(-0.0)
    padded[margins[mode][0] :][: len(long)] = long + dtype.type(0)
    windows = sliding_window_view(padded, m)
    if short.dtype.kind not in "fc":
        return (windows * short).sum(-1, dtype)
    parts = windows.real
    return _core._where(_core.signbit(parts) & (parts == 0), 0, windows * short).sum(-1, dtype)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> DeviceMatrix:
    """The convolution of two vectors."""
    short, long = sorted((x if x.ndim else x[None] for x in _pair(v, a)), key=len)
    return _slide(long, short[::-1], mode)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> DeviceMatrix:
    """The cross-correlation of two vectors."""
    a, v = _pair(a, v)
    if len(a) >= len(v):
        return _slide(a, v.conj(), mode)
    return _slide(v.conj(), a, mode)[::-1].copy()
