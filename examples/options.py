"""Prices of European calls on a binomial tree, many at once."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    random = numpy.random.default_rng(0)
    return [random.uniform(80, 120, n), random.uniform(0.1, 0.5, n)]


def run(
    strikes: Any, volatilities: Any, spot: float = 100, rate: float = 0.03, steps: int = 32
) -> Any:
    up = np.exp(volatilities / steps**0.5)
    growth = float(numpy.exp(rate / steps))
    chance = (growth - 1 / up) / (up - 1 / up)
    values = np.maximum(spot * up ** np.arange(-steps, steps + 1, 2)[:, None] - strikes, 0)
    for _ in range(steps):
        values = (chance * values[1:] + (1 - chance) * values[:-1]) / growth
    return values[0]


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(100))))
