"""Running sums and products, and differences."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import full, inexact, on
from gpumat._dispatch import Unsupported, answers, implements
from gpumat._elementwise import deliver
from gpumat._joining import along, concatenate
from gpumat._methods import method

__all__ = [
    "cumprod",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "gradient",
    "trapezoid",
]


def accumulate(
    ufunc: _core.ufunc, a: DeviceMatrix, axis: int | None, dtype: Any, out: Any = None
) -> Any:
    """The running result of an associative ufunc along an axis, or over the flattened array."""
    if axis is None or a.ndim == 0:
        a, axis = a.reshape(-1), 0
    axis = normalize_axis_index(axis, a.ndim)
    if dtype is None:
        widens = ufunc in (_core.add, _core.multiply) and a.dtype.kind in "biu"
        dtype = (
            (np.uint64 if a.dtype.kind == "u" else np.int64)
            if widens
            else ufunc.numpy.resolve_dtypes((a.dtype, a.dtype, None))[-1]
        )
        dtype = dtype if out is None else np.promote_types(dtype, out.dtype)
    if not np.can_cast(a.dtype, dtype):
        a = a.astype(dtype)
    if a.ndim > 1 and (order := list(_core._axis_order(a))) != sorted(order):
        result = accumulate(ufunc, a.transpose(order), order.index(axis), dtype)
        return deliver(result.transpose([order.index(i) for i in range(a.ndim)]), out)
    lines = a.reshape(math.prod(a.shape[:axis]), a.shape[axis], math.prod(a.shape[axis + 1 :]))
    return deliver(_core._scan(ufunc, lines, dtype).reshape(a.shape).astype(dtype, copy=False), out)


@method
@implements(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """The running sum along an axis, or of the flattened array."""
    return accumulate(_core.add, asarray(a), axis, dtype, out)


@method
@implements(np.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    """The running product along an axis, or of the flattened array."""
    return accumulate(_core.multiply, asarray(a), axis, dtype, out)


def _cumulative(
    run: Any, initial: int | None, x: Any, axis: int | None, dtype: Any, out: Any
) -> Any:
    if axis is None and np.ndim(x) > 1:
        raise ValueError("an array of more than one dimension needs an axis")
    if initial is None:
        return run(x, axis, dtype, out)
    axis = normalize_axis_index(axis or 0, max(np.ndim(x), 1))
    if out is not None:
        run(x, axis, dtype, out[along(axis, slice(1, None))])
        out[along(axis, 0)] = initial
        return out
    result = run(x, axis, dtype)
    shape = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
    return concatenate([full(shape, initial, result.dtype, device=result.device), result], axis)


@answers(np.cumulative_sum)
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    """The running sum, perhaps starting from zero."""
    return _cumulative(cumsum, 0 if include_initial else None, x, axis, dtype, out)


@answers(np.cumulative_prod)
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    """The running product, perhaps starting from one."""
    return _cumulative(cumprod, 1 if include_initial else None, x, axis, dtype, out)


@answers(np.diff)
def diff(
    a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None
) -> DeviceMatrix:
    """The n-th differences of neighbours along an axis."""
    a = asarray(a)
    if n == 0:
        return a
    if n < 0 or a.ndim == 0:
        raise ValueError(f"cannot take differences of order {n} of shape {a.shape}")
    axis = normalize_axis_index(axis, a.ndim)
    if prepend is not None or append is not None:
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [on(a.device, part) for part in (prepend, a, append) if part is not None]
        a = concatenate(
            [part if part.ndim else _core._broadcast_to(part, edge) for part in parts], axis
        )
    subtract = _core.not_equal if a.dtype == bool else _core.subtract
    for _ in range(n):
        a = subtract(a[along(axis, slice(1, None))], a[along(axis, slice(-1))])
    return a


@implements(np.gradient)
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """Central differences inside, and one-sided ones at the edges, on an even grid."""
    if edge_order != 1 or any(np.ndim(step) for step in varargs):
        raise Unsupported("on an uneven grid or of a higher order")
    f = inexact(f)
    axes = np.lib.array_utils.normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    slopes = []
    for which, step in zip(
        axes,
        varargs * len(axes) if len(varargs) == 1 else varargs or [1.0] * len(axes),
        strict=True,
    ):
        if f.shape[which] < 2:
            raise ValueError("a gradient needs at least two items along each axis")
        slopes.append(_core._empty_like(f, f.dtype, "K", None))
        slope, values = slopes[-1].swapaxes(0, which), f.swapaxes(0, which)
        slope[1:-1] = (values[2:] - values[:-2]) / (2.0 * step)
        slope[:1] = (values[1:2] - values[:1]) / step
        slope[-1:] = (values[-1:] - values[-2:-1]) / step
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> DeviceMatrix:
    """The integral along an axis, by the trapezoidal rule."""
    y = asarray(y)
    axis = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = on(y.device, x)
        dx = diff(x)[(..., *(None,) * (y.ndim - 1 - axis))] if x.ndim == 1 else diff(x, axis=axis)
    return _core.sum(dx * (y[along(axis, slice(1, None))] + y[along(axis, slice(-1))]) / 2.0, axis)
