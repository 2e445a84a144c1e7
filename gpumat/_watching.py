"""Listening for downloads and fallbacks, in a way that hears the same on every device."""

import contextlib
import math
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._dispatch import NeedsCuda, Unsupported, _map_nested, has_items

# What these modules download is for the caller. What the others do is for themselves.
_EXPORTERS = ("gpumat._display", "gpumat._exchange", "gpumat._methods")

_logs: dict[object, list[str]] = {}
_changing = threading.Lock()


def _module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")


def _note(event: str) -> None:
    """Log an event with the line that caused it: the innermost outside gpumat and NumPy."""
    frame = sys._getframe()
    while frame.f_back and _module_of(frame).partition(".")[0] in ("gpumat", "numpy"):
        frame = frame.f_back
    for log in list(_logs.values()):
        log.append(f"{frame.f_code.co_filename}:{frame.f_lineno}: {event}")


def _hear_download(shape: tuple[int, ...]) -> None:
    # On a GPU, x[mask] reads a count and solve() a status, where on cpu NumPy does all the work.
    # Leaving out such reads, of one number or a pair of bounds, is what makes the devices agree.
    caller = _module_of(sys._getframe(1))
    is_own = caller.startswith("gpumat.") and caller not in _EXPORTERS
    if math.prod(shape) > (2 if is_own else 0):
        _note(f"download of shape {shape}")


def _hear_fallback(name: str, why: str) -> None:
    _note(f"fallback of {name} {why}".rstrip())


def _copy(value: Any) -> Any:
    return value.copy("K") if isinstance(value, (DeviceMatrix, np.ndarray)) else value


def _rehearse(function: Callable[..., Any], args: Any, kwargs: Mapping[str, Any]) -> None:
    """On cpu, try a GPU's version of a function on copies, to see if it takes the arguments."""
    # It judges its arguments first. Later it may well fail, at a primitive that cpu lacks.
    with contextlib.suppress(Exception):
        try:
            function(
                *_map_nested(_copy, args),
                **{name: _map_nested(_copy, value) for name, value in kwargs.items()},
            )
        except Unsupported as error:
            if not isinstance(error, NeedsCuda) and has_items((*args, *kwargs.values())):
                _hear_fallback(function.__name__.lstrip("_"), str(error))


_HOOKS: dict[str, Callable[..., None]] = {
    "download": _hear_download,
    "fallback": _hear_fallback,
    "rehearse": _rehearse,
}


@contextlib.contextmanager
def watch() -> Iterator[list[str]]:
    """Yields a list, which gets a line for each download and fallback of any thread."""
    key = object()
    with _changing:
        _logs[key] = []
        _core._hooks.update(_HOOKS)
    try:
        yield _logs[key]
    finally:
        with _changing:
            del _logs[key]
            for name in () if _logs else _HOOKS:
                del _core._hooks[name]
