"""Sharing matrices through DLPack, and storing them with pickle."""

import pickle
from typing import Any, Literal

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._creation import Where
from gpumat._methods import method

__all__ = ["from_dlpack"]

_CPU, _CUDA, _CUDA_HOST, _OPENCL = 1, 2, 3, 4
_LEGACY_STREAM = 1
_FORMAT = 1


def _device_of(pair: tuple[int, int]) -> Device:
    kinds = {_CPU: "cpu", _CUDA_HOST: "cpu", _CUDA: "cuda", _OPENCL: "opencl"}
    if pair[0] not in kinds:
        raise BufferError(f"gpumat has no device of DLPack type {pair[0]}")
    return _core.device("cpu" if kinds[pair[0]] == "cpu" else f"{kinds[pair[0]]}:{pair[1]}")


@method
def __dlpack_device__(a: DeviceMatrix) -> tuple[int, int]:
    return _core._dlpack_device(a.device)


@method
def __dlpack__(
    a: DeviceMatrix,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    target = a.device if dl_device is None else _device_of(dl_device)
    if target is not a.device and copy is False:
        raise BufferError(f"a matrix on {a.device} cannot be shared on {target} without a copy")
    if stream == 0 or (stream is not None and target.kind != "cuda" and stream != -1):
        raise ValueError(f"the stream {stream} is not valid on {target}")
    is_versioned = max_version is not None and max_version[0] >= 1
    is_copy = bool(copy) or target is not a.device or (a.flags.is_scalar and copy is None)
    if is_copy:
        a = (
            DeviceMatrix(a, None, target)
            if target.kind != "cpu"
            else _core._adopt(a.to_numpy(), target)
        )
    elif not is_versioned and not a.flags.writeable:
        raise BufferError("a read-only matrix needs DLPack 1.0, which can say so; pass max_version")
    elif target.kind == "cuda" and min(a.strides, default=0) < 0:
        raise BufferError("GPU libraries cannot take negative strides; export a copy instead")
    waiting = 0 if stream in (None, -1, _LEGACY_STREAM) else stream
    return _core._export_capsule(a, waiting, is_versioned, is_copy)


def from_dlpack(x: Any, /, *, device: Where = None, copy: bool | None = None) -> DeviceMatrix:
    """A matrix over another library's memory, or on another device a copy of it."""
    if type(x) is DeviceMatrix:
        shared = x[...]
    else:
        source = _device_of(x.__dlpack_device__())
        stream = _LEGACY_STREAM if source.kind == "cuda" else None
        try:
            capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            capsule = x.__dlpack__(stream=stream)
        shared = _core._import_capsule(capsule, source)
    target = shared.device if device is None else _core.device(device)
    if target is not shared.device and copy is False:
        raise BufferError(f"an array on {shared.device} cannot be on {target} without a copy")
    return DeviceMatrix(shared, None, target) if copy or target is not shared.device else shared


@method
def __reduce_ex__(a: DeviceMatrix, protocol: Any) -> tuple[Any, ...]:
    flags = a.flags
    order: Literal["C", "F"] = "F" if flags.f_contiguous and not flags.c_contiguous else "C"
    items = a.to_numpy().astype(a.dtype.newbyteorder("<"), copy=False).reshape(-1, order=order)
    data = pickle.PickleBuffer(items.view(np.uint8).data) if protocol >= 5 else items.tobytes()
    return _unpickle, (_FORMAT, items.dtype.str, a.shape, order, flags.is_scalar, data)


@method
def dumps(a: DeviceMatrix) -> bytes:
    """The matrix as a pickle."""
    return pickle.dumps(a)


def _unpickle(version: int, *fields: Any) -> DeviceMatrix:
    """Stored pickles name this function, so it can never move. It loads to the current device."""
    if version != _FORMAT:
        raise pickle.UnpicklingError(
            f"this matrix was stored in format {version}, by a newer gpumat"
        )
    dtype, shape, order, is_scalar, data = fields
    matrix = DeviceMatrix(np.frombuffer(data, dtype).reshape(shape, order=order))
    return matrix[()] if is_scalar else matrix


def _ufunc_named(name: str) -> Any:
    return getattr(_core, name, None) or getattr(_core, f"_{name}")


Device.__reduce__ = lambda device: (_core.device, (str(device),))  # type: ignore[method-assign, assignment]
_core.ufunc.__reduce__ = lambda ufunc: (_ufunc_named, (ufunc.__name__,))  # type: ignore[method-assign, assignment, attr-defined]
