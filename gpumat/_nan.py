"""Skipping, finding and replacing NaNs and infinities."""

from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._dispatch import answers
from gpumat._elementwise import deliver

__all__ = [
    "isneginf",
    "isposinf",
    "nan_to_num",
    "nanargmax",
    "nanargmin",
    "nancumprod",
    "nancumsum",
    "nanmean",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
]


def _replaced(a: Any, value: float) -> DeviceMatrix:
    a = asarray(a)
    return _core._where(a != a, value, a) if a.dtype.kind in "fc" else a


def _skipping(name: str, value: float) -> Any:
    def function(a: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(_replaced(a, value), name)(*args, **kwargs)

    function.__name__ = function.__qualname__ = f"nan{name}"
    function.__doc__ = f"{name}, with each NaN taken as {value}."
    return answers(getattr(np, function.__name__))(function)


nansum, nancumsum = _skipping("sum", 0), _skipping("cumsum", 0)
nanprod, nancumprod = _skipping("prod", 1), _skipping("cumprod", 1)


def _among_numbers(name: str) -> Any:
    def function(a: Any, *args: Any, where: Any = True, **kwargs: Any) -> Any:
        a = asarray(a)
        if a.dtype.kind in "fc":
            where = a == a if where is True else (a == a) & where
        return getattr(a, name)(*args, where=where, **kwargs)

    function.__name__ = function.__qualname__ = f"nan{name}"
    function.__doc__ = f"{name} of the items that are not NaN."
    return answers(getattr(np, function.__name__))(function)


_nanmean, nanvar, nanstd = map(_among_numbers, ("mean", "var", "std"))


@answers(np.nanmean)
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    """The mean of the items that are not NaN."""
    a = asarray(a)
    if a.dtype.char not in "fd" or dtype is not None or where is not True:
        return _nanmean(a, axis, dtype, out, keepdims, where=where)
    # The imaginary part counts the numbers, so one pass over the array gives both sums.
    both = _core._where(a != a, 0, a + 1j).sum(axis, keepdims=keepdims)
    return deliver(_core.divide(both.real, both.imag), out)


answers(np.nanmax)(_core.nanmax)
answers(np.nanmin)(_core.nanmin)


def _position(name: str, worst: float, a: Any, axis: Any, out: Any, keepdims: bool) -> Any:
    a = asarray(a)
    result = getattr(_replaced(a, worst), name)(axis, keepdims=keepdims)
    if a.dtype.kind in "fc":
        has_number = (a == a).any(axis)
        if not (has_number.all() if has_number.ndim else has_number):
            raise ValueError("All-NaN slice encountered")
    return deliver(result, out)


@answers(np.nanargmax)
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """The index of the largest item that is not NaN."""
    return _position("argmax", -np.inf, a, axis, out, keepdims)


@answers(np.nanargmin)
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """The index of the smallest item that is not NaN."""
    return _position("argmin", np.inf, a, axis, out, keepdims)


@answers(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    """Whether each item is plus infinity."""
    return _core.equal(x, np.inf, out=out)


@answers(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    """Whether each item is minus infinity."""
    return _core.equal(x, -np.inf, out=out)


@answers(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> DeviceMatrix:
    """The array with NaNs and infinities replaced by finite numbers."""
    x = asarray(x)
    if x.dtype.kind not in "fc":
        return x.copy("K") if copy else x

    def finite(part: DeviceMatrix) -> DeviceMatrix:
        largest = np.finfo(part.dtype).max
        result = _replaced(part, nan)
        result = _core._where(part == np.inf, largest if posinf is None else posinf, result)
        return _core._where(part == -np.inf, -largest if neginf is None else neginf, result)

    if x.dtype.kind == "f":
        return finite(x).astype(x.dtype, copy=False) if copy else deliver(finite(x), x)
    result = _core._empty_like(x, x.dtype, "K", None) if copy else x
    result.real = finite(x.real)
    result.imag = finite(x.imag)
    return result
