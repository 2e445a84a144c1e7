"""Code written for NumPy, which CuPy runs too: whole programs, and single functions."""

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.cases import Call, Case, normal, resident
from benchmarks.libraries import Library

# The argument of each example's make_inputs, for a small run and for a large one.
PROGRAMS = {
    "kmeans": (1000, 500_000),
    "conjugate_gradient": (64, 4000),
    "neural_network": (256, 16384),
    "heat": (64, 6000),
    "kalman": (8, 1500),
    "pca": (1000, 200_000),
    "nbody": (64, 6000),
    "options": (100, 1_000_000),
}


def _program(name: str, library: Library, *hosts: Any) -> Call:
    example: Any = importlib.import_module(f"examples.{name}")
    example.np = library.xp
    return functools.partial(example.run, *map(library.upload, hosts))


def _programs(which: int) -> Iterator[Case]:
    for name, sizes in PROGRAMS.items():
        inputs = functools.partial(
            importlib.import_module(f"examples.{name}").make_inputs, sizes[which]
        )
        yield Case(f"{name}({sizes[which]:,})", inputs, functools.partial(_program, name), 1)


def small_programs() -> Iterator[Case]:
    return _programs(0)


def large_programs() -> Iterator[Case]:
    return _programs(1)


# x, y and the positive definite p are n by n, and m masks x. v has n * n items, and i holds as many
# indices into it. k indexes a row. t is a stack of 3 by 3 matrices.
FUNCTIONS = """
x[m]; v[i]; x[k]; x[:, k]; v.__setitem__(i, 1.0) or v; x.reshape(-1).__setitem__(i, v) or v
xp.nonzero(m)[1]; xp.take_along_axis(x, k[:, None], 1)
xp.concatenate([x, y]); xp.stack([x, y], -1); xp.tile(x, 2); xp.repeat(x, 2, 0); xp.roll(x, 3, 1)
xp.pad(x, 2); xp.pad(x, 2, 'reflect'); xp.tril(x); xp.diag(x[0]); xp.trace(x); xp.kron(x[:2, :2], y)
xp.cumsum(v); xp.cumsum(x, 0); xp.cumsum(x, 1); xp.diff(x); xp.sort(v); xp.sort(i); xp.sort(x)
xp.sort(x, 0); xp.argsort(v); xp.partition(v, 9)[9]; xp.unique(i); xp.searchsorted(xp.sort(x[0]), v)
xp.isin(i, k)
xp.median(v); xp.median(x, 1); xp.quantile(x, 0.3, 0); xp.bincount(i); xp.bincount(i % 50, v)
xp.histogram(v, 100)[0]; xp.interp(v, xp.sort(x[0]), y[0]).astype('float32')
xp.convolve(v, x[0, :9])
xp.var(x, 0); xp.linalg.norm(x); xp.cov(x); xp.average(x, 0, y[0] + 9); xp.nanmean(x, 1)
xp.nanmax(x); xp.nan_to_num(x); xp.clip(x, -1, 1); xp.isclose(x, y); xp.outer(x[0], y[0])
xp.einsum('ij,ij->i', x, y); xp.einsum('ij,kj->ik', x, y)
xp.linalg.solve(p, y); xp.linalg.inv(p); xp.linalg.cholesky(p); xp.linalg.slogdet(p)[1]
xp.linalg.inv(t); xp.fft.fft(x); xp.fft.rfft2(x); xp.fft.irfft(xp.fft.rfft(x))
xp.random.rand(len(v)) < 2; xp.random.randn(len(v)) < 99; xp.random.randint(9, size=len(v)) < 9
xp.random.permutation(len(v)) >= 0
"""
_NAMES = "xyvikmpt"


@functools.cache
def _function_inputs(n: int) -> list[Any]:
    x, y = normal("float32", (n, n), (n, n))()
    random = np.random.default_rng(0)
    positive = (x + x.T) / (4 * n**0.5) + np.eye(n, dtype="float32")
    tiny = x.ravel()[: n * n // 16 * 9].reshape(-1, 3, 3) / 9 + np.eye(3, dtype="float32")
    return [
        x,
        y,
        y.ravel(),
        random.integers(n * n, size=n * n),
        random.integers(n, size=n),
        x > 0,
        positive,
        tiny,
    ]


def _functions(n: int, target: float) -> Iterator[Case]:
    for call in (
        call.strip() for line in FUNCTIONS.strip().splitlines() for call in line.split(";")
    ):
        function = eval(f"lambda xp, {', '.join(_NAMES)}: {call}")
        name = (
            call.replace("xp.", "")
            .replace(".reshape(-1).__setitem__(i, v) or v", ".flat[i] = v")
            .replace(".__setitem__(i, 1.0) or v", "[i] = 1")
        )
        yield Case(
            f"{name}, n = {n}", functools.partial(_function_inputs, n), resident(function), target
        )


def small_functions() -> Iterator[Case]:
    return _functions(30, 1.5)


def large_functions() -> Iterator[Case]:
    return _functions(3000, 0.8)


GROUPS = {
    group.__name__: group
    for group in (small_programs, large_programs, small_functions, large_functions)
}
