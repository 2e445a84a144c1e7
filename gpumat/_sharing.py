"""Taking other libraries' arrays without a copy."""

import functools
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix

__all__ = ["from_dlpack"]

_DLPACK_KINDS = {1: "cpu", 2: "cuda", 3: "cpu", 4: "opencl"}  # 3 is pinned host memory
_LEGACY_STREAM = 1


@functools.cache
def _dlpack_device(code: int, index: int) -> tuple[Device, int | None]:
    """The device, and the stream that gpumat uses on it."""
    if code not in _DLPACK_KINDS:
        raise BufferError(f"gpumat has no device of DLPack type {code}")
    kind = _DLPACK_KINDS[code]
    device = _core.device(kind if kind == "cpu" else f"{kind}:{index}")
    return device, _LEGACY_STREAM if kind == "cuda" else None


def from_dlpack(
    x: Any, /, *, device: Device | str | None = None, copy: bool | None = None
) -> DeviceMatrix:
    """A matrix over another library's memory, or on another device a copy of it."""
    if type(x) is DeviceMatrix:
        shared = x[...]
    else:
        source, stream = _dlpack_device(*x.__dlpack_device__())
        try:
            capsule = x.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # a producer from before DLPack 1.0
            capsule = x.__dlpack__(stream=stream)
        shared = _core._import_capsule(capsule, source)
    if device is None or _core.device(device) is shared.device:
        return DeviceMatrix(shared) if copy else shared
    if copy is False:
        raise BufferError(f"an array on {shared.device} cannot be on {device} without a copy")
    return DeviceMatrix(shared, None, device)


def recognize(x: Any) -> Any:
    """A matrix over the memory of another library's CUDA array. Anything else is returned as is."""
    interface = None if type(x) is DeviceMatrix else getattr(x, "__cuda_array_interface__", None)
    if interface is None:
        return x
    # PyTorch and JAX name no stream here, though their work may be under way. DLPack orders it.
    if interface.get("stream") is None and hasattr(x, "__dlpack__"):
        shared = from_dlpack(x)
        if interface["data"][1]:
            shared.setflags(write=False)
        return shared
    dtype, stream = np.dtype(interface["typestr"]), interface.get("stream")
    if interface.get("mask") is not None:
        raise TypeError("gpumat cannot take a masked array, whose mask would be lost")
    if not dtype.isnative:
        raise TypeError(f"gpumat cannot share a CUDA array of {dtype!r}, in the other byte order")
    if stream is not None and stream <= 0:
        raise ValueError(f"the stream {stream} is not valid in a __cuda_array_interface__")
    return _core._import_interface(
        x, interface["data"], interface["shape"], interface.get("strides"), dtype, stream or 0
    )


_core._hooks.update(recognize=recognize, dlpack_device=lambda *pair: _dlpack_device(*pair)[0])
