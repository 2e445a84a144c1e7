"""NumPy's functions for shapes and views."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import asarray, on
from gpumat._dispatch import answers, device_of

__all__ = [
    "ascontiguousarray",
    "asfortranarray",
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
    "ndim",
    "permute_dims",
    "ravel",
    "reshape",
    "rot90",
    "shape",
    "size",
    "sliding_window_view",
    "squeeze",
    "swapaxes",
    "transpose",
]


@answers(np.shape)
def shape(a: Any) -> tuple[int, ...]:
    """The length of each axis."""
    return a.shape if type(a) is DeviceMatrix else np.shape(a)


@answers(np.ndim)
def ndim(a: Any) -> int:
    """The number of axes."""
    return a.ndim if type(a) is DeviceMatrix else np.ndim(a)


@answers(np.size)
def size(a: Any, axis: Any = None) -> int:
    """The number of items, in all or along an axis."""
    if axis is None and type(a) is DeviceMatrix:
        return a.size
    return np.size(np.broadcast_to(False, shape(a)), axis)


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
    matrix = asarray(a)
    if type(source) is type(destination) is int:
        order = list(range(matrix.ndim))
        moved = order.pop(normalize_axis_index(source, matrix.ndim, "source"))
        order.insert(normalize_axis_index(destination, matrix.ndim, "destination"), moved)
        return matrix.transpose(order)
    source = normalize_axis_tuple(source, matrix.ndim, "source")
    destination = normalize_axis_tuple(destination, matrix.ndim, "destination")
    if len(source) != len(destination):
        raise ValueError(f"cannot move {len(source)} axes to {len(destination)} places")
    order = [axis for axis in range(matrix.ndim) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        order.insert(place, axis)
    return matrix.transpose(order)


@answers(np.squeeze)
def squeeze(a: Any, axis: Any = None) -> DeviceMatrix:
    """A view without axes of length one."""
    return asarray(a).squeeze(axis)


@answers(np.expand_dims)
def expand_dims(a: Any, axis: Any = 0) -> DeviceMatrix:
    """A view with new axes of length one."""
    matrix = asarray(a)
    count = matrix.ndim + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    added = normalize_axis_tuple(axis, count)
    return matrix[(*(None if i in added else slice(None) for i in range(count)), ...)]


@answers(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> DeviceMatrix:
    """A read-only view in a larger shape."""
    return _core._broadcast_to(asarray(array), shape)


@answers(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[DeviceMatrix, ...]:
    """Views of the arrays in their common shape."""
    if args and all(type(a) is DeviceMatrix and a.shape == args[0].shape for a in args):
        return args
    device = device_of(args)
    matrices = [on(device, array) for array in args]
    common = np.broadcast_shapes(*(matrix.shape for matrix in matrices))
    return tuple(m if m.shape == common else _core._broadcast_to(m, common) for m in matrices)


@answers(np.matrix_transpose, np.linalg.matrix_transpose)
def matrix_transpose(x: Any, /) -> DeviceMatrix:
    """A view with the last two axes swapped."""
    return asarray(x).mT


permute_dims = transpose


@answers(np.flip)
def flip(m: Any, axis: Any = None) -> DeviceMatrix:
    """A view with some axes, or all, reversed."""
    m = asarray(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    return m[(*(slice(None, None, -1 if i in axes else 1) for i in range(m.ndim)), ...)]


@answers(np.flipud)
def flipud(m: Any) -> DeviceMatrix:
    """A view with the rows reversed."""
    m = asarray(m)
    return m[::-1] if m.ndim else flip(m, 0)


@answers(np.fliplr)
def fliplr(m: Any) -> DeviceMatrix:
    """A view with the columns reversed."""
    m = asarray(m)
    return m[:, ::-1] if m.ndim > 1 else flip(m, 1)


@answers(np.rot90)
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> DeviceMatrix:
    """A view turned by k quarter turns."""
    first, second = normalize_axis_tuple(axes, ndim(m))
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


@answers(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None, *, like: object = None) -> DeviceMatrix:
    """The array in C order, copied only if need be."""
    matrix = asarray(a, dtype, "C", like=like)
    return matrix if matrix.ndim else matrix[None]


@answers(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None, *, like: object = None) -> DeviceMatrix:
    """The array in Fortran order, copied only if need be."""
    matrix = asarray(a, dtype, "F", like=like)
    return matrix if matrix.ndim else matrix[None]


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


@answers(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> DeviceMatrix:
    """A read-only view of every window of a shape, with the window's axes last."""
    x, windows = asarray(x), np.atleast_1d(window_shape).tolist()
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


@answers(np.may_share_memory)
def may_share_memory(a: Any, b: Any, /, max_work: object = None) -> bool:
    """False only if two arrays have no memory in common."""
    return type(a) is type(b) is DeviceMatrix and _core._may_overlap(a, b)
