"""NumPy's functions that read or write by index or by mask."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on, weak_or_on
from gpumat._dispatch import Unsupported, answers, device_of, implements
from gpumat._elementwise import deliver
from gpumat._indexing import (
    Selection,
    as_index_array,
    checked,
    compact,
    gathered,
    true_positions,
    unravel,
    write,
)
from gpumat._joining import along
from gpumat._methods import flat_index, method
from gpumat._standard import result_type
from gpumat._statistics import extremes
from gpumat._views import integers_of

__all__ = [
    "argwhere",
    "choose",
    "compress",
    "copyto",
    "count_nonzero",
    "extract",
    "flatnonzero",
    "ix_",
    "nonzero",
    "put",
    "put_along_axis",
    "putmask",
    "ravel_multi_index",
    "select",
    "take",
    "take_along_axis",
    "trim_zeros",
    "unravel_index",
    "where",
]

_NO_VALUE: Any = object()


def _truth(a: Any) -> DeviceMatrix:
    return asarray(a).astype(bool, copy=False)


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> DeviceMatrix:
    """The flat positions of the nonzero items."""
    return true_positions(_truth(a))


@method
@implements(np.nonzero)
def nonzero(a: Any) -> tuple[DeviceMatrix, ...]:
    """The coordinates of the nonzero items, one vector for each axis."""
    mask = _truth(a)
    if mask.ndim == 0:
        raise ValueError("nonzero needs at least one dimension; use atleast_1d first")
    return unravel(true_positions(mask), mask.shape)


@implements(np.argwhere)
def argwhere(a: Any) -> DeviceMatrix:
    """The coordinates of the nonzero items, one row for each."""
    mask = _truth(a)
    found = true_positions(mask)
    result = _core.empty((len(found), mask.ndim), np.intp, "F", device=mask.device)
    for axis, coordinate in enumerate(unravel(found, mask.shape)):
        result[:, axis] = coordinate
    return result


@answers(np.trim_zeros)
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> DeviceMatrix:
    """A view without the zeros at the front ("f") or the back ("b") of some axes, or of all."""
    filt, trim = asarray(filt), trim.lower()
    if trim not in ("f", "b", "fb", "bf"):
        raise ValueError(f"trim must be 'f', 'b' or both, not {trim!r}")
    axes, key = range(filt.ndim), [slice(None)] * filt.ndim
    for which in normalize_axis_tuple(axes if axis is None else axis, filt.ndim):
        used = flatnonzero(filt.any(tuple(other for other in axes if other != which)))
        key[which] = (
            slice(used[0] if "f" in trim else None, int(used[-1]) + 1 if "b" in trim else None)
            if len(used)
            else slice(0)
        )
    return filt[(*key, ...)]


@answers(np.ix_)
def ix_(*args: Any) -> tuple[DeviceMatrix, ...]:
    """Indices that select the cross product of vectors of positions, or of masks."""
    device, indices = device_of(args), []
    for axis, given in enumerate(args):
        vector = on(device, given)
        if vector.ndim != 1:
            raise ValueError(f"ix_ needs vectors, but argument {axis} has shape {vector.shape}")
        if vector.dtype.kind == "b" or not (len(vector) or hasattr(given, "dtype")):
            vector = flatnonzero(vector)
        indices.append(vector[(None,) * axis + (...,) + (None,) * (len(args) - axis - 1)])
    return tuple(indices)


@answers(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> DeviceMatrix:
    """How many items are not zero."""
    return _truth(a).sum(axis, keepdims=keepdims)


@answers(np.where)
def where(condition: Any, x: Any = _NO_VALUE, y: Any = _NO_VALUE, /) -> Any:
    """Items of x where the condition holds and of y elsewhere; alone, nonzero(condition)."""
    if x is _NO_VALUE:
        return nonzero(condition)
    if y is _NO_VALUE:
        raise ValueError("either both or neither of x and y should be given")
    result = _core._where(condition, x, y)
    return result if result.ndim else result.reshape(1).reshape(())


@answers(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> DeviceMatrix:
    """Each item from the first choice whose condition holds."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ValueError(f"select got {len(condlist)} conditions and {len(choicelist)} choices")
    with device_of(condlist, choicelist) as device:
        *choices, default = (weak_or_on(device, value) for value in (*choicelist, default))
        dtype = result_type(*choices, default)
        result = (
            on(device, default, dtype) if type(default) is DeviceMatrix else dtype.type(default)
        )
        for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
            result = _core._where(condition, choice, result)
    return _core._in_order(result)


def _confined(indices: DeviceMatrix, length: int, mode: str) -> DeviceMatrix:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    if mode == "raise" or length == 0:
        return indices
    inside = indices.astype(np.intp) % length if mode == "wrap" else indices.clip(0, length - 1)
    return _core._promise_bounds(inside, 0, length - 1)


def _as_integers(indices: Any) -> Any:
    array = indices if type(indices) is DeviceMatrix else np.asarray(indices)
    return (
        array
        if array.dtype.kind in "iu"
        else array.astype(np.intp, casting="safe" if array.size else "unsafe")
    )


def _flat_selection(a: DeviceMatrix, indices: Any, mode: str) -> Selection:
    """The items at some flat positions."""
    if mode != "raise":
        indices = _confined(on(a.device, indices), a.size, mode)
    flat, is_distinct = checked(indices, a.size, 0, a.device)
    if a.ndim < 2:
        return Selection(a.reshape(-1), (flat,), 0, is_distinct)
    return Selection(a, unravel(flat.astype(np.intp) % a.size, a.shape), 0, is_distinct)


@method
@implements(np.take)
def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    """The items at some indices along an axis, or of the flattened array."""
    a = on(device_of(a, indices), a)
    indices = _as_integers(indices)
    if axis is None and a.ndim > 1 and 16 * indices.size < a.size and not a.flags.c_contiguous:
        return deliver(a[_flat_selection(a, indices, mode).indices], out)  # spares a flat copy
    if axis is None or a.ndim == 0:
        a, axis = a.reshape(-1), 0
    axis = normalize_axis_index(axis, a.ndim)
    if mode != "raise":
        indices = _confined(on(a.device, indices), a.shape[axis], mode)
    return deliver(gathered(a, along(axis, indices) if axis else indices), out)


def _along_axis(a: DeviceMatrix, indices: Any, axis: int) -> tuple[DeviceMatrix, DeviceMatrix]:
    """A view with the axis in front and of length one in its old place, and checked indices."""
    if np.ndim(indices) != a.ndim:
        raise ValueError(f"indices have {np.ndim(indices)} dimensions, but the array has {a.ndim}")
    index, _ = checked(indices, a.shape[axis], axis, a.device)
    return a[None].swapaxes(0, axis + 1), index


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> DeviceMatrix:
    """For each line along an axis, the items at that line's own indices."""
    arr = on(device_of(arr, indices), arr)
    if axis is None:
        arr, axis = arr.reshape(-1), 0
    view, index = _along_axis(arr, indices, normalize_axis_index(axis, arr.ndim))
    try:
        return _core._gather(view, (index,), False)
    except ValueError as error:
        raise IndexError(str(error)) from None


@implements(np.put_along_axis)
def put_along_axis(arr: DeviceMatrix, indices: Any, values: Any, axis: int | None) -> None:
    """Write to the items that take_along_axis would read."""
    if axis is None or type(arr) is not DeviceMatrix:
        raise Unsupported("for a flattened or NumPy destination")
    axis = normalize_axis_index(axis, arr.ndim)
    key = [
        _core._positions(n, arr.device)[(..., *(None,) * (arr.ndim - 1 - i))]
        for i, n in enumerate(arr.shape)
    ]
    key[axis] = _along_axis(arr, indices, axis)[1]
    arr[tuple(key)] = values


@method
@implements(np.put)
def put(a: DeviceMatrix, ind: Any, v: Any, mode: str = "raise") -> None:
    """Write values, repeated as needed, at flat positions."""
    if type(a) is not DeviceMatrix:
        raise Unsupported("for a NumPy destination")
    flat, values = _as_integers(ind).reshape(-1), on(a.device, v, a.dtype).reshape(-1)
    selection = _flat_selection(a, flat, mode)
    if values.size and flat.size:
        if values.size not in (1, flat.size):
            values = take(values, _core._positions(flat.size, a.device), mode="wrap")
        write(selection, values)


@answers(np.copyto)
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Write src to dst, with broadcasting, wherever the mask is true."""
    if type(src) in (int, float, complex):
        src = np.array(src, np.result_type(dst.dtype, src))
    elif (
        where is True
        and type(dst) is DeviceMatrix
        and np.can_cast(getattr(src, "dtype", object), dst.dtype, casting)  # type: ignore[arg-type]
    ):
        dst[...] = src
        return
    # The larger of two equals is a copy that follows the ufuncs' rules.
    source = on(device_of(dst, src, where), src)
    while source.ndim > dst.ndim and len(source) == 1:
        source = source[0, ...]
    _core.maximum(source, source, out=dst, casting=casting, where=where)


@implements(np.putmask)
def putmask(a: DeviceMatrix, /, mask: Any, values: Any) -> None:
    """Set a.flat[n] to values[n % len(values)] wherever the mask is true."""
    device = device_of(a, mask, values)
    flat = on(device, values, a.dtype).reshape(-1)
    if flat.size > 1:
        flat = take(flat, _core._positions(a.size, device), mode="wrap").reshape(a.shape)
    if flat.size:
        copyto(a, flat if flat.size > 1 else flat[0], where=on(device, mask, bool).reshape(a.shape))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    """The slices along an axis for which a vector of conditions is true."""
    device = device_of(a, condition)
    if np.ndim(condition) != 1:
        raise ValueError("the condition must be a vector")
    return take(on(device, a), true_positions(on(device, condition, bool)), axis, out)


@implements(np.extract)
def extract(condition: Any, arr: Any) -> DeviceMatrix:
    """The items for which the condition is true, both flattened."""
    device = device_of(arr, condition)
    mask, values = on(device, condition, bool), on(device, arr)
    return (
        compact(values, mask)
        if mask.shape == values.shape and mask.ndim
        else compress(mask.reshape(-1), values)
    )


@implements(np.choose)
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    """Each item from the choice that `a` names."""
    index = _confined(on(device_of(a, choices), _as_integers(a)), len(choices), mode)
    if mode == "raise" and index.size:
        lowest, highest = map(int, extremes(index))
        if lowest < 0 or highest >= len(choices):
            raise ValueError("invalid entry in choice array")
    return deliver(select([index == i for i in range(len(choices))], choices, choices[0]), out)


def _direction(order: str | None) -> int:
    """1 if the last axis is the innermost, and -1 if the first is."""
    if order not in (None, "C", "c", "F", "f"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return -1 if order in ("F", "f") else 1


def _size_of(shape: Any) -> int:
    if (size := math.prod(shape)) >= 2**63:
        raise ValueError(f"shape {tuple(shape)} has too many items for a flat position")
    return size


@implements(np.unravel_index)
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[DeviceMatrix, ...]:
    """The coordinates of flat positions."""
    flat = asarray(indices).astype(np.intp, casting="same_kind")
    lengths = tuple(integers_of(shape))
    size = _size_of(lengths)
    if flat.size and bool(((flat < 0) | (flat >= size)).any()):
        raise ValueError(f"an index is out of bounds for an array of size {size}")
    step = _direction(order)
    return unravel(flat, lengths[::step])[::step]


@implements(np.ravel_multi_index)
def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C"
) -> DeviceMatrix:
    """The flat positions of coordinates."""
    device = device_of(multi_index)
    dims = integers_of(dims)
    _size_of(dims)
    modes = [mode] * len(dims) if isinstance(mode, str) else mode
    flat: Any = 0
    outside: Any = False
    for index, length, rule in list(zip(multi_index, dims, modes, strict=True))[
        :: _direction(order)
    ]:
        coordinate = _confined(on(device, index).astype(np.intp, casting="same_kind"), length, rule)
        outside = outside | (coordinate < 0) | (coordinate >= length)
        flat = flat * length + coordinate
    if outside.any():
        raise ValueError("invalid entry in coordinates array")
    return flat


class _Flat:
    """a.flat: the items in C order, for reading, writing and iterating."""

    def __init__(self, base: DeviceMatrix) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Any:
        return iter(self.base.flatten())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.base, dtype).ravel()

    def _places(self, key: Any) -> Any:
        """The flat positions that an index picks, with no pass over the others."""
        size = self.base.size
        (key,) = (key or (...,)) if isinstance(key, tuple) and len(key) < 2 else (key,)
        if key is ... or type(key) is slice:
            picked = range(size)[slice(None) if key is ... else key]
            places = _core._positions(len(picked), self.base.device) * picked.step + picked.start
            return _core._promise_bounds(places, 0, size - 1, True)
        key = as_index_array(key)
        if key.dtype == bool and key.shape != (size,):
            raise IndexError(f"a mask of shape {key.shape} does not match {size} items")
        return flatnonzero(on(self.base.device, key)) if key.dtype == bool else key

    def __getitem__(self, key: Any) -> DeviceMatrix:
        if type(key) is int:
            return self.base[flat_index(self.base, key)]
        return take(self.base, self._places(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is int:
            self.base[flat_index(self.base, key)] = value
        else:
            put(self.base, self._places(key), value)


def _choose_method(a: DeviceMatrix, *choices: Any, out: Any = None, mode: str = "raise") -> Any:
    """The choices may also be given one by one."""
    return choose(a, choices[0] if len(choices) == 1 else choices, out, mode)


DeviceMatrix.choose = _choose_method  # type: ignore[method-assign, assignment]
DeviceMatrix.flat = property(_Flat, lambda a, value: _Flat(a).__setitem__(..., value))
DeviceMatrix.compress = lambda a, condition, axis=None, out=None: compress(condition, a, axis, out)  # type: ignore[method-assign, assignment]
