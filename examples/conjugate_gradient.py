"""Conjugate gradients for a screened Poisson equation on a periodic grid."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    return [numpy.random.default_rng(0).normal(size=(n, n))]


def apply(u: Any) -> Any:
    return 4.1 * u - np.roll(u, 1, 0) - np.roll(u, -1, 0) - np.roll(u, 1, 1) - np.roll(u, -1, 1)


def run(b: Any, steps: int = 30) -> Any:
    x, residual, direction = np.zeros_like(b), b.copy(), b.copy()
    size = np.sum(residual * residual)
    for _ in range(steps):
        image = apply(direction)
        alpha = size / np.sum(direction * image)
        x += alpha * direction
        residual -= alpha * image
        previous, size = size, np.sum(residual * residual)
        if np.sqrt(size) < 1e-10:
            break
        direction = residual + size / previous * direction
    return x


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(200))))
