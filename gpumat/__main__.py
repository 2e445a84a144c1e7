"""python -m gpumat: say what was found and where, then check and time matmul and saxpy."""

import argparse
import platform
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpumat as gm
from gpumat import _core
from gpumat._devices import cache_directory
from gpumat._timing import format_seconds


def show(label: str, text: object) -> None:
    print(f"  {label:<14}{text}")


def show_devices() -> None:
    print("Devices")
    for device in gm.devices():
        memory = f"{device.memory_info().total / 2**30:.1f} GiB"
        details = ", ".join(filter(None, (device.model, device.driver, memory)))
        show(str(device), details + ("  <- in use" if device is gm.device() else ""))
    for kind in ("cuda", "opencl"):
        try:
            if not _core._count_devices(kind):
                show(kind, "none: its driver has no device")
        except RuntimeError as error:
            show(kind, f"none: {error}")


def show_files() -> None:
    print("Files")
    show("package", Path(gm.__file__).parent)
    show("kernel cache", cache_directory())
    loaded = {
        line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()
    }
    for library in ("libcuda", "libnvrtc", "libcublas", "libOpenCL"):
        for path in sorted(name for name in loaded if f"/{library}.so" in name):
            show(library, path)


def check(
    label: str, run: Callable[[], gm.DeviceMatrix], want: Any, work: float, unit: str
) -> bool:
    """Compare one result with NumPy's, which is exact for small whole numbers, and then time it."""
    is_right = np.array_equal(run().to_numpy(), want)
    seconds = gm.timeit(run, rounds=3)
    verdict = "matches NumPy" if is_right else "DIFFERS FROM NUMPY"
    rate = f"{work / seconds / 1e9:>12,.1f} {unit}"
    print(f"  {label:<28}{verdict:<20}{format_seconds(seconds):>10}{rate}")
    return is_right


def run_checks() -> bool:
    device, random = gm.device(), np.random.default_rng(0)
    print(f"Checks on {device}")
    n = 4096 if device.is_gpu else 256
    all_right = True
    for dtype in ("float32", "float64")[: 1 + device.has_float64]:
        for size in (32, n):
            left, right = random.integers(-4, 5, (2, size, size)).astype(dtype)
            a, b = gm.DeviceMatrix(left), gm.DeviceMatrix(right)
            all_right &= check(
                f"matmul {size}² {dtype}",
                partial(gm.matmul, a, b),
                left @ right,
                2 * size**3,
                "GFLOP/s",
            )
    for size in (1024, 4 * n * n):
        x, y = gm.ones(size, "float32"), gm.full(size, 2, "float32")
        all_right &= check(
            f"saxpy {size:,} float32",
            partial(gm.saxpy, 2, x, y),
            np.full(size, 4),
            3 * x.nbytes,
            "GB/s",
        )
    return all_right


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpumat", description=__doc__)
    parser.add_argument("device", nargs="?", help="cuda, cuda:1, opencl or cpu")
    name = parser.parse_args().device
    print(f"gpumat {gm.__version__}, NumPy {np.__version__}, Python {platform.python_version()}")
    try:
        with gm.device(name):
            show_devices()
            all_right = run_checks()
    except (RuntimeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    show_files()
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
