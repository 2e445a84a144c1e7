"""Diagonals and triangles."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import Where, on
from gpumat._dispatch import Unsupported, answers, implements
from gpumat._joining import along
from gpumat._methods import method

__all__ = ["diag", "diagflat", "diagonal", "fill_diagonal", "trace", "tri", "tril", "triu"]


def diagonal_view(
    a: DeviceMatrix, offset: int = 0, axes: Any = (-2, -1), writable: bool = True
) -> DeviceMatrix:
    if a.ndim < 2:
        raise ValueError(f"a diagonal needs at least two dimensions, not shape {a.shape}")
    first, second = normalize_axis_tuple(axes, a.ndim)
    corner = a[along(second if offset >= 0 else first, slice(abs(operator.index(offset)), None))]
    others = [axis for axis in range(a.ndim) if axis not in (first, second)]
    shape = [*(a.shape[axis] for axis in others), min(corner.shape[first], corner.shape[second])]
    return _core._remap(
        corner, shape, [*(1 << axis for axis in others), 1 << first | 1 << second], writable
    )


@method
@answers(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> DeviceMatrix:
    """A read-only view of a diagonal, as the last axis."""
    return diagonal_view(asarray(a), offset, (axis1, axis2), False)


@method
@answers(np.trace)
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> DeviceMatrix:
    """The sum along a diagonal."""
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype, out)


@answers(np.diag)
def diag(v: Any, k: int = 0) -> DeviceMatrix:
    """A matrix's diagonal, or a matrix with this vector on a diagonal."""
    v, k = asarray(v), operator.index(k)
    if v.ndim == 2:
        return diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, not shape {v.shape}")
    result = _core.zeros((len(v) + abs(k),) * 2, v.dtype, device=v.device)
    diagonal_view(result, k)[...] = v
    return result


@answers(np.diagflat)
def diagflat(v: Any, k: int = 0) -> DeviceMatrix:
    """A matrix with the flattened array on a diagonal."""
    return diag(asarray(v).reshape(-1), k)


@implements(np.fill_diagonal)
def fill_diagonal(a: DeviceMatrix, val: Any, wrap: bool = False) -> None:
    """Write a value, or repeat a sequence, along the main diagonal."""
    if wrap or type(a) is not DeviceMatrix:
        raise Unsupported("with wrap=True or for a NumPy destination")
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"shape {a.shape} has no main diagonal")
    target = _core._remap(a, (min(a.shape),), (2**a.ndim - 1,), True)
    if np.ndim(val):
        val = on(a.device, val).take(_core._positions(len(target), a.device), mode="wrap")
    target[...] = val


def _lower(rows: int, columns: int, k: int, device: Where) -> DeviceMatrix:
    rows, columns = max(operator.index(rows), 0), max(operator.index(columns), 0)
    k = max(-rows, min(math.floor(k), columns))
    places = _core._positions(max(rows, columns), device)
    return places[:rows, None] - places[:columns] >= -k


@answers(np.tri)
def tri(
    N: int, M: int | None = None, k: int = 0, dtype: Any = float, *, device: Where = None
) -> DeviceMatrix:
    """Ones on and below the k-th diagonal, and zeros above."""
    return _lower(N, N if M is None else M, k, device).astype(dtype, copy=False)


@answers(np.tril)
def tril(m: Any, k: int = 0) -> DeviceMatrix:
    """A copy with zeros above the k-th diagonal."""
    m = asarray(m)
    return _core._where(_lower(m.shape[-2:][0], m.shape[-1], k, m.device), m, False)


@answers(np.triu)
def triu(m: Any, k: int = 0) -> DeviceMatrix:
    """A copy with zeros below the k-th diagonal."""
    m = asarray(m)
    return _core._where(_lower(m.shape[-2:][0], m.shape[-1], math.floor(k) - 1, m.device), False, m)
