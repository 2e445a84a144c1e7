"""A two-layer classifier, trained by gradient descent."""

from typing import Any

import numpy

import gpumat as np


def make_inputs(n: int) -> list[Any]:
    random, width = numpy.random.default_rng(0), max(n // 8, 32)
    x = random.standard_normal((n, width), "float32")
    first, second = (
        random.standard_normal((width, m), "float32") / width**0.5 for m in (width, 10)
    )
    return [x, x[:, :10].argmax(1), first, second]


def run(x: Any, labels: Any, first: Any, second: Any, steps: int = 10, rate: float = 0.5) -> Any:
    rows, losses = np.arange(len(x)), []
    for _ in range(steps):
        hidden = np.tanh(x @ first)
        scores = hidden @ second
        chances = np.exp(scores - scores.max(1, keepdims=True))
        chances /= chances.sum(1, keepdims=True)
        losses.append(-np.log(chances[rows, labels]).mean())

        chances[rows, labels] -= 1
        backward = (chances @ second.T) * (1 - hidden**2)
        second = second - rate / len(x) * (hidden.T @ chances)
        first = first - rate / len(x) * (x.T @ backward)
    return np.stack(losses)


if __name__ == "__main__":
    print(run(*map(np.asarray, make_inputs(512))))
