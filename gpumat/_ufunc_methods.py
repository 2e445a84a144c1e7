"""The methods and attributes of a ufunc."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from gpumat import _core, _scans
from gpumat._core import DeviceMatrix, ufunc
from gpumat._creation import dtype_of, on, weak_or_on
from gpumat._dispatch import device_of, fall_back, run_on_host
from gpumat._elementwise import deliver
from gpumat._indexing import Selection, read, select, unravel
from gpumat._joining import along
from gpumat._methods import Function
from gpumat._sorting import run_starts

_REDUCTIONS = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "fmax": "nanmax",
    "fmin": "nanmin",
    "logical_or": "any",
    "logical_and": "all",
}
_ASSOCIATIVE = {
    *_REDUCTIONS,
    "logaddexp",
    "logaddexp2",
    "hypot",
    "gcd",
    "lcm",
    "logical_xor",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
}


def _ufunc_method(function: Function) -> Function:
    setattr(ufunc, function.__name__, function)
    return function


def _on_host(self: ufunc, name: str, *args: Any, **options: Any) -> Any:
    function, device = getattr(self.numpy, name), device_of(*args)
    if device.kind == "cpu" and not options and (name == "at" or self.__name__ in _ASSOCIATIVE):
        return run_on_host(function, device, args, options)  # a GPU would not fall back
    return fall_back(function, f"{self.__name__}.{name}", args, options)


def _can_scan(self: ufunc, a: DeviceMatrix) -> bool:
    return self.__name__ in _ASSOCIATIVE and a.device.kind != "cpu"


@_ufunc_method
def reduce(
    self: ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    **options: Any,
) -> Any:
    """Fold the items along some axes."""
    a, (out,) = on(device_of(array, out), array), out if isinstance(out, tuple) else (out,)
    name = _REDUCTIONS.get(self.__name__)
    if name in ("sum", "prod"):
        return getattr(a, name)(axis, dtype, out, keepdims, **options)
    if name and (name not in ("any", "all") or "initial" not in options):
        return getattr(_core, name)(on(a.device, a, dtype), axis, out, keepdims, **options)
    if options or not _can_scan(self, a) or a.size == 0 or a.ndim == 0:
        return _on_host(self, "reduce", a, axis, dtype, out, keepdims, **options)
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    for which in axes:
        a = _scans.accumulate(self, a, which, dtype)[along(which, slice(-1, None))]
    result = a.copy() if keepdims else a.squeeze(axes).copy()
    return deliver(result if result.ndim else result[()], out)


@_ufunc_method
def accumulate(self: ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None) -> Any:
    """The running result along an axis."""
    a, (out,) = on(device_of(array, out), array), out if isinstance(out, tuple) else (out,)
    if not _can_scan(self, a) or a.ndim == 0:
        return _on_host(self, "accumulate", a, axis, dtype, out)
    return _scans.accumulate(self, a, axis, dtype, out)


@_ufunc_method
def reduceat(self: ufunc, array: Any, indices: Any, *args: Any, **options: Any) -> Any:
    """Fold the slices between some indices. NumPy does this on the host."""
    name = f"{self.__name__}.reduceat"
    return fall_back(self.numpy.reduceat, name, (array, indices, *args), options)


@_ufunc_method
def outer(self: ufunc, A: Any, B: Any, /, **options: Any) -> DeviceMatrix:
    """The operation on every pair of items."""
    device = device_of(A, B)
    first = on(device, A)[(..., *(None,) * np.ndim(B))] if np.ndim(A) else weak_or_on(device, A)
    return self(first, weak_or_on(device, B), **options)


def count_keys(keys: DeviceMatrix, places: int) -> DeviceMatrix:
    """How often each of 0, 1, ..., places - 1 occurs in a vector of valid keys."""
    # Atomic adds to one place queue up, so neighbouring keys go to different copies.
    copies = max(min(2**18 // max(places, 1), len(keys) >> 12), 1, len(keys) >> 30)
    counts = _core.zeros((copies, places), np.int32, device=keys.device)
    one = _core.ones((), np.int32, device=keys.device)
    if copies == 1:
        _core._scatter(counts[0], (keys,), True, one, None, _core._SCATTER_ADD)
        return counts[0].astype(np.intp)
    which = _core._positions(len(keys), keys.device) & (2 ** (copies.bit_length() - 1) - 1)
    _core._scatter(counts, (which, keys), True, one, None, _core._SCATTER_ADD)
    return counts.sum(0)


def _add_by_key(keys: DeviceMatrix, values: DeviceMatrix, places: int) -> DeviceMatrix | None:
    """The sum of the rows of values that have each key, if there is a quicker way than sorting."""
    if values.strides[0] == 0 and values.dtype.kind in "iu" and places <= 16 * len(keys):
        return (count_keys(keys, places)[:, None] * values[0]).astype(values.dtype)
    if places <= 24 or places * values.size <= 2**24:
        matches = _core._positions(places, keys.device)[:, None, None] == keys[:, None]
        return _core._where(matches, values, False).sum(1, values.dtype)
    return None


def apply_at(self: ufunc, selection: Selection, operand: Any) -> None:
    """Combines the operands for each place in a fixed order, as atomic operations would not."""
    view, count = selection.view, len(selection.indices)
    picked, rest = view.shape[:count], view.shape[count:]
    dtype = self(
        view[:0], on(view.device, operand)[None][:0].reshape(0, *(1,) * (view.ndim - 1))
    ).dtype
    if self is _core.add and view.dtype.kind in "iu":  # or uint64 and int64 would meet in float64
        dtype = view.dtype
        operand = on(view.device, operand).astype(dtype, copy=False)
    values = selection.spread(operand, dtype)
    if values.size == 0:
        return
    keys = selection.flat_keys().reshape(-1)
    values = values.reshape(len(keys), -1)
    sums = _add_by_key(keys, values, math.prod(picked)) if self is _core.add else None
    if sums is not None:
        _core.add(view, sums.reshape(view.shape), out=view, casting="unsafe")
        return

    keys, order = _core._sort(keys[None], True)
    starts = run_starts(keys)
    totals = _core._scan(self, _core._gather(values, (order,), True)[None], dtype, starts)
    ends = _core.ones(len(keys), bool, device=view.device)
    ends[:-1] = starts[1:]
    places = unravel(keys, picked)
    updated = self(_core._gather(view, places, True), totals.reshape(len(keys), *rest))
    _core._scatter(view, places, True, updated, ends[(..., *(None,) * len(rest))])


def _can_combine_first(a: DeviceMatrix, operand: Any) -> bool:
    """NumPy casts to a's type after each step, which can drop a fraction or an imaginary part."""
    kind = dtype_of(operand).kind
    return kind in {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}[a.dtype.kind]


@_ufunc_method
def at(self: ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    """Apply the operation in place, once for each occurrence of an index."""
    is_difference = self is _core.subtract
    if type(a) is not DeviceMatrix or a.device.kind == "cpu":
        return _on_host(self, "at", a, indices, *(() if b is None else (b,)))
    selection = select(a, indices)
    if selection.is_distinct:
        current = read(selection)
        a[indices] = self(current) if b is None else self(current, b)
    elif (_can_scan(self, a) or is_difference) and _can_combine_first(a, b):
        if type(b) in (int, float, complex):
            b = np.array(b, np.result_type(a.dtype, b))
        if is_difference:
            b = -on(a.device, b, np.result_type(a.dtype, on(a.device, b).dtype))
        apply_at(_core.add if is_difference else self, selection, b)
    else:
        _on_host(self, "at", a, indices, *(() if b is None else (b,)))


for _attribute in (
    "nin",
    "nout",
    "nargs",
    "identity",
    "signature",
    "types",
    "ntypes",
    "resolve_dtypes",
):
    setattr(ufunc, _attribute, property(lambda self, name=_attribute: getattr(self.numpy, name)))  # type: ignore[misc]
