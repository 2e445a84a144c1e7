"""Test data, and comparisons with NumPy."""

import configparser
import contextlib
import functools
import gc
import os
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

import numpy as np
import pytest

import gpumat as gm

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
REALS = ["float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *REALS, *COMPLEXES]
WIDTHS = [1, 3, 31, 33, 127, 129, 1001]

needs_cuda = pytest.mark.gpumat_only("cuda")
needs_kernels = pytest.mark.gpumat_only("cuda", "opencl")
any_one_device = pytest.mark.gpumat_only("cpu")
NUMPY_IS_CURRENT = np.lib.NumpyVersion(np.__version__) >= "2.6.0"
needs_current_numpy = pytest.mark.skipif(not NUMPY_IS_CURRENT, reason="the oracle is NumPy 2.6")
up = gm.DeviceMatrix


def ints(*shape, dtype="float32", seed=0):
    """Small whole numbers: their sums and products are exact in any order."""
    random = np.random.default_rng([seed, *shape])
    values = random.integers(-4, 5, shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * random.integers(-4, 5, shape)
    return np.asarray(values).astype(dtype)


def reals(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(0.5, 2, shape).astype("float32")


def same(got, want):
    assert isinstance(got, gm.DeviceMatrix)
    np.testing.assert_array_equal(got.to_numpy(), np.asarray(want), strict=True)


def close(got, want, rtol=1e-5, atol=0):
    assert isinstance(got, gm.DeviceMatrix)
    np.testing.assert_allclose(got.to_numpy(), np.asarray(want), rtol, atol, strict=True)


def check_order(got, want):
    """Otherwise a write through got.ravel() would be lost."""
    flags = np.asarray(want).flags
    assert got.flags.c_contiguous or not (flags.c_contiguous and flags.writeable)


def agree(function, *hosts, compare=same):
    """function(xp, *arrays) gives NumPy's result and leaves its arguments as NumPy does."""
    ours, theirs = [up(h) for h in hosts], [h.copy("K") for h in hosts]
    got = function(gm, *ours)
    with np.errstate(all="ignore"):
        want = function(np, *theirs)
    if not isinstance(want, (tuple, list)):
        got, want = ([], []) if want is None else ([got], [want])
    for pair in zip(got, want, strict=True):
        compare(*pair)
        check_order(*pair)
    for matrix, array in zip(ours, theirs, strict=True):
        compare(matrix, array)


def compute_together(matrices):
    """Several results of one shape come from one kernel, since compiling is most of their cost."""
    for shape in dict.fromkeys(matrix.shape for matrix in matrices):
        alike = [matrix for matrix in matrices if matrix.shape == shape]
        for start in range(0, len(alike), 8):
            gm.compute(functools.reduce(gm.logical_or, alike[start : start + 8]))
    return matrices


def used(collects=True):
    if collects:
        gc.collect()
    gm.synchronize()
    return gm.memory_info().used


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@contextlib.contextmanager
def counting():
    """Yields a dict that ends up holding how much each of gm.stats() grew in the block."""
    grown, before = {}, gm.stats()
    yield grown
    after = gm.stats()
    grown.update(
        {name: getattr(after, name) - getattr(before, name) for name in after.__match_args__}
    )


def run_python(code, cwd, prelude="import os, signal, sys, numpy as np, gpumat as gm", **env):
    """The words that a script prints, run on the current device in a new process."""
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    env = {**os.environ, "PYTHONPATH": paths, "GPUMAT_DEVICE": str(gm.device()), **env}
    code = f"{prelude}\n{textwrap.dedent(code)}"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=env, timeout=500, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.split()


def write_metadata(folder):
    """Make gpumat look installed, entry points included, to a Python with `folder` on its path."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    info = folder / f"gpumat-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: gpumat\nVersion: {project['version']}\n")
    entry_points = configparser.ConfigParser()
    entry_points.read_dict(project["entry-points"])
    with (info / "entry_points.txt").open("w") as file:
        entry_points.write(file)
