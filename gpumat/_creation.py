"""Making matrices."""

import math
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix, asarray, empty, zeros
from gpumat._dispatch import answers, device_of, to_host

__all__ = [
    "arange",
    "array",
    "asanyarray",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "identity",
    "isscalar",
    "linspace",
    "ndarray",
    "ones_like",
    "require",
    "zeros_like",
]

Where = Device | str | None

asanyarray = answers(np.asanyarray)(asarray)
_REQUIREMENTS = {
    "C": "C", "C_CONTIGUOUS": "C", "CONTIGUOUS": "C", "F": "F", "F_CONTIGUOUS": "F", "FORTRAN": "F",
    "W": "W", "WRITEABLE": "W", "O": "O", "OWNDATA": "O",
    "A": "", "ALIGNED": "", "E": "", "ENSUREARRAY": "",
}  # fmt: skip


def _target(device: Where, like: object) -> Device:
    return device_of(like) if device is None else _core.device(device)


@answers(np.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: Where = None,
    like: object = None,
) -> DeviceMatrix:
    """A copy of anything array-like, with at least `ndmin` dimensions."""
    result = asarray(object, dtype, order, device=device, copy=copy, like=like)
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


class _StandsForMatrix(type):
    def __instancecheck__(cls, value: object) -> bool:
        return type(value) is DeviceMatrix

    def __subclasscheck__(cls, kind: type) -> bool:
        return kind in (cls, DeviceMatrix)

    def __getattr__(cls, name: str) -> Any:
        return getattr(DeviceMatrix, name)

    def __getitem__(cls, parameters: object) -> type:
        return cls

    def __call__(cls, shape: Any, dtype: Any = float, *, order: Any = None) -> DeviceMatrix:
        return empty(shape, dtype, order)


class ndarray(metaclass=_StandsForMatrix):
    """DeviceMatrix, to `isinstance`. Called, it takes a shape as NumPy's does, and is `empty`."""


def isscalar(element: object) -> bool:
    """Whether this is a scalar of Python, of NumPy or on a device."""
    return element.flags.is_scalar if type(element) is DeviceMatrix else np.isscalar(element)


@answers(np.require)
def require(
    a: Any, dtype: Any = None, requirements: Any = None, *, like: object = None
) -> DeviceMatrix:
    """The array as a matrix that has these flags, copied only if it must be."""
    if not requirements:
        return asarray(a, dtype, like=like)
    if isinstance(requirements, str) and requirements.upper() in _REQUIREMENTS:
        requirements = [requirements]
    flags = {_REQUIREMENTS[name.upper()] for name in requirements} - {""}
    if flags >= {"C", "F"}:
        raise ValueError("a matrix cannot be required to have both C and F order")
    order = "".join(flags & {"C", "F"})
    result = asarray(a, dtype, order or "K", like=like)
    return result if all(result.flags[flag] for flag in flags) else result.copy(order or "A")


def on(device: Device, value: Any, dtype: Any = None) -> DeviceMatrix:
    """An operand as a matrix. One that is on another device stays there, to be refused later."""
    if type(value) is not DeviceMatrix:
        return DeviceMatrix(value, dtype, device)
    return value if dtype is None else value.astype(dtype, copy=False)


def weak_or_on(device: Device, value: Any) -> Any:
    """An operand as a matrix, unless it is a Python number, which has no type of its own."""
    return value if type(value) in (int, float, complex) else on(device, value)


def inexact(value: Any) -> DeviceMatrix:
    """An operand as a matrix, in float64 if it holds integers or bools."""
    matrix = asarray(value)
    return matrix if matrix.dtype.kind in "fc" else matrix.astype(float)


def dtype_of(value: Any) -> Any:
    return value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype


@answers(np.full)
def full(
    shape: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Where = None,
    like: object = None,
) -> DeviceMatrix:
    """A new matrix filled with a value, or with an array that broadcasts to the shape."""
    dtype = dtype_of(fill_value) if dtype is None else dtype
    result = empty(shape, dtype, order, device=_target(device, (like, fill_value)))
    result[...] = fill_value
    return result


@answers(np.empty_like)
def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Where = None,
) -> DeviceMatrix:
    """A new matrix with an array's shape, type and order of axes, whose items are not set."""
    model = prototype if type(prototype) is DeviceMatrix else np.asarray(prototype)
    dtype = model.dtype if dtype is None else dtype
    return _core._empty_like(model, dtype, order, device, shape)


@answers(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Where = None,
) -> DeviceMatrix:
    """A new matrix like `a`, filled with a value."""
    result = empty_like(a, dtype, order, subok, shape, device=device)
    result[...] = fill_value
    return result


@answers(np.zeros_like)
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Where = None,
) -> DeviceMatrix:
    """A new matrix like `a`, of zeros."""
    return full_like(a, False, dtype, order, subok, shape, device=device)


@answers(np.ones_like)
def ones_like(
    a: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Where = None,
) -> DeviceMatrix:
    """A new matrix like `a`, of ones."""
    return full_like(a, True, dtype, order, subok, shape, device=device)


@answers(np.eye)
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Where = None,
    like: object = None,
) -> DeviceMatrix:
    """Zeros, with ones on the k-th diagonal."""
    result = zeros((N, N if M is None else M), dtype, order, device=device, like=like)
    corner = result[:, k:] if k >= 0 else result[-k:]
    _core._remap(corner, (min(corner.shape),), (0b11,), True).fill(1)
    return result


@answers(np.identity)
def identity(
    n: int, dtype: Any = None, *, device: Where = None, like: object = None
) -> DeviceMatrix:
    """The n by n identity matrix."""
    return eye(n, dtype=dtype, device=device, like=like)


@answers(np.arange)
def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    device: Where = None,
    like: object = None,
) -> DeviceMatrix:
    """Evenly spaced values in [start, stop), with the same bits as NumPy's."""
    device = _target(device, (like, start, stop, step))
    if stop is None:
        start, stop = 0, start
    start, stop, step = to_host(start), to_host(stop), 1 if step is None else to_host(step)
    span = (stop - start) / step
    # A short range is quicker to send than to compute, and NumPy knows every corner of it.
    if device.kind == "cpu" or isinstance(span, complex) or not 4096 < span < 2**62:
        return _core._adopt(np.arange(start, stop, step, dtype=dtype), device)

    if dtype is None:
        dtype = np.result_type(np.intp, *(np.asarray(value) for value in (start, stop, step)))
    if np.dtype(dtype).kind == "b":
        raise TypeError("arange() of bool can have at most two items")
    first, second = np.array([start, start + step], dtype)
    working = np.float32 if first.dtype == np.float16 else first.dtype.type
    with np.errstate(all="ignore"):
        delta = working(second) - working(first)
    positions = _core._positions(math.ceil(span), device)
    values: DeviceMatrix = (positions.astype(working) * delta + first).astype(dtype, copy=False)
    if first.dtype.kind in "fc":
        values = _core._where(positions == 1, second, values)
    del positions
    return _core.compute(values)


@answers(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Where = None,
) -> Any:
    """`num` evenly spaced values from start to stop."""
    device = _target(device, (start, stop))
    start, stop = to_host(start), to_host(stop)
    if device.kind == "cpu" or num <= 4096 or np.ndim(start) or np.ndim(stop) or np.isinf(start):
        host, step = np.linspace(start, stop, num, endpoint, retstep=True, dtype=dtype, axis=axis)
        values = _core._adopt(host, device)
    else:
        working = np.linspace(start, stop, 0).dtype.type
        delta, divisor = working(stop) - working(start), num - bool(endpoint)
        step = delta / divisor
        values = _core._positions(num, device).astype(working)
        values = (values * step if step else values / divisor * delta) + working(start)
        if endpoint:
            values[-1] = stop
        if dtype is not None:
            values = (_core.floor(values) if np.dtype(dtype).kind in "iu" else values).astype(dtype)
    return (values, step) if retstep else values
