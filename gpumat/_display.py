"""Printing a matrix as NumPy would, from only the items that are shown."""

import itertools
from typing import Any

import numpy as np
from numpy import ndarray

from gpumat._core import DeviceMatrix
from gpumat._methods import method

_PREFIX = "DeviceMatrix("


def edges(a: DeviceMatrix, count: int) -> ndarray[Any, Any]:
    """The first and last `count` items along each axis, around one filler if any are left out."""
    sides = [
        (slice(count), slice(-count, None)) if length > 2 * count else (slice(None),)
        for length in a.shape
    ]
    shown = np.zeros([min(length, 2 * count + 1) for length in a.shape], a.dtype)
    for corner in itertools.product(*sides) if count else ():
        a[corner].to_numpy(out=shown[corner])
    return shown


def _is_summarized(a: DeviceMatrix) -> bool:
    return a.ndim > 0 and a.size > np.get_printoptions()["threshold"]


def _items(a: DeviceMatrix, **layout: Any) -> str:
    if not _is_summarized(a):
        return np.array2string(a.to_numpy(), **layout)
    # NumPy shows the last item even with no edge items.
    shown = edges(a, max(np.get_printoptions()["edgeitems"], 1))
    return np.array2string(shown, threshold=0, **layout)


@method
def __repr__(a: DeviceMatrix) -> str:
    details = f"dtype={a.dtype}, device='{a.device}')"
    if a.is_freed or _is_summarized(a) or (a.size == 0 and a.ndim > 1):
        details = f"shape={a.shape}, {details}"
    items = "<freed>" if a.is_freed else _items(a, separator=", ", prefix=_PREFIX, suffix=",")
    text = f"{_PREFIX}{items},"
    last_line = text.rpartition("\n")[2]
    fits = len(last_line) + 1 + len(details) <= np.get_printoptions()["linewidth"]
    return text + (" " if fits else "\n" + " " * len(_PREFIX)) + details


@method
def __str__(a: DeviceMatrix) -> str:
    if a.is_freed:
        return repr(a)
    return _items(a) if a.ndim else str(a.to_numpy())


@method
def __format__(a: DeviceMatrix, spec: str) -> str:
    if a.ndim == 0:
        return format(a.to_numpy()[()], spec)
    return object.__format__(a, spec)


@method
def _repr_html_(a: DeviceMatrix) -> str:
    from gpumat._html import render  # only notebooks pay for this import

    return render(a)
