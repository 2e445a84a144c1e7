"""Storing matrices with pickle."""

import pickle
from typing import Any, Literal

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._methods import method

_FORMAT = 1


@method
def __reduce_ex__(a: DeviceMatrix, protocol: Any) -> tuple[Any, ...]:
    flags = a.flags
    order: Literal["C", "F"] = "F" if flags.fnc else "C"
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
    try:
        dtype, shape, order, is_scalar, data = fields
        items = np.frombuffer(data, dtype).reshape(shape, order=order)
        if items.shape != shape or dtype[0] not in "<|" or order not in ("C", "F"):
            raise ValueError(f"it claims {dtype}, the shape {shape} and the order {order}")
        matrix = DeviceMatrix(items)
    except (TypeError, ValueError) as error:
        raise pickle.UnpicklingError(f"this stored matrix is damaged: {error}") from error
    return matrix[()] if is_scalar else matrix


def _ufunc_named(name: str) -> Any:
    return getattr(_core, name, None) or getattr(_core, f"_{name}")


Device.__reduce__ = lambda device: (_core.device, (str(device),))  # type: ignore[method-assign, assignment]
_core.ufunc.__reduce__ = lambda ufunc: (_ufunc_named, (ufunc.__name__,))  # type: ignore[method-assign, assignment, attr-defined]
