"""NumPy's functions for shapes and views."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import answers, device_of

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "broadcast_to",
    "copy",
    "expand_dims",
    "flip",
    "fliplr",
    "flipud",
    "matrix_transpose",
    "may_share_memory",
    "meshgrid",
    "moveaxis",
    "permute_dims",
    "ravel",
    "reshape",
    "rollaxis",
    "rot90",
    "shares_memory",
    "sliding_window_view",
    "swapaxes",
    "transpose",
]


@answers(np.copy)
def copy(a: Any, order: str = "K", subok: bool = False) -> DeviceMatrix:
    """A copy."""
    return DeviceMatrix(a, order=order)


@answers(np.reshape)
def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> DeviceMatrix:
    """The same items in another shape: a view wherever NumPy gives one."""
    return asarray(a).reshape(shape, order=order, copy=copy)


@answers(np.ravel)
def ravel(a: Any, order: str = "C") -> DeviceMatrix:
    """The items in one dimension: a view if they are contiguous."""
    return asarray(a).ravel(order)


@answers(np.transpose)
def transpose(a: Any, axes: Any = None) -> DeviceMatrix:
    """A view with the axes permuted, or else reversed."""
    return asarray(a).transpose(axes)


@answers(np.swapaxes)
def swapaxes(a: Any, axis1: int, axis2: int) -> DeviceMatrix:
    """A view with two axes swapped."""
    return asarray(a).swapaxes(axis1, axis2)


@answers(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> DeviceMatrix:
    """A view with some axes moved, and the others in their old order."""
    return _core._moveaxis(asarray(a), source, destination)


@answers(np.rollaxis)
def rollaxis(a: Any, axis: int, start: int = 0) -> DeviceMatrix:
    """A view with one axis moved to just before the axis `start`."""
    ndim = _core.ndim(a)
    axis = normalize_axis_index(axis, ndim)
    start = ndim if start == ndim else normalize_axis_index(start, ndim, "start")
    return moveaxis(a, axis, start - (axis < start))


@answers(np.expand_dims)
def expand_dims(a: Any, axis: Any = 0) -> DeviceMatrix:
    """A view with new axes of length one."""
    return _core._expand_dims(asarray(a), axis)


@answers(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> DeviceMatrix:
    """A read-only view in a larger shape."""
    return _core._broadcast_to(asarray(array), shape)


@answers(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[DeviceMatrix, ...]:
    """Views of the arrays in their common shape."""
    return _core._broadcast_arrays(*args)


@answers(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> DeviceMatrix:
    """A view with the last two axes swapped."""
    return asarray(x).mT


permute_dims = transpose


@answers(np.flip)
def flip(m: Any, axis: Any = None) -> DeviceMatrix:
    """A view with some axes, or all, reversed."""
    return _core._flip(asarray(m), axis)


@answers(np.flipud)
def flipud(m: Any) -> DeviceMatrix:
    """A view with the rows reversed."""
    return _core._flip(asarray(m), 0)


@answers(np.fliplr)
def fliplr(m: Any) -> DeviceMatrix:
    """A view with the columns reversed."""
    return _core._flip(asarray(m), 1)


@answers(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> DeviceMatrix:
    """A view turned by k quarter turns."""
    first, second = normalize_axis_tuple(axes, _core.ndim(m))
    turned = flip(m, [(), (second,), (first, second), (first,)][k % 4])
    return turned.swapaxes(first, second) if k % 2 else turned


def _at_least(arrays: tuple[Any, ...], keys: list[Any]) -> Any:
    """`keys` widens an array of 0, 1, ... dimensions."""
    views = [m[keys[m.ndim]] if m.ndim < len(keys) else m for m in map(asarray, arrays)]
    return views[0] if len(views) == 1 else tuple(views)


@answers(np.atleast_1d)
def atleast_1d(*arys: Any) -> Any:
    """Views with at least one dimension."""
    return _at_least(arys, [None])


@answers(np.atleast_2d)
def atleast_2d(*arys: Any) -> Any:
    """Views with at least two dimensions."""
    return _at_least(arys, [(None, None), None])


@answers(np.atleast_3d)
def atleast_3d(*arys: Any) -> Any:
    """Views with at least three dimensions."""
    return _at_least(arys, [(None, None, None), (None, ..., None), (..., None)])


@answers(np.meshgrid)
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[DeviceMatrix, ...]:
    """Coordinate matrices from coordinate vectors."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    device, axes = device_of(xi), list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    grids = tuple(
        on(device, x).reshape([-1 if i == axis else 1 for i in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    )
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(grid.copy() for grid in grids) if copy else grids


def integers_of(given: Any) -> list[int]:
    """One integer, or several, as Python's own, whose arithmetic cannot wrap around."""
    if type(given) is int:
        return [given]
    items = given if isinstance(given, (list, tuple)) else np.atleast_1d(np.asarray(given))
    return [operator.index(item) for item in items]


@answers(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> DeviceMatrix:
    """A read-only view of every window of a shape, with the window's axes last."""
    x, windows = asarray(x), integers_of(window_shape)
    axes = normalize_axis_tuple(
        range(x.ndim) if axis is None else axis, x.ndim, allow_duplicate=True
    )
    if writeable:
        raise ValueError("windows overlap, so on a GPU the order of writes to them is undefined")
    if len(axes) != len(windows):
        raise ValueError(f"a window of shape {windows} does not suit the axes {axes}")
    lengths = list(x.shape)
    for which, window in zip(axes, windows, strict=True):
        if window > lengths[which]:
            raise ValueError(f"a window of shape {windows} is larger than shape {x.shape}")
        lengths[which] -= window - 1
    return _core._remap(x, lengths + windows, [1 << i for i in (*range(x.ndim), *axes)], False)


def _overlap(on_host: Callable[..., bool], on_device: Callable[..., bool], *pair: Any) -> bool:
    """On cpu, NumPy may have made either view, or hold one itself, so only it can tell."""
    a, b = (
        _core._host_view(x) if type(x) is DeviceMatrix and x.device.kind == "cpu" else x
        for x in pair
    )
    if DeviceMatrix in (type(a), type(b)):
        return type(a) is type(b) and on_device(a, b)
    return on_host(a, b)


@answers(np.may_share_memory)
def may_share_memory(a: Any, b: Any, /, max_work: object = None) -> bool:
    """False only if two arrays have no memory in common."""
    return _overlap(np.may_share_memory, _core._may_overlap, a, b)


@answers(np.shares_memory)
def shares_memory(a: Any, b: Any, /, max_work: Any = -1) -> bool:
    """Whether two arrays have memory in common."""
    return _overlap(
        lambda x, y: np.shares_memory(x, y, max_work),
        lambda x, y: _core._shares_memory(x, y, max_work),
        a,
        b,
    )
