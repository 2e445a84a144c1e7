"""The few methods and attributes of DeviceMatrix that are quicker to say in Python."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix

Function = TypeVar("Function", bound=Callable[..., Any])

_SHORT_FLAGS = {
    "C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "O": "owndata", "A": "aligned"
}  # fmt: skip
_FLAGS = (*_SHORT_FLAGS.values(), "is_scalar")


def method(function: Function) -> Function:
    """Also make the function a method of DeviceMatrix."""
    setattr(DeviceMatrix, function.__name__, function)
    return function


class Flags:
    """Contiguity ignores padding, so it tells which reshapes are views, as in NumPy."""

    aligned = True

    def __init__(self, matrix: DeviceMatrix, *values: bool) -> None:
        self._matrix = matrix
        self.c_contiguous, self.f_contiguous, self._writeable, self.is_scalar, self.owndata = values

    @property
    def writeable(self) -> bool:
        return self._writeable

    @writeable.setter
    def writeable(self, write: bool) -> None:
        self._matrix.setflags(bool(write))
        self._writeable = bool(write)

    @property
    def fnc(self) -> bool:
        """Fortran order and not also C order, which is what `np.isfortran` asks."""
        return self.f_contiguous and not self.c_contiguous

    def __getitem__(self, name: str) -> bool:
        if (name := _SHORT_FLAGS.get(name, name.lower())) not in _FLAGS:
            raise KeyError(f"there is no flag {name!r}")
        return getattr(self, name)

    def __setitem__(self, name: str, write: bool) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError(f"the flag {name!r} cannot be set")
        self.writeable = write

    def __repr__(self) -> str:
        return f"Flags({', '.join(f'{name}={self[name]}' for name in _FLAGS)})"


def flat_index(a: DeviceMatrix, position: Any) -> tuple[Any, ...]:
    """The index of the item at a flat position."""
    if not -a.size <= position < a.size:
        raise IndexError(f"index {position} is out of bounds for size {a.size}")
    return np.unravel_index(int(position) % a.size, a.shape)


_core._hooks.update(flags=Flags, flat_item=lambda a, position: a[flat_index(a, position)])


@method
def __contains__(a: DeviceMatrix, value: object) -> bool:
    return bool(_core.any(a == value))


@method
def __sizeof__(a: DeviceMatrix) -> int:
    """With the bytes on the device: an owner's with its padding, a view's distinct items."""
    steps = [(n, abs(stride)) for n, stride in zip(a.shape, a.strides, strict=True) if stride]
    nbytes = a.itemsize * math.prod(n for n, _ in steps)
    if a.flags.owndata:
        nbytes = max([nbytes, *(n * stride for n, stride in steps if n > 1)])
    return object.__sizeof__(a) + (nbytes if a.size and not a.is_freed else 0)


# Above ndarray's 0, so that Dask joins mixed chunks with our functions, and below Dask's own 11.
DeviceMatrix.__array_priority__ = 10.0


@method
def tobytes(a: DeviceMatrix, order: Any = "C") -> bytes:
    """The items' bytes, without padding."""
    return a.to_numpy().tobytes(order)


@method
def __copy__(a: DeviceMatrix) -> DeviceMatrix:
    return a.copy("K")


@method
def __deepcopy__(a: DeviceMatrix, memo: object) -> DeviceMatrix:
    return a.copy("K")


@method
def __round__(a: DeviceMatrix, ndigits: int | None = None) -> int | DeviceMatrix:
    if a.ndim:
        raise TypeError("round() needs a 0-dimensional matrix; use the round method")
    return round(a.item()) if ndigits is None else a.round(ndigits)


@method
def __trunc__(a: DeviceMatrix) -> int:
    return int(a)


@method
def is_integer(a: DeviceMatrix) -> bool:
    """Whether a scalar is a whole number."""
    return float(a).is_integer()


@method
def as_integer_ratio(a: DeviceMatrix) -> tuple[int, int]:
    """A scalar's exact numerator and positive denominator."""
    return a.item().as_integer_ratio()


@method
def byteswap(a: DeviceMatrix, inplace: bool = False) -> DeviceMatrix:
    """The items with their bytes reversed; for complex items, those of each part."""
    result = a if inplace else a.copy("A")
    for part in (result.real, result.imag) if a.dtype.kind == "c" else (result,):
        octets = part[..., None].view("uint8")
        octets[...] = octets[..., ::-1]
    return result


@method
def dump(a: DeviceMatrix, file: Any) -> None:
    """Write the matrix as a pickle, to a path or to an open file."""
    if hasattr(file, "write"):
        file.write(a.dumps())
    else:
        Path(file).write_bytes(a.dumps())


@method
def tofile(a: DeviceMatrix, fid: Any, sep: str = "", format: str = "%s") -> None:
    """Write the items to a file, in C order."""
    a.to_numpy().tofile(fid, sep, format)
