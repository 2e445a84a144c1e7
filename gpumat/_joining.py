"""Joining, splitting, repeating and padding."""

import itertools
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on, weak_or_on
from gpumat._dispatch import Unsupported, answers, device_of, implements
from gpumat._indexing import as_index_array
from gpumat._methods import method
from gpumat._views import atleast_1d, atleast_2d, atleast_3d, expand_dims, integers_of

__all__ = [
    "append",
    "array_split",
    "column_stack",
    "concat",
    "concatenate",
    "delete",
    "dsplit",
    "dstack",
    "hsplit",
    "hstack",
    "pad",
    "repeat",
    "roll",
    "split",
    "stack",
    "tile",
    "unstack",
    "vsplit",
    "vstack",
]


def along(axis: int, key: Any) -> tuple[Any, ...]:
    """An index that applies `key` to one axis."""
    return (*(slice(None),) * axis, key)


def _matrices(arrays: Any) -> list[DeviceMatrix]:
    device = device_of(arrays)
    if not len(arrays):
        raise ValueError("need at least one array to join")
    return [on(device, array) for array in arrays]


def _flattened(arrays: Any, dtype: Any) -> list[DeviceMatrix]:
    """Python numbers take their type from the arrays, as they do in a ufunc."""
    device = device_of(arrays)
    parts = [weak_or_on(device, array) for array in arrays]
    types = [getattr(part, "dtype", part) for part in parts] + ([] if dtype is None else [dtype])
    return [
        on(device, part, None if hasattr(part, "dtype") else np.result_type(*types)).reshape(-1)
        for part in parts
    ]


@implements(np.concatenate)
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    """Join arrays along an existing axis."""
    if axis is None:
        arrays, axis = _flattened(arrays, dtype), 0
    parts = _matrices(arrays)
    first = parts[0]
    if first.ndim == 0:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = normalize_axis_index(axis, first.ndim)
    front, back = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if part.ndim != first.ndim or part.shape[:axis] != front or part.shape[axis + 1 :] != back:
            raise ValueError(f"cannot join shapes {first.shape} and {part.shape} along axis {axis}")
    dtypes = {part.dtype for part in parts}
    if dtype is None:
        dtype = (
            out.dtype
            if out is not None
            else first.dtype
            if len(dtypes) == 1
            else np.result_type(*dtypes)
        )
    if any(own != dtype and not np.can_cast(own, dtype, casting) for own in dtypes):
        raise TypeError(f"cannot cast {dtypes} to {dtype} with casting rule {casting!r}")

    ends = list(itertools.accumulate((part.shape[axis] for part in parts), initial=0))
    shape = (*front, ends[-1], *back)
    result = _core._empty_in_order(shape, dtype, _core._axis_order(*parts), first.device)
    for part, start, stop in zip(parts, ends, ends[1:], strict=False):
        result[along(axis, slice(start, stop))] = part
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {result.shape}")
    out[...] = result
    return out


concat = concatenate


@answers(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    """Join arrays of one shape along a new axis."""
    parts = _matrices(arrays)
    if len({part.shape for part in parts}) > 1:
        raise ValueError(
            f"cannot stack arrays of different shapes: {[part.shape for part in parts]}"
        )
    axis = normalize_axis_index(axis, parts[0].ndim + 1)
    key = along(axis, None)
    return concatenate([part[key] for part in parts], axis, out, dtype=dtype, casting=casting)


@answers(np.vstack)
def vstack(tup: Any, **options: Any) -> DeviceMatrix:
    """Join arrays as rows."""
    return concatenate([atleast_2d(part) for part in _matrices(tup)], 0, **options)


@answers(np.hstack)
def hstack(tup: Any, **options: Any) -> DeviceMatrix:
    """Join arrays side by side."""
    parts = [atleast_1d(part) for part in _matrices(tup)]
    return concatenate(parts, int(parts[0].ndim > 1), **options)


@answers(np.dstack)
def dstack(tup: Any) -> DeviceMatrix:
    """Join arrays along the third axis."""
    return concatenate([atleast_3d(part) for part in _matrices(tup)], 2)


@answers(np.column_stack)
def column_stack(tup: Any) -> DeviceMatrix:
    """Join vectors as columns."""
    return concatenate(
        [part if part.ndim > 1 else part.reshape(-1, 1) for part in _matrices(tup)], 1
    )


@answers(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> DeviceMatrix:
    """A copy with values added at the end."""
    return concatenate(_matrices([arr, values]), axis)


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> DeviceMatrix:
    """A copy without some slices along an axis."""
    arr = on(device_of(arr, obj), arr)
    if axis is None:
        arr, axis = arr.reshape(-1), 0
    axis = normalize_axis_index(axis, arr.ndim)
    kept = _core.ones(arr.shape[axis], bool, device=arr.device)
    if type(obj) not in (int, slice):
        obj = as_index_array(obj)
        if obj.dtype == bool and obj.shape != kept.shape:
            raise ValueError(f"a mask of shape {obj.shape} does not match {len(kept)} slices")
    kept[obj] = False
    result = arr[along(axis, kept)]
    return asarray(result, order="F") if type(obj) in (int, slice) and arr.flags.fnc else result


def _split(ary: Any, sections: Any, axis: int, are_equal: bool = True) -> list[DeviceMatrix]:
    if type(sections) is not int:
        sections = integers_of(sections) if np.ndim(sections) else int(sections)
    return _core._split(asarray(ary), sections, axis, are_equal)


@answers(np.array_split)
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[DeviceMatrix]:
    """Views of nearly equal pieces, or of the pieces between some indices."""
    return _split(ary, indices_or_sections, axis, False)


@answers(np.split)
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[DeviceMatrix]:
    """Views of equal pieces, or of the pieces between some indices."""
    return _split(ary, indices_or_sections, axis)


@answers(np.vsplit)
def vsplit(ary: Any, indices_or_sections: Any) -> list[DeviceMatrix]:
    """split along the rows."""
    if np.ndim(ary) < 2:
        raise ValueError(f"vsplit needs at least two dimensions, not shape {np.shape(ary)}")
    return _split(ary, indices_or_sections, 0)


@answers(np.hsplit)
def hsplit(ary: Any, indices_or_sections: Any) -> list[DeviceMatrix]:
    """split along the columns."""
    ary = asarray(ary)
    return _split(ary, indices_or_sections, int(ary.ndim > 1))


@answers(np.dsplit)
def dsplit(ary: Any, indices_or_sections: Any) -> list[DeviceMatrix]:
    """split along the third axis."""
    return _split(ary, indices_or_sections, 2)


@answers(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[DeviceMatrix, ...]:
    """Views of the slices along an axis."""
    x = asarray(x)
    axis = normalize_axis_index(axis, x.ndim)
    return tuple(x[(*along(axis, i), ...)] for i in range(x.shape[axis]))


def _stretched(a: DeviceMatrix, axis: int, count: int, is_inner: bool) -> DeviceMatrix:
    """A copy in which each slice along an axis, or the whole axis, comes `count` times."""
    wide = expand_dims(a, axis + is_inner)
    result = _core.empty(
        (*a.shape[:axis], a.shape[axis] * count, *a.shape[axis + 1 :]), a.dtype, device=a.device
    )
    result.reshape([count if i == axis + is_inner else n for i, n in enumerate(wide.shape)])[
        ...
    ] = wide
    return result


@answers(np.tile)
def tile(A: Any, reps: Any) -> DeviceMatrix:
    """The array, repeated whole along each axis."""
    result = asarray(A)
    counts = integers_of(reps)
    result = result[(*(None,) * (len(counts) - result.ndim), ...)]
    axes = [
        (axis, count) for axis, count in enumerate(counts, result.ndim - len(counts)) if count != 1
    ]
    for axis, count in reversed(axes):
        result = _stretched(result, axis, count, False)
    return result if axes else result.copy()


@method
@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> DeviceMatrix:
    """The array with each slice along an axis repeated."""
    a = on(device_of(a, repeats), a)
    if axis is None or a.ndim == 0:
        a, axis = a.reshape(-1), 0
    axis = normalize_axis_index(axis, a.ndim)
    if type(repeats) is int:
        return _stretched(a, axis, repeats, True)
    if np.size(repeats) == 1:
        return _stretched(a, axis, int(np.asarray(repeats).item()), True)
    counts = _core._broadcast_to(on(a.device, repeats), a.shape[axis])
    if counts.size and int(counts.min()) < 0:
        raise ValueError("repeats may not contain negative values")
    ends = _core._scan(_core.add, counts[None, :, None], np.int64)[0, :, 0]
    sources = _core._search(
        ends, _core._positions(int(ends[-1]) if len(ends) else 0, a.device), True
    )
    return a[along(axis, _core._promise_bounds(sources, 0, len(ends) - 1))]


@answers(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> DeviceMatrix:
    """The items moved along axes, with those that leave one end coming in at the other."""
    a = asarray(a)
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    shifts = [0] * a.ndim
    if type(shift) is int and type(axis) is int:
        shifts[normalize_axis_index(axis, a.ndim)] = shift
    else:
        axes = normalize_axis_tuple(axis, a.ndim, allow_duplicate=True)
        for amount, which in np.broadcast(np.asarray(shift), axes):
            shifts[which] += int(amount)
    moves = []
    for amount, length in zip(shifts, a.shape, strict=True):
        cut = amount % max(length, 1)
        moves.append(
            [(slice(cut, None), slice(-cut)), (slice(cut), slice(-cut, None))]
            if cut
            else [(slice(None),) * 2]
        )
    result = _core._empty_like(a, a.dtype, "K", None)
    for move in itertools.product(*moves):
        result[tuple(to for to, _ in move)] = a[tuple(source for _, source in move)]
    return result


def _pairs(value: Any, ndim: int) -> Any:
    """A value for each end of each axis."""
    if type(value) is int and 0 <= value < 128:  # fits every type
        return [(value, value)] * ndim
    return np.broadcast_to(value, (ndim, 2))


def _as_slice(places: Any) -> Any:
    """A slice that broadcasts to the same places, if there is one: it needs no upload."""
    first, *others = places.tolist()
    if others == [first] * len(others):
        return slice(first, first + 1)
    step = others[0] - first
    stop = others[-1] + step
    if step and others == list(range(first + step, stop, step)):
        return slice(first, stop if stop >= 0 else None, step)
    return places


def _sources(places: Any, length: int, mode: str) -> Any:
    """Where each place outside [0, length) takes its item from."""
    if mode == "edge" or length == 1:
        return places.clip(0, length - 1)
    if mode == "wrap":
        return places % length
    period = 2 * length - 2 * (mode == "reflect")
    return np.minimum(places % period, period - (mode == "symmetric") - places % period)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> DeviceMatrix:
    """A copy with a border: constant, or in mode edge, wrap, reflect or symmetric."""
    array = asarray(array)
    is_known = mode in ("edge", "wrap", "reflect", "symmetric") and array.size
    if (
        isinstance(pad_width, dict)
        or set(options) - {"constant_values"}
        or not (mode == "constant" or is_known)
    ):
        raise Unsupported(f"in mode {mode!r} with these options")
    widths = [tuple(map(operator.index, pair)) for pair in _pairs(pad_width, array.ndim)]
    if any(width < 0 for pair in widths for width in pair):
        raise ValueError("pad widths cannot be negative")
    values = _pairs(options.get("constant_values", 0), array.ndim)
    shape = [
        left + length + right for (left, right), length in zip(widths, array.shape, strict=True)
    ]
    inner = [
        slice(left, left + length) for (left, _), length in zip(widths, array.shape, strict=True)
    ]
    result = _core._empty_like(array, array.dtype, "A", None, shape)
    is_uniform = (
        mode == "constant" and array.size < 2**22 and len({v for pair in values for v in pair}) == 1
    )
    if is_uniform:
        result[...] = values[0][0]
    result[tuple(inner)] = array
    for axis, (left, right) in enumerate([] if is_uniform else widths):
        length, slab = array.shape[axis], result[(*(slice(None),) * (axis + 1), *inner[axis + 1 :])]
        for side, (start, stop) in enumerate([(0, left), (left + length, left + length + right)]):
            if start < stop:
                places = np.arange(start, stop) - left
                border = (
                    values[axis][side]
                    if mode == "constant"
                    else slab[along(axis, _as_slice(_sources(places, length, mode) + left))]
                )
                slab[along(axis, slice(start, stop))] = border
    return result
