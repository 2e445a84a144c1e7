"""Medians and quantiles, from a sort of the items that they can lie among."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import Unsupported, implements, named
from gpumat._elementwise import deliver
from gpumat._indexing import compact
from gpumat._sorting import sorted_lines

__all__ = ["median", "nanmedian", "nanpercentile", "nanquantile", "percentile", "quantile"]

_ROUNDINGS = {"lower": _core.floor, "higher": _core.ceil, "nearest": _core.rint}
# A sort passes over the items once for each of their bytes. Past this traffic, sifting them pays.
_SIFTED_BYTES = 9e7
_SAMPLES, _MARGIN = 2**14, 320  # five standard deviations of a rank among the samples


class _Lines(NamedTuple):
    """The items behind each result as a sorted row, less the `skipped` lowest ones."""

    items: DeviceMatrix
    last: Any  # the place of each whole row's last number
    skipped: int
    shape: list[int]  # of the results

    def at(self, places: Any) -> DeviceMatrix:
        """`places` has a row for each quantile, and one column or one for each line."""
        if isinstance(places, np.ndarray) and places.size == 1:
            return self.items[None, :, int(places.item()) - self.skipped]
        places = places - self.skipped if self.skipped else places
        return _core._gather(self.items.T, (on(self.items.device, places, np.intp),), False)


def _sift(line: DeviceMatrix, least: float, most: float) -> tuple[DeviceMatrix, int]:
    """The items that a sample puts near those fractions, and any NaNs; and how many are lower."""
    n, low, high = len(line), int(least * _SAMPLES) - _MARGIN, int(most * _SAMPLES) + _MARGIN
    if low < 0 or high >= min(_SAMPLES, low + _SAMPLES // 4):
        return line, 0
    spread = _core._positions(_SAMPLES, line.device) * (int(n * 0.6180339887) | 1) % n
    sample = sorted_lines(_core._gather(line, (spread,), True))
    below = (line < sample[low, ...]).sum()
    kept = compact(line, ~((line < sample[low, ...]) | (line > sample[high, ...])))
    skipped = int(below)
    has_both = skipped <= least * (n - 1) and most * (n - 1) <= skipped + len(kept) - 1
    return (kept, skipped) if has_both else (line, 0)


def _lines_of(
    a: DeviceMatrix, axis: Any, keepdims: bool, fractions: Any, skips_nan: bool
) -> _Lines:
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [i for i in range(a.ndim) if i not in axes]
    shape = [1 if i in axes else n for i, n in enumerate(a.shape) if keepdims or i in kept]
    if a.size == 0:
        raise Unsupported("of no items")
    rows, skipped = a.transpose(*kept, *axes).reshape(math.prod(shape), -1), 0
    if skips_nan and a.dtype.kind in "fc":
        return _Lines(sorted_lines(rows), _core.maximum((rows == rows).sum(1) - 1, 0), 0, shape)
    last = np.array([rows.shape[1] - 1])
    is_long = len(rows) == 1 and a.nbytes * a.itemsize > _SIFTED_BYTES
    if is_long and a.dtype.kind != "c" and np.size(fractions):
        line, skipped = _sift(rows[0], np.min(fractions), np.max(fractions))
        rows = line[None]
    return _Lines(sorted_lines(rows), last, skipped, shape)


def _finish(result: DeviceMatrix, lines: _Lines, skips_nan: bool, shape: Any, out: Any) -> Any:
    if lines.items.dtype.kind in "fc" and not skips_nan:  # a NaN sorts last
        result = _core._where(_core.isnan(lines.items[:, -1]), np.nan, result)
    return deliver(_core._in_order(result.reshape(shape)) if shape else result[0, 0], out)


def _median(a: Any, axis: Any, out: Any, keepdims: bool, skips_nan: bool) -> Any:
    a = asarray(a)
    lines = _lines_of(a, axis, keepdims, 0.5, skips_nan)
    last, dtype = lines.last[None], a.dtype if a.dtype.kind in "fc" else np.dtype(float)
    low, high = (
        lines.at(place).astype(np.result_type(dtype, np.float32), copy=False)
        for place in (last // 2, (last + 1) // 2)
    )
    middle = _core._where(low == high, low, (low + high) / 2)
    return _finish(middle.astype(dtype, copy=False), lines, skips_nan, lines.shape, out)


@functools.cache
def _result_dtype(items: Any, q: Any, scale: int, method: Any) -> Any:
    """NumPy's choice, from the dtypes of the items and of q. A Python number has none."""
    reference = np.quantile if scale == 1 else np.percentile
    return reference(np.zeros(1, items), 0.5 if q is None else np.zeros(1, q), method=method).dtype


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
    lines = _lines_of(a, axis, keepdims, fractions, skips_nan)
    places = fractions.reshape(-1, 1) * lines.last
    if method == "linear" and scale == 1 and np.asarray(q).dtype.kind in "iub":
        method = "lower"  # NumPy takes the item as it is, in its own type
    if method in _ROUNDINGS:
        result = lines.at(_ROUNDINGS[method].numpy(places))
    else:
        own = None if type(q) in (int, float) else np.asarray(q).dtype
        dtype = _result_dtype(a.dtype, own, scale, method)
        low, high = (lines.at(rounding(places)) for rounding in (np.floor, np.ceil))
        share = on(a.device, places % 1 if method == "linear" else (places % 1 > 0) / 2, dtype)
        gap = high.astype(dtype, copy=False) - low
        result = _core._where(share < 0.5, low + gap * share, high - gap * (1 - share))
    return _finish(result, lines, skips_nan, [*fractions.shape, *lines.shape], out)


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

    doc = f"The value below which q / {scale} of the items{', NaNs aside,' * skips_nan} lie."
    return implements(reference)(named(function, reference.__name__, doc))


quantile = _quantile_function(np.quantile, 1, False)
percentile = _quantile_function(np.percentile, 100, False)
nanquantile = _quantile_function(np.nanquantile, 1, True)
nanpercentile = _quantile_function(np.nanpercentile, 100, True)
