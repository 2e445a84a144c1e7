"""What the array API standard asks of a namespace beyond functions on arrays."""

import sys
from typing import Any

import numpy as np
from numpy import (
    bool,
    broadcast_shapes,
    complex64,
    complex128,
    e,
    float16,
    float32,
    float64,
    inf,
    int8,
    int16,
    int32,
    int64,
    isdtype,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._devices import devices
from gpumat._dispatch import answers
from gpumat._methods import method

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_right_shift",
    "bool",
    "broadcast_shapes",
    "can_cast",
    "complex64",
    "complex128",
    "e",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "nan",
    "newaxis",
    "pi",
    "pow",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

__array_api_version__ = "2025.12"
_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", __array_api_version__)

acos, acosh, asin, asinh = _core.arccos, _core.arccosh, _core.arcsin, _core.arcsinh
atan, atan2, atanh, pow = _core.arctan, _core.arctan2, _core.arctanh, _core.power
bitwise_invert, bitwise_left_shift, bitwise_right_shift = (
    _core.invert,
    _core.left_shift,
    _core.right_shift,
)


@method
def __array_namespace__(a: DeviceMatrix, /, *, api_version: str | None = None) -> Any:
    if api_version not in (None, *_VERSIONS):
        raise ValueError(f"gpumat supports the versions {_VERSIONS}, not {api_version!r}")
    return sys.modules["gpumat"]


def _type_of(value: Any) -> Any:
    return value.dtype if type(value) is DeviceMatrix else value


@answers(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The type that NumPy's promotion gives."""
    return np.result_type(*map(_type_of, arrays_and_dtypes))


@answers(np.can_cast)
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> Any:
    """Whether a cast obeys a rule."""
    return np.can_cast(_type_of(from_), to, casting)


class finfo:
    """The limits of a floating-point type, as Python numbers."""

    def __init__(self, type: Any, /) -> None:
        self._numpy = np.finfo(_type_of(type))

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._numpy, name)
        return value.item() if isinstance(value, np.generic) else value

    def __repr__(self) -> str:
        return repr(self._numpy)


def iinfo(type: Any, /) -> np.iinfo[Any]:
    """The limits of an integer type."""
    return np.iinfo(_type_of(type))


class __array_namespace_info__:
    """The standard's inspection API."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> Device:
        return _core.device()

    def devices(self) -> tuple[Device, ...]:
        return devices()

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, Any]:
        return dict(np.__array_namespace_info__().default_dtypes())

    def dtypes(self, *, device: Device | None = None, kind: Any = None) -> dict[str, Any]:
        lacking = () if _core.device(device).has_float64 else ("float64", "complex128")
        every = np.__array_namespace_info__().dtypes(kind=kind)
        return {name: dtype for name, dtype in every.items() if name not in lacking}
