"""Indices that are more than integers, slices, None and Ellipsis."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._creation import on
from gpumat._dispatch import run_on_host

_ALL = slice(None)


def checked(index: Any, length: int, axis: int, device: Device) -> tuple[DeviceMatrix, bool]:
    """Integers as a matrix of valid indices, and whether they are known to be distinct."""
    if type(index) is DeviceMatrix:
        if index.dtype.kind not in "iu":
            raise IndexError(f"arrays used as indices must be integer or bool, not {index.dtype}")
        return index, _core._check_indices(index, length, axis)
    host = as_index_array(index).astype(np.intp, copy=False)
    lowest, highest = (int(host.min()), int(host.max())) if host.size else (0, -1)
    if host.size and (lowest < -length or highest >= length):
        bad = highest if highest >= length else lowest
        raise IndexError(f"index {bad} is out of bounds for axis {axis} with size {length}")
    is_distinct = lowest >= 0 and host.size <= 256 and len(set(host.flat)) == host.size
    return DeviceMatrix(host, None, device), is_distinct


def as_index_array(index: Any) -> Any:
    array = index if type(index) is DeviceMatrix else np.asarray(index)
    if array.size == 0 and not hasattr(index, "dtype"):
        return array.astype(np.intp)
    if array.dtype.kind not in "iub":
        raise IndexError(
            "only integers, slices, None, Ellipsis and integer or bool arrays are valid indices, "
            f"not {type(index).__name__} of {array.dtype}"
        )
    return array


def compact(values: DeviceMatrix, mask: DeviceMatrix) -> DeviceMatrix:
    """values[mask], for a mask over the leading axes. It waits once, to learn the size."""
    rest = values.shape[mask.ndim :]
    if mask.size == 0:
        return _core.empty((0, *rest), values.dtype, device=values.device)
    counter = np.int32 if mask.size < 2**31 else np.int64
    ranks = _core._scan(_core.add, mask.reshape(1, -1, 1), counter)
    result = _core.empty((int(ranks[0, -1, 0]), *rest), values.dtype, device=values.device)
    wide_mask = mask[(..., *(None,) * len(rest))] if rest else mask
    _core._scatter(result, (ranks.reshape(mask.shape) - 1,), True, values, wide_mask)
    return result


def true_positions(mask: DeviceMatrix) -> DeviceMatrix:
    """The flat positions of the true items."""
    found = compact(_core._positions(mask.size, mask.device), mask.reshape(-1))
    return _core._promise_bounds(found, 0, mask.size - 1, True)


def unravel(flat: DeviceMatrix, shape: tuple[int, ...]) -> tuple[DeviceMatrix, ...]:
    """The coordinates of valid flat positions."""
    if len(shape) == 1:
        return (flat,)
    coordinates = []
    for axis, length in enumerate(shape):
        coordinate = flat // max(math.prod(shape[axis + 1 :]), 1) % max(length, 1)
        coordinates.append(_core._promise_bounds(coordinate, 0, length - 1))
    return tuple(coordinates)


class Selection(NamedTuple):
    """`indices` pick along the first axes of `view`. Their axes go after `before` of the others."""

    view: DeviceMatrix
    indices: tuple[DeviceMatrix, ...]
    before: int
    is_distinct: bool

    @property
    def index_shape(self) -> tuple[int, ...]:
        if len(self.indices) == 1:
            return self.indices[0].shape
        shapes = {index.shape for index in self.indices}
        try:
            return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        except ValueError:
            raise IndexError(f"index arrays of shapes {shapes} cannot be broadcast") from None

    def flat_keys(self) -> DeviceMatrix:
        """One number for each place that can be picked."""
        keys: Any = None
        for index, length in zip(self.indices, self.view.shape, strict=False):
            positive = index.astype(np.int64, copy=False) % length
            keys = positive if keys is None else keys * length + positive
        return keys

    def spread(self, value: Any, dtype: Any = None) -> DeviceMatrix:
        """A value that broadcasts to the selection, with the indices' axes first."""
        matrix, shape = on(self.view.device, value, dtype), self.index_shape
        rest = self.view.shape[len(self.indices) :]
        if not rest and matrix.shape == shape:
            return matrix
        whole = (*rest[: self.before], *shape, *rest[self.before :])
        while matrix.ndim > len(whole) and len(matrix) == 1:
            matrix = matrix[0, ...]
        matrix = _core._broadcast_to(matrix, whole)
        if not self.before:
            return matrix
        end = self.before + len(shape)
        return matrix.transpose(
            *range(self.before, end), *range(self.before), *range(end, len(whole))
        )


def _check_mask(mask: Any, a: DeviceMatrix, axis: int) -> None:
    lengths = a.shape[axis : axis + mask.ndim]
    if mask.shape != lengths and (
        len(lengths) < mask.ndim
        or any(m not in (0, n) for m, n in zip(mask.shape, lengths, strict=True))
    ):
        raise IndexError(
            f"a mask of shape {mask.shape} does not match shape {a.shape} at axis {axis}"
        )


def _parse(key: Any) -> list[Any]:
    return [
        item
        if item is None or item is ... or type(item) in (slice, int)
        else operator.index(item)
        if hasattr(item, "__index__") and not hasattr(item, "dtype") and type(item) is not bool
        else as_index_array(item)
        for item in (key if isinstance(key, tuple) else (key,))
    ]


def _axes_taken(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if hasattr(item, "dtype") and item.dtype == bool else 1


def _picks_rows(a: DeviceMatrix, key: Any) -> bool:
    return type(key) is DeviceMatrix and key.ndim > 0 and a.ndim > 0 and key.dtype.kind == "i"


def select(a: DeviceMatrix, key: Any) -> Selection:
    """Apply the basic part of an index, and check the rest."""
    if _picks_rows(a, key):
        return Selection(a, (key,), 0, _core._check_indices(key, len(a), 0))
    items, device = _parse(key), a.device
    skipped = a.ndim - sum(map(_axes_taken, items))
    if skipped < 0:
        raise IndexError(f"too many indices for a matrix of {a.ndim} dimensions")
    basic: list[Any] = []
    picked: list[int] = []  # axes of the view
    indices: list[DeviceMatrix] = []
    advanced: list[int] = []  # places in the key; beside an array, an integer counts too
    distinct: list[bool] = []
    axis = view_axis = before = 0
    for place, item in enumerate(items):
        if item is None or item is ... or type(item) is slice:
            basic.append(item)
            axis += skipped if item is ... else item is not None
            view_axis += skipped if item is ... else 1
            continue
        before = before if advanced else view_axis
        advanced.append(place)
        if type(item) is int:
            basic.append(item)
            axis += 1
            continue
        if item.dtype == bool:
            _check_mask(item, a, axis)
            found = unravel(true_positions(on(device, item)), item.shape or (1,))
            basic += [_ALL] * item.ndim or [None]
            distinct.append(True)
        else:
            index, is_distinct = checked(item, a.shape[axis], axis, device)
            found = (index,)
            basic.append(_ALL)
            distinct.append(is_distinct)
        indices += found
        picked += range(view_axis, view_axis + len(found))
        axis += _axes_taken(item)
        view_axis += len(found)

    view = a[(*basic, ...) if ... not in basic else tuple(basic)]
    if not indices:  # a basic index picks one place along a new axis
        return Selection(view[None], (_core.zeros((), int, device=device),), 0, True)
    if picked != list(range(len(picked))):
        view = view.transpose(*picked, *(i for i in range(view.ndim) if i not in picked))
    is_adjacent = advanced[-1] - advanced[0] == len(advanced) - 1
    is_distinct = any(distinct) and len({index.shape for index in indices}) == 1
    return Selection(view, tuple(indices), before if is_adjacent else 0, is_distinct)


def read(selection: Selection) -> DeviceMatrix:
    view, indices, before, _ = selection
    added = len(selection.index_shape)
    if not before:
        return _core._gather(view, indices, True)
    after = (None,) * (view.ndim - len(indices) - before)
    aligned = view[(_ALL,) * (len(indices) + before) + (None,) * added]
    return _core._gather(aligned, tuple(index[(..., *after)] for index in indices), False)


def last_of_each(keys: DeviceMatrix, places: int) -> DeviceMatrix:
    """A mask of the keys that do not come again later."""
    if keys.size >= 2**31:
        raise ValueError(f"cannot order {keys.size} writes through indices; the limit is 2**31")
    order = _core._positions(keys.shape, keys.device).astype(np.int32)
    latest = _core.empty(places, np.int32, device=keys.device)
    if places > 16 * keys.size:
        _core._scatter(latest, (keys,), True, order)
    else:
        latest.fill(0)
    _core._scatter(latest, (keys,), True, order, None, _core._SCATTER_MAX)
    return _core._gather(latest, (keys,), True) == order


def _write_densely(view: DeviceMatrix, index: DeviceMatrix, values: DeviceMatrix) -> None:
    """view[index] = values, where most places are hit: each place fetches its last value."""
    latest = _core.empty(len(view), np.int32, device=view.device)
    latest.fill(-1)
    order = _core._positions(index.shape, view.device).astype(np.int32)
    _core._scatter(latest, (index,), True, order, None, _core._SCATTER_MAX)
    _core._fetch(view, values, (latest,))


def write(selection: Selection, value: Any) -> None:
    view, indices, _, is_distinct = selection
    shape, values, mask = selection.index_shape, selection.spread(value, view.dtype), None
    if not is_distinct and math.prod(shape) > 1 and any(values.strides[: len(shape)]):
        if values.size <= _core._MOST_ORDERED_WRITES:
            return _core._scatter(view, indices, True, values, None, _core._SCATTER_LAST)
        if len(indices) == len(shape) == 1 and len(view) <= 2 * shape[0] < 2**31:
            return _write_densely(view, indices[0], values)
        mask = last_of_each(selection.flat_keys(), math.prod(view.shape[: len(indices)]))
        mask = mask[(..., *(None,) * (view.ndim - len(indices)))]
    _core._scatter(view, indices, True, values, mask)


def _is_mask(key: Any) -> bool:
    return type(key) in (DeviceMatrix, np.ndarray) and key.dtype == bool and key.ndim > 0


def gathered(a: DeviceMatrix, key: Any) -> Any:
    """a[key] as a copy, also where the key's arrays are integer scalars."""
    device = a.device
    if device.kind == "cpu":
        return run_on_host(operator.getitem, device, (a, _as_tuple(key)), {})
    if _is_mask(key):
        _check_mask(key, a, 0)
        return compact(a, on(device, key))
    if _picks_rows(a, key):
        _core._check_indices(key, len(a), 0)
        return _core._gather(a, (key,), True)
    result = read(select(a, key))
    return result if result.ndim else result[()]


def _as_tuple(key: Any) -> Any:
    return key if isinstance(key, tuple) else (key,)


def _set(a: DeviceMatrix, key: Any, value: Any) -> None:
    device = a.device
    if device.kind == "cpu":
        run_on_host(operator.setitem, device, (a, _as_tuple(key), on(device, value, a.dtype)), {})
    elif _is_mask(key) and np.ndim(value) == 0:
        # Nothing here depends on how many items the mask picks, so nothing waits.
        _check_mask(key, a, 0)
        mask = on(device, key)
        if mask.ndim < a.ndim:
            mask = mask[(..., *(None,) * (a.ndim - mask.ndim))]
        item = (
            on(device, value, a.dtype) if type(value) is DeviceMatrix else np.array(value, a.dtype)
        )
        _core._where(mask, item, a, a)
    else:
        write(select(a, key), value)


_core._hooks.update(advanced_get=gathered, advanced_set=_set)
