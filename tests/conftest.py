"""Runs each test on each kind of device that this machine has, through gpumat's own plugin."""

import gc
import os

# Otherwise a suite with this many different expressions would soon stop fusing them.
os.environ.setdefault("GPUMAT_COMPILE_BUDGET", "inf")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or it compiles each kernel twice
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on the workers' cores
os.environ.setdefault("SCIPY_ARRAY_API", "1")  # SciPy reads this when it is first imported
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the GPU

import pytest

import gpumat as gm
import pytest_gpumat


def pytest_addoption(parser):
    parser.addoption("--devices", dest="gpumat_devices", help="short for --gpumat-devices")
    parser.addoption("--require", default="", help="fail without these: a device kind, or toolkit")


def pytest_configure(config):
    config.required = config.getoption("require").split(",")
    if lacking := set(config.required) - {"", "toolkit", *(found.kind for found in gm.devices())}:
        raise pytest.UsageError(f"no {' or '.join(sorted(lacking))} device was found")
    # Compiling is most of the suite's time on PoCL. Version 5.0 gets unoptimised sorts wrong.
    if any(found.kind == "opencl" and found.driver.startswith("3.") for found in gm.devices()):
        os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


def pytest_collection_modifyitems(config, items):
    """A test for no device at hand is left out. The summary names what was not found."""
    found = pytest_gpumat.devices(config)
    items[:] = [item for item in items if item.callspec.params["gpumat_device"] in found]


def pytest_collection_finish():
    gc.freeze()  # so that the many looks for leaks do not each walk all that was imported


@pytest.fixture(autouse=True)
def device(gpumat_device):
    yield gpumat_device
    gm.set_memory_limit(None)


@pytest.fixture
def big(device):
    """An odd order that on a GPU is large enough to leave the small-product kernels."""
    return 2049 if device.is_gpu else 161


@pytest.fixture(params=["small", "big"])
def n(request, big):
    return big if request.param == "big" else 3
