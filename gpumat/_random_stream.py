"""A counter-based stream of random bits. Item i of a draw depends on the seed and its counter
alone, so a draw fuses with its readers, and one seed gives one stream on every device."""

import math
import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._dispatch import device_of, fall_back, run_on_downloads
from gpumat._views import integers_of

_advancing = threading.Lock()


def shape_of(size: Any, *parameters: Any) -> tuple[int, ...]:
    shapes = [
        np.shape(parameter) for parameter in parameters if type(parameter) not in (int, float)
    ]
    if type(size) is int and size >= 0 and not shapes:
        return (size,)
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = tuple(integers_of(size))
    if min(shape, default=0) < 0 or (shapes and np.broadcast_shapes(shape, *shapes) != shape):
        raise ValueError(f"cannot draw shape {shape} with parameters of shapes {shapes}")
    return shape


class Stream:
    """The state of a generator, and the distributions that it leaves to NumPy."""

    _numpys: Any = np.random.Generator

    def __init__(self, seed: Any = None) -> None:
        is_sequence = isinstance(seed, np.random.SeedSequence)
        self._sequence = seed if is_sequence else run_on_downloads(np.random.SeedSequence, seed)
        self._key, self._counter = self._sequence.generate_state(1, np.uint64)[0], 0

    def spawn(self, n_children: int) -> list[Self]:
        """Independent generators."""
        return [type(self)(child) for child in self._sequence.spawn(n_children)]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or not callable(getattr(self._numpys, name, None)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

        def draw(*args: Any, **kwargs: Any) -> Any:
            on_host = self._numpys(np.random.PCG64([int(self._key), self._advance(1)]))
            return fall_back(getattr(on_host, name), name, args, kwargs)

        return draw

    def _advance(self, count: int) -> int:
        """The first of so many counters that no draw has used."""
        with _advancing:
            first, self._counter = self._counter, self._counter + count
        return first

    def _fresh(self, shape: tuple[int, ...], device: Device) -> DeviceMatrix:
        """64 fresh bits for each item."""
        counters = _core._counters(shape, self._advance(math.prod(shape)), device)
        return _core._draw_bits(counters, self._key)

    def _bits(self, size: Any, *parameters: Any) -> DeviceMatrix:
        return self._fresh(shape_of(size, *parameters), device_of(*parameters))

    def _open_uniform(self, size: Any, *parameters: Any) -> DeviceMatrix:
        return ((self._bits(size, *parameters) >> 12).astype(float) + 0.5) * 2.0**-52
