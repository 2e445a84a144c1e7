"""Comparing whole arrays, exactly or within a tolerance."""

from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import on, weak_or_on
from gpumat._dispatch import answers, device_of

__all__ = ["allclose", "array_equal", "array_equiv", "isclose"]


@answers(np.isclose)
def isclose(
    a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> DeviceMatrix:
    """Whether each pair differs by at most atol + rtol * abs(b)."""
    device = device_of(a, b)
    a, b, rtol, atol = (weak_or_on(device, x) for x in (a, b, rtol, atol))
    if type(b) is not DeviceMatrix or b.dtype.kind not in "fc":
        b = b * 1.0
    with device:
        close = (abs(_core.subtract(a, b)) <= atol + rtol * abs(b)) & (abs(b) < np.inf) | (a == b)
        return close | (a != a) & (b != b) if equal_nan else close


@answers(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether isclose holds for every pair."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@answers(np.array_equiv)
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays broadcast together and are then equal."""
    try:
        np.broadcast_shapes(np.shape(a1), np.shape(a2))
    except ValueError:
        return False
    return bool(_core.equal(a1, a2).all())


@answers(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and items."""
    if np.shape(a1) != np.shape(a2):
        return False
    if not equal_nan:
        return bool(_core.equal(a1, a2).all())
    device = device_of(a1, a2)
    a1, a2 = on(device, a1), on(device, a2)
    return bool(((a1 == a2) | (a1 != a1) & (a2 != a2)).all())
