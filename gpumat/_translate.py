"""Rewriting a user's C for csrc/kernels/custom.cl. Every line keeps its number."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpumat._core import CompileError
from gpumat._signature import NAME, Parameter, parse_plain

_TOKEN = re.compile(
    rf"""(?P<space>/\*.*?(?:\*/|\Z)|//[^\n]*|\\\n|\s+)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    rf"|\.?\d(?:[eEpP][+-]|[\w.])*|{NAME}|->|.",
    re.S,
)
_DEEPEST = 100

_MATH = {
    1: "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor "
    "lgamma log log10 log1p log2 rint round sin sinh sqrt tan tanh tgamma trunc",
    2: "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
}
_MATH_INPUTS = {name: count for count, names in _MATH.items() for name in names.split()}

# Words that are free in C, but not in CUDA's C++ or in OpenCL.
_RESERVED = (
    "catch class constant delete explicit export friend generic global half kernel local mutable "
    "namespace new operator pipe private protected public template this throw try typename using "
    "virtual"
)
_RESPELLED = {
    **{word: f"{word}_" for word in _RESERVED.split()},
    **dict.fromkeys(("inline", "__device__"), ""),
    "restrict": "__restrict",
    "fmaf": "fma",
}


class Place(NamedTuple):
    """A line of the user's text."""

    part: str  # "body" or "preamble"
    number: int
    text: str

    def __str__(self) -> str:
        return f"line {self.number} of the {self.part}:\n    {self.text.strip()}"


class Token(NamedTuple):
    text: str  # "(" for a whole group in parentheses
    place: Place
    space: str  # that comes before it, comments included
    in_directive: bool
    inner: tuple["Token", ...] = ()  # of a group; the last one is its ")"


def _tokens(text: str, part: str) -> tuple[Token, ...]:
    lines, number, space, in_directive = text.split("\n"), 1, "", False
    levels: list[list[Token]] = [[]]
    for match in _TOKEN.finditer(text + "\n\0"):
        word = match[0]
        if match["space"]:
            space += word
            number += word.count("\n")
            in_directive &= not word.isspace() or "\n" not in word
            continue
        in_directive |= word == "#"
        place = Place(part, min(number, len(lines)), lines[min(number, len(lines)) - 1])
        levels[-1].append(Token(word.strip("\0"), place, space, in_directive))
        space = ""
        if word == "(" and len(levels) < _DEEPEST:
            levels.append([])
        elif word == ")" and len(levels) > 1:
            inner = tuple(levels.pop())
            levels[-1][-1] = levels[-1][-1]._replace(inner=inner)
        elif word in "()":
            problem = "unmatched ')'" if word == ")" else f"more than {_DEEPEST} nested '('"
            raise CompileError(f"{problem}, at {place}")
    if len(levels) > 1:
        raise CompileError(f"unclosed '(', at {levels[-2][-1].place}")
    return tuple(levels[0])


def _arguments(group: Token) -> list[tuple[Token, ...]]:
    """What lies between its commas. Each part ends in an empty token, with the last space."""
    parts: list[list[Token]] = [[]]
    for token in group.inner:
        parts[-1].append(token._replace(text="") if token.text in ",)" else token)
        if token.text == ",":
            parts.append([])
    return [tuple(part) for part in parts]


def _outermost(tokens: tuple[Token, ...]) -> Iterator[int]:
    """The positions of the tokens that are in no braces and no directive."""
    depth = 0
    for i, token in enumerate(tokens):
        if not token.in_directive:
            depth += (token.text == "{") - (token.text == "}")
            if not depth:
                yield i


def _as_matrix(tokens: tuple[Token, ...]) -> Parameter | None:
    """A helper's parameter, if it is a matrix."""
    words = [token.text for token in tokens[:-1]]
    try:
        return parse_plain(words) if words[-2:] == ["[", "]"] else None
    except ValueError as error:
        raise CompileError(f"{error}, at {tokens[0].place}") from None


def respell(name: str) -> str:
    return _RESPELLED.get(name, name)


class Translation:
    """A preamble and a body, as CUDA, OpenCL and C all take them.

    `sites` has the matrix, its rank and the place for each access, by the number that the access
    reports. `matrix_type` gives the C type for a matrix, and the member that marks its item type.
    """

    def __init__(
        self,
        parameters: tuple[Parameter, ...],
        preamble: str,
        body: str,
        matrix_type: Callable[[Parameter], tuple[str, str]],
    ) -> None:
        self.sites: list[tuple[str, int, Place]] = []
        self._matrix_type = matrix_type
        self._helpers: dict[str, list[Parameter | None]] = {}
        declarations = self._declare_helpers(_tokens(preamble, "preamble"))

        named = [*parameters, *(p for helper in self._helpers.values() for p in helper if p)]
        fields = [f._replace(name=f".{f.name}") for p in parameters for f in p.fields]
        self._ranks: dict[str, set[int]] = {}
        for matrix in (*named, *fields):
            if matrix.rank:
                self._ranks.setdefault(matrix.name, set()).add(matrix.rank)
        self.preamble, self.body = self._write(declarations), self._write(_tokens(body, "body"))

    def _declare_helpers(self, given: tuple[Token, ...]) -> tuple[Token, ...]:
        tokens, statement = list(given), list[int]()
        for i in _outermost(given):
            token = given[i]
            is_declaration = len(statement) > 1 and all(given[j].text != "=" for j in statement)
            if token.text == "=" and all(given[j].text != "(" for j in statement):
                # OpenCL keeps such tables in a memory of their own.
                for j in statement:
                    if given[j].text == "const":
                        tokens[j] = given[j]._replace(text="GMK_CONSTANT")
            elif token.text == "(" and is_declaration and given[i + 1].text in ("{", ";"):
                tokens[i - 1 : i + 1] = self._declare_helper(given[i - 1], token)
            statement = [] if token.text in (";", "}") else [*statement[-8:], i]
        return tuple(tokens)

    def _declare_helper(self, name: Token, group: Token) -> tuple[Token, Token]:
        """A helper gets a new name, so that it cannot clash with one of a device's own."""
        parts = _arguments(group)
        self._helpers[name.text] = matrices = [_as_matrix(part) for part in parts]
        inner: list[Token] = []
        for part, matrix in zip(parts, matrices, strict=True):
            if matrix:
                declared = f"{self._matrix_type(matrix)[0]} {respell(matrix.name)}"
                spaces = "".join(token.space for token in part[:-1])
                part = (part[0]._replace(text=declared, space=spaces), part[-1])
            inner += [*part[:-1], part[-1]._replace(text=",")]
        inner[-1] = inner[-1]._replace(text=")")
        return name._replace(text=f"{name.text}_"), group._replace(inner=tuple(inner))

    def _write(self, tokens: tuple[Token, ...]) -> str:
        pieces, i = [], 0
        while i < len(tokens):
            token, words = tokens[i], [ahead.text for ahead in tokens[i : i + 4]]
            text, taken = None, 1
            if (
                words[1:2] in (["."], ["->"])
                and words[3:] == ["("]
                and f".{words[2]}" in self._ranks
            ):
                matrix = f"{respell(words[0])}{words[1]}{respell(words[2])}"
                text, taken = self._access(matrix, f".{words[2]}", tokens[i + 3]), 4
            elif words[1:2] == ["("] and (text := self._call(token.text, tokens[i + 1])):
                taken = 2
            elif words[:2] == ["long", "long"]:  # which has 128 bits in OpenCL
                text = ""
            elif token.inner:
                text = "(" + self._write(token.inner)
            elif token.text[:1].isdigit():
                text = re.sub("ll|LL", "L", token.text)
            spaces = "".join(skipped.space for skipped in tokens[i : i + taken])
            pieces += [spaces, respell(token.text) if text is None else text]
            i += taken
        return "".join(pieces)

    def _access(self, matrix: str, key: str, group: Token) -> str:
        indices = [self._write(part) for part in _arguments(group)]
        rank, site = len(indices), len(self.sites)
        if rank not in self._ranks[key]:
            wanted = min(self._ranks[key])
            raise CompileError(f"{matrix} needs {wanted} index(es), not {rank}, at {group.place}")
        self.sites.append((matrix, rank, group.place))
        return f"GMK_ITEM({matrix}, gmk_at{rank}({matrix}.frame, {site}, {','.join(indices)}))"

    def _call(self, name: str, group: Token) -> str | None:
        """The text for a call that must be rewritten."""
        if name in self._ranks and name not in self._helpers:
            return self._access(respell(name), name, group)
        in_float = name.endswith("f") and name[:-1] in _MATH_INPUTS
        own = ("shape", "min", "max", "abs", "atomic_add")
        if not (in_float or name in own or name in _MATH_INPUTS or name in self._helpers):
            return None
        values = [self._write(part) for part in _arguments(group)]
        if name in self._helpers:
            for i, matrix in enumerate(self._helpers[name][: len(values)]):
                if matrix and matrix.is_const:
                    kind, marker = self._matrix_type(matrix)
                    plain = values[i].replace("\n", " ")
                    values[i] = f"{kind}_of(({values[i]}).frame, sizeof(({plain}).{marker}))"
            return f"{name}_({','.join(values)})"
        count = 1 if name == "abs" else _MATH_INPUTS.get(name[:-1] if in_float else name, 2)
        if len(values) != count:
            raise CompileError(f"{name} needs {count} argument(s), at {group.place}")
        if name == "shape":
            return f"({values[0]}).frame.shape[{values[1]}]"
        if name == "atomic_add" and values[0].lstrip().startswith("GMK_ITEM"):
            values[0] = f"&{values[0]}"
        if name in own:
            return f"gmk_{name}({','.join(values)})"
        if in_float:
            name, values = name[:-1], [f"(float)({value})" for value in values]
        return f"GMK_MATH{count}({name}, {','.join(values)})"
