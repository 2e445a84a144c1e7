"""Runs each test on each kind of device that this machine has."""

import os

# Otherwise a suite with this many different expressions would soon stop fusing them.
os.environ.setdefault("GPUMAT_COMPILE_BUDGET", "inf")
# Compiling is most of the suite's time on PoCL, and these cut it to a third.
os.environ.setdefault("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")

import pytest

import gpumat as gm

KINDS = ("cuda", "opencl", "cpu")


def pytest_addoption(parser):
    parser.addoption("--devices", default=",".join(KINDS), help="the kinds of device to test on")
    parser.addoption("--require", default="", help="fail without these: a device kind, or toolkit")


def pytest_configure(config):
    config.addinivalue_line("markers", "only(*kinds): run only on these kinds of device")
    found = {device.kind for device in gm.devices()}
    asked = config.getoption("devices").split(",")
    config.kinds = [kind for kind in asked if kind in found]
    config.missing_kinds = [kind for kind in asked if kind not in found]
    config.required = config.getoption("require").split(",")
    if lacking := set(config.required) & set(KINDS) - found:
        raise pytest.UsageError(f"no {' or '.join(sorted(lacking))} device was found")


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(
        f"devices tested: {', '.join(config.kinds)}; "
        f"not found, so skipped: {', '.join(config.missing_kinds) or 'none'}"
    )


def pytest_generate_tests(metafunc):
    only = metafunc.definition.get_closest_marker("only")
    kinds = [kind for kind in metafunc.config.kinds if not only or kind in only.args]
    metafunc.parametrize("device", kinds, indirect=True)


def pytest_collection_modifyitems(items):
    """A test for no device at hand is left out. The summary names what was not found."""
    items[:] = [item for item in items if item.callspec.params["device"] in KINDS]


@pytest.fixture(autouse=True)
def device(request):
    with gm.device(request.param) as chosen:
        yield chosen
        gm.set_memory_limit(None)


@pytest.fixture
def big(device):
    """An odd order that on a GPU is large enough to leave the small-product kernels."""
    return 2049 if device.is_gpu else 161


@pytest.fixture(params=["small", "big"])
def n(request, big):
    return big if request.param == "big" else 3
