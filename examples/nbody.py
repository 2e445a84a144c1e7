"""Bodies under their mutual gravity, by the leapfrog method."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    random = numpy.random.default_rng(0)
    return [random.standard_normal((n, 3), "float32"), random.random(n, "float32") / n]


def run(positions: Any, masses: Any, steps: int = 5, dt: float = 0.01) -> Any:
    velocities = np.zeros_like(positions)
    for _ in range(steps):
        offsets = positions[None] - positions[:, None]
        pulls = masses / ((offsets**2).sum(-1) + 0.01) ** 1.5
        velocities += dt * (offsets * pulls[..., None]).sum(1)
        positions = positions + dt * velocities
    return velocities


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(100))))
