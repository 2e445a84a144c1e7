"""The pytest plugin, in other people's suites."""

import importlib.metadata
import os
import sys

import pytest
from helpers import any_one_device, needs_kernels, write_metadata

import gpumat as gm


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs a suite in a new process, in which the plugin's entry point loads it."""
    write_metadata(pytester.path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.setenv("GPUMAT_DEVICE", "cpu")
    # Other plugins take time to load, and may import NumPy themselves.
    others = importlib.metadata.entry_points(group="pytest11").names - {"pytest_gpumat", "xdist"}
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in others))

    def run(source, *flags):
        pytester.makepyfile(test_theirs=source)
        return pytester.runpytest_subprocess(*flags, timeout=200)

    return run


IDLE = """
    import sys

    def test_idle(pytestconfig):
        assert pytestconfig.getoption("gpumat_leaks") is False
        assert not {"gpumat", "numpy"} & set(sys.modules)
"""


@any_one_device
@pytest.mark.parametrize("flags", [(), ("-p", "pytest_gpumat")])
def test_it_loads_once_and_imports_nothing_until_used(run, flags):
    result = run(IDLE, *flags)
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*devices tested*")


@any_one_device
def test_the_fixture_visits_each_device_that_is_found(run):
    kinds = {device.kind for device in gm.devices()}
    source = """
        import gpumat as gm, pytest

        def test_all(gpumat_device):
            assert gm.zeros(3).device is gpumat_device

        @pytest.mark.gpumat_only("cpu")
        def test_one(gpumat_device):
            assert gpumat_device.kind == "cpu"
    """
    result = run(source, "-v", "--strict-markers")
    result.assert_outcomes(passed=len(kinds) + 1)
    result.stdout.fnmatch_lines_random([f"*test_all?{kind}? PASSED*" for kind in kinds])


@any_one_device
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--gpumat-devices=cuda:99,cpu --gpumat-require-gpu",
            "no GPU was found among cuda:99, cpu",
        ),
        ("--gpumat-devices=cuda:99", "found none of the devices cuda:99"),
        ("--gpumat-devices=tpu", "unknown device 'tpu'"),
    ],
)
def test_a_missing_device_fails_the_run(run, flags, message):
    result = run(IDLE, *flags.split())
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert message in result.stderr.str()


MEMORY = """
    import gpumat as gm, numpy as np, pytest

    pytestmark = pytest.mark.usefixtures("gpumat_device")
    kept = []

    @pytest.fixture(scope="module")
    def shared():
        return gm.empty(100)

    @pytest.fixture
    def model():
        return [gm.empty(100)]

    def test_fixtures_may_hold_memory(shared, model):
        model.append(gm.empty(100))

    def test_a_cycle_is_no_leak():
        cycle = [gm.empty(100)]
        cycle.append(cycle)

    def test_leak():
        kept.append(gm.empty(1024, "float32"))

    def test_pending_leak():
        kept.append(kept[0] + 1)

    @pytest.mark.gpumat_keeps_memory
    def test_cache():
        kept.append(gm.empty(100))

    def test_a_failure_is_reported_once():
        x = gm.empty(100)
        assert x.size == 0

    def test_poison():
        gm.DeviceMatrix(np.zeros((5, 33), "float32"))
        assert np.isnan(gm.empty((5, 33), "float32").to_numpy()).all()
"""


def test_leaks_are_found_and_new_memory_is_poisoned(run, device):
    flags = ["--gpumat-require-gpu"] * device.is_gpu
    result = run(MEMORY, f"--gpumat-devices={device}", "--gpumat-leaks", "--gpumat-poison", *flags)
    result.assert_outcomes(passed=6, failed=1, errors=2)
    leaked = f"the test leaked 4,096 bytes on {device}"
    result.stdout.fnmatch_lines(["*of test_leak*", leaked, "*of test_pending_leak*", leaked])


@needs_kernels
def test_xdist_workers_share_a_device_and_a_kernel_cache(run, device, monkeypatch, tmp_path):
    pytest.importorskip("xdist")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    source = """
        import os, gpumat as gm, pytest

        @pytest.mark.parametrize("n", range(2, 10))
        def test_one_kernel(gpumat_device, n):
            gm.testing.assert_equal((gm.asarray([n, 1]) * 2).tolist(), [2 * n, 2])
            assert "PYTEST_XDIST_WORKER" in os.environ or gm.stats().compiles == 0
    """
    flags = (f"--gpumat-devices={device}", "--gpumat-leaks", "--gpumat-poison")
    result = run(source, "-n2", *flags)
    result.assert_outcomes(passed=8)
    result.stdout.fnmatch_lines([f"gpumat devices tested: {device};*"])
    run(source, *flags).assert_outcomes(passed=8)
