"""Medians and quantiles, from a sort."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import Unsupported, implements
from gpumat._elementwise import deliver
from gpumat._sorting import sort

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

_ROUNDINGS = {"lower": _core.floor, "higher": _core.ceil, "nearest": _core.rint}


def _sorted_lines(a: DeviceMatrix, axis: Any, keepdims: bool) -> tuple[DeviceMatrix, list[int]]:
    """The items behind each result as a sorted row, and the shape of the results."""
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [i for i in range(a.ndim) if i not in axes]
    shape = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i in kept]
    if a.size == 0:
        raise Unsupported("of no items")
    return sort(a.transpose(*kept, *axes).reshape(math.prod(shape), -1)), shape


def _at(lines: DeviceMatrix, places: Any) -> DeviceMatrix:
    """`places` has a row for each quantile, and one column or one for each line."""
    if isinstance(places, np.ndarray) and places.size == 1:
        return lines[None, :, int(places.item())]
    return _core._gather(lines.T, (on(lines.device, places, np.intp),), False)


def _last_place(lines: DeviceMatrix, skips_nan: bool) -> Any:
    if skips_nan and lines.dtype.kind in "fc":
        return _core.maximum((lines == lines).sum(1) - 1, 0)
    return np.array([lines.shape[1] - 1])


def _finish(
    result: DeviceMatrix, lines: DeviceMatrix, skips_nan: bool, shape: Any, out: Any
) -> Any:
    if lines.dtype.kind in "fc" and not skips_nan:  # a NaN sorts last
        result = _core._where(_core.isnan(lines[:, -1]), np.nan, result)
    return deliver(result.reshape(shape) if shape else result[0, 0], out)


def _median(a: Any, axis: Any, out: Any, keepdims: bool, skips_nan: bool) -> Any:
    lines, shape = _sorted_lines(asarray(a), axis, keepdims)
    last = _last_place(lines, skips_nan)[None]
    dtype = lines.dtype if lines.dtype.kind in "fc" else np.dtype(float)
    low, high = (
        _at(lines, place).astype(np.result_type(dtype, np.float32), copy=False)
        for place in (last // 2, (last + 1) // 2)
    )
    middle = _core._where(low == high, low, (low + high) / 2)
    return _finish(middle.astype(dtype, copy=False), lines, skips_nan, shape, out)


@functools.cache
def _result_dtype(items: Any, fractions: Any) -> Any:
    """NumPy's choice. A Python number has no dtype."""
    return np.quantile(
        np.zeros(1, items), 0.5 if fractions is None else np.zeros(1, fractions)
    ).dtype


def _quantile(
    a: Any,
    q: Any,
    scale: int,
    axis: Any,
    out: Any,
    method: str,
    keepdims: bool,
    weights: Any,
    skips_nan: bool,
) -> Any:
    a, fractions = asarray(a), np.asarray(q, float) / scale
    if (
        weights is not None
        or method not in ("linear", "midpoint", *_ROUNDINGS)
        or a.dtype.kind in "bc"
    ):
        raise Unsupported(f"by method {method!r}, with weights, or of {a.dtype}")
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise ValueError(f"q must be in the range [0, {scale}]")
    lines, shape = _sorted_lines(a, axis, keepdims)
    places = fractions.reshape(-1, 1) * _last_place(lines, skips_nan)
    if method == "linear" and scale == 1 and np.asarray(q).dtype.kind in "iub":
        method = "lower"  # NumPy takes the item as it is, in its own type
    if method in _ROUNDINGS:
        result = _at(lines, _ROUNDINGS[method].numpy(places))
    else:
        dtype = _result_dtype(a.dtype, None if type(q) in (int, float) else np.asarray(q).dtype)
        low, high = (_at(lines, rounding(places)) for rounding in (np.floor, np.ceil))
        share = on(a.device, places % 1 if method == "linear" else (places % 1 > 0) / 2, dtype)
        gap = high.astype(dtype, copy=False) - low
        result = _core._where(share < 0.5, low + gap * share, high - gap * (1 - share))
    return _finish(result, lines, skips_nan, [*fractions.shape, *shape], out)


@implements(np.median)
def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """The middle item, or the mean of the two."""
    return _median(a, axis, out, keepdims, False)


@implements(np.nanmedian)
def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    """The median of the items that are not NaN."""
    return _median(a, axis, out, keepdims, True)


def _quantile_function(reference: Any, scale: int, skips_nan: bool) -> Any:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
    ) -> Any:
        return _quantile(a, q, scale, axis, out, method, keepdims, weights, skips_nan)

    function.__name__ = function.__qualname__ = reference.__name__
    function.__doc__ = (
        f"The value below which q / {scale} of the items{', NaNs aside,' * skips_nan} lie."
    )
    return implements(reference)(function)


quantile = _quantile_function(np.quantile, 1, False)
percentile = _quantile_function(np.percentile, 100, False)
nanquantile = _quantile_function(np.nanquantile, 1, True)
nanpercentile = _quantile_function(np.nanpercentile, 100, True)
