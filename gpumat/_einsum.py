"""einsum, as views, fused sums and matrix products."""

import functools
import math
import string
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import on
from gpumat._dispatch import device_of, implements
from gpumat._elementwise import deliver

__all__ = ["einsum"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_BROADCAST = "αβγδεζηθικλμνξοπ"  # the axes that "..." stands for

Labelled = tuple[DeviceMatrix, str]


def _spell(sublist: Any) -> str:
    if not all(label is ... or 0 <= label < len(_LETTERS) for label in sublist):
        raise ValueError(f"the labels {sublist} are not all in [0, {len(_LETTERS)})")
    return "".join("..." if label is ... else _LETTERS[label] for label in sublist)


@functools.lru_cache(256)
def _parse(subscripts: str, ndims: tuple[int, ...]) -> tuple[tuple[str, ...], str]:
    """One label for each axis of the inputs and of the output."""
    left, arrow, output = (part.replace(" ", "") for part in subscripts.partition("->"))
    terms = left.split(",")
    if len(terms) != len(ndims):
        raise ValueError(f"{subscripts!r} has {len(terms)} operands, but {len(ndims)} were given")
    for term in (*terms, output):
        if set(term.replace("...", "", 1)) - set(_LETTERS):
            raise ValueError(f"{term!r} is not a valid einsum subscript")
    inputs, most = [], 0
    for term, ndim in zip(terms, ndims, strict=True):
        hidden = ndim - len(term.replace("...", ""))
        if hidden < 0 or (hidden and "..." not in term):
            raise ValueError(f"{term!r} does not suit an operand of {ndim} dimensions")
        inputs.append(term.replace("...", _BROADCAST[len(_BROADCAST) - hidden :]))
        most = max(most, hidden)
    labels, broadcast = "".join(inputs), _BROADCAST[len(_BROADCAST) - most :]
    if not arrow:
        output = "..." + "".join(label for label in _LETTERS if labels.count(label) == 1)
    if most and "..." not in output:
        raise ValueError(f"the output of {subscripts!r} needs '...' for the broadcast axes")
    output = output.replace("...", broadcast)
    if len(set(output)) < len(output) or set(output) - set(labels):
        raise ValueError(
            f"the output of {subscripts!r} repeats a label, or has one that no input has"
        )
    return tuple(inputs), output


def _diagonals(a: DeviceMatrix, labels: str) -> Labelled:
    distinct = "".join(dict.fromkeys(labels))
    if distinct == labels:
        return a, labels
    if len(set(zip(labels, a.shape, strict=True))) > len(distinct):
        raise ValueError(f"the repeated labels in {labels!r} have different lengths in {a.shape}")
    masks = [sum(1 << i for i, own in enumerate(labels) if own == label) for label in distinct]
    return _core._remap(
        a, [a.shape[labels.index(label)] for label in distinct], masks, True
    ), distinct


def _arranged(a: DeviceMatrix, labels: str, wanted: str) -> DeviceMatrix:
    """A view with the wanted axes in order, of length one where the array has none."""
    if labels == wanted:
        return a
    turned = a.transpose([labels.index(label) for label in wanted if label in labels])
    return turned[(*(slice(None) if label in labels else None for label in wanted), ...)]


def _summed(a: DeviceMatrix, labels: str, needed: str) -> Labelled:
    axes = tuple(i for i, label in enumerate(labels) if label not in needed)
    kept = "".join(label for label in labels if label in needed)
    return a.sum(axes, a.dtype) if axes else a, kept


def _contract(first: Labelled, second: Labelled, needed: str, sizes: dict[str, int]) -> Labelled:
    (a, in_a), (b, in_b) = _summed(*first, needed + second[1]), _summed(*second, needed + first[1])
    stacked = "".join(label for label in in_a if label in in_b and label in needed)
    depth = "".join(label for label in in_a if label in in_b and label not in needed)
    rows = "".join(label for label in in_a if label not in in_b)
    columns = "".join(label for label in in_b if label not in in_a)
    m, n, k = (math.prod(sizes[label] for label in part) for part in (rows, columns, depth))
    if min(m, n, k) <= 1:  # nothing is used twice, so one fused pass does it
        order = (in_a + columns) if a.size >= b.size else (in_b + rows)
        return _summed(_arranged(a, in_a, order) * _arranged(b, in_b, order), order, needed)

    stack = [sizes[label] for label in stacked]
    a, b = (
        _core._broadcast_to(_arranged(x, own, order), [sizes[label] for label in order])
        for x, own, order in (
            (a, in_a, stacked + rows + depth),
            (b, in_b, stacked + depth + columns),
        )
    )
    labels = stacked + rows + columns
    return (a.reshape(*stack, m, k) @ b.reshape(*stack, k, n)).reshape(
        [sizes[label] for label in labels]
    ), labels


def _laid_out(result: DeviceMatrix, terms: list[Labelled], output: str, order: str) -> DeviceMatrix:
    """With "K", NumPy follows the operands' steps along the result's axes."""
    if order != "K":
        is_fortran = order == "A" and all(a.flags.f_contiguous for a, _ in terms)
        return _core.asarray(result, order="CF"[is_fortran] if order == "A" else order)
    if result.ndim < 2 or not all(a.size for a, _ in terms):
        return result
    views = (
        _core._remap(
            a,
            [a.shape[labels.index(label)] if label in labels else 1 for label in output],
            [1 << labels.index(label) if label in labels else 0 for label in output],
            False,
        )
        for a, labels in terms
    )
    return _core._in_order(result, _core._axis_order(*views))


@implements(np.einsum)
def einsum(
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: str | None = "K",
    casting: Any = "safe",
    optimize: Any = False,
) -> Any:
    """Einstein summation. Operands are always contracted in pairs, the cheapest first."""
    if not operands:
        raise ValueError("einsum needs subscripts and operands")
    if isinstance(operands[0], str):
        subscripts, arrays = operands[0], operands[1:]
    else:
        arrays = operands[: len(operands) // 2 * 2 : 2]
        subscripts = ",".join(map(_spell, operands[1::2])) + (
            f"->{_spell(operands[-1])}" if len(operands) % 2 else ""
        )
    device = device_of(arrays)
    matrices = [on(device, array) for array in arrays]
    inputs, output = _parse(subscripts, tuple(matrix.ndim for matrix in matrices))
    casting = "unsafe" if optimize else casting  # NumPy then checks only some of the casts
    is_view = out is None and len(inputs) == 1 and set(inputs[0]) == set(output)
    if dtype is None:
        dtype = np.result_type(*(array.dtype for array in (*matrices, out) if array is not None))
    given = [
        (matrix.astype(dtype, casting=casting, copy=False), labels)
        for matrix, labels in map(_diagonals, matrices, inputs)
    ]
    terms = given.copy()

    sizes: dict[str, int] = {}
    for matrix, labels in terms:
        for label, length in zip(labels, matrix.shape, strict=True):
            if sizes.setdefault(label, length) == 1:
                sizes[label] = length
            elif length not in (1, sizes[label]):
                raise ValueError(f"the label {label!r} has both length {sizes[label]} and {length}")

    def cost(pair: tuple[int, int]) -> int:
        return math.prod(sizes[label] for label in set(terms[pair[0]][1] + terms[pair[1]][1]))

    while len(terms) > 1:
        i, j = (
            min(((i, j) for j in range(len(terms)) for i in range(j)), key=cost)
            if len(terms) > 2
            else (0, 1)
        )
        second, first = terms.pop(j), terms.pop(i)
        terms.append(
            _contract(first, second, output + "".join(labels for _, labels in terms), sizes)
        )
    result = _arranged(*_summed(*terms[0], output), output)
    if out is None and not is_view:
        return _laid_out(result, given, output, (order or "K").upper())
    return deliver(result, out, casting)
