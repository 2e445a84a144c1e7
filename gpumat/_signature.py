"""The parameter list of a user's kernel."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

MAX_RANK, MAX_TYPE_PARAMETERS, ANY_RANK = 16, 8, -1

C_TYPES = {
    spelling: np.dtype(dtype)
    for dtype, spellings in {
        "bool": "bool",
        "int8": "int8_t, char, signed char",
        "int16": "int16_t, short",
        "int32": "int32_t, int",
        "int64": "int64_t, long, long long",
        "uint8": "uint8_t, unsigned char",
        "uint16": "uint16_t, unsigned short",
        "uint32": "uint32_t, unsigned, unsigned int",
        "uint64": "uint64_t, unsigned long, unsigned long long, size_t",
        "float16": "float16_t",
        "float32": "float",
        "float64": "double",
        "complex64": "complex64_t",
        "complex128": "complex128_t",
    }.items()
    for spelling in spellings.split(", ")
}

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_TOKEN = re.compile(rf"/\*.*?(?:\*/|\Z)|//[^\n]*|({NAME}|\S)", re.S)


def c_name(dtype: np.dtype[Any]) -> str:
    return next(spelling for spelling, named in C_TYPES.items() if named == dtype)


class Slot(NamedTuple):
    """One matrix or scalar of a call, as the extension checks it."""

    name: str
    position: int  # of the argument
    field: str | None  # the attribute of that argument, if it is a struct
    dtype: np.dtype[Any] | None
    variable: int  # the number of its type parameter, or -1
    rank: int  # 0 for a scalar, and ANY_RANK for a bare pointer
    is_const: bool
    nbytes: int = 0  # of a scalar that has neither dtype nor variable


class Parameter(NamedTuple):
    name: str
    type: str  # one of C_TYPES, a type parameter, or the name of a struct
    rank: int
    is_const: bool
    fields: tuple["Parameter", ...] = ()


def is_type_parameter(word: str) -> bool:
    return re.fullmatch("[A-Z][0-9]?", word) is not None


def _split(words: list[str], separator: str) -> Iterator[list[str]]:
    depth, start = 0, 0
    for i, word in enumerate(words):
        depth += (word == "{") - (word == "}")
        if word == separator and not depth:
            yield words[start:i]
            start = i + 1
    yield words[start:]


def _refuse(words: list[str], why: str) -> ValueError:
    return ValueError(f"cannot read the parameter {' '.join(words)[:200]!r}: {why}")


def parse_plain(words: list[str], is_const: bool = False) -> Parameter:
    """A matrix or a scalar."""
    if "*" in words:
        raise _refuse(words, "declare a matrix with [] for each dimension, as in 'float x[]'")
    end = len(words)
    while words[max(end - 2, 0) : end] == ["[", "]"]:
        end -= 2
    *spelling, name = [word for word in words[:end] if word != "const"] or [""]
    if not spelling or not all(re.fullmatch(NAME, word) for word in (*spelling, name)):
        raise _refuse(words, "expected a type, a name, and an empty [] for each dimension")
    kind, rank = " ".join(spelling), (len(words) - end) // 2
    if kind not in C_TYPES and not is_type_parameter(kind):
        raise _refuse(words, f"its type must be a capital letter or one of {', '.join(C_TYPES)}")
    if rank > MAX_RANK:
        raise _refuse(words, f"a matrix has at most {MAX_RANK} dimensions")
    return Parameter(name, kind, rank, is_const or "const" in words)


def _parse_struct(words: list[str]) -> Parameter:
    is_const, opening = words[0] == "const", words.index("{")
    head, name = words[is_const:opening], words[-1]
    tag = head[1] if len(head) == 2 else f"gmk_{name}"
    if head[:1] != ["struct"] or len(head) > 2 or words[-2:-1] != ["}"]:
        raise _refuse(words, "expected 'struct Name { fields } name'")
    parts = [part for part in _split(words[opening + 1 : -2], ";") if part]
    if not parts or not re.fullmatch(NAME, name) or not re.fullmatch(NAME, tag):
        raise _refuse(words, "a struct needs a name and at least one field")
    return Parameter(name, tag, 0, is_const, _distinct([parse_plain(p, is_const) for p in parts]))


def _distinct(parameters: list[Parameter]) -> tuple[Parameter, ...]:
    seen: set[str] = set()
    for parameter in parameters:
        if parameter.name in seen:
            raise ValueError(f"the name {parameter.name!r} is declared twice")
        seen.add(parameter.name)
    return tuple(parameters)


def parse(text: str) -> tuple[Parameter, ...]:
    words = [word for word in _TOKEN.findall(text) if word]
    parts = _split(words, ",") if words else ()
    return _distinct([(_parse_struct if "{" in part else parse_plain)(part) for part in parts])


def flatten(parameters: tuple[Parameter, ...]) -> Iterator[tuple[int, str | None, Parameter]]:
    """Each matrix and scalar, with its argument's position, and its name if it is a field."""
    for position, parameter in enumerate(parameters):
        for part in parameter.fields or (parameter,):
            yield position, part.name if parameter.fields else None, part


def type_parameters(parameters: tuple[Parameter, ...]) -> list[str]:
    found = {part.type: None for *_, part in flatten(parameters) if part.type not in C_TYPES}
    if len(found) > MAX_TYPE_PARAMETERS:
        raise ValueError(f"a kernel has at most {MAX_TYPE_PARAMETERS} type parameters")
    return list(found)


def slots(parameters: tuple[Parameter, ...]) -> tuple[Slot, ...]:
    variables = type_parameters(parameters)
    return tuple(
        Slot(
            f"{parameters[position].name}.{field}" if field else part.name,
            position,
            field,
            C_TYPES.get(part.type),
            -1 if part.type in C_TYPES else variables.index(part.type),
            part.rank,
            part.is_const,
        )
        for position, field, part in flatten(parameters)
    )
