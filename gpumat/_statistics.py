"""Reductions that are composed from the core's."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import full, on
from gpumat._dispatch import Unsupported, answers, device_of, implements
from gpumat._elementwise import deliver
from gpumat._methods import method

__all__ = ["amax", "amin", "average", "corrcoef", "cov", "minmax", "ptp", "std", "var"]

amax = answers(np.amax)(_core.max)
amin = answers(np.amin)(_core.min)
_EXTREMES = {"max": _core.maximum, "min": _core.minimum, "nanmax": _core.fmax, "nanmin": _core.fmin}
_FOLDS = {"sum": _core.add, "prod": _core.multiply, **_EXTREMES}


def extremes(a: DeviceMatrix) -> Any:
    """The smallest and the largest item, on the host, for one wait."""
    pair = _core.empty(2, a.dtype, device=a.device)
    pair[0], pair[1] = a.min(), a.max()
    return pair.to_numpy()


def count_along(a: DeviceMatrix, axis: Any, where: Any = True, keepdims: bool = False) -> Any:
    """How many items go into each result of a reduction."""
    if where is not True:
        return _core._broadcast_to(on(a.device, where), a.shape).sum(axis, keepdims=keepdims)
    if axis is None:
        return a.size
    return math.prod(a.shape[i] for i in normalize_axis_tuple(axis, a.ndim))


def _share(total: DeviceMatrix, count: Any) -> DeviceMatrix:
    """total / count, where a count on the device does not widen an inexact total."""
    if type(count) is DeviceMatrix and total.dtype.kind in "fc":
        count = count.astype(np.promote_types(total.real.dtype, np.float32))
    return total / count


def _reduce_with_options(
    name: str, a: DeviceMatrix, axis: Any, dtype: Any, keepdims: bool, initial: Any, where: Any
) -> DeviceMatrix:
    """The core's reductions with initial=, where=, or a mean in an integer type."""
    if name == "mean":
        if dtype is None:
            dtype = a.dtype if a.dtype.kind in "fc" else np.float64
        total = a.sum(
            axis, np.float32 if dtype == np.float16 else dtype, None, keepdims, None, where
        )
        return _share(total, count_along(a, axis, where, keepdims)).astype(dtype)

    is_extreme = name in _EXTREMES
    if where is not True:
        if is_extreme and initial is None:
            raise ValueError(f"{name} has no identity, so where= needs initial= too")
        mask = _core._broadcast_to(
            on(a.device, where).astype(bool, casting="safe", copy=False), a.shape
        )
        filler = initial if is_extreme else name in ("prod", "all")
        a = _core._where(mask, a, full((), filler, a.dtype, device=a.device))
    if is_extreme and a.size == 0:
        return full(a.any(axis, keepdims=keepdims).shape, initial, a.dtype, device=a.device)

    options = {} if dtype is None else {"dtype": dtype}
    result: DeviceMatrix = getattr(_core, name)(a, axis, keepdims=keepdims, **options)
    if initial is None:
        return result
    return _FOLDS[name](result, full((), initial, result.dtype, device=a.device))


_core._hooks["reduce_with_options"] = _reduce_with_options


def squared_size(a: DeviceMatrix) -> DeviceMatrix:
    """|a|**2, in a real type."""
    return _core.square(a.real) + _core.square(a.imag) if a.dtype.kind == "c" else _core.square(a)


def _variance(
    a: Any,
    axis: Any,
    dtype: Any,
    ddof: float,
    keepdims: bool,
    where: Any,
    mean: Any,
    correction: Any,
) -> tuple[DeviceMatrix, Any]:
    """The variance in the type that it was computed in, and the type that it should end in."""
    if correction is not None:
        if ddof != 0:
            raise ValueError("ddof and correction cannot both be given")
        ddof = correction
    a = asarray(a)
    if dtype is not None and (a.dtype.kind == "c" or np.dtype(dtype).kind != "f"):
        raise Unsupported(f"of {a.dtype} in {np.dtype(dtype)}")
    dtype = np.dtype(dtype if dtype is not None else a.dtype if a.dtype.kind in "fc" else float)
    working = np.result_type(dtype, np.float32, 1j if a.dtype.kind == "c" else 1)
    if mean is None:
        mean = a.mean(axis, working, None, True, where=where)
    count = count_along(a, axis, where, keepdims)
    if where is True and ddof == 0:
        result = squared_size(a - mean).mean(axis, keepdims=keepdims)
    else:
        total = squared_size(a - mean).sum(axis, keepdims=keepdims, where=where)
        result = _share(
            total, max(count - float(ddof), 0) if where is True else _core.maximum(count - ddof, 0)
        )
    return result, np.empty(0, dtype).real.dtype


@method
@implements(np.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Any:
    """The variance, in two passes: the mean, and then the squared distances from it."""
    result, dtype = _variance(a, axis, dtype, ddof, keepdims, where, mean, correction)
    return deliver(result.astype(dtype, copy=False) if out is None else result, out)


@method
@implements(np.std)
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> Any:
    """The standard deviation."""
    result, dtype = _variance(a, axis, dtype, ddof, keepdims, where, mean, correction)
    result = _core.sqrt(result)
    return deliver(result.astype(dtype, copy=False) if out is None else result, out)


@answers(np.ptp)
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """The largest item less the smallest."""
    a = asarray(a)
    return _core.subtract(a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims), out=out)


@answers(getattr(np, "minmax", None))
def minmax(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> tuple[Any, Any]:
    """The smallest and the largest item. `out` is a pair, and `initial` may be one."""
    a = on(device_of(a, out), a)
    starts = initial if isinstance(initial, tuple) else (initial, initial)
    low, high = (
        reduce(axis, part, keepdims, where=where, **({} if start is None else {"initial": start}))
        for reduce, part, start in zip((a.min, a.max), out or (None, None), starts, strict=True)
    )
    return low, high


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The mean, perhaps weighted, and perhaps the sum of the weights too."""
    a = on(device_of(a, weights), a)
    if weights is None:
        result = a.mean(axis, keepdims=keepdims)
        total: Any = count_along(a, axis)
    else:
        weights = on(a.device, weights)
        weights = on(
            a.device,
            weights,
            np.result_type(a.dtype, weights.dtype, *("f8",) * (a.dtype.kind in "biu")),
        )
        if weights.shape != a.shape:
            if axis is None:
                raise TypeError("an axis must be given when the shapes of a and weights differ")
            axes = normalize_axis_tuple(axis, a.ndim)
            if weights.shape != tuple(a.shape[i] for i in axes):
                raise ValueError(
                    f"weights of shape {weights.shape} do not suit axis {axis} of {a.shape}"
                )
            weights = weights.transpose(np.argsort(axes).tolist()).reshape(
                [n if i in axes else 1 for i, n in enumerate(a.shape)]
            )
        total = weights.sum(axis, keepdims=keepdims)
        if not total.all():
            raise ZeroDivisionError("the weights sum to zero, and cannot be normalized")
        result = (a * weights).sum(axis, keepdims=keepdims) / total
    return (
        (result, full(result.shape, total, result.dtype, device=a.device)[()])
        if returned
        else result
    )


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> DeviceMatrix:
    """The covariance of variables that lie in rows, or in columns."""
    device = device_of(m, y)
    given = [on(device, part) for part in (m, y) if part is not None]
    if fweights is not None or aweights is not None:
        raise Unsupported("with weights")
    if any(part.ndim > 2 for part in given):
        raise ValueError("cov takes at most two dimensions")
    dtype = np.result_type(*(part.dtype for part in given), np.float64) if dtype is None else dtype
    rows = [part.reshape(1, -1) if part.ndim < 2 else part if rowvar else part.T for part in given]
    x = on(device, rows[0] if y is None else np.concatenate(rows), dtype)
    x = x - x.mean(1, keepdims=True)
    count = max(x.shape[1] - (not bias if ddof is None else int(ddof)), 0)
    return (x @ x.T.conj() / count).squeeze()


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> DeviceMatrix:
    """Pearson's correlation coefficients."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    spread = _core.sqrt(covariance.diagonal().real)
    result = covariance / spread[:, None] / spread
    return result if result.dtype.kind == "c" else result.clip(-1, 1)
