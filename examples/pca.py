"""Principal components of standardised data, and how well four of them rebuild each row."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    random, width = numpy.random.default_rng(0), max(n // 400, 16)
    signal = random.standard_normal((n, 4), "float32") @ random.standard_normal(
        (4, width), "float32"
    )
    return [signal + random.random((n, width), "float32")]


def run(data: Any, k: int = 4) -> Any:
    x = (data - data.mean(0)) / data.std(0)
    variances, directions = np.linalg.eigh(x.T @ x / len(x))
    leading = directions[:, np.argsort(variances)[::-1][:k]]
    return np.sqrt(((x - x @ leading @ leading.T) ** 2).mean(1))


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(2000))))
