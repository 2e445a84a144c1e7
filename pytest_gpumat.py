"""gpumat's pytest plugin. Every suite on the machine loads it, so it stands outside the package,
and imports neither gpumat nor NumPy until a test or a flag asks for a device."""

import functools
import gc
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from gpumat import Device

_KINDS = "cuda,opencl,cpu"
_FOUND = pytest.StashKey["dict[str, Device | None]"]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gpumat").addoption
    add(
        "--gpumat-devices",
        metavar="NAMES",
        help=f"the devices of the gpumat_device fixture, where found (default: {_KINDS})",
    )
    add("--gpumat-require-gpu", action="store_true", help="fail if none of the devices is a GPU")
    add("--gpumat-leaks", action="store_true", help="fail a test that leaves device memory in use")
    add("--gpumat-poison", action="store_true", help="set all bits of new memory and of padding")


def _find(name: str) -> "Device | None":
    import gpumat

    try:
        return gpumat.device(name)
    except RuntimeError:
        return None
    except ValueError as error:
        raise pytest.UsageError(f"--gpumat-devices: {error}") from None


def devices(config: pytest.Config) -> "dict[str, Device]":
    """Those of the chosen devices that this machine has, by name."""
    if _FOUND not in config.stash:
        names = (config.getoption("gpumat_devices") or _KINDS).split(",")
        config.stash[_FOUND] = {name: _find(name) for name in names}
    return {name: device for name, device in config.stash[_FOUND].items() if device}


def _watched(config: pytest.Config) -> "set[Device]":
    """A test that does not use the fixture runs on the default device."""
    import gpumat

    return {*devices(config).values(), gpumat.device()}


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpumat_only(*kinds): limit gpumat_device to these kinds")
    config.addinivalue_line("markers", "gpumat_keeps_memory: exempt a test from --gpumat-leaks")


def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    if config.getoption("gpumat_devices") and not devices(config):
        raise pytest.UsageError(f"found none of the devices {config.getoption('gpumat_devices')}")
    if config.getoption("gpumat_require_gpu") and not any(
        device.is_gpu for device in devices(config).values()
    ):
        raise pytest.UsageError(
            f"--gpumat-require-gpu: no GPU was found among {', '.join(config.stash[_FOUND])}; "
            "`python -m gpumat` says why"
        )
    if config.getoption("gpumat_poison"):
        for device in _watched(config):
            was_on = device._set_poison(True)
            config.add_cleanup(functools.partial(device._set_poison, was_on))  # type: ignore[arg-type]
    if config.getoption("gpumat_leaks"):
        config.pluginmanager.register(_LeakCheck(_watched(config)), "gpumat-leaks")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "gpumat_device" not in metafunc.fixturenames:
        return
    only = metafunc.definition.get_closest_marker("gpumat_only")
    if only and (unknown := set(only.args) - set(_KINDS.split(","))):
        raise ValueError(f"gpumat_only takes any of {_KINDS}, not {unknown}")
    found = devices(metafunc.config).items()
    names = [name for name, device in found if not only or device.kind in only.args]
    metafunc.parametrize("gpumat_device", names, indirect=True)


@pytest.fixture
def gpumat_device(request: pytest.FixtureRequest) -> "Iterator[Device]":
    """Runs the test once on each device, which meanwhile is the current one."""
    with devices(request.config)[request.param] as device:
        yield device


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _FOUND in config.stash:
        missing = [name for name, device in config.stash[_FOUND].items() if not device]
        terminalreporter.write_line(
            f"gpumat devices tested: {', '.join(devices(config)) or 'none'}; "
            f"not found, so skipped: {', '.join(missing) or 'none'}"
        )


class _LeakCheck:
    """Compares the memory in use before a test's own fixtures are set up, and after they end."""

    def __init__(self, devices: "set[Device]") -> None:
        self._devices, self._has_passed = devices, False

    def _used(self) -> "dict[Device, int]":
        for device in self._devices:
            device.synchronize()  # a pending result has no memory yet
        return {device: device.memory_info().used for device in self._devices}

    def _grown(self, before: "dict[Device, int]") -> list[str]:
        return [
            f"{used - before[device]:,} bytes on {device}"
            for device, used in self._used().items()
            if used > before[device]
        ]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_passed = report.when == "call" and report.passed

    @pytest.fixture(autouse=True)
    def _gpumat_leak_check(self, request: pytest.FixtureRequest) -> Iterator[None]:
        before, item = self._used(), request.node
        yield
        # The traceback of a failure or a skip holds the test's matrices.
        if not self._has_passed or item.get_closest_marker("gpumat_keeps_memory"):
            return
        if not self._grown(before):
            return
        item.funcargs.update(dict.fromkeys(item.funcargs))  # pytest drops these only later
        if self._grown(before):
            gc.collect()  # slow, so only for a suspect
        if grown := self._grown(before):
            pytest.fail(f"the test leaked {' and '.join(grown)}", pytrace=False)
