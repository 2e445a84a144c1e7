"""Complete CUDA C: `__global__` functions, launched with a grid of your own."""

import functools
import math
import operator
import re
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._sharing import recognize
from gpumat._signature import ANY_RANK, C_TYPES, NAME, Slot

__all__ = ["Function", "Module", "dense", "pitched"]

Extents = int | Sequence[int]

_MOST_GROUPS, _MOST_THREADS = (2**31 - 1, 65535, 65535), (1024, 1024, 64)
_KNOWN_TYPES = [name for name in C_TYPES if not name.endswith("_t") and name != "unsigned int"]

# NVRTC has most of what these declare built in, but not the files.
_STANDARD_HEADERS = "assert|float|limits|math|stddef|stdint|stdio|stdlib|cuda|cuda_runtime"
_STANDARD_NAMES = "".join(
    f"typedef signed {kind} int{bits}_t; typedef unsigned {kind} uint{bits}_t;\n"
    for kind, bits in (("char", 8), ("short", 16), ("int", 32), ("long", 64))
) + "".join(
    f"#define {name} {value}\n"
    for name, value in {
        "INFINITY": "__int_as_float(0x7f800000)",
        "NAN": "__int_as_float(0x7fc00000)",
        "FLT_MAX": "0x1.fffffep127f",
        "DBL_MAX": "0x1.fffffffffffffp1023",
        "INT_MAX": "0x7fffffff",
        "M_PI": "3.14159265358979323846",
    }.items()
)

# The compiler knows each parameter's type, whatever typedefs and macros hide it. It spells those
# out as numbers in the symbol of gm_signature: size * 1000 + kind * 100 + the known type's number.
_REFLECTION = (
    "template <class T> constexpr long gm_type = sizeof(T) * 1000;\n"
    "template <> constexpr long gm_type<void> = 1000;\n"
    + "".join(
        f"template <> constexpr long gm_type<{name}> = sizeof({name}) * 1000 + {number};\n"
        for number, name in enumerate(_KNOWN_TYPES, 1)
    )
    + """template <class T> constexpr long gm_type<volatile T> = gm_type<T>;
template <class T> constexpr long gm_type<T *> = gm_type<T> / 1000 * 1000 + gm_type<T> % 100 + 100;
template <class T> constexpr long gm_type<const T *> = gm_type<T *> + 100;
template <long...> struct gm_numbers;
template <class... T> __device__ gm_numbers<gm_type<T>...> *gm_describe(void (*)(T...));
template <class> __global__ void gm_signature() {}
"""
)


class _Pitched(NamedTuple):
    matrix: DeviceMatrix
    unit: int

    def expand(self) -> tuple[DeviceMatrix, int]:
        a = self.matrix
        pitch = a.strides[-2] if a.shape[-2] > 1 else max(a.pitch, a.shape[-1] * a.itemsize)
        if pitch <= 0 or not _steps_evenly(a, pitch):
            raise ValueError(
                f"this view, with strides {a.strides}, is not contiguous rows at one pitch; "
                "pass a copy of it"
            )
        return a, pitch // self.unit


def _steps_evenly(a: DeviceMatrix, pitch: int) -> bool:
    """Whether it is in C order, with its rows `pitch` bytes apart."""
    step = a.itemsize
    for axis, (length, stride) in enumerate(zip(a.shape[::-1], a.strides[::-1], strict=True)):
        if length > 1 and stride != step:
            return not a.size
        step = step * length if axis else pitch
    return True


def pitched(a: DeviceMatrix, *, in_items: bool = False) -> object:
    """Two arguments in one: a's pointer, and the bytes or items from one row to the next."""
    if type(a) is not DeviceMatrix or a.ndim < 2:
        raise TypeError("pitched() needs a DeviceMatrix of two or more dimensions")
    return _Pitched(a, a.itemsize if in_items else 1)


def dense(a: DeviceMatrix) -> DeviceMatrix:
    """Remove a's padding in place, so that it can be a bare pointer, and return it."""
    return _core._unpad(a)


def _extents(what: str, given: Extents, limits: tuple[int, int, int], least: int) -> list[int]:
    sides = [operator.index(n) for n in (given if isinstance(given, Sequence) else (given,))]
    if not 0 < len(sides) <= 3 or not all(
        least <= n <= m for n, m in zip(sides, limits, strict=False)
    ):
        raise ValueError(f"{what} must be one to three sizes from {least} to {limits}, not {given}")
    return [*sides, 1, 1][:3]


class Function:
    """A `__global__` function of a Module."""

    def __init__(self, name: str, slots: tuple[Slot, ...], handle: object) -> None:
        self.name, self._slots, self._handle = name, slots, handle

    def __repr__(self) -> str:
        return f"<gpumat.cuda.Function {self.name}>"

    def __call__(self, *args: Any, grid: Extents, block: Extents, shared: int = 0) -> None:
        """Launch `grid` blocks of `block` threads, each with `shared` bytes of dynamic memory."""
        groups = _extents("grid", grid, _MOST_GROUPS, 0)
        threads = _extents("block", block, _MOST_THREADS, 1)
        if math.prod(threads) > _MOST_THREADS[0] or not 0 <= shared < 2**31:
            raise ValueError(f"a block cannot have {block} threads and {shared} shared bytes")
        values: list[Any] = []
        for value in args:
            at = len(values)
            values += value.expand() if type(value) is _Pitched else (value,)
            if at < len(self._slots) and self._slots[at].rank:
                values[at] = self._pointer(at, values[at], type(value) is _Pitched)
        _core._launch_function(self._handle, tuple(values), groups, threads, shared)

    def _pointer(self, at: int, a: Any, has_pitch: bool) -> Any:
        if type(a) is not DeviceMatrix and type(a := recognize(a)) is not DeviceMatrix:
            return a
        if not has_pitch and a.ndim and not _steps_evenly(a, a.shape[-1] * a.itemsize):
            raise ValueError(
                f"{self.name}: argument {at + 1} has shape {a.shape} and strides {a.strides}, so "
                "a bare pointer would be misread. Pass gpumat.cuda.pitched(a) for a pointer and "
                "a pitch, or gpumat.cuda.dense(a) to remove the padding; copy any other view first"
            )
        return a


def _slot(position: int, number: int) -> Slot:
    size, kind, known = number // 1000, number // 100 % 10, number % 100
    dtype = C_TYPES[_KNOWN_TYPES[known - 1]] if known else None
    rank = ANY_RANK if kind else 0
    return Slot(f"argument {position + 1}", position, None, dtype, -1, rank, kind != 1, size)


def _kernel_names(source: str) -> list[str]:
    """The `__global__` functions that are no templates."""
    code = re.sub(
        r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|^\s*#(?:\\\n|[^\n])*',
        " ",
        source,
        flags=re.S | re.M,
    )
    code = re.sub(
        r"\b__(launch_bounds|cluster_dims|maxnreg)__\s*\((?:[^()]|\([^()]*\))*\)", " ", code
    )
    heads = (part for part in re.split("[;{}]", code) if "__global__" in part)
    found = (
        re.search(rf"({NAME})\s*\(", head) for head in heads if not re.search(r"\btemplate\b", head)
    )
    return [name[1] for name in found if name]


@functools.cache
def _load(
    device: Device, source: str, options: tuple[str, ...], names: tuple[str, ...]
) -> dict[str, Function]:
    asked = [(name, f"gm_signature<decltype(gm_describe({name}))>") for name in names]
    built = _core._compile_module(device, source, options, tuple(n for pair in asked for n in pair))
    lines, _, image = built.partition(b"\0")
    module, symbols = _core._load_module(device, image), lines.decode().split()
    functions = {}
    for name, symbol, types in zip(names, symbols[::2], symbols[1::2], strict=True):
        numbers = [int(number) for number in re.findall(r"Ll(\d+)E", types)]
        slots = tuple(_slot(*pair) for pair in enumerate(numbers))
        handle = _core._find_function(device, module, symbol, (name, len(slots), slots))
        functions[name] = Function(name, slots, handle)
    return functions


class Module:
    """CUDA C source, compiled and loaded. Its kernels are attributes: `module.saxpy(...)`.

    `names` lists the kernels, if they are templates or in a namespace: `module["scale<float>"]`.
    `options` go to NVRTC. Modules of the same source on one device share their variables.
    """

    def __init__(
        self,
        source: str,
        *,
        names: Sequence[str] | None = None,
        options: Sequence[str] = (),
        device: Device | str | None = None,
    ) -> None:
        if isinstance(names, str) or isinstance(options, str):
            raise TypeError("names and options are lists of strings")
        wanted = tuple(dict.fromkeys(_kernel_names(source) if names is None else names))
        if not wanted:
            raise ValueError("the source has no __global__ function; list templates in names=")
        standard = rf"^[ \t]*#[ \t]*include[ \t]*<c?({_STANDARD_HEADERS})(\.h)?>"
        source, flags = re.sub(standard, "", source, flags=re.M), [*options]
        if "<<<" in source:
            flags.append("-rdc=true")
        if re.search(r"#\s*include", source):
            from cuda import pathfinder

            folders = map(pathfinder.find_nvidia_header_directory, ("cudart", "cccl"))
            flags += [f"-I{folder}" for folder in folders if folder]
        has_own_headers = any(re.match("-I|-+(pre-)?include", option) for option in options)
        if has_own_headers or re.search(r'#\s*include\s*"', source):
            flags.append(f"-DGM_{uuid.uuid4().hex}")  # the cache cannot see those files change
        text = f'{_STANDARD_NAMES}{_REFLECTION}#line 1 "source"\n{source}\n'
        self.device = _core.device(device)
        self._functions = _load(self.device, text, tuple(flags), wanted)

    def __getitem__(self, name: str) -> Function:
        return self._functions[name]

    def __getattr__(self, name: str) -> Function:
        functions: dict[str, Function] = vars(self).get("_functions", {})
        if name not in functions:
            raise AttributeError(f"the module has no kernel {name!r}, only {', '.join(functions)}")
        return functions[name]

    def __repr__(self) -> str:
        return f"<gpumat.cuda.Module of {', '.join(self._functions)} on {self.device}>"
