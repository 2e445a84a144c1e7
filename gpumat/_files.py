"""NumPy's functions that write files. Their work is on the host, so a download is no fallback."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumat._dispatch import answers, run_on_downloads

__all__ = ["save", "savetxt", "savez", "savez_compressed"]


def _downloading(write: Callable[..., None]) -> Callable[..., None]:
    @answers(write)
    @functools.wraps(write, assigned=("__name__", "__qualname__", "__doc__"), updated=())
    def wrapper(*args: Any, **kwargs: Any) -> None:
        run_on_downloads(write, *args, **kwargs)

    return wrapper


save, savetxt = _downloading(np.save), _downloading(np.savetxt)
savez, savez_compressed = _downloading(np.savez), _downloading(np.savez_compressed)
