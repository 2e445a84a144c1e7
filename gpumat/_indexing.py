"""Indices that are more than integers, slices, None and Ellipsis."""

import operator
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import on
from gpumat._dispatch import fall_back


def _get(a: DeviceMatrix, key: Any) -> Any:
    if isinstance(key, (float, str)):
        raise IndexError(f"{key!r} is not a valid index")
    return fall_back(operator.getitem, "indexing with arrays", (a, key), {})


def _set(a: DeviceMatrix, key: Any, value: Any) -> None:
    is_mask = isinstance(key, (DeviceMatrix, np.ndarray)) and key.dtype == bool
    if is_mask and key.shape == a.shape[: key.ndim] and np.ndim(value) == 0:
        # Nothing here depends on how many items the mask picks, so nothing waits.
        mask = on(a.device, key)
        if mask.ndim < a.ndim:
            mask = mask[(..., *(None,) * (a.ndim - mask.ndim))]
        item = (
            value.astype(a.dtype, copy=False)
            if type(value) is DeviceMatrix
            else np.array(value, a.dtype)
        )
        _core._where(mask, item, a, a)
    else:
        fall_back(operator.setitem, "indexing with arrays", (a, key, value), {})


_core._hooks.update(advanced_get=_get, advanced_set=_set)
