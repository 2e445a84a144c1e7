"""Sorting and searching. Every sort is stable, and a partition is a sort."""

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import answers, device_of, implements, run_on_host
from gpumat._joining import along
from gpumat._methods import method
from gpumat._selecting import take_along_axis
from gpumat._statistics import extremes

__all__ = [
    "argpartition",
    "argsort",
    "digitize",
    "lexsort",
    "partition",
    "searchsorted",
    "sort",
    "top_k",
]


def _rows_to_sort(lines: DeviceMatrix) -> tuple[DeviceMatrix, int]:
    """The lines as rows. Long ones of integers lose their minimum, which is returned too, if that
    saves bytes: each costs the sort a pass."""
    rows = lines.reshape(math.prod(lines.shape[:-1]), lines.shape[-1])
    if rows.dtype.kind in "iu" and rows.itemsize > 2 and rows.shape[1] >= 2**20 and rows.size:
        for part in (rows[0, :256], rows):  # a few items are enough to show a wide range
            low, high = map(int, extremes(part))
            if (dtype := np.min_scalar_type(high - low)).itemsize >= rows.itemsize:
                return rows, 0
        return (rows - low).astype(dtype), low
    return rows, 0


def sorted_lines(lines: DeviceMatrix) -> DeviceMatrix:
    """Sorted along the last axis, and in C order. Not for cpu."""
    rows, low = _rows_to_sort(lines)
    items = _core._sort(rows, False)[0].reshape(lines.shape)
    return items if rows.dtype == lines.dtype else items.astype(lines.dtype) + low


def _mirrored(a: DeviceMatrix) -> DeviceMatrix:
    """Items whose numbers sort in the opposite order. Doing it twice gives the items back."""
    return -a if a.dtype.kind in "fc" else ~a


def _sort(
    a: DeviceMatrix, axis: int | None, gives_positions: bool, descending: object
) -> DeviceMatrix:
    if descending:
        result = _sort(_mirrored(a), axis, gives_positions, False)
        return result if gives_positions else _mirrored(result)
    if a.device.kind == "cpu":
        return run_on_host(
            np.argsort if gives_positions else np.sort,
            a.device,
            (a, axis),
            {"stable": gives_positions or a.dtype == np.float16},  # its AVX-512 sort of those errs
        )
    if axis is None or (gives_positions and a.ndim == 0):
        a, axis = a.reshape(-1), 0
    axis = normalize_axis_index(axis, a.ndim)
    lines = a.swapaxes(axis, -1)
    if not gives_positions:
        return _core._in_order(sorted_lines(lines).swapaxes(axis, -1), _core._axis_order(a))
    positions = _core._sort(_rows_to_sort(lines)[0], True)[1]
    positions = positions.reshape(lines.shape).swapaxes(axis, -1).astype(np.int64, "C")
    return _core._promise_bounds(positions, 0, a.shape[axis] - 1, a.size == a.shape[axis])


@answers(np.sort)
def sort(
    a: Any,
    axis: int | None = -1,
    kind: object = None,
    order: None = None,
    *,
    stable: object = None,
    descending: bool | None = False,
) -> DeviceMatrix:
    """A sorted copy, with NaNs last in either direction."""
    return _sort(asarray(a), axis, False, descending)


@method
@answers(np.argsort)
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: object = None,
    order: None = None,
    *,
    stable: object = None,
    descending: bool | None = False,
) -> DeviceMatrix:
    """The positions that would sort the array. Equal items keep their order."""
    return _sort(asarray(a), axis, True, descending)


def _check_kth(a: DeviceMatrix, kth: Any, axis: int | None) -> DeviceMatrix:
    length = a.size if axis is None else a.shape[normalize_axis_index(axis, a.ndim)]
    places = map(operator.index, np.ravel(np.asarray(kth)).tolist())
    if length and not all(-length <= k < length for k in places):
        raise ValueError(f"kth {kth} is out of bounds for size {length}")
    return a


@implements(np.partition)
def partition(
    a: Any,
    kth: Any,
    axis: int | None = -1,
    kind: object = "introselect",
    order: None = None,
    descending: bool | None = False,
) -> DeviceMatrix:
    """A copy with the k-th item in its sorted place, and none larger before it."""
    return _sort(_check_kth(asarray(a), kth, axis), axis, False, descending)


@method
@implements(np.argpartition)
def argpartition(
    a: Any,
    kth: Any,
    axis: int | None = -1,
    kind: object = "introselect",
    order: None = None,
    descending: bool | None = False,
) -> DeviceMatrix:
    """The positions that would partition the array."""
    return _sort(_check_kth(asarray(a), kth, axis), axis, True, descending)


@answers(getattr(np, "top_k", None))
def top_k(
    a: Any, k: int, /, *, axis: int | None = -1, mode: str = "largest", sorted: bool = True
) -> tuple[DeviceMatrix, DeviceMatrix]:
    """The k largest or smallest items along an axis, in order, and their positions."""
    a = asarray(a) if axis is not None else asarray(a).reshape(-1)
    axis = normalize_axis_index(axis or 0, a.ndim)
    if mode not in ("largest", "smallest"):
        raise ValueError(f"mode must be 'largest' or 'smallest', not {mode!r}")
    if not 0 <= k <= a.shape[axis]:
        raise ValueError(f"cannot take the top {k} of {a.shape[axis]} items")
    positions = _sort(a, axis, True, mode == "largest")[along(axis, slice(k))].copy()
    return take_along_axis(a, positions, axis), positions


def _in_place(function: Any) -> None:
    def update(a: DeviceMatrix, *args: Any, **kwargs: Any) -> None:
        a[...] = function(a, *args, **kwargs)

    update.__name__, update.__doc__ = function.__name__, f"{function.__name__}() in place."
    method(update)


_in_place(sort)
_in_place(partition)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> DeviceMatrix:
    """The positions that would sort by several keys, of which the last counts most."""
    device = device_of(keys)
    first, *others = (on(device, key) for key in keys)
    order = argsort(first, axis)
    for key in others:
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
        _core._promise_bounds(order, 0, key.shape[axis] - 1)
    return order


@method
@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> DeviceMatrix:
    """Where each value would go in a sorted vector."""
    device = device_of(a, v)
    a, v = on(device, a), on(device, v)
    if side not in ("left", "right") or a.ndim != 1:
        raise ValueError(f"cannot search shape {a.shape} from side {side!r}")
    if sorter is not None and np.shape(sorter) != a.shape:
        raise ValueError(f"a sorter of shape {np.shape(sorter)} does not match shape {a.shape}")
    dtype = np.promote_types(a.dtype, v.dtype)
    haystack = on(device, a if sorter is None else a[sorter], dtype)
    places = _core._search(haystack, on(device, v, dtype).reshape(-1), side == "right")
    return _core._promise_bounds(places, 0, len(a)).reshape(v.shape) if v.ndim else places[0]


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> DeviceMatrix:
    """The bin that each value falls in."""
    x, side = on(device_of(x, bins), x), "left" if right else "right"
    bins = bins if type(bins) is DeviceMatrix else np.asarray(bins)  # whose check needs no wait
    if "c" in (x.dtype.kind, bins.dtype.kind):
        raise TypeError("digitize cannot take complex numbers")
    if bins.ndim != 1:
        raise ValueError(f"bins must be a vector, not of shape {bins.shape}")
    if (bins[1:] >= bins[:-1]).all():
        return searchsorted(bins, x, side)
    if (bins[1:] <= bins[:-1]).all():
        return len(bins) - searchsorted(bins[::-1], x, side)
    raise ValueError("bins must be monotonically increasing or decreasing, and so without NaN")


def run_starts(items: DeviceMatrix, equal_nan: bool = False) -> DeviceMatrix:
    """A mask of the sorted items, or rows, that differ from the one before."""
    starts = _core.ones(len(items), bool, device=items.device)
    differs = items[1:] != items[:-1]
    if equal_nan and items.dtype.kind in "fc":
        differs = differs & ~_core.isnan(items[:-1])
    starts[1:] = differs if items.ndim == 1 else differs.any(tuple(range(1, items.ndim)))
    return starts
