"""Naming and choosing devices, and managing their memory."""

import contextlib
import os
import threading
import warnings
from pathlib import Path

from gpumat import _core
from gpumat._core import Device, MemoryInfo

__all__ = ["devices", "memory_info", "release_memory", "set_memory_limit", "synchronize"]

_KINDS = ("cuda", "opencl", "cpu")
_opened: dict[tuple[str, int], Device] = {}
_opening = threading.RLock()


def _forget_lock() -> None:
    global _opening
    _opening = threading.RLock()


os.register_at_fork(after_in_child=_forget_lock)


def cache_directory() -> Path:
    """Where compiled kernels are kept. Deleting it is always safe."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gpumat"


def use_cache() -> None:
    with contextlib.suppress(OSError):  # kernels are then compiled in each process
        cache_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        _core._set_cache_directory(cache_directory())


def _open(kind: str, index: int) -> Device:
    with _opening:
        if (kind, index) not in _opened:
            _opened[kind, index] = _core._open_device(kind, index)
            if kind != "cpu":
                use_cache()
        return _opened[kind, index]


def _count(kind: str) -> int:
    try:
        return _core._count_devices(kind)
    except RuntimeError:
        return 0


def _has_nvidia_gpu() -> bool:
    return any(
        (card / "vendor").read_text().strip() == "0x10de"
        and (card / "class").read_text().startswith("0x03")
        for card in Path("/sys/bus/pci/devices").glob("*")
    )


def _choose_default() -> Device:
    problem = None
    try:
        if _core._count_devices("cuda"):
            return _open("cuda", 0)
    except RuntimeError as error:
        problem = error
    has_opencl_gpu = _count("opencl") and _open("opencl", 0).is_gpu
    chosen = _open("opencl" if has_opencl_gpu else "cpu", 0)
    if problem and _has_nvidia_gpu():
        warnings.warn(
            f"gpumat is using {chosen}, because this machine's NVIDIA GPU is unusable: {problem}. "
            "Install NVIDIA's driver, version 525 or later, and check it with nvidia-smi; "
            f"or set GPUMAT_DEVICE={chosen.kind} to choose this on purpose.",
            RuntimeWarning,
            stacklevel=3,
        )
    return chosen


def _find(name: object) -> Device:
    if name is None:
        name = os.environ.get("GPUMAT_DEVICE")
        if not name:
            return _choose_default()
    if not isinstance(name, str):
        raise TypeError(f"a device is a name such as 'cuda:0' or a gpumat.Device, not {name!r}")
    kind, colon, index = name.partition(":")
    if kind not in _KINDS or (colon and not (index.isdecimal() and len(index) < 9)):
        raise ValueError(f"unknown device {name!r}: expected 'cuda[:N]', 'opencl[:N]' or 'cpu'")
    key = (kind, int(index or 0))
    try:
        return _opened.get(key) or _open(*key)
    except RuntimeError as error:
        raise RuntimeError(f"cannot use the device {name!r}: {error}") from None


def _interrupt() -> None:
    """Ctrl-C was pressed during a wait. A handler of the program's own runs after the wait."""
    import signal

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        raise KeyboardInterrupt


_core._hooks.update(find_device=_find, interrupt=_interrupt)


def devices() -> tuple[Device, ...]:
    """Every device of this machine: CUDA's, then those of each OpenCL platform, then cpu."""
    return tuple(_open(kind, index) for kind in _KINDS for index in range(_count(kind)))


def devices_in_use() -> list[Device]:
    return list(_opened.values())


def synchronize() -> None:
    """Compute everything that is pending, on every device in use, and wait for it."""
    for device in devices_in_use():
        device.synchronize()


def memory_info(device: Device | str | None = None) -> MemoryInfo:
    """The bytes used, cached, free and in all on a device, by default the current one."""
    return _core.device(device).memory_info()


def release_memory(device: Device | str | None = None) -> None:
    """Give cached memory back, so that other libraries and programs can have it."""
    _core.device(device).release_memory()


def set_memory_limit(nbytes: int | None, device: Device | str | None = None) -> None:
    """Cap the memory that gpumat holds on a device, cache included. None lifts the cap."""
    _core.device(device).set_memory_limit(nbytes)
