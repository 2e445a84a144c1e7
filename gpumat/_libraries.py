"""Finding NVIDIA's libraries, the first time that each is needed."""

import ctypes
import re
from pathlib import Path

from gpumat import _core

_NEWEST_SUPPORTED_CUDA = 13
_ONE_BEHIND = ("cufft", "cusolver")  # CUDA 13 has version 12 of these


def find(name: str, driver_major: int) -> str:
    """The path of a library that a driver for this major version of CUDA can run."""
    from cuda import pathfinder  # slow to import, and not needed with a warm kernel cache

    cure = f"pip install 'gpumat[cuda{min(driver_major, _NEWEST_SUPPORTED_CUDA)}]'"
    try:
        if name == "cudadevrt":
            return str(pathfinder.find_static_lib(name))
        path = Path(pathfinder.load_nvidia_dynamic_lib(name).abs_path)
    except (pathfinder.DynamicLibNotFoundError, pathfinder.StaticLibNotFoundError) as error:
        raise RuntimeError(f"gpumat needs NVIDIA's {name} library. To get it: {cure}") from error

    # The path finder takes the first library that it meets, whatever the driver can run.
    version = re.search(r"\.so\.(\d+)", path.resolve().name)
    if version and (major := int(version[1]) + (name in _ONE_BEHIND)) > driver_major:
        raise RuntimeError(
            f"{path} is for CUDA {major}, but the NVIDIA driver supports only CUDA "
            f"{driver_major}. Update the driver, or remove that library and run: {cure}"
        )
    if name == "nvrtc":
        # NVRTC opens this by its bare name, which the loader cannot find inside a wheel.
        for builtins in path.parent.glob("libnvrtc-builtins.so.*"):
            ctypes.CDLL(str(builtins))
    return str(path)


_core._hooks["find_library"] = find
