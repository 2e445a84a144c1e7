"""Distinct items, membership and set operations."""

from typing import Any, NamedTuple

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import answers, device_of, implements
from gpumat._indexing import compact, true_positions
from gpumat._joining import concatenate
from gpumat._sorting import argsort, lexsort, run_starts, searchsorted, sort
from gpumat._statistics import extremes
from gpumat._views import moveaxis

__all__ = [
    "intersect1d",
    "isin",
    "setdiff1d",
    "union1d",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """The distinct items, or slices along an axis, in sorted order."""
    ar = asarray(ar)
    items = ar.reshape(-1) if axis is None else moveaxis(ar, axis, 0)
    order: Any
    if items.ndim > 1 and items.size:
        order = lexsort(items.reshape(len(items), -1).T[::-1])
    elif items.ndim > 1:
        order = _core._positions(len(items), ar.device)
    else:
        order = argsort(items) if return_index or return_inverse else None
    items = sort(items) if order is None else items[order]
    starts = run_starts(items, equal_nan and items.ndim == 1)
    if not (return_index or return_inverse or return_counts):
        return compact(items, starts) if axis is None else moveaxis(compact(items, starts), 0, axis)

    firsts = true_positions(starts)
    results = [moveaxis(items[firsts], 0, axis or 0)]
    if return_index:
        results.append(order[firsts])
    if return_inverse:
        inverse = _core.empty(len(items), np.intp, device=ar.device)
        _core._scatter(inverse, (order,), True, starts.cumsum() - 1)
        _core._promise_bounds(inverse, 0, len(firsts) - 1)
        results.append(inverse.reshape(ar.shape) if axis is None else inverse)
    if return_counts:
        results.append(concatenate([firsts[1:], [len(items)]])[: len(firsts)] - firsts)
    return tuple(results)


class UniqueAllResult(NamedTuple):
    values: DeviceMatrix
    indices: DeviceMatrix
    inverse_indices: DeviceMatrix
    counts: DeviceMatrix


class UniqueCountsResult(NamedTuple):
    values: DeviceMatrix
    counts: DeviceMatrix


class UniqueInverseResult(NamedTuple):
    values: DeviceMatrix
    inverse_indices: DeviceMatrix


@answers(np.unique_all)
def unique_all(x: Any, /) -> UniqueAllResult:
    """The distinct items with their first positions, inverse and counts. NaNs are distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@answers(np.unique_counts)
def unique_counts(x: Any, /) -> UniqueCountsResult:
    """The distinct items and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@answers(np.unique_inverse)
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    """The distinct items, and the indices that rebuild x from them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@answers(np.unique_values)
def unique_values(x: Any, /) -> DeviceMatrix:
    """The distinct items."""
    return unique(x, equal_nan=False)


def _table_of(tests: DeviceMatrix, element: DeviceMatrix) -> tuple[DeviceMatrix, int, int] | None:
    """For many integers, which values of a narrow range are among the tests, and the range."""
    if element.size < 2**20 or not {element.dtype.char, tests.dtype.char} <= set("bBhHiIlq"):
        return None
    lowest, highest = map(int, extremes(tests))
    low, high = lowest - 1, highest + 1
    if high - low > min(element.size, 2**30) or max(-low, high) >= 2**31:
        return None
    table = _core.zeros(high - low + 1, bool, device=tests.device)
    _core._scatter(table, (tests.astype(np.int64) - low,), True, on(tests.device, True))
    return table, low, high


def _meet_in_floats(a: DeviceMatrix, b: DeviceMatrix) -> bool:
    """Whether these are signed integers and uint64, whose common type would round them."""
    kinds = {a.dtype.kind, b.dtype.kind}
    return kinds == {"i", "u"} and np.promote_types(a.dtype, b.dtype).kind == "f"


@implements(np.isin)
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: object = None,
) -> DeviceMatrix:
    """Whether each item occurs among the test items."""
    device = device_of(element, test_elements)
    element, tests = on(device, element), on(device, test_elements).reshape(-1)
    if _meet_in_floats(element, tests):
        tests = tests.astype(np.int64)
        element, tests = element.astype(np.int64), tests[tests >= 0]
    if len(tests) <= 8 or len(tests) * element.size <= 2**20:
        found = (element[..., None] == tests).any(-1)
    elif lookup := _table_of(tests, element):
        table, low, high = lookup
        found = _core._gather(table, (element.astype(np.int64).clip(low, high) - low,), True)
    else:
        tests = sort(tests)
        found = tests.take(searchsorted(tests, element), mode="clip") == element
    return ~found if invert else found


@answers(np.union1d)
def union1d(ar1: Any, ar2: Any) -> DeviceMatrix:
    """The sorted items that are in either array."""
    return unique(concatenate([ar1, ar2], None))


@implements(np.setdiff1d)
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> DeviceMatrix:
    """The distinct items of one array that are not in another."""
    items = on(device_of(ar1, ar2), ar1)
    items = items.reshape(-1) if assume_unique else unique(items)
    return items[isin(items, ar2, invert=True)]


@implements(np.intersect1d)
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The sorted items that are in both arrays."""
    device = device_of(ar1, ar2)
    first, second = on(device, ar1), on(device, ar2)
    distinct = unique(first, return_indices)
    items = distinct[0] if return_indices else distinct
    shared = isin(items, second)
    is_mixed = _meet_in_floats(first, second)
    dtype = np.int64 if is_mixed else np.promote_types(first.dtype, second.dtype)
    items = items[shared].astype(dtype, copy=False)
    if not return_indices:
        return items
    second, in_second = unique(second, True)
    wanted = items.astype(second.dtype) if is_mixed else items
    return items, distinct[1][shared], in_second[searchsorted(second, wanted)]
