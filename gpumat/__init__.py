"""NumPy matrix code on a GPU."""

import importlib as _importlib
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

import numpy as _np

from gpumat import (
    _core,
    _dispatch,
    _display,
    _exchange,
    _guests,
    _indexing,
    _libraries,
    _ufunc_methods,
)
from gpumat import fft as fft
from gpumat import linalg as linalg
from gpumat import special as special
from gpumat._comparing import *
from gpumat._core import *
from gpumat._creation import *
from gpumat._devices import *
from gpumat._dispatch import *
from gpumat._einsum import *
from gpumat._elementwise import *
from gpumat._files import *
from gpumat._histograms import *
from gpumat._joining import *
from gpumat._matrices import *
from gpumat._nan import *
from gpumat._products import *
from gpumat._profile import *
from gpumat._quantiles import *
from gpumat._scans import *
from gpumat._selecting import *
from gpumat._sets import *
from gpumat._sharing import *
from gpumat._sorting import *
from gpumat._standard import *
from gpumat._statistics import *
from gpumat._timing import *
from gpumat._views import *

if _TYPE_CHECKING:
    from gpumat import cuda as cuda
    from gpumat import random as random
    from gpumat import testing as testing
    from gpumat._kernel import kernel as kernel

__version__ = "0.2.0"

_from_numpy = _dispatch.from_numpy(_np, __name__)
_guests.follow("dask.array", "gpumat._dask")


def _on_demand(module: str, name: str) -> _Any:
    return lambda *args: getattr(_importlib.import_module(f"gpumat.{module}"), name)(*args)


_core._hooks.update(
    compile_c=_on_demand("_c_compiler", "compile_c"),
    stream_gemm=_on_demand("_streaming", "gemm"),
    stream_saxpy=_on_demand("_streaming", "saxpy"),
)


def load_ipython_extension(shell: _Any) -> None:
    """What `%load_ext gpumat` calls. It adds `%gputime`."""
    _importlib.import_module("gpumat._magics").register(shell)


def __getattr__(name: str) -> _Any:
    """What is slow to import, and the names of NumPy that gpumat lacks."""
    if name == "kernel":
        return _importlib.import_module("gpumat._kernel").kernel
    if name in ("cuda", "random", "testing"):
        return _importlib.import_module(f"gpumat.{name}")
    return _from_numpy(name)
