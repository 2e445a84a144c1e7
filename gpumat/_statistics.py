"""Reductions that are composed from the core's."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import asarray, full, on
from gpumat._dispatch import answers, implements
from gpumat._elementwise import deliver
from gpumat._methods import method

__all__ = ["amax", "amin", "std", "var"]

amax = answers(np.amax)(_core.max)
amin = answers(np.amin)(_core.min)


def count_along(a: DeviceMatrix, axis: Any, where: Any = True, keepdims: bool = False) -> Any:
    """How many items go into each result of a reduction."""
    if where is not True:
        return _core._broadcast_to(on(a.device, where), a.shape).sum(axis, keepdims=keepdims)
    if axis is None:
        return a.size
    return math.prod(a.shape[i] for i in normalize_axis_tuple(axis, a.ndim))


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
        return _core.divide(total, count_along(a, axis, where, keepdims)).astype(dtype)

    is_extreme = name in ("max", "min")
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
    result: DeviceMatrix = getattr(a, name)(axis, keepdims=keepdims, **options)
    if initial is None:
        return result
    fold = {"sum": _core.add, "prod": _core.multiply, "max": _core.maximum, "min": _core.minimum}
    return fold[name](result, full((), initial, result.dtype, device=a.device))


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
    dtype = np.dtype(dtype if dtype is not None else a.dtype if a.dtype.kind in "fc" else float)
    working = np.result_type(dtype, np.float32, 1j if a.dtype.kind == "c" else 1)
    if mean is None:
        mean = a.mean(axis, working, None, True, where=where)
    count = count_along(a, axis, where, keepdims)
    if where is True and ddof == 0:
        result = squared_size(a - mean).mean(axis, keepdims=keepdims)
    else:
        total = squared_size(a - mean).sum(axis, keepdims=keepdims, where=where)
        result = total / (max(count - ddof, 0) if where is True else _core.maximum(count - ddof, 0))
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
    return deliver(result.astype(dtype, copy=False), out)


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
    return deliver(_core.sqrt(result).astype(dtype, copy=False), out)
