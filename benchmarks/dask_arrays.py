"""Dask's threaded scheduler on gpumat's chunks and on CuPy's, from building a graph to its end."""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.cases import Call, Case, chain, normal
from benchmarks.libraries import Library

BLOCKS = 4  # along each side


def _chunked(function: Callable[..., Any], library: Library, *hosts: Any) -> Call:
    import dask.array as da

    pieces = [library.upload(host) for host in hosts]

    def matrix(shift: int) -> Any:
        """from_array copies, so each chunk has memory of its own."""
        blocks = [
            [da.from_array(pieces[(i + j + shift) % len(pieces)], -1, False) for j in range(BLOCKS)]
            for i in range(BLOCKS)
        ]
        return da.block(blocks).persist()

    x, y = matrix(0), matrix(1)
    return lambda: function(da, x, y).compute(scheduler="threads")


def _case(name: str, function: Callable[..., Any], chunk: int, flops: float = 0) -> Case:
    return Case(
        f"Dask, {name}, {BLOCKS * chunk}² float32 in chunks of {chunk}²",
        normal("float32", *[(chunk, chunk)] * 3),
        functools.partial(_chunked, function),
        1.5,
        flops,
    )


def dask_arrays() -> Iterator[Case]:
    if importlib.util.find_spec("dask"):
        yield _case("x @ y", lambda da, x, y: x @ y, 4096, 2 * (BLOCKS * 4096) ** 3)
        for chunk in (4096, 8192):
            yield _case(
                "(exp(-((x-y)*(x-y)))*0.5 + x).sum(0)",
                lambda da, x, y: chain(da, x, y).sum(0),
                chunk,
            )


GROUPS = {"dask_arrays": dask_arrays}
