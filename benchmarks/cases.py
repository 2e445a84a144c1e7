"""The work that is timed. A new row of the table is one more case here."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.libraries import Library

Call = Callable[[], Any]


@dataclass
class Case:
    name: str
    inputs: Callable[[], list[Any]]  # NumPy arrays
    prepare: Callable[..., Call]  # (library, *inputs) gives what is timed
    target: float | None = None  # the fastest peer's time over ours
    flops: float = 0
    nbytes: float = 0  # that must cross the memory bus
    tolerance: float = 0  # relative to the largest item, where rounding alone is too strict


@functools.cache
def _noise() -> Any:
    return np.random.default_rng(0).standard_normal(2**24 + 43, np.float32)


def normal(dtype: str, *shapes: tuple[int, ...]) -> Callable[[], list[Any]]:
    """Normal data. It repeats after a prime number of items, which is far quicker to make."""
    return lambda: [
        np.resize(np.roll(_noise(), 1009 * i), shape).astype(dtype, copy=False)
        for i, shape in enumerate(shapes)
    ]


def whole(dtype: str, *shapes: tuple[int, ...]) -> Callable[[], list[Any]]:
    """Small whole numbers, whose long sums are exact in any order, and so can be compared."""
    return lambda: [np.rint(host, out=host) for host in normal(dtype, *shapes)()]


def resident(function: Callable[..., Any], fused: bool = False) -> Callable[..., Call]:
    """Times function(xp, *arrays) on arrays that are already on the device."""

    def prepare(library: Library, *hosts: Any) -> Call:
        def named(x: Any, y: Any) -> Any:  # CuPy names the kernel after the function
            return function(library.xp, x, y)

        bound = library.fuse(named) if fused else functools.partial(function, library.xp)
        return functools.partial(bound, *map(library.upload, hosts))

    return prepare


def round_trip(library: Library, a: Any, b: Any) -> Call:
    upload, download = library.upload, library.download
    return lambda: download(upload(a) @ upload(b))


def saxpy(library: Library, x: Any, y: Any) -> Call:
    return functools.partial(library.saxpy, 0.5, library.upload(x), library.upload(y.copy()))


def square(n: int, dtype: str = "float32") -> Callable[[], list[Any]]:
    return normal(dtype, (n, n), (n, n))


multiply = resident(lambda xp, a, b: a @ b)


def basics() -> Iterator[Case]:
    for n, target in ((64, 2), (1024, 2), (4096, 6)):
        for dtype in ("float32", "float64"):
            yield Case(
                f"NumPy in, matmul, NumPy out, {n}² {dtype}", square(n, dtype), round_trip, target
            )
    for n in (8192, 8191):
        one = normal("float32", (n, n))
        yield Case(f"upload {n}² float32", one, lambda library, a: lambda: library.upload(a), 2.5)
        yield Case(
            f"download {n}² float32",
            one,
            lambda library, a: functools.partial(library.download, library.upload(a)),
            8,
        )
    for n in (32, 128):
        for dtype in ("float32", "float64"):
            yield Case(f"matmul {n}² {dtype}", square(n, dtype), multiply, 2.5)
    for dtype in ("float16", "float64"):
        yield Case(f"matmul 4096² {dtype}", square(4096, dtype), multiply, 0.97, 2 * 4096**3)
    yield Case("saxpy, 1,024 items", normal("float32", (1024,), (1024,)), saxpy, 1.7)
    yield Case(
        "saxpy, 2^27 items", normal("float32", (2**27,), (2**27,)), saxpy, 0.97, nbytes=12 * 2**27
    )
    yield Case("saxpy, 8191² padded", square(8191), saxpy, 0.97, nbytes=12 * 8191**2)


def _flagged() -> list[Any]:
    a, b = square(4096)()
    peaks = np.exp(15 * (a - a.max(1, keepdims=True)))
    return [peaks / peaks.sum(1, keepdims=True), b]


def _complex() -> list[Any]:
    return [parts.view("complex64") for parts in normal("float32", (4096, 8192), (4096, 8192))()]


def products() -> Iterator[Case]:
    for n, target in (
        (512, None),
        (1024, None),
        (2048, 2),
        (4095, 3),
        (4096, 3),
        (5003, 3),
        (8191, 3),
        (8192, 3),
        (16384, 3),
    ):
        yield Case(f"matmul {n}² float32", square(n), multiply, target, 2 * n**3)
    yield Case("matmul 4096² complex64", _complex, multiply, 2.5, 8 * 4096**3)
    yield Case("matmul 4096² float32, flagged throughout", _flagged, multiply, 0.9, 2 * 4096**3)
    for dtype, target in (("float16", 4), ("float64", 1.25)):
        yield Case(f"matmul 4095² {dtype}", square(4095, dtype), multiply, target, 2 * 4095**3)
    for dtype, target in (("float32", 4.5), ("float64", 1.8)):
        yield Case(
            f"X.T @ X, 30000 x 3000 {dtype}",
            normal(dtype, (30000, 3000)),
            resident(lambda xp, x: x.T @ x),
            target,
        )
    for a, b in [
        ((8191, 8191), (8191,)),
        ((8191,), (8191, 8191)),
        ((2**26,), (2**26,)),
        ((8191, 1), (1, 8191)),
        ((20000, 4001), (4001, 4)),
        ((8, 4001), (4001, 20000)),
        ((2_000_000, 32), (32, 8)),
        ((8, 4_000_000), (4_000_000, 8)),
        ((2_000_000, 3, 3), (2_000_000, 3, 3)),
    ]:
        result = np.prod(a[:-1]) * (b[-1] if len(b) > 1 else 1)
        yield Case(
            f"matmul {a} @ {b}",
            normal("float32", a, b),
            multiply,
            nbytes=4 * float(np.prod(a) + np.prod(b) + result),
        )


def chain(xp: Any, x: Any, y: Any) -> Any:
    return xp.exp(-((x - y) * (x - y))) * 0.5 + x


def expressions() -> Iterator[Case]:
    rows: list[tuple[str, Callable[..., Call], float, float, int]] = [
        ("x + y", resident(lambda xp, x, y: x + y), 1.6, 0.97, 3),
        ("2*x + y", resident(lambda xp, x, y: 2 * x + y), 3, 1.6, 3),
        ("exp(-((x-y)*(x-y)))*0.5 + x", resident(chain), 8, 5, 3),
        ("the same, compiled by the peers", resident(chain, fused=True), 2.5, 0.97, 3),
        ("x + y.T", resident(lambda xp, x, y: x + y.T), 1.6, 2, 3),
        (
            "float(((x-y)**2).sum())",
            resident(lambda xp, x, y: float(((x - y) ** 2).sum())),
            2,
            2.7,
            2,
        ),
    ]
    for name, prepare, small, large, passes in rows:
        yield Case(f"{name}, 32²", square(32), prepare, small)
        yield Case(f"{name}, 8191²", square(8191), prepare, large, nbytes=4 * passes * 8191**2)


def reductions() -> Iterator[Case]:
    shapes = [
        (32, 32),
        (8191, 8191),
        (2**24, 4),
        (3, 22_000_001),
        (22_000_001, 3),
        (500_000, 131),
        (400, 400, 400),
    ]
    for shape in shapes:
        for name in ("sum", "amax", "argmax"):
            for axis in (None, *range(len(shape))):
                prepare = resident(
                    lambda xp, x, name=name, axis=axis: (
                        getattr(xp, name)(x) if axis is None else getattr(xp, name)(x, axis)
                    )
                )
                size = int(np.prod(shape))
                results = 1 if axis is None else size // shape[axis]
                nbytes = 4 * size + results * (8 if name == "argmax" else 4)
                yield Case(
                    f"{name}, axis {axis} of {shape}",
                    (whole if name == "sum" else normal)("float32", shape),
                    prepare,
                    1.7 if size < 2**20 else None,
                    nbytes=nbytes * (size > 2**20),
                )


def random_shapes() -> Iterator[Case]:
    """Sides are log-uniform in [1, 20000], with all float types, transposes and stacks."""
    random = np.random.default_rng(2024)
    for _ in range(200):
        m, n, k = np.exp(random.uniform(0, np.log(20000), 3)).round().astype(int).tolist()
        dtype = str(random.choice(["float16", "float32", "float64"]))
        turns_a, turns_b, is_stack = random.random(3) < [0.5, 0.5, 0.25]
        count = min(
            round(np.exp(random.uniform(np.log(2), np.log(1000)))), 2**26 // (m * k + k * n + m * n)
        )
        stack = (count,) if is_stack and count > 1 else ()

        def prepare(library: Library, a: Any, b: Any, turns: Any = (turns_a, turns_b)) -> Call:
            x, y = (
                library.upload(host).mT if turn else library.upload(host)
                for host, turn in zip((a, b), turns, strict=True)
            )
            return lambda: x @ y

        inputs = normal(
            dtype,
            (*stack, *((k, m) if turns_a else (m, k))),
            (*stack, *((n, k) if turns_b else (k, n))),
        )
        sizes = f"{m}x{k}{'T' * int(turns_a)} @ {k}x{n}{'T' * int(turns_b)}"
        yield Case(f"{dtype} {f'{count} of ' if stack else ''}{sizes}", inputs, prepare, 0.9)


def portable() -> Iterator[Case]:
    """For opencl and cpu, at sizes that a CPU can finish too."""
    yield Case("saxpy, 1,024 items", normal("float32", (1024,), (1024,)), saxpy)
    yield Case(
        "saxpy, 2^27 items", normal("float32", (2**27,), (2**27,)), saxpy, 0.9, nbytes=12 * 2**27
    )
    for n in (32, 128, 1024, 4096):
        yield Case(
            f"matmul {n}² float32",
            square(n),
            resident(
                lambda xp, a, b: xp.matmul(a, b, **({} if xp is np else {"precision": "native"}))
            ),
            flops=2 * n**3,
        )
    for n in (32, 4096):
        one = normal("float32", (n, n))
        yield Case(f"upload {n}²", one, lambda library, a: lambda: library.upload(a))
        yield Case(
            f"download {n}²",
            one,
            lambda library, a: functools.partial(library.download, library.upload(a)),
        )
        yield Case(f"2*x + y, {n}²", square(n), resident(lambda xp, x, y: 2 * x + y))
        yield Case(f"x.sum(0), {n}²", one, resident(lambda xp, x: x.sum(0)))


GROUPS = {
    group.__name__: group
    for group in (basics, products, expressions, reductions, random_shapes, portable)
}
