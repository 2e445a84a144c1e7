"""Timing one case in every library, and checking that they agree."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from typing import Any

import numpy as np

import gpumat as gm
from benchmarks.cases import Call, Case
from benchmarks.libraries import Library

ROUNDS = 5


def seconds_per_call(library: Library, call: Call, round_seconds: float) -> float:
    """The median of some rounds. Each result is kept and started, and each round ends in a wait."""
    start, wait = library.start, library.wait

    def run(calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            result = start(call())
        wait(result)
        return (time.perf_counter() - began) / calls

    estimate = min(run(2), run(2))
    if estimate < round_seconds / 20:
        estimate = run(20)
    calls = max(1, round(round_seconds / estimate))
    return statistics.median(run(calls) for _ in range(ROUNDS if estimate < 0.03 else 3))


def _sample(library: Library, result: Any) -> Any:
    """Some items from both ends of a result, on the host."""
    if not getattr(result, "ndim", 0):
        return np.array(float(result))
    ends = [
        result[(end,) * (result.ndim - 1)][part]
        for end, part in ((0, slice(4096)), (-1, slice(-4096, None)))
    ]
    return np.concatenate(
        [end if isinstance(end, np.ndarray) else library.download(end) for end in ends]
    )


def _agrees(got: Any, want: Any, allowed: float) -> bool:
    if got.dtype.kind in "iub":
        return bool(np.array_equal(got, want))
    # Sums in another order differ by some roundings of the largest value.
    tolerance = {2: 4e-3, 4: 1e-4, 8: 1e-4 if got.ndim == 0 else 1e-11}[got.real.itemsize]
    return bool(np.allclose(got, want, 0, (allowed or tolerance) * max(1, float(abs(want).max()))))


def measure(case: Case, libraries: list[Library], round_seconds: float) -> dict[str, float]:
    """Seconds per call in each library. Raises if a peer's result is not the first library's."""
    inputs, seconds, ours = case.inputs(), {}, None
    for library in libraries:
        call = case.prepare(library, *inputs)
        sample = _sample(library, call())
        ours = sample if ours is None else ours
        if not _agrees(ours, sample, case.tolerance):
            gap = abs(ours - 1.0 * sample).max()
            raise AssertionError(f"{libraries[0].name} and {library.name} differ by {gap:.2g}")
        seconds[library.name] = seconds_per_call(library, call, round_seconds)
    return seconds


def _process_seconds(script: str) -> float:
    """From starting Python until the script has run. The first run warms the caches."""

    def run() -> float:
        began = time.time()
        command = [sys.executable, "-c", f"{script}\nimport time; print(time.time())"]
        return float(subprocess.run(command, check=True, capture_output=True).stdout) - began

    return statistics.median([run() for _ in range(4)][1:])


def measure_start(libraries: list[Library]) -> dict[str, float]:
    setup = "import numpy as np; host = np.ones((64, 64), 'float32')\n"
    return {
        library.name: _process_seconds(setup + library.first_result)
        for library in libraries
        if library.first_result
    }


def run_cold(script: str) -> float:
    """The seconds that a script reports, with empty kernel caches."""
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(("XDG_CACHE_HOME", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH"), empty)
        return float(
            subprocess.check_output([sys.executable, "-c", script], env=os.environ | caches)
        )


def measure_import() -> float:
    script = (
        "import numpy, time; t = time.perf_counter(); import gpumat; print(time.perf_counter() - t)"
    )
    return statistics.median(
        float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5)
    )


def measure_bookkeeping() -> list[float]:
    """The seconds to record an operation without running it, and to make a view."""
    names = {"x": gm.compute(gm.ones((32, 32), "float32"))}
    return [timeit.timeit(code, number=10**5, globals=names) / 10**5 for code in ("x + x", "x[1:]")]
