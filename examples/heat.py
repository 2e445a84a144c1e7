"""The heat equation on a plate, by an explicit five-point stencil."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    plate = numpy.zeros((n, n), "float32")
    plate[0], plate[n // 3 : n // 2, n // 3 : n // 2] = 100, 50
    return [plate]


def run(plate: Any, steps: int = 40, rate: float = 0.2) -> Any:
    u = plate.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] += rate * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
    return u


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(200))))
