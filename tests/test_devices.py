"""Choosing devices, threads and processes."""

import inspect
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    any_one_device,
    counting,
    ints,
    needs_kernels,
    reals,
    resident,
    run_python,
    same,
    up,
    used,
)

import gpumat as gm


def test_names(device):
    assert str(device) == {"cuda": "cuda:0", "opencl": "opencl:0", "cpu": "cpu"}[device.kind]
    assert (
        gm.device(str(device)) is gm.device(device) is gm.device() is gm.zeros(1).device is device
    )
    assert device in gm.devices()
    with pytest.raises(RuntimeError, match=f"{device.kind}:99"):
        gm.device(f"{device.kind}:99")


def test_the_current_device_belongs_to_the_thread(device):
    inside, leave = threading.Event(), threading.Event()

    def other():
        with gm.device("cpu"):
            inside.set()
            leave.wait()
            return gm.zeros(1).device

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(other)
        inside.wait()
        assert gm.zeros(1).device is device
        leave.set()
        assert future.result().kind == "cpu"


def test_moving_between_any_two_devices(device):
    host = reals(9, 129)
    for other in gm.devices():
        moved = (up(host) * 2).T.to_device(other)
        assert moved.device is other
        same(moved, host.T * 2)
        assert (moved + host.T).device is other


@needs_kernels
@pytest.mark.parametrize(
    "statement",
    [
        "x + y",
        "y * x",
        "x @ y",
        "x[...] = y",
        "gm.saxpy(1, y, x)",
        "gm.add(x, x, out=y)",
        "gm.gemm(x, x, y)",
        "gm.where(x > 0, x, y)",
        "y.sum(0, out=x[0])",
        "y.clip(x, 9)",
    ],
)
def test_mixing_devices_names_both(statement, device):
    with pytest.raises(ValueError, match=f"{device} and cpu|cpu and {device}"):
        exec(statement, {"gm": gm, "x": gm.eye(2), "y": gm.eye(2, device="cpu")})


@any_one_device
def test_importing_touches_no_driver(tmp_path):
    assert run_python(
        """
        maps = open("/proc/self/maps").read()
        print([name for name in ("libcuda", "libnvrtc", "libOpenCL") if name in maps])
        print("cuda.pathfinder" in sys.modules)
        """,
        tmp_path,
    ) == ["[]", "False"]


@any_one_device
def test_the_default_is_a_gpu_or_else_cpu(tmp_path):
    want = next(device for device in gm.devices() if device.is_gpu or device.kind == "cpu")
    assert run_python("print(gm.device())", tmp_path, GPUMAT_DEVICE="") == [str(want)]


@needs_kernels
def test_a_warm_start_compiles_nothing(tmp_path):
    script = """
        print(float((gm.ones(9) * 3).sum()), gm.stats().compiles)
        print("libnvrtc" in open("/proc/self/maps").read())"""
    cold, warm = (
        run_python(script, tmp_path, XDG_CACHE_HOME=str(tmp_path / "a 'cache' %s"))
        for _ in range(2)
    )
    assert cold[0] == "27.0"
    assert int(cold[1]) >= 2
    assert warm == ["27.0", "0", "False"]


@needs_kernels
def test_an_unusable_cache_directory_costs_only_time(tmp_path):
    (tmp_path / "file").write_text("")
    assert run_python(
        "print(gm.ones(2) + 1)",
        tmp_path,
        XDG_CACHE_HOME=str(tmp_path / "file"),
        POCL_CACHE_DIR=str(tmp_path),
    ) == ["[2.", "2.]"]


def test_ctrl_c_still_reaches_python(tmp_path):
    assert run_python(
        """
        import time
        (gm.ones(77) * 2 - 1).sum().item()
        try:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(10)
        except KeyboardInterrupt:
            print("interrupted", float(gm.ones(3).sum()))
        """,
        tmp_path,
        XDG_CACHE_HOME=str(tmp_path),
    ) == ["interrupted", "3.0"]


def test_threads_transfer_compute_and_free_at_once(device):
    """GPUMAT_TEST_SECONDS makes this a long run, which also watches the host's memory."""
    side, seconds = 1500 if device.is_gpu else 40, float(os.environ.get("GPUMAT_TEST_SECONDS", 1))
    factor, tally = ints(side, 9), gm.zeros(8, "int64")
    shared, deadline = up(factor), time.monotonic() + seconds

    def work(seed):
        host = ints(side + seed, side, seed=seed)
        want, rounds, sizes = (host + 1) @ factor, 0, []
        while rounds < 4 or time.monotonic() < deadline:
            x = up(host, device=device)
            pending = x + 1
            x.free()
            tally[seed : seed + 1] += 1
            assert np.array_equal((pending @ shared).to_numpy(), want)
            assert np.array_equal(pending.T.to_numpy()[-1], host[:, -1] + 1)
            rounds += 1
            if rounds % 100 == 0:
                sizes.append(resident())
        assert not sizes or sizes[-1] < sizes[len(sizes) // 2] + 2**26
        return rounds

    start = used()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == tally.tolist()
    assert used() <= start


def test_timeit_counts_dropped_results(device):
    x = gm.ones(1000)
    with counting() as grown:
        timing = gm.timeit(lambda: x + 1, rounds=2, seconds=0.001)
    assert 0 < min(timing.rounds) <= timing <= max(timing.rounds)
    assert "per call" in repr(timing)
    assert grown["launches"] >= 2 * timing.calls or device.kind == "cpu"


def test_the_self_check(device):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-m", "gpumat", str(device)],
        capture_output=True,
        text=True,
        env=environment,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("matches NumPy") == 6
    assert device.model in done.stdout


@any_one_device
def test_c_functions_have_signatures_and_docstrings():
    members = [*vars(gm).values(), *vars(gm.DeviceMatrix).values(), *vars(gm.Device).values()]
    functions = [
        member
        for member in members
        if inspect.isbuiltin(member) or type(member) is type(list.append)
    ]
    assert len(functions) > 50
    for function in functions:
        assert function.__doc__
        inspect.signature(function)


def test_threads_share_a_pending_input():
    host = ints(65, 65)
    shared = up(host) + 1
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda i: ((shared * i) @ shared).to_numpy(), range(120)))
    np.testing.assert_array_equal(results, [(host + 1) * i @ (host + 1) for i in range(120)])


def test_forked_child_computes_or_raises_but_never_hangs(tmp_path):
    assert run_python(
        """
        x = gm.DeviceMatrix(np.ones((2001, 1001), "int32"))
        x.sum().to_numpy()
        if (pid := os.fork()) == 0:
            signal.alarm(20)
            try:
                os._exit(0 if (x + np.ones(x.shape, "int32")).to_numpy().min() == 2 else 1)
            except RuntimeError:
                os._exit(0)
        print(os.waitpid(pid, 0)[1], int(x.max()))""",
        tmp_path,
    ) == ["0", "1"]


def test_kernel_cache_survives_parallel_writers_and_truncation(tmp_path):
    def compute(i):  # the drivers' own caches are kept out of the way
        return run_python(
            "print(int((gm.arange(100) * 3 + 1).sum()))",
            tmp_path,
            XDG_CACHE_HOME=str(tmp_path / "cache"),
            POCL_CACHE_DIR=str(tmp_path / f"pocl{i}"),
        )

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compute, range(4))) == [["14950"]] * 4
    for entry in filter(Path.is_file, (tmp_path / "cache").rglob("*")):
        os.truncate(entry, entry.stat().st_size // 2)
    assert compute(4) == ["14950"]


def test_exit_with_live_and_pending_matrices(tmp_path):
    assert run_python(
        """
        import atexit
        atexit.register(lambda: print(int(cycle[0].sum())))
        cycle = [gm.ones((3, 129)) + 1, gm.ones(9) * 2, gm.ones((500, 500)).to_numpy()]
        cycle += [cycle, gm.ones(9).__dlpack__()]""",
        tmp_path,
    ) == ["774"]


def test_a_child_process_finds_the_same_devices(tmp_path):
    models = run_python("print(*(device.model for device in gm.devices()))", tmp_path)
    assert models == " ".join(device.model for device in gm.devices()).split()


@needs_kernels
def test_launches_keep_their_order_while_kernels_compile(tmp_path):
    script = """
        def run(xp):
            x, kept = xp.asarray(np.arange(40.0)), []
            for step in (xp.sqrt, xp.floor, xp.negative, xp.square, xp.cumsum, xp.sqrt, xp.floor):
                x[1:] = step(x + 1)[1:] if step is not xp.sqrt else step(abs(x))[:-1]
                kept.append(x.max())
                if step is xp.square:
                    gm.release_memory()
                    x += np.ones(40)
            return [float(item) for item in kept]
        print(run(gm) == run(np))
        gm.compute(gm.tanh(gm.ones(3)))  # still compiling at the exit
    """
    assert run_python(script, tmp_path, XDG_CACHE_HOME=str(tmp_path)) == ["True"]


def test_a_spawned_worker_takes_and_gives_matrices(tmp_path):
    script = """
        import multiprocessing, operator
        x = gm.arange(5) * 2
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(*pool.apply(operator.add, (x, x)).tolist())
    """
    assert run_python(script, tmp_path) == ["0", "4", "8", "12", "16"]


@needs_kernels
def test_a_cache_that_cannot_be_written_leaves_no_litter(tmp_path):
    script = """
        (gm.ones(3) + 1).tolist()
        for name in os.listdir("gpumat"):  # a write to a slot now fails at its last step
            os.remove(f"gpumat/{name}")
        for slot in range(16384):
            os.mkdir(f"gpumat/{slot:04x}")
        print(float((gm.ones(3) * 3).max()), len(os.listdir("gpumat")))
    """
    assert run_python(script, tmp_path, XDG_CACHE_HOME=str(tmp_path)) == ["3.0", "16384"]
