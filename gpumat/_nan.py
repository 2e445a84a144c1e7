"""Skipping, finding and replacing NaNs and infinities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._dispatch import answers, named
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

    doc = f"{name}, with each NaN taken as {value}."
    return answers(getattr(np, f"nan{name}"))(named(function, f"nan{name}", doc))


nansum, nancumsum = _skipping("sum", 0), _skipping("cumsum", 0)
nanprod, nancumprod = _skipping("prod", 1), _skipping("cumprod", 1)


def _among_numbers(a: DeviceMatrix, where: Any) -> Any:
    if a.dtype.kind not in "fc":
        return where
    return a == a if where is True else (a == a) & where


def _is_plain(a: DeviceMatrix, dtype: Any, where: Any) -> bool:
    return a.dtype.char in "fd" and dtype is None and where is True


def _sum_and_count(
    a: DeviceMatrix, terms: Callable[[], DeviceMatrix], axis: Any, keepdims: bool
) -> tuple[DeviceMatrix, DeviceMatrix]:
    """Of the terms where a is not NaN. An imaginary part counts them, so one pass gives both.

    The terms are made here, since an expression that has a name is stored rather than fused.
    """
    both = _core._where(a != a, 0, terms() + 1j).sum(axis, keepdims=keepdims)
    return both.real, both.imag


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
    if not _is_plain(a, dtype, where):
        return a.mean(axis, dtype, out, keepdims, where=_among_numbers(a, where))
    return deliver(_core.divide(*_sum_and_count(a, lambda: a, axis, keepdims)), out)


def _spread(name: str, finish: _core.ufunc) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        **options: Any,
    ) -> Any:
        a = asarray(a)
        if a.dtype.kind not in "fc":
            return getattr(a, name)(axis, dtype, out, ddof, keepdims, where=where, **options)
        if _is_plain(a, dtype, where) and not options:
            mean = nanmean(a, axis, keepdims=True)
            total, count = _sum_and_count(a, lambda: _core.square(a - mean), axis, keepdims)
            result = finish(total / (count - ddof))
        else:
            where = _among_numbers(a, where)
            result = getattr(a, name)(axis, dtype, None, ddof, keepdims, where=where, **options)
            count, ddof = where.sum(axis, keepdims=keepdims), options.get("correction") or ddof
        return deliver(_core._where(count > ddof, result, np.nan), out)

    doc = f"{name} of the items that are not NaN."
    return answers(getattr(np, f"nan{name}"))(named(function, f"nan{name}", doc))


nanvar, nanstd = _spread("var", _core.positive), _spread("std", _core.sqrt)


def _position(name: str, worst: float, a: Any, axis: Any, out: Any, keepdims: bool) -> Any:
    a = asarray(a)
    result = getattr(_replaced(a, worst), name)(axis, keepdims=keepdims)
    if a.dtype.kind in "fc" and (result.size != 1 or not result):  # only NaNs would give 0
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


def _equals(infinity: float, x: Any, out: Any) -> Any:
    if _core.iscomplexobj(x):
        raise TypeError("a complex infinity has no sign")
    return _core.equal(x, infinity, out=out)


@answers(np.isposinf)
def isposinf(x: Any, out: Any = None) -> Any:
    """Whether each item is plus infinity."""
    return _equals(np.inf, x, out)


@answers(np.isneginf)
def isneginf(x: Any, out: Any = None) -> Any:
    """Whether each item is minus infinity."""
    return _equals(-np.inf, x, out)


@answers(np.nan_to_num)
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> DeviceMatrix:
    """The array with NaNs and infinities replaced by finite numbers."""
    if not copy and isinstance(x, np.ndarray):
        return deliver(nan_to_num(x, True, nan, posinf, neginf), x)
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
