"""gpumat and its peers, behind one interface. Each keeps its default settings, except that JAX
multiplies at full float32 precision and has float64."""

import importlib.util
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import gpumat as gm


def unchanged(value: Any) -> Any:
    return value


@dataclass
class Library:
    name: str
    version: str
    xp: Any
    upload: Callable[[Any], Any]
    download: Callable[[Any], Any]
    wait: Callable[[Any], object]
    saxpy: Callable[[float, Any, Any], Any]
    start: Callable[[Any], Any] = unchanged  # makes sure that a result's work is launched
    fuse: Callable[[Any], Any] = unchanged  # the library's opt-in compiler
    release: Callable[[], object] = lambda: None
    first_result: str = ""  # a script that starts the library and multiplies two small matrices


def gpumat_on(device: gm.Device, name: str = "gpumat") -> Library:
    return Library(
        name,
        gm.__version__,
        gm,
        upload=lambda host: gm.DeviceMatrix(host, None, device),
        download=gm.DeviceMatrix.to_numpy,
        wait=lambda result: device.synchronize(),
        saxpy=gm.saxpy,
        start=gm.compute,
        release=device.release_memory,
        first_result="import gpumat as gm; a = gm.DeviceMatrix(host); (a @ a).to_numpy()",
    )


def numpy() -> Library:
    def saxpy(alpha: float, x: Any, y: Any) -> Any:
        y += alpha * x
        return y

    return Library("NumPy", np.__version__, np, np.array, np.array, unchanged, saxpy)


def cupy() -> Library:
    import cupy
    from cupy import cublas

    kernel = cupy.ElementwiseKernel("T alpha, T x", "T y", "y += alpha * x", "saxpy")

    def saxpy(alpha: float, x: Any, y: Any) -> Any:
        if x.ndim > 1 or x.size < 2**20:  # whichever of its two ways is faster
            return kernel(alpha, x, y)
        cublas.axpy(alpha, x, y)
        return y

    return Library(
        "CuPy",
        cupy.__version__,
        cupy,
        cupy.asarray,
        cupy.asnumpy,
        lambda result: cupy.cuda.runtime.deviceSynchronize(),
        saxpy,
        fuse=cupy.fuse,
        release=cupy.get_default_memory_pool().free_all_blocks,
        first_result="import cupy; a = cupy.asarray(host); (a @ a).get()",
    )


def torch() -> Library:
    import torch

    return Library(
        "PyTorch",
        torch.__version__,
        torch,
        lambda host: torch.from_numpy(host).cuda(),
        lambda tensor: tensor.cpu().numpy(),
        lambda result: torch.cuda.synchronize(),
        lambda alpha, x, y: y.add_(x, alpha=alpha),
        fuse=lambda function: torch.compile(function, dynamic=False),
        release=torch.cuda.empty_cache,
        first_result="import torch; a = torch.from_numpy(host).cuda(); (a @ a).cpu()",
    )


def jax() -> Library:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leave room for the others
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    return Library(
        "JAX",
        jax.__version__,
        jax.numpy,
        jax.device_put,
        # JAX keeps a downloaded copy with the array, so each download needs a new array.
        lambda array: np.asarray(array.copy() if array._npy_value is not None else array),
        jax.block_until_ready,
        jax.jit(lambda alpha, x, y: alpha * x + y),
        fuse=jax.jit,
        first_result="import jax; a = jax.device_put(host); np.asarray(a @ a)",
    )


PEERS = {"cupy": cupy, "torch": torch, "jax": jax}


def peers_of(device: gm.Device, names: list[str]) -> list[Library]:
    """What a device is measured against: the GPU libraries, gpumat's cuda device, or NumPy."""
    if device.kind == "cuda":
        return [PEERS[name]() for name in names if importlib.util.find_spec(name)]
    cuda = [other for other in gm.devices() if other.kind == "cuda"]
    return [gpumat_on(cuda[0], "gpumat on cuda") if device.is_gpu and cuda else numpy()]
