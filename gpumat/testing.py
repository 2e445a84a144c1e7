"""Assertions for code that runs on a device. Other names are those of numpy.testing."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._comparing import isclose
from gpumat._core import DeviceMatrix
from gpumat._creation import on
from gpumat._dispatch import _holds_numbers, device_of
from gpumat._watching import watch

__all__ = ["assert_allclose", "assert_on_device"]

_LISTED = 5  # mismatches, as in NumPy


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(np.testing, name)


@contextlib.contextmanager
def assert_on_device() -> Iterator[None]:
    """Fail at the end of the block if in it a matrix was downloaded, or a function fell back."""
    __tracebackhide__ = True
    with watch() as log:
        yield
    if log:
        lines = [
            f"  {line}" + f" ({count} times)" * (count > 1)
            for line, count in collections.Counter(log).items()
        ]
        raise AssertionError("\n".join(["Work left the device:", *lines]))


def assert_allclose(
    actual: Any,
    desired: Any,
    rtol: float = 1e-7,
    atol: float = 0,
    equal_nan: bool = True,
    err_msg: object = "",
    verbose: bool = True,
    *,
    strict: bool = False,
) -> None:
    """numpy.testing.assert_allclose, compared on the device. To pass, it downloads one byte."""
    __tracebackhide__ = True
    pair = [x if type(x) is DeviceMatrix else np.asanyarray(x) for x in (actual, desired)]
    hosts = [x for x in pair if type(x) is not DeviceMatrix]
    device = device_of(*pair)
    if len(hosts) == 2 or not all(_fits(host, device) for host in hosts):
        return np.testing.assert_allclose(
            actual, desired, rtol, atol, equal_nan, str(err_msg), verbose, strict=strict
        )
    x, y = (on(device, item).to_device(device) for item in pair)
    if x.shape != y.shape and (strict or (x.ndim and y.ndim)):
        remarks = f"(shapes {x.shape}, {y.shape} mismatch)"
    elif strict and pair[0].dtype != pair[1].dtype:
        remarks = f"(dtypes {pair[0].dtype}, {pair[1].dtype} mismatch)"
    elif (close := isclose(x, y, rtol, atol, equal_nan)).all():
        return None
    else:
        remarks = _special_mismatch(x, y, equal_nan) or _mismatches(x, y, ~close)
    raise AssertionError(
        np.testing.build_err_msg(
            pair,
            f"{err_msg}\n{remarks}",
            f"Not equal to tolerance rtol={rtol:g}, atol={atol:g}",
            verbose,
        )
    )


def _fits(host: Any, device: _core.Device) -> bool:
    """Masked arrays, objects and the like are left to NumPy, which has rules for them."""
    return _holds_numbers(host) and (device.has_float64 or host.dtype.char not in "dD")


def _special_mismatch(x: DeviceMatrix, y: DeviceMatrix, equal_nan: bool) -> str:
    if equal_nan and (_core.isnan(x) != _core.isnan(y)).any():
        return "nan location mismatch:"
    counts = ~_core.isnan(x) | (not equal_nan)
    if ((_core.isinf(x) != _core.isinf(y)) & counts).any():
        return "inf location mismatch:"
    return "inf values mismatch:" if (_core.isinf(x) & counts & (x != y)).any() else ""


def _mismatches(x: DeviceMatrix, y: DeviceMatrix, wrong: DeviceMatrix) -> str:
    """NumPy's account of the differences, from only the few items that it shows."""
    count = int(wrong.sum())
    lines = [f"Mismatched elements: {count} / {wrong.size} ({100 * count / wrong.size:.3g}%)"]
    if wrong.ndim:
        lines.append(
            "Mismatch at index:"
            if count == 1
            else "Mismatch at indices:"
            if count <= _LISTED
            else f"First {_LISTED} mismatches are at indices:"
        )
        unlisted = wrong.flatten()
        for _ in range(min(count, _LISTED)):
            position = int(unlisted.argmax())
            unlisted[position] = False
            index = tuple(map(int, np.unravel_index(position, wrong.shape)))
            got, wanted = (z[index] if z.ndim else z for z in (x, y))
            lines.append(f" {list(index)}: {got} (ACTUAL), {wanted} (DESIRED)")
    if x.dtype == y.dtype == bool:
        return "\n".join(lines)
    error = _core.minimum(abs(x - y), abs(y - x)) if x.dtype.kind == "u" else abs(x - y)
    for name, values, among in (
        ("absolute", error, wrong),
        ("relative", error / abs(y), wrong & (y != 0)),
    ):
        largest = _core._where(among, values, 0).max().to_numpy() if among.any() else np.inf
        lines.append(
            f"Max {name} difference among violations: {np.array2string(np.asarray(largest))}"
        )
    return "\n".join(lines)
