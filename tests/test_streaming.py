"""matmul, gemm and saxpy on NumPy arrays that are far larger than the device's memory."""

import contextlib
import os
import pty
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from helpers import any_one_device, counting, ints, needs_cuda, run_python, same, up, used

import gpumat as gm


def equal(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@contextlib.contextmanager
def tenth_of(*arrays):
    gm.set_memory_limit(used() + sum(array.nbytes for array in arrays) // 10)
    yield
    gm.set_memory_limit(None)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "int32", "bool", "float16"])
def test_matmul(dtype):
    a, b = ints(403, 117, dtype=dtype), ints(117, 301, dtype=dtype)
    c = np.empty((403, 301), dtype)
    with tenth_of(a, b, c):
        assert gm.matmul(a, b, out=c) is c
    equal(c, (a.astype("f") @ b.astype("f")).astype(dtype) if dtype == "float16" else a @ b)


def test_float16_is_summed_in_float32():
    a, b = np.ones((3, 200_000), "float16"), np.full((200_000, 2), 0.25, "float16")
    c = np.empty((3, 2), "float16")
    with tenth_of(a, b):
        gm.matmul(a, b, out=c)
    equal(c, np.full((3, 2), 50_000, "float16"))


def test_seeded_shapes_layouts_and_places():
    random = np.random.default_rng(0)

    def disguise(host, may_move):
        choice = random.integers(6)
        if choice == 0 and may_move:
            return up(host)
        if choice == 1:
            return np.asfortranarray(host).reshape(host.shape)
        if choice == 2:
            return np.flip(np.flip(host).copy())
        return host.astype(host.dtype.newbyteorder()) if choice == 3 else host.copy()

    for a_shape, b_shape in 3 * [
        ((300, 200), (200, 310)),
        ((20_000, 7), (7, 3)),
        ((5, 30_000), (30_000, 4)),
        ((500, 400), (400,)),
        ((400,), (400, 500)),
        ((400, 1), (1, 500)),
        ((900, 9, 8), (900, 8, 7)),
        ((40, 1, 9, 8), (50, 8, 7)),
        ((2, 200, 150), (150, 210)),
        ((400, 0), (0, 500)),
    ]:
        a, b = ints(*a_shape), ints(*b_shape, seed=1)
        c = ints(*(a @ b).shape, seed=2)
        alpha, beta = [(1, 0), (2.0, 0), (-1, 0.5)][random.integers(3)]
        operands = [disguise(x, x.nbytes < max(a.nbytes, b.nbytes, c.nbytes)) for x in (a, b, c)]
        with tenth_of(a, b, c):
            assert gm.gemm(*operands, alpha, beta) is operands[2]
        np.testing.assert_array_equal(np.asarray(operands[2]), alpha * (a @ b) + beta * c)


def test_mixed_types_and_a_result_on_the_device():
    a, b = ints(9, 90_000, dtype="int8"), ints(90_000, 5)
    c = np.full((9, 5), np.nan)
    with tenth_of(a, b):
        same(gm.matmul(a, b), a @ b)
        assert gm.matmul(b[:, 0], b[:, 1]).flags.is_scalar
        gm.gemm(a, b, c, alpha=2)
    equal(c, 2.0 * (a @ b).astype(float))


@pytest.mark.parametrize("beta", [0, 1])
def test_a_gram_matrix_is_symmetric_and_accurate(beta):
    x, c = np.random.default_rng(0).standard_normal((700, 333), "float32"), np.ones((333, 333), "f")
    with tenth_of(x, c):
        gm.gemm(x.T, x, c, beta=beta)
    equal(c, c.T)
    exact, scale = x.T.astype(float) @ x + beta, abs(x.T.astype(float)) @ abs(x)
    assert (abs(c - exact) / scale).max() < 16 * 2.0**-24


@needs_cuda
@pytest.mark.parametrize("limit", [None, 40 * 2**20])
def test_the_accuracy_of_the_resident_product_holds(limit):
    random = np.random.default_rng(0)
    a, b = random.random((3001, 8200), "float32"), random.random((8200, 2999), "float32")
    exact, c = up(a, float) @ up(b, float), np.empty((3001, 2999), "float32")
    allowed = float(abs(gm.matmul(up(a), up(b), precision="native") / exact - 1).max())
    gm.set_memory_limit(limit and used() + limit)
    first = gm.matmul(a, b, out=c).copy()
    equal(gm.matmul(a, b, out=c), first)
    gm.set_memory_limit(None)
    assert float(abs(c / exact - 1).max()) <= allowed
    equal(gm.matmul(a, np.eye(8200, 2999, dtype="float32"), out=c), a[:, :2999])


def test_saxpy():
    x, y = ints(600, 1001), np.asfortranarray(ints(600, 1001, seed=1))
    want, row = 2 * x + y, ints(1001)
    with tenth_of(x, y):
        assert gm.saxpy(2, x, y) is y
        gm.saxpy(-1, row, y[::-2])
        gm.saxpy(1, 3, y)
    want[::-2] -= row
    equal(y, want + 3)


def test_aliasing_gives_numpys_result(tmp_path):
    a, b = ints(250, 250), ints(250, 250, seed=1)
    with tenth_of(a, b):
        want = a @ b
        equal(gm.matmul(a, b, out=a), want)
        want = b.T @ b + b
        equal(gm.gemm(b.T, b, b, beta=1), want)
        flat, want = a.reshape(-1), a.reshape(-1)[:-1] + a.reshape(-1)[1:]
        equal(gm.saxpy(1, flat[:-1], flat[1:]), want)
        want = 3 * a
        equal(gm.saxpy(2, a, a), want)

        np.save(tmp_path / "a.npy", want)
        one, other = (np.load(tmp_path / "a.npy", mmap_mode="r+") for _ in range(2))
        gm.saxpy(1, one.T, other)
    equal(np.asarray(one), want + want.T)
    assert os.listdir(tmp_path) == ["a.npy"]


def test_memmaps_take_little_host_memory(tmp_path):
    a, c = (np.memmap(tmp_path / name, "float32", "w+", shape=(40_000, 16)) for name in "ac")
    a[:], b = ints(40_000, 16), ints(16, 16)
    with tenth_of(a, c):
        gm.saxpy(0, a, c)  # imports and compiles
        tracemalloc.start()
        gm.matmul(a, b, out=c)
        gm.gemm(c, b, c, beta=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < c.nbytes / 4
    equal(np.asarray(c), np.asarray(a @ b @ b + a @ b))


def test_a_wrong_call_writes_nothing():
    a, c = ints(400, 400), np.zeros((400, 400), "int32")
    frozen = np.broadcast_to(np.float32(0), (400, 400))
    with tenth_of(a, c), counting() as grown:
        for kind, message, call in [
            (ValueError, "inner sizes", lambda: gm.matmul(a, a[1:], out=c)),
            (ValueError, "destination of shape", lambda: gm.matmul(a, a[:, 1:], out=c)),
            (TypeError, "cast", lambda: gm.matmul(a, a, out=c)),
            (TypeError, "cast", lambda: gm.saxpy(0.5, c, c)),
            (TypeError, "masked", lambda: gm.matmul(np.ma.array(a), a)),
            (ValueError, "read-only", lambda: gm.saxpy(1, a, frozen)),
            (ValueError, "broadcast", lambda: gm.saxpy(1, c[1:], c)),
            (ValueError, "precision", lambda: gm.matmul(a, a, precision="fast")),
        ]:
            with pytest.raises(kind, match=message):
                call()
    assert grown["launches"] == 0
    assert not c.any()


# Broadcast operands make a job of many seconds that needs almost no memory.
LONG_JOB = """
import threading, time
a = np.broadcast_to(np.float32(1), (64, 2**28))
c = np.zeros((64, 64), "float32")
gm.set_memory_limit(2**21)
gm.matmul(a[:, :9000], a[:, :9000].T, out=c)
threading.Timer({seconds}, os.kill, (os.getpid(), signal.SIGINT)).start()
began = time.monotonic()
try:
    gm.matmul(a, a.T, out=c)
except KeyboardInterrupt as error:
    print(time.monotonic() - began < {seconds} + 5, gm.memory_info().used, error)
print(gm.ones(3).sum())
"""


def test_ctrl_c_stops_it_and_says_so(tmp_path):
    printed = " ".join(run_python(LONG_JOB.format(seconds=1.5), tmp_path))
    assert printed == "True 0 matmul was stopped, and its destination is partly written 3.0"


@any_one_device
@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_bar_shows_only_on_a_terminal(is_terminal):
    pytest.importorskip("tqdm")
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    script = "import os, signal, numpy as np, gpumat as gm" + LONG_JOB.format(seconds=1.5)
    env = {**os.environ, "GPUMAT_DEVICE": "cpu", "TQDM_NCOLS": "60", "TQDM_NROWS": "20"}
    env["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=env, check=True)
    os.write(theirs, b"end")
    shown = os.read(ours, 9999)
    os.close(ours)
    os.close(theirs)
    assert b"matmul:" in shown if is_terminal else shown == b"end"
