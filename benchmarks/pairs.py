"""Work with no common form in the peers: each row sets gpumat against one thing that it names."""

import functools
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import gpumat as gm
from benchmarks.cases import normal
from benchmarks.libraries import Library, gpumat_on
from benchmarks.measure import run_cold, seconds_per_call
from benchmarks.report import Row

NAMES = ["gpumat", "Other"]


def _seconds(call: Callable[[], object]) -> float:
    """Every library here works on the legacy stream, so one wait serves them all."""
    return seconds_per_call(gpumat_on(gm.device()), call, 0.02)


def _row(
    group: str, name: str, ours: float, other: float, target: float | None, **rates: float
) -> Row:
    return Row(group, name, dict(zip(NAMES, (ours, other), strict=True)), target, **rates)


def _check(got: Any, want: Any, tolerance: float = 0) -> None:
    np.testing.assert_allclose(got, want, 0, tolerance * abs(want).max())


def sharing(peers: dict[str, Library]) -> Iterator[Row]:
    if not {"CuPy", "PyTorch"} <= peers.keys():
        return
    cupy, torch = peers["CuPy"].xp, peers["PyTorch"].xp
    (host,) = normal("float32", (1000, 1001))()
    tensor = peers["PyTorch"].upload(host)
    _check(gm.from_dlpack(torch.from_dlpack(gm.asarray(host))).to_numpy(), host)
    for name, call in {
        "`__dlpack__`": lambda xp, a: a.__dlpack__(max_version=(1, 0)),
        "DLPack to PyTorch": lambda xp, a: torch.from_dlpack(a),
        "DLPack from PyTorch": lambda xp, a: xp.from_dlpack(tensor),
    }.items():
        times = [_seconds(functools.partial(call, xp, xp.asarray(host))) for xp in (gm, cupy)]
        yield _row("sharing", f"{name}, against CuPy", *times, 1)


_SAXPY = {
    "gpumat": "xp.kernel('float a, const float x[], float y[]', 'y(i) += a * x(i);')",
    "cupy": "xp.ElementwiseKernel('float32 a, float32 x', 'float32 y', 'y += a * x')",
}


def _first_compile(module: str) -> str:
    """The compiler has been loaded, as it is by any earlier operation."""
    return f"""
import time, {module} as xp
x, y = xp.ones(1024, "float32"), xp.asarray([1] * 1024, "float32")
(x + y).tolist()
began = time.perf_counter()
{_SAXPY[module]}(2.0, x, y)
assert y.tolist()[0] == 3
print(time.perf_counter() - began)"""


def _numba_saxpy(hosts: list[Any]) -> Callable[[], object]:
    cuda = importlib.import_module("numba.cuda")

    @cuda.jit
    def saxpy(a, x, y):  # noqa: ANN001, ANN202
        i = cuda.grid(1)
        if i < len(y):
            y[i] += a * x[i]

    launch = saxpy[-(-len(hosts[0]) // 256), 256]
    return functools.partial(launch, np.float32(0.5), *map(cuda.to_device, hosts))


def kernels(peers: dict[str, Library]) -> Iterator[Row]:
    if "CuPy" not in peers:
        return
    cupy = peers["CuPy"].xp
    ours, theirs = (eval(_SAXPY[xp.__name__], {"xp": xp}) for xp in (gm, cupy))
    for n in (1024, 2**27):
        hosts = normal("float32", (n,), (n,))()
        calls = [
            functools.partial(kernel, 0.5, *map(xp.asarray, hosts))
            for kernel, xp in ((ours, gm), (theirs, cupy))
        ]
        for call in calls:
            call()
            _check(call.args[2][-999:].tolist(), (0.5 * hosts[0] + hosts[1])[-999:], 1e-6)
        times, is_small = [_seconds(call) for call in calls], n < 2**20
        name = f"saxpy as a kernel, {n:,} items, against"
        yield _row(
            "kernels",
            f"{name} `ElementwiseKernel`",
            *times,
            2 if is_small else None,
            nbytes=0 if is_small else 12 * n,
        )
        if is_small and importlib.util.find_spec("numba"):
            yield _row("kernels", f"{name} Numba", times[0], _seconds(_numba_saxpy(hosts)), 5)
    times = [statistics.median(run_cold(_first_compile(name)) for _ in range(3)) for name in _SAXPY]
    yield _row("kernels", "its first call, with empty caches, against CuPy", *times, 2)


def _stream_square(n: int, dtype: str, peers: dict[str, Library]) -> Iterator[Row]:
    a, b = normal(dtype, (n, n), (n, n))()
    c, x, y = np.ones((n, n), dtype), gm.asarray(a), gm.asarray(b)
    ours = _seconds(lambda: gm.matmul(a, b, out=c))
    _check(c[-3:], a[-3:] @ b, 1e-5)

    def transfer() -> None:
        x[...], y[...] = a, b
        y.to_numpy(out=c)

    name, alone = f"`matmul(a, b, out=c)`, {n}² {dtype}, against", _seconds(lambda: x @ y)
    longer, part = max((alone, "compute"), (_seconds(transfer), "transfers"))
    yield _row("streaming", f"{name} its {part} alone", ours, longer, 1 / 1.25)
    if (n, dtype) == (8192, "float32") and "PyTorch" in peers:
        p, q, r = (peers["PyTorch"].xp.from_numpy(host).pin_memory() for host in (a, b, c))
        pinned = _seconds(lambda: r.copy_(p.cuda(non_blocking=True) @ q.cuda(non_blocking=True)))
        yield _row("streaming", f"{name} PyTorch on pinned arrays", ours, pinned, 1.4)


def _stream_past_the_limit(n: int, limit: int) -> Row:
    x, y = gm.random.default_rng(0).standard_normal((2, n, n), "float32")
    gm.matmul(x[:4096], y, precision="native")
    gm.synchronize()
    began = time.perf_counter()
    z = gm.matmul(x, y, precision="native")
    gm.synchronize()
    resident = time.perf_counter() - began
    a, b, c = (matrix.to_numpy(out=np.empty((n, n), "float32")) for matrix in (x, y, z))
    want = c[::997].copy()
    del x, y, z
    gm.set_memory_limit(limit)
    try:
        c[::997] = 0
        began = time.perf_counter()
        gm.matmul(a, b, out=c)
        ours = time.perf_counter() - began
    finally:
        gm.set_memory_limit(None)
    _check(c[::997], want, 1e-4)
    name = f"{n:,}² float32 in {limit / 1e9:g} GB, once, against cuBLAS on resident data"
    return _row("streaming", name, ours, resident, 1.5, flops=2 * n**3)


def streaming(peers: dict[str, Library]) -> Iterator[Row]:
    for n in (8192, 16384):
        for dtype in ("float32", "float64"):
            yield from _stream_square(n, dtype, peers)
    yield _stream_past_the_limit(40_000, 4 * 10**9)


GROUPS = {group.__name__: group for group in (sharing, kernels, streaming)}
