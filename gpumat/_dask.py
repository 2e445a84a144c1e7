"""DeviceMatrix as a chunk of dask.array. This is imported once both packages are."""

import functools
import os
import sys
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np
from dask.array.backends import ArrayBackendEntrypoint, array_creation_dispatch
from dask.array.chunk_types import register_chunk_type
from dask.array.dispatch import empty_lookup, nannumel_lookup, percentile_lookup, to_numpy_dispatch
from dask.callbacks import Callback
from dask.sizeof import sizeof
from dask.tokenize import normalize_token

from gpumat import _core, random
from gpumat._core import Device, DeviceMatrix, asarray

_PROCESS = uuid.uuid4().hex  # with the pid, which tells a forked child from its parent
_LONGEST_RESULT = 64  # a longer list is somebody's data, and not worth a walk after each task

register_chunk_type(DeviceMatrix)
empty_lookup.register(DeviceMatrix, _core.empty)
percentile_lookup.register(DeviceMatrix, percentile_lookup.dispatch(np.ndarray))
to_numpy_dispatch.register(DeviceMatrix, DeviceMatrix.to_numpy)


def _count_numbers(a: DeviceMatrix, **options: Any) -> Any:
    """Dask's nanvar assigns to a total count unless it is a Number. Our scalars allow neither."""
    counts = (a == a).sum(**options)
    return counts.to_numpy() if counts.size == 1 else counts


nannumel_lookup.register(DeviceMatrix, _count_numbers)


def _token(a: DeviceMatrix) -> tuple[Any, ...]:
    items: object
    if a.size == 0:
        items = None
    elif edition := _core._edition(a):
        items = (_PROCESS, os.getpid(), edition)
    elif a.device.kind == "cpu":
        items = (normalize_token(_core._host_view(a)), a.strides)  # Dask's alone equates a and a.T
    else:  # another library may write it unseen, so no two moments count as the same
        items = uuid.uuid4().hex
    return "gpumat", str(a.device), a.dtype.str, a.shape, items


normalize_token.register(DeviceMatrix, _token)

# A pending chunk would hold its inputs, which Dask believes that it has released. So each task's
# result is computed as the task ends. The steps that Dask fused into the task still fuse here.


def _compute(result: Any, depth: int = 2) -> None:
    if type(result) is DeviceMatrix:
        _core.compute(result)
    elif depth and isinstance(result, (tuple, list, dict)) and len(result) <= _LONGEST_RESULT:
        for item in result.values() if isinstance(result, dict) else result:
            _compute(item, depth - 1)


def _measure(a: DeviceMatrix) -> int:
    """A worker of a cluster has no callbacks, but it measures each result as its task ends."""
    return sys.getsizeof(a if a.is_freed else _core.compute(a))


class _Standing(Callback):  # type: ignore[misc]
    """Dask hides a running callback from nested and concurrent computations. This one stays."""

    def _start(self, graph: object) -> None:
        self.register()


class _ComputeResults(_Standing):
    """For the schedulers that run in this process."""

    def _posttask(self, key: object, result: object, *rest: object) -> None:
        _compute(result)


sizeof.register(DeviceMatrix, _measure)
_ComputeResults().register()

# The current device belongs to a thread. Dask's threads inherit only the caller's context.
_callers_device: ContextVar[Device | None] = ContextVar("callers_device", default=None)


class _PassDevice(_Standing):
    """Tells random chunks, which have no operand to go by, where compute() was called."""

    def _pretask(self, *task: object) -> None:
        _callers_device.set(_core.device())

    def _finish(self, *outcome: object) -> None:
        _callers_device.set(None)


_pass_device = _PassDevice()


class Stream(random.RandomState):
    """One chunk's random numbers. To Dask it is both a RandomState and a bit generator."""

    @property
    def _seed_seq(self) -> np.random.SeedSequence:
        return self._sequence


def _on_callers_device(draw: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(draw)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with _core.device(_callers_device.get()):
            return draw(*args, **kwargs)

    return wrapper


for _name in dir(Stream):
    if not _name.startswith("_"):
        setattr(Stream, _name, _on_callers_device(getattr(Stream, _name)))


def _creator(name: str, keyword: str) -> Any:
    """Dask's own function, with an empty matrix to say what the chunks are to be like."""

    def create(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get(keyword) is None:
            kwargs[keyword] = _core.empty(0, "float32")
        return getattr(array_creation_dispatch.dispatch("numpy"), name)(*args, **kwargs)

    create.__name__ = name
    return staticmethod(create)


class Backend(ArrayBackendEntrypoint):  # type: ignore[misc]
    """What dask.config.set({"array.backend": "gpumat"}) selects."""

    empty, zeros, ones, full = (
        _creator(name, "meta") for name in ("empty", "zeros", "ones", "full")
    )
    arange = _creator("arange", "like")

    @property
    def RandomState(self) -> type[Stream]:
        _pass_device.register()  # not sooner, since it opens the default device
        return Stream

    default_bit_generator = RandomState

    @staticmethod
    def to_backend(data: Any, **kwargs: Any) -> Any:
        if type(data._meta) is DeviceMatrix:
            return data
        meta = asarray(data._meta)
        return data.map_blocks(asarray, like=meta, meta=meta, **kwargs)


array_creation_dispatch.register_backend("gpumat", Backend())
