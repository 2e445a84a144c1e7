"""Lloyd's algorithm for k-means."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    random = numpy.random.default_rng(0)
    centres = 4 * random.normal(size=(16, 24))
    points = centres[numpy.arange(n) % 16] + random.normal(size=(n, 24))
    return [points.astype("float32")]


def run(points: Any, k: int = 16, steps: int = 10) -> Any:
    centres = points[:k].copy()
    for _ in range(steps):
        labels = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        members = (labels[:, None] == np.arange(k)).astype(points.dtype)
        centres = members.T @ points / np.maximum(members.sum(0), 1)[:, None]
    return centres


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(20_000)))[:3, :5])
