"""Counting in bins, and interpolation."""

import operator
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import Unsupported, device_of, implements, own_kernel, to_host
from gpumat._indexing import Selection
from gpumat._sorting import searchsorted
from gpumat._statistics import extremes
from gpumat._ufunc_methods import apply_at, count_keys

__all__ = ["bincount", "histogram", "histogram_bin_edges", "interp"]


def _tally(keys: DeviceMatrix, places: int, weights: DeviceMatrix | None) -> DeviceMatrix:
    if weights is None:
        return count_keys(keys, places)
    totals = _core.zeros(places, weights.dtype, device=keys.device)
    apply_at(_core.add, Selection(totals, (keys,), 0, False), weights)
    return totals


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> DeviceMatrix:
    """How often each whole number occurs, or the sum of its weights."""
    device = device_of(x, weights)
    x, minlength = on(device, x, None if np.size(x) else np.intp), operator.index(minlength)
    if x.dtype.kind not in "iub":
        raise TypeError(f"bincount needs integers, not {x.dtype}")
    if x.ndim != 1 or minlength < 0 or (weights is not None and np.shape(weights) != x.shape):
        raise ValueError(
            "bincount needs a vector, weights of its shape, and a minlength of at least 0"
        )
    lowest, highest = map(int, extremes(x)) if x.size else (0, -1)
    if lowest < 0:
        raise ValueError(f"bincount cannot count the negative number {lowest}")
    return _tally(
        x, max(highest + 1, minlength), None if weights is None else on(device, weights, float)
    )


def _edges(a: DeviceMatrix, bins: Any, range: Any) -> Any:
    if isinstance(bins, str):
        raise Unsupported(f"with bins={bins!r}")
    if a.dtype.kind == "c":
        raise Unsupported("of complex numbers")
    needs_data = range is None and np.ndim(bins) == 0 and a.size > 0
    sample = extremes(a) if needs_data else np.empty(0, a.dtype)
    limits = None if range is None else tuple(map(to_host, range))
    return np.histogram_bin_edges(sample, np.asarray(bins)[()], limits)


@implements(np.histogram_bin_edges)
def histogram_bin_edges(
    a: Any, bins: Any = 10, range: Any = None, weights: Any = None
) -> DeviceMatrix:
    """The edges that histogram would use."""
    a = asarray(a)
    return on(a.device, _edges(a, bins, range))


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[DeviceMatrix, DeviceMatrix]:
    """The count in each bin, and the bins' edges. The last bin includes its right edge."""
    device = device_of(a, bins, weights)
    a = on(device, a)
    if weights is not None and np.shape(weights) != a.shape:
        raise ValueError(f"weights have shape {np.shape(weights)}, but the data has {a.shape}")
    edges, flat = on(device, _edges(a, bins, range)), a.reshape(-1)
    # Two more bins take what falls outside.
    keys = searchsorted(edges[:-1], flat, "right") + ~(flat <= edges[-1:])
    counts = _tally(
        keys, len(edges) + 1, None if weights is None else on(device, weights).reshape(-1)
    )[1:-1]
    if density:
        counts = counts / (edges[1:] - edges[:-1]).astype(float) / counts.sum()
    return counts, edges


_INTERPOLATION = (
    "interp",
    "const T x[], const double xp[], const double fp[], const double left[], const double right[], "
    "double y[]",
    """
    const double at = x(i);
    long low = 0, last = shape(xp, 0) - 1;
    for (long span = last + 1; span > 1; span -= span / 2)
        low += xp(low + span / 2) <= at ? span / 2 : 0;
    double value = fp(low);
    if (at > xp(last) || at < xp(0)) {
        value = at < xp(0) ? left(0) : right(0);
    } else if (low < last && at != xp(low)) {
        const double next = fp(low + 1), slope = (next - value) / (xp(low + 1) - xp(low));
        double line = slope * (at - xp(low)) + value;
        if (line != line && at == at)  // an infinite end: try from the other one
            line = next == value ? value : slope * (at - xp(low + 1)) + next;
        value = line;
    }
    y(i) = value;
    """,
)


@implements(np.interp)
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> DeviceMatrix:
    """Straight lines between the points (xp, fp), at x."""
    if period is not None:
        raise Unsupported("with a period")
    device = device_of(x, xp, fp)
    x, xp, fp = on(device, x), on(device, xp, float), on(device, fp)
    x = x if x.dtype.char in "fd" else x.astype(float, casting="safe")
    fp = on(device, fp, complex if fp.dtype.kind == "c" else float)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size == 0:
        raise ValueError(f"xp and fp must be vectors of one length, not {xp.shape} and {fp.shape}")
    result = _core.empty(x.size, fp.dtype, device=device)
    ends = [
        fp[at] if end is None else on(device, end, fp.dtype).reshape(1)
        for end, at in ((left, np.s_[:1]), (right, np.s_[-1:]))
    ]
    for part in ("real", "imag")[: 1 + (fp.dtype.kind == "c")]:
        own_kernel(*_INTERPOLATION)(
            x.reshape(-1), xp, *(getattr(y, part) for y in (fp, *ends, result))
        )
    return result.reshape(x.shape) if x.ndim else result[0]
