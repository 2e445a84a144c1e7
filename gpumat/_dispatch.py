"""How NumPy's functions reach gpumat's, and how gpumat hands work to NumPy."""

import functools
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, cast

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._methods import Function

__all__ = ["FallbackWarning", "nditer"]

device_of = _core._device_of
special_functions: dict[str, Callable[..., Any]] = {}  # by the name of SciPy's ufunc
_warned: set[str] = set()
_IN_THE_CORE = (
    "sum prod mean max min any all argmax argmin nanmax nanmin shape ndim size iscomplexobj "
    "isrealobj asarray ascontiguousarray asfortranarray empty zeros ones squeeze"
)
# A NumPy copy, or the silencing of errors around the call, would change what they do.
_ABOUT_THE_HOST = ("isfortran", "iterable", "test", "geterr", "seterr", "seterrcall", "setbufsize")


class FallbackWarning(UserWarning):
    """A function ran on the host, with its data copied there and back."""


class Unsupported(NotImplementedError):
    """Raised, before any write, by a function that leaves these arguments to NumPy."""


class NeedsCuda(Unsupported):
    """The arguments are fine, but the work takes one of NVIDIA's libraries."""


def has_items(values: Iterable[object]) -> bool:
    """Whether any matrix among the values, or in their lists, is not empty."""
    return any(
        has_items(value)
        if isinstance(value, (list, tuple))
        else type(value) is DeviceMatrix and value.size
        for value in values
    )


def _holds_numbers(value: object) -> bool:
    return (
        (type(value) is np.ndarray or isinstance(value, np.generic))
        and value.dtype.char in "?bBhHiIlLqQefdFD"
        and value.ndim <= 16
    )


def to_host(value: Any) -> Any:
    """A matrix as a NumPy array or scalar, and anything else as it is."""
    return value.to_numpy()[()] if type(value) is DeviceMatrix else value


def _map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)([_map_nested(function, item) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make([_map_nested(function, item) for item in value])
    return function(value)


def run_on_downloads(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that only reads its arguments, and whose result belongs on the host."""
    keywords = {name: _map_nested(to_host, value) for name, value in kwargs.items()}
    return function(*_map_nested(to_host, args), **keywords)


def nditer(op: Any, *args: Any, **kwargs: Any) -> np.nditer:
    """NumPy's iterator, over downloads. They are read-only, as a write would reach no matrix."""

    def frozen(value: Any) -> Any:
        if type(value) is DeviceMatrix:
            value = value.to_numpy()
            value.flags.writeable = False
        return value

    return np.nditer(_map_nested(frozen, op), *args, **kwargs)


def run_on_host(
    function: Callable[..., Any], device: Device, args: Any, kwargs: Mapping[str, Any]
) -> Any:
    """Call a NumPy function on matrices: in place on cpu, and on copies of them elsewhere."""
    shares = device.kind == "cpu"
    lent: dict[int, tuple[Any, Any, Any]] = {}

    def lend(value: Any) -> Any:
        if type(value) is np.ndarray:
            lent[id(value)] = (value, value, None)
        if type(value) is not DeviceMatrix:
            return value
        if value.device is not device:
            raise ValueError(
                f"operands are on different devices, {device} and {value.device}; "
                "move one with to_device()"
            )
        if id(value) not in lent:
            host = _core._host_view(value) if shares else value.to_numpy()
            if not value.flags.writeable:
                host.flags.writeable = False
            may_change = host.flags.writeable and not shares
            lent[id(value)] = (value, host, host.tobytes("A") if may_change else None)
        return lent[id(value)][1]

    def take(value: Any) -> Any:
        if not _holds_numbers(value):
            return value
        is_view = False
        for original, host, _ in lent.values():
            if value is host and (original is not host or original is kwargs.get("out")):
                return original
            if original is host and shares and np.may_share_memory(value, host):
                value = value.copy("K")  # as on a GPU, a result never aliases a NumPy argument
            is_view |= original is not host and not shares and np.may_share_memory(value, host)
        result = _core._adopt(value, device)
        if is_view:  # of a download, so a write to it would never reach the matrix
            result.setflags(write=False)
        return result

    args = _map_nested(lend, args)
    keywords = {name: _map_nested(lend, value) for name, value in kwargs.items()}
    with np.errstate(all="ignore"):  # in the caller's context, which holds the print options
        result = function(*args, **keywords)
    for matrix, host, before in lent.values():
        if before is not None and host.tobytes("A") != before:
            matrix[...] = host
    return _map_nested(take, result)


def _report(name: str, why: str, device: Device) -> None:
    if listener := _core._hooks.get("fallback"):
        listener(name, why)
    if device.kind == "cpu":
        return
    _core._count_fallback()
    if name not in _warned:
        _warned.add(name)
        message = (
            f"gpumat has no {name}{why and ' ' + why} on {device}, so NumPy runs it on the host"
        )
        warnings.warn(message, FallbackWarning, stacklevel=4)


def _scalar_to_host(value: Any) -> Any:
    """Some of NumPy's functions treat a scalar otherwise than a 0-d array."""
    return to_host(value) if type(value) is DeviceMatrix and value.flags.is_scalar else value


def fall_back(
    function: Callable[..., Any], name: str, args: Any, kwargs: Mapping[str, Any], why: str = ""
) -> Any:
    """Run a NumPy function on the host. On a GPU device, count that and warn once."""
    values = (*args, *kwargs.values())
    given = _core._first_device(values)
    if given and has_items(values):  # Dask tries functions on empty matrices, to learn their types
        _report(name, why, given)
    args = _map_nested(_scalar_to_host, tuple(args))
    result = run_on_host(function, given or _core.device(), args, kwargs)
    if not given and (made := _core._first_device(result)):
        _report(name, why, made)
    return result


def from_numpy(source: ModuleType, namespace: str) -> Callable[[str], Any]:
    """A module's __getattr__, which gives NumPy's other names, with functions run on the host."""

    @functools.cache
    def find(name: str) -> Any:
        if name.startswith("_") or not hasattr(source, name):
            raise AttributeError(f"module {namespace!r} has no attribute {name!r}")
        found = getattr(source, name)
        if isinstance(found, (type, np.ufunc)) or not callable(found) or name in _ABOUT_THE_HOST:
            return found
        return functools.wraps(found)(lambda *args, **kwargs: fall_back(found, name, args, kwargs))

    return find


@functools.cache
def own_kernel(name: str, params: str, body: str, index: str = "i") -> _core.Kernel:
    """For a function that the primitives would take several passes over. Not for cpu."""
    from gpumat._kernel import kernel  # slow to import

    return kernel(params, body, index, name=name)


def named(function: Function, name: str, doc: str) -> Function:
    """A function that a factory made, under its public name."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def answers(*references: object) -> Callable[[Function], Function]:
    """Make the function the one that these NumPy functions call for a DeviceMatrix. None stands
    for one that the installed NumPy lacks."""

    def register(function: Function) -> Function:
        _core._functions.update(dict.fromkeys(filter(None, references), function))
        return function

    return register


def implements(reference: Callable[..., Any]) -> Callable[[Function], Function]:
    """Answer a NumPy function of the same signature, and leave to it what it does better: all
    work on cpu, and arguments for which the function raises Unsupported."""

    def wrap(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            device = device_of(args, kwargs)
            if device.kind == "cpu":
                if rehearse := _core._hooks.get("rehearse"):
                    rehearse(function, args, kwargs)
                return run_on_host(reference, device, args, kwargs)
            try:
                return function(*args, **kwargs)
            except Unsupported as error:
                return fall_back(reference, function.__name__.lstrip("_"), args, kwargs, str(error))

        return answers(reference)(cast(Function, wrapper))

    return wrap


def _is_scipys(ufunc: np.ufunc) -> bool:
    found = getattr(sys.modules.get("scipy.special"), ufunc.__name__, None)
    return getattr(found, "__wrapped__", found) is ufunc


def _array_ufunc(ufunc: np.ufunc, name: str, inputs: Any, kwargs: dict[str, Any] | None) -> Any:
    if ours := getattr(_core._ufuncs.get(ufunc), name, None):
        return ours(*inputs, **(kwargs or {}))
    is_plain_call = name == "__call__" and not kwargs
    if is_plain_call and ufunc.__name__ in special_functions and _is_scipys(ufunc):
        return special_functions[ufunc.__name__](*inputs)
    label = ufunc.__name__ if name == "__call__" else f"{ufunc.__name__}.{name}"
    return fall_back(getattr(ufunc, name), label, inputs, kwargs or {})


_core._hooks.update(
    array_ufunc=_array_ufunc,
    array_function=lambda function, *call: fall_back(function, function.__name__, *call),
    run_on_downloads=lambda function, args, kwargs: run_on_downloads(function, *args, **kwargs),
)
_core._ufuncs[np.matmul] = _core.matmul
# No matrix holds times, and numpy.testing asks in order to get NumPy's TypeError.
_core._ufuncs[np.isnat] = lambda x, **options: np.isnat(np.empty(0, x.dtype))
for _name in _IN_THE_CORE.split():
    answers(getattr(np, _name))(getattr(_core, _name))
