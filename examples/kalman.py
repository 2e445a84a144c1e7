"""A Kalman filter for a linear system of which half the state is observed."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    random = numpy.random.default_rng(0)
    motion = 0.9 * numpy.eye(n) + 0.05 * random.normal(size=(n, n)) / n**0.5
    return [motion, random.normal(size=(n // 2, n)) / n**0.5, random.normal(size=(15, n // 2))]


def run(motion: Any, sensor: Any, readings: Any) -> Any:
    n = len(motion)
    state, spread = np.zeros(n), np.eye(n)
    drift, noise = 0.01 * np.eye(n), 0.1 * np.eye(len(sensor))
    for reading in readings:
        state = motion @ state
        spread = motion @ spread @ motion.T + drift
        gain = np.linalg.solve(sensor @ spread @ sensor.T + noise, sensor @ spread).T
        state = state + gain @ (reading - sensor @ state)
        spread = (np.eye(n) - gain @ sensor) @ spread
    return state


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(8))))
