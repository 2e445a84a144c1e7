"""Timing work that is asynchronous and deferred."""

import time
from collections.abc import Callable
from typing import Self

from gpumat._core import compute
from gpumat._devices import synchronize

__all__ = ["Timing", "timeit"]


def format_seconds(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


class Timing(float):
    """The median seconds per call, with the rounds that it came from."""

    rounds: tuple[float, ...]
    calls: int

    def __new__(cls, rounds: list[float], calls: int) -> Self:
        self = super().__new__(cls, sorted(rounds)[len(rounds) // 2])
        self.rounds, self.calls = tuple(rounds), calls
        return self

    def __getnewargs__(self) -> tuple[list[float], int]:  # type: ignore[override]
        return list(self.rounds), self.calls

    def __repr__(self) -> str:
        return (
            f"{format_seconds(self)} per call ({format_seconds(min(self.rounds))} to "
            f"{format_seconds(max(self.rounds))} in {len(self.rounds)} rounds of {self.calls})"
        )


def timeit(function: Callable[[], object], *, rounds: int = 5, seconds: float = 0.02) -> Timing:
    """Time calls of function(), computing each result and waiting for the device.

    A first call, which may compile kernels, is not counted. Each round lasts at least `seconds`.
    """
    if rounds < 1:
        raise ValueError(f"timing needs at least one round, not {rounds}")

    def run(calls: int) -> float:
        synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            compute(function())
        synchronize()
        return time.perf_counter() - start

    run(1)
    calls = 1
    while (elapsed := run(calls)) < seconds:
        calls = min(int(calls * 1.2 * seconds / elapsed) + 1, 100 * calls)
    return Timing([run(calls) / calls for _ in range(rounds)], calls)
