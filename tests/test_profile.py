"""gpumat.profile, and Ctrl-C during a wait."""

import numpy as np
import pytest
from helpers import counting, needs_kernels, reals, run_python, up

import gpumat as gm


def calls(profile, kind):
    return sum(row.calls for row in profile.rows if row.kind == kind)


@needs_kernels
def test_a_profile_agrees_with_the_counters(device):
    host = reals(300, 301)
    earlier = up(host) + 1
    with counting() as grown, gm.profile() as outer:
        x = up(host)
        with gm.profile() as inner:
            kept = gm.exp(x) * earlier
        float((x @ kept.T).sum())
    assert [row.name for row in inner.rows if row.kind == "launch"] == [
        "map float32: exp, multiply"
    ]
    assert calls(outer, "launch") == grown["launches"] - 1  # the one for `earlier`
    assert (calls(outer, "upload"), calls(outer, "download")) == (1, 1)
    assert calls(outer, "wait") > 0
    assert sum(row.nbytes for row in outer.rows) == host.nbytes + 4
    times = [row.seconds for row in outer.rows]
    assert times == sorted(times, reverse=True)
    assert 0 < times[-1] <= times[0] <= outer.seconds
    assert {row.device for row in outer.rows} == {str(device)}


def test_names_stay_text_and_compiles_show():
    name = f"<b>{np.random.default_rng().integers(2**62)}</b>"
    fresh = gm.kernel("float x[]", f"x(i) = 1; // {name}", name=name)
    x = gm.empty(3, "float32")
    with gm.profile() as profile:
        for _ in range(2500 if x.device.is_gpu else 3):  # more than are timed at once
            fresh(x)
    assert calls(profile, "compile") == 1
    assert calls(profile, "launch") in (3, 2500)
    assert name in str(profile)
    assert "<b>" not in profile._repr_html_()
    assert "&lt;b&gt;" in profile._repr_html_()


SLOW_WORK = """
import threading, time
spin = gm.kernel("long n, float x[]", "for (long k = 0; k < n; k++) x(i) = sqrt(x(i) + 2);")
x = gm.full(4096 if gm.device().kind == "cpu" else 1, 2, "float32")
def seconds(n):
    began = time.monotonic()
    spin(n, x)
    x.to_numpy()
    return time.monotonic() - began
n = 1000
while min(seconds(n), seconds(n)) < 0.02:
    n *= 2
n = int(n * 1.5 / seconds(n))
def interrupted(call):
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    began = time.monotonic()
    try:
        call()
    except KeyboardInterrupt:
        return time.monotonic() - began
"""


def test_ctrl_c_ends_a_wait_and_leaves_the_library_usable(tmp_path, device):
    script = """
big, host = gm.ones(2**20), np.arange(2**23)
float(x.sum())
if gm.device().is_gpu:  # its driver may wait for running kernels when it first pins memory
    big.to_numpy()
if gm.device().kind == "cpu":
    print(interrupted(lambda: spin(n, x)) is not None)
else:
    spin(3 * n, x)
    waits = [gm.synchronize, lambda: float(x.sum()), big.to_numpy, lambda: gm.asarray(host)]
    print(all(interrupted(wait) for wait in waits))
print((gm.asarray(host).to_numpy() == host).all(), x[0])
"""
    assert run_python(SLOW_WORK + script, tmp_path) == ["True", "True", "2.0"]


@pytest.mark.gpumat_only("cuda", "opencl")
def test_a_handler_of_ones_own_runs_after_the_wait_and_may_use_the_device(tmp_path):
    script = """
signal.signal(signal.SIGINT, lambda *_: print(x[0]))
spin(n // 3, x)
print(interrupted(gm.synchronize))
"""
    assert run_python(SLOW_WORK + script, tmp_path) == ["2.0", "None"]
