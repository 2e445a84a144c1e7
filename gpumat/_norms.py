"""Norms of vectors and matrices."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import inexact
from gpumat._dispatch import implements
from gpumat._statistics import squared_size
from gpumat._views import expand_dims, moveaxis


def _vector_norm(x: DeviceMatrix, ord: Any, axis: Any, keepdims: bool) -> DeviceMatrix:
    if isinstance(ord, str):
        raise ValueError(f"invalid norm order {ord!r} for vectors")
    if x.dtype == np.float16:  # whose squares overflow at 256
        return _vector_norm(x.astype(np.float32), ord, axis, keepdims).astype(np.float16)
    if ord is None or ord == 2:
        return _core.sqrt(squared_size(x).sum(axis, keepdims=keepdims))
    if ord == np.inf:
        return abs(x).max(axis, keepdims=keepdims, initial=None if x.size else 0)
    if ord == -np.inf:
        return abs(x).min(axis, keepdims=keepdims)
    if ord == 1:
        return abs(x).sum(axis, keepdims=keepdims)
    if ord == 0:
        return (x != 0).sum(axis, x.real.dtype, keepdims=keepdims)
    return (abs(x) ** float(ord)).sum(axis, keepdims=keepdims) ** (1 / float(ord))


def _matrix_norm(x: DeviceMatrix, ord: Any, axes: tuple[int, ...], keepdims: bool) -> DeviceMatrix:
    if ord in (None, "fro", "f"):
        return _vector_norm(x, 2, axes, keepdims)
    if ord in ("nuc", 2, -2):
        values: Any = np.linalg.svdvals(moveaxis(x, axes, (-2, -1)))
        result = _vector_norm(values, {"nuc": 1, 2: np.inf, -2: -np.inf}[ord], -1, False)
        return expand_dims(result, axes) if keepdims else result
    if ord not in (1, -1, np.inf, -np.inf):
        raise ValueError(f"invalid norm order {ord!r} for matrices")
    sums = abs(x).sum(axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
    return _vector_norm(sums, np.inf if ord > 0 else -np.inf, axes, keepdims)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> DeviceMatrix:
    """The norm of vectors along one axis, or of matrices along two."""
    x = inexact(x)
    if axis is None and ord is None:
        return _vector_norm(x, 2, None, keepdims)
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) not in (1, 2):
        raise ValueError(f"a norm is over one axis or two, not {len(axes)}")
    return (_vector_norm if len(axes) == 1 else _matrix_norm)(x, ord, axes, keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(
    x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2
) -> DeviceMatrix:
    """The norm of the vectors that the given axes form together."""
    return _vector_norm(inexact(x), ord, axis, keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> DeviceMatrix:
    """The norm of each matrix in a stack."""
    return norm(x, ord, (-2, -1), keepdims)
