"""A parallel for-loop with a C body, for every device."""

import functools
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple, NoReturn

import numpy as np

from gpumat import _core, _signature
from gpumat._core import CompileError, Device, DeviceMatrix, Kernel
from gpumat._devices import use_cache
from gpumat._signature import C_TYPES, NAME, Parameter, c_name
from gpumat._translate import Place, Translation, respell

# gmk_fault in csrc/kernels/custom.cl.
_REPORT = np.dtype(
    [("claims", "i4"), ("site", "i4"), ("", "3i8"), ("index", "16i8"), ("shape", "16i8")]
)


class _Writer:
    """The C around a user's text, for one choice of the type parameters."""

    def __init__(self, definition: "Definition", dtypes: tuple[np.dtype[Any], ...]) -> None:
        self.definition, self.parameters = definition, _signature.parse(definition.params)
        variables = _signature.type_parameters(self.parameters)
        self.dtypes = {**C_TYPES, **dict(zip(variables, dtypes, strict=False))}
        self.typedefs = {name: c_name(self.dtype_of(name)) for name in variables}
        self.matrices: dict[str, str] = {}
        self.ranks: set[int] = set()
        self.text = Translation(
            self.parameters, definition.preamble, definition.body, self.matrix_type
        )

    def dtype_of(self, kind: str) -> np.dtype[Any]:
        return self.dtypes.get(kind, C_TYPES["float"])  # any will do before the first call

    def matrix_type(self, matrix: Parameter) -> tuple[str, str]:
        dtype, const = self.dtype_of(matrix.type), "const " * matrix.is_const
        name, marker = f"{const}{dtype}_{matrix.rank}d".replace(" ", "_"), f"is_{dtype}"
        self.matrices[name] = f"GMK_MATRIX({name}, {const}{c_name(dtype)}, {marker}, {matrix.rank})"
        self.ranks.add(matrix.rank)
        return name, marker

    def type_of(self, parameter: Parameter) -> str:
        if parameter.fields:
            return parameter.type
        if parameter.rank:
            return self.matrix_type(parameter)[0]
        return c_name(self.dtype_of(parameter.type))

    def declare(self, parameter: Parameter) -> str:
        return f"{self.type_of(parameter)} {respell(parameter.name)}"

    def unpacking(self) -> list[str]:
        """What custom_loop.cl asks for. The words lie as csrc/ops/custom.c packs them."""
        steps = [f"{self.type_of(p)} v{i};" for i, p in enumerate(self.parameters)]
        handles = word = 0
        for position, field, part in _signature.flatten(self.parameters):
            variable = f"v{position}.{respell(field)}" if field else f"v{position}"
            if part.rank:
                frame = f"{variable}.frame"
                steps.append(f"{frame}.memory = memory{handles} + p.words[{word}];")
                steps.append(f"{frame}.fault = GMK_FAULT;")
                for i, (axis, name) in enumerate(
                    product(range(part.rank), ("shape", "strides")), 1
                ):
                    steps.append(f"{frame}.{name}[{axis}] = p.words[{word + i}];")
                handles, word = handles + 1, word + 1 + 2 * part.rank
            else:
                steps.append(f"GMK_TAKE_SCALAR({variable}, {self.type_of(part)}, {word})")
                word += -(-self.dtype_of(part.type).itemsize // 8)
        checks, ndim = self.definition.check, len(self.definition.indices)
        values = [f"v{i}" for i in range(len(self.parameters))] + [f"at[{i}]" for i in range(ndim)]
        return [
            f"#define GMK_FAULT (GLOBAL gmk_fault *){f'memory{handles}' if checks else 0}",
            f"#define GMK_NDIM {ndim}",
            f"#define GMK_WORDS {word + 3 * checks}",
            f"#define GMK_HANDLES(X) {' '.join(f'X({i})' for i in range(handles + checks))}",
            f"#define GMK_UNPACK {' '.join(steps)}",
            f"#define GMK_CALL(at) gmk_body({', '.join(values)})",
        ]

    def head_and_tail(self) -> tuple[str, str]:
        definition = self.definition
        indices = [f"const long {respell(name)}" for name in definition.indices]
        body = f"INLINE void gmk_body({', '.join([*map(self.declare, self.parameters), *indices])})"
        structs = {
            f"typedef struct {p.type} {{ {' '.join(f'{self.declare(f)};' for f in p.fields)} }} "
            f"{p.type};": None
            for p in self.parameters
            if p.fields
        }
        head = []
        for rank in sorted(self.ranks):
            at = [f"i{axis}" for axis in range(rank)]
            check = f"GMK_CHECK({rank}, {', '.join(at)})" * definition.check
            offset = " + ".join(f"i{axis} * frame.strides[{axis}]" for axis in range(rank))
            head += [
                f"GMK_FRAME({rank})",
                f"INLINE GLOBAL char *gmk_at{rank}(gmk_frame{rank} frame, int site, "
                f"long {', long '.join(at)}) {{ {check} return frame.memory + ({offset}); }}",
            ]
        head += [*self.matrices.values(), *structs, f"{body};", *self.unpacking(), ""]
        tail = [
            *(f"typedef {kind} {name};" for name, kind in self.typedefs.items()),
            *(f"#define {name} {value}" for name, value in definition.constants),
            f'#line 1 "preamble"\n{self.text.preamble}',
            f'{body} {{{{\n#line 1 "body"\n{self.text.body}}}}}\n',
        ]
        return "\n".join(head), "\n".join(tail)


class Definition(NamedTuple):
    """What was passed to kernel(). The extension calls its methods."""

    params: str
    body: str
    indices: tuple[str, ...]
    preamble: str
    constants: tuple[tuple[str, str], ...]
    check: bool
    serial: bool
    name: str

    def specialize(self, dtypes: tuple[np.dtype[Any], ...]) -> tuple[str, str, str]:
        use_cache()
        return (self.name, *_Writer(self, dtypes).head_and_tail())

    def blank_report(self, device: Device) -> DeviceMatrix:
        return DeviceMatrix(np.zeros(_REPORT.itemsize // 8, np.int64), None, device)

    def raise_any_fault(self, words: DeviceMatrix) -> None:
        report = words.to_numpy().view(_REPORT)[0]
        if report["claims"]:
            matrix, rank, place = _Writer(self, ()).text.sites[report["site"]]
            index, shape = report["index"][:rank].tolist(), tuple(report["shape"][:rank].tolist())
            raise IndexError(
                f"{self.name}: {matrix}({', '.join(map(str, index))}) is out of bounds for the "
                f"shape {shape}, at {place}"
            )

    def raise_compile_error(self, log: object) -> NoReturn:
        lines = str(log).splitlines()
        verdict = re.compile(r"\b(?:error(?: #\S+)?|fatal *): (?:(?:\S+:)+ )?(.*)")
        first = next((i for i, line in enumerate(lines) if verdict.search(line)), None)
        if first is None or not (place := self._blame(lines[first:])):
            raise CompileError(f"{self.name}: {log}") from None
        error = CompileError(f"{self.name}: {verdict.findall(lines[first])[0]}, at {place}")
        error.add_note(f"\nThe compiler's own words:\n{log}")
        raise error from None

    def _blame(self, report: list[str]) -> Place | None:
        """The user's line, from a log that starts at an error. It may name our own lines first."""
        text = _Writer(self, ()).text
        lines = [
            (Place(part, number, own), rewritten.strip())
            for part in ("preamble", "body")
            for number, (own, rewritten) in enumerate(
                zip(getattr(self, part).split("\n"), getattr(text, part).split("\n"), strict=False),
                1,
            )
        ]
        if named := re.search(r"\b(body|preamble)[:(](\d+)", "\n".join(report)):
            places = [place for place, _ in lines if place.part == named[1]]
            return places[min(int(named[2]), len(places)) - 1]
        # NVIDIA's OpenCL ignores #line. It quotes the line, or from the linker a function's name.
        quotes = (
            place for quote in report for place, line in lines if line and line == quote.strip()
        )
        names = re.findall(rf"'({NAME})'", report[0])
        uses = (place for place, line in lines if set(names) & set(re.findall(NAME, line)))
        return next(quotes, None) or next(uses, None)


def _literal(name: str, value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    if not re.fullmatch(NAME, name) or not isinstance(value, (int, float)):
        raise TypeError(f"a constant needs a C name and a real number, not {name!r}: {value!r}")
    if isinstance(value, int):
        return f"({value:d})"
    special = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return f"({value!r})" if math.isfinite(value) else f"({special})"


def kernel(
    params: str,
    body: str,
    index: str = "i",
    *,
    preamble: str = "",
    constants: Mapping[str, float] | None = None,
    check: bool = False,
    serial: bool = False,
    name: str = "kernel",
) -> Kernel:
    """A loop whose C `body` runs once for each value of one to three indices, in parallel.

    `params` is a C parameter list in which `float a[][]` is a matrix, read and written as
    `a(i, j)`. A capital letter is a type that the arguments decide. Call the result with the
    arguments and `over=`, the shape of the loop, which by default is the first destination's.

    `preamble` holds helper functions, and `constants` are known to the compiler. With `check`, an
    access out of range raises IndexError. With `serial`, cpu runs the indices in order on one
    thread. `name` shows in errors and profiles.
    """
    indices = tuple(word.strip() for word in index.split(","))
    if len(indices) > 3 or not all(re.fullmatch(NAME, word) for word in indices):
        raise ValueError(f"index must be one to three names, such as 'i, j', not {index!r}")
    literals = tuple((key, _literal(key, value)) for key, value in (constants or {}).items())
    return _make(Definition(params, body, indices, preamble, literals, check, serial, name))


@functools.lru_cache(maxsize=256)
def _make(definition: Definition) -> Kernel:
    parameters = _Writer(definition, ()).parameters
    names = [*definition.indices, *(parameter.name for parameter in parameters)]
    if len(set(names)) < len(names):
        raise ValueError(f"the indices {', '.join(definition.indices)} need names of their own")
    signature = definition.name, len(parameters), _signature.slots(parameters)
    ndim = len(definition.indices)
    return _core._make_kernel(definition, signature, ndim, definition.check, definition.serial)


def _describe(kernel: Kernel) -> str:
    return f"<gpumat.Kernel {kernel._definition.name}({kernel._definition.params})>"


def _reduce(kernel: Kernel) -> tuple[Any, ...]:
    return _make, (kernel._definition,)


Kernel.__repr__, Kernel.__reduce__ = _describe, _reduce  # type: ignore[method-assign, assignment]
