"""NumPy's functions for shapes and views."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import asarray
from gpumat._dispatch import answers

__all__ = [
    "broadcast_to",
    "copy",
    "expand_dims",
    "moveaxis",
    "ndim",
    "ravel",
    "reshape",
    "shape",
    "size",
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
    return len(shape(a))


@answers(np.size)
def size(a: Any, axis: Any = None) -> int:
    """The number of items, in all or along an axis."""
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
