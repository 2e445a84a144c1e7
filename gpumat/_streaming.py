"""matmul, gemm and saxpy on NumPy arrays, in tiles: their operands, and work in chunks."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._pipeline import MIB, Dock, Pipeline, budget, is_same_view, spans
from gpumat._sharing import recognize
from gpumat._streamed_product import Scaling, multiply
from gpumat._views import broadcast_to

_CHUNK_BYTES = 32 * MIB  # of all operands together, where no tile is used twice


def _operand(x: Any, device: Device) -> Any:
    x = recognize(x)
    if type(x) is not DeviceMatrix:
        return np.asanyarray(x)
    return _core._host_view(x) if x.device is device and device.kind == "cpu" else x


def _sample(x: Any, ndim: int) -> Any:
    """An empty part. The operation itself then refuses wrong types, before anything is written."""
    return x[None][:0].reshape((0,) * ndim)


def _plain(x: Any) -> Any:
    return x if type(x) is DeviceMatrix else np.asarray(x)  # np.matrix, say, indexes its own way


def _stretch(x: Any, shape: Sequence[int]) -> Any:
    return broadcast_to(x, shape) if type(x) is DeviceMatrix else np.broadcast_to(x, shape)


def _overlaps(x: Any, destination: Any) -> bool:
    if type(x) is DeviceMatrix or type(destination) is DeviceMatrix:
        return type(x) is type(destination) and _core._may_overlap(x, destination)
    files = [getattr(array, "filename", None) for array in (x, destination)]
    if files[0] and files[0] == files[1] and x._mmap is not destination._mmap:
        return True  # one file, mapped twice
    try:
        return np.shares_memory(x, destination, max_work=10**4)  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True


def _apart(x: Any, destination: Any, device: Device) -> Any:
    """x as it is now, whatever happens to the destination: on the device, or else in a file."""
    if not _overlaps(x, destination):
        return _plain(x)
    if type(x) is DeviceMatrix or (x.nbytes < budget(device) and device.kind != "cpu"):
        return DeviceMatrix(x, None, device)
    folder = os.path.dirname(getattr(destination, "filename", None) or "")
    with tempfile.TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None) as file:
        os.posix_fallocate(file.fileno(), 0, x.nbytes)  # a full disk is then an error, not a crash
        copy = np.memmap(file, x.dtype, "r+", 0, x.shape, "F" if x.flags.fnc else "C")
    for rows in spans(len(x), _CHUNK_BYTES * len(x) // x.nbytes):  # so that Ctrl-C gets through
        copy[rows] = x[rows]
    return np.asarray(copy)


def _chunks(shape: Sequence[int], most: int) -> Iterator[tuple[slice, ...]]:
    """Parts of at most `most` items, or of one, with the largest first."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= max(most, 1))
    steps = spans(shape[axis], most // math.prod(shape[axis + 1 :]))
    for index in np.ndindex(*shape[:axis]):
        yield from ((*(slice(i, i + 1) for i in index), span) for span in steps)


def _per_chunk(arrays: Sequence[Any], outer: Sequence[int], device: Device) -> int:
    """How many indices of the arrays' outer axes fit in a chunk."""
    each = sum(x.nbytes for x in arrays) // math.prod(outer)
    return min(_CHUNK_BYTES, budget(device) // 3) // each


def _map(
    pipeline: Pipeline,
    function: Callable[..., object],
    sources: list[Any],
    destination: Any,
    is_read: bool,
    core: int,
) -> None:
    """Call function(*sources, destination) on chunks. The last `core` axes stay whole."""
    outer = destination.shape[: destination.ndim - core]
    most = _per_chunk((*sources, destination), outer, pipeline.device)

    def part(x: Any, index: tuple[slice, ...]) -> Any:
        tile = x[index]  # what is broadcast crosses the bus once
        return tile[tuple(slice(None if stride else 1) for stride in tile.strides[: len(outer)])]

    docks: list[Dock] = []
    for index in _chunks(outer, most):
        *tiles, target = *(part(x, index) for x in sources), destination[index]
        docks = docks or [Dock(pipeline, tile) for tile in (*tiles, target)]
        *berths, last = [dock.next() for dock in docks]
        inputs = [berth.load(tile) for berth, tile in zip(berths, tiles, strict=True)]
        result = last.load(target) if is_read else last.fit(target)
        function(*inputs, result)
        for berth in (*berths, last):
            berth.leave()
        pipeline.send(result, target)
        pipeline.progress.advance(target.size)


def saxpy(device: Device, alpha: Any, x: Any, y: Any) -> Any:
    if type(x) in (int, float, complex):  # which takes its type from alpha
        x = np.asarray(x, np.result_type(getattr(alpha, "dtype", alpha), x))
    source, destination = _operand(x, device), _operand(y, device)
    with device:
        _core.saxpy(alpha, _sample(source, 1), _sample(destination, 1))
    if not is_same_view(source, destination):
        source = _apart(source, destination, device)
    source = _stretch(_plain(source), destination.shape)
    axes = np.argsort([-abs(stride) for stride in destination.strides], kind="stable").tolist()
    source, destination = source.transpose(axes), _plain(destination).transpose(axes)
    with Pipeline(device, "saxpy", destination.size) as pipeline:
        if destination.size:
            _map(pipeline, lambda x, y: _core.saxpy(alpha, x, y), [source], destination, True, 0)
    return y


def gemm(device: Device, a: Any, b: Any, out: Any, *arguments: Any) -> Any:
    """Serves matmul too, which may have no destination."""
    a, b, scaling = _operand(a, device), _operand(b, device), Scaling(*arguments)
    shape = _core._product_shape(a.shape, b.shape, None if out is None else out.shape)
    with device:
        dtype = _core.matmul(_sample(a, 2), _sample(b, 2), None, scaling.precision).dtype
        result = _core.empty(shape, dtype) if out is None else out
        scaling.apply(_sample(a, 2), _sample(b, 2), _sample(result, 2))
        _fill(device, a, b, _operand(result, device), scaling)
    return result[()] if out is None and not shape else result


def _fill(device: Device, a: Any, b: Any, c: Any, scaling: Scaling) -> None:
    if is_same_view(a, b.T) and a.ndim == 2:
        a = _apart(a, c, device)
        b = a.T
    else:
        a, b = _apart(a, c, device), _apart(b, c, device)
    c = _plain(c)
    if b.ndim == 1:
        b, c = b[:, None], c[..., None]
    if a.ndim == 1:
        a, c = a[None], c[..., None, :]
    stack = c.shape[:-2]
    a, b = (_stretch(x, (*stack, *x.shape[-2:])) if stack else x for x in (a, b))

    with Pipeline(device, "matmul", c.size) as pipeline:
        if c.size and stack and _per_chunk((a, b, c), stack, device):
            _map(pipeline, scaling.apply, [a, b], c, bool(scaling.beta), 2)
        elif c.size:
            for index in np.ndindex(*stack):
                multiply(pipeline, a[index], b[index], c[index], scaling)
