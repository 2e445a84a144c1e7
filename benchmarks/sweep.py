"""Time every public function beside CuPy, on inputs that nothing was tuned to. Worst first."""

import argparse
import importlib
import multiprocessing
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import gpumat as gm
from benchmarks.calls import calls, inputs
from gpumat._timing import format_seconds

# Each interface is timed at the small size, where its own cost shows.
VARIANTS: dict[str, tuple[Any, ...]] = {
    "small": ((29, 31), "float32"),
    "medium": ((503, 499), "float32"),
    "large": ((3001, 2999), "float32"),
    "3 columns": ((1_000_003, 3), "float32"),
    "3 rows": ((3, 1_000_003), "float32"),
    "transposed": ((2003, 1999), "float32", "transposed"),
    "stepped": ((2003, 1999), "float32", "stepped"),
    "float64": ((2003, 1999), "float64"),
    "complex64": ((2003, 1999), "complex64"),
    "int8": ((2003, 1999), "int8"),
}
# These are one long call of the same vendor library on both sides.
SLOW = (
    "linalg.eig",
    "linalg.svd",
    "linalg.cond",
    "linalg.pinv",
    "linalg.lstsq",
    "linalg.matrix_rank",
)
ROUND_SECONDS = 5e-4

Timed = tuple[float, str, str, float, float]


def _timer(names: dict[str, Any], expression: str) -> tuple[Callable[[int], float], Any]:
    call = eval(f"lambda: {expression}", names)
    is_ours = names["xp"] is gm
    start = gm.compute if is_ours else lambda result: result
    wait = gm.device().synchronize if is_ours else names["xp"].cuda.runtime.deviceSynchronize

    def run(count: int) -> float:
        began = time.perf_counter()
        for _ in range(count):
            start(call())
        wait()
        return (time.perf_counter() - began) / count

    result = start(call())
    wait()
    return run, result


def _seconds(run: Callable[[int], float]) -> float:
    once = run(1)
    count = int(ROUND_SECONDS / once) + 1
    return once if once > 4 * ROUND_SECONDS else min(run(count), run(count))


def _agree(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, (tuple, list)):
        return all(map(_agree, ours, theirs))
    if not hasattr(theirs, "get"):
        return True
    ours = gm.asarray(ours)
    a, b = (np.asarray(x[(np.s_[:8],) * x.ndim].tolist()) * 1.0 for x in (ours, theirs))
    return ours.shape == theirs.shape and np.allclose(
        a, b, 1e-2, 1e-2 * np.abs(b).max(initial=0, where=np.isfinite(b)), True
    )


def _is_repeatable(name: str) -> bool:
    """False where two right results may differ."""
    free = ("random", "empty", "partition", "linalg.eig", "linalg.svd", "linalg.qr")
    return not any(word in name for word in free)


def _sweep(variant: str, only: str, part: slice, times: bool) -> Iterator[Timed | str]:
    cupy = importlib.import_module("cupy")
    cupy.special = importlib.import_module("cupyx.scipy.special")
    warnings.simplefilter("ignore")
    spaces = [inputs(xp, *VARIANTS[variant]) for xp in (gm, cupy)]
    for name, interface, expression in list(calls())[part]:
        is_wanted = variant == "small" or (interface == "function" and not name.startswith(SLOW))
        has_array = re.search(r"\b[xzvpit]\b(?!\.shape)", expression)
        if (
            not is_wanted
            or only not in expression
            or not (has_array or variant in ("small", "medium", "large"))
        ):
            continue
        try:
            theirs, want = _timer(spaces[1], expression)
        except Exception:  # CuPy lacks it, or it is not for this type
            continue
        try:
            ours, got = _timer(spaces[0], expression)
            if _is_repeatable(name) and not _agree(got, want):
                yield f"{expression}, {variant}: the results differ"
        except Exception as error:
            yield f"{expression}, {variant}: {error!r:.100}"
            continue
        del got, want
        if times:
            first, second = _seconds(ours), _seconds(theirs)
            yield second / first, expression, variant, first, second


def _fill_caches(job: tuple[str, str, slice]) -> None:
    list(_sweep(*job, False))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("variants", nargs="*", help=f"any of {', '.join(VARIANTS)}")
    parser.add_argument("--only", default="", help="only the calls that hold this text")
    parser.add_argument("--workers", type=int, default=8, help="processes that compile beforehand")
    parser.add_argument("--out", type=Path, default=Path("build/benchmarks/sweep.md"))
    arguments = parser.parse_args()
    variants = arguments.variants or list(VARIANTS)
    if arguments.workers:
        jobs = [
            (variant, arguments.only, slice(i, None, 3)) for variant in variants for i in range(3)
        ]
        with multiprocessing.get_context("spawn").Pool(arguments.workers) as pool:
            pool.map(_fill_caches, jobs, 1)

    rows: list[Timed] = []
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    for variant in variants:
        for found in _sweep(variant, arguments.only, slice(None), True):
            print(found) if isinstance(found, str) else rows.append(found)
        lines = [
            f"| `{call}` | {where} | {' | '.join(map(format_seconds, times))} | {ratio:.2f}x |\n"
            for ratio, call, where, *times in sorted(rows)
        ]
        head = "| Call | Input | gpumat | CuPy | Ratio |\n|---|---|--:|--:|--:|\n"
        arguments.out.write_text(head + "".join(lines))
        ratios = [row[0] for row in rows if row[2] == variant] or [float("nan")]
        print(
            f"{variant}: {len(ratios)} calls, "
            f"geometric mean {statistics.geometric_mean(ratios):.2f}x, "
            f"{sum(ratio < 0.9 for ratio in ratios)} below 0.9x, lowest {min(ratios):.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
