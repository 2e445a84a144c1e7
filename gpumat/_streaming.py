"""matmul, gemm and saxpy on NumPy arrays, in tiles. docs/streaming.md explains the schedule."""

import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._pipeline import Berth, Dock, Pipeline
from gpumat._sharing import recognize
from gpumat._views import broadcast_to

_MIB = 2**20
_SHARE_OF_ROOM = 0.4  # the rest is for padding, conversions and each product's own workspace
_CHUNK_BYTES = 32 * _MIB  # of all operands together, where no tile is used twice
_SMALLEST_PLAN_BYTES, _LARGEST_PLAN_BYTES = 256 * _MIB, 12 * 1024 * _MIB
_SHALLOWEST_SLAB, _PANELS, _SMALLEST_PANEL_BYTES = 1024, 8, 4 * _MIB


def _budget(device: Device) -> int:
    return int(_SHARE_OF_ROOM * _core._room(device))


def _spans(length: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _half(length: int) -> int:
    """Round where it can be, which spares the vendor's library copies."""
    unit = 128 if length > 2048 else 16 if length > 64 else 1
    return -(-length // (2 * unit)) * unit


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


def _is_same_view(x: Any, y: Any) -> bool:
    on_host = type(x) is not DeviceMatrix and type(y) is not DeviceMatrix
    return on_host and x.__array_interface__ == y.__array_interface__


def _overlaps(x: Any, destination: Any) -> bool:
    if type(x) is DeviceMatrix or type(destination) is DeviceMatrix:
        return type(x) is type(destination) and _core._may_overlap(x, destination)
    files = [getattr(array, "filename", None) for array in (x, destination)]
    if files[0] and files[0] == files[1] and x._mmap is not destination._mmap:
        return True  # one file, mapped twice
    try:
        return np.shares_memory(x, destination, max_work=10**4)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _apart(x: Any, destination: Any, device: Device) -> Any:
    """x as it is now, whatever happens to the destination: on the device, or else in a file."""
    if not _overlaps(x, destination):
        return _plain(x)
    if type(x) is DeviceMatrix or (x.nbytes < _budget(device) and device.kind != "cpu"):
        return DeviceMatrix(x, None, device)
    folder = os.path.dirname(getattr(destination, "filename", None) or "")
    with tempfile.TemporaryFile(dir=folder if os.access(folder, os.W_OK) else None) as file:
        os.posix_fallocate(file.fileno(), 0, x.nbytes)  # a full disk is then an error, not a crash
        copy = np.memmap(file, x.dtype, "r+", 0, x.shape, "F" if np.isfortran(x) else "C")
    for rows in _spans(len(x), _CHUNK_BYTES * len(x) // x.nbytes):  # so that Ctrl-C gets through
        copy[rows] = x[rows]
    return np.asarray(copy)


def _chunks(shape: Sequence[int], most: int) -> Iterator[tuple[slice, ...]]:
    """Parts of at most `most` items, or of one, with the largest first."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= max(most, 1))
    spans = _spans(shape[axis], most // math.prod(shape[axis + 1 :]))
    for index in np.ndindex(*shape[:axis]):
        yield from ((*(slice(i, i + 1) for i in index), span) for span in spans)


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
    each = sum(x.nbytes // math.prod(outer) for x in (*sources, destination))
    most = min(_CHUNK_BYTES, _budget(pipeline.device) // 2) // each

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
        _core.saxpy(
            alpha,
            _sample(source, 1),
            _sample(destination, 1),
        )
    source = _stretch(
        _plain(source)
        if _is_same_view(source, destination)
        else _apart(source, destination, device),
        destination.shape,
    )
    axes = np.argsort([-abs(stride) for stride in destination.strides], kind="stable").tolist()
    with Pipeline(device, "saxpy", destination.size) as pipeline:
        if destination.size:
            _map(
                pipeline,
                lambda x, y: _core.saxpy(alpha, x, y),
                [source.transpose(axes)],
                _plain(destination).transpose(axes),
                True,
                0,
            )
    return y


class _Scaling(NamedTuple):
    """The arguments of gemm after c."""

    alpha: Any
    beta: Any
    precision: Any

    def apply(self, a: Any, b: Any, c: Any) -> None:
        _core.gemm(a, b, c, self.alpha, self.beta, self.precision)


class _Plan(NamedTuple):
    """The sides of a block of the result, and the depth of a slab of the operands."""

    rows: int
    columns: int
    depth: int


def _plan(a: Any, b: Any, c: Any, device: Device, is_symmetric: bool, blocks: int) -> _Plan:
    """`blocks` is how many matrices of the result's block size are needed."""
    (m, k), n = a.shape, b.shape[1]
    is_half = np.result_type(a.dtype, b.dtype) == np.float16
    itemsize = max(np.result_type(a.dtype, b.dtype).itemsize, c.itemsize, 4)
    # Tiles far longer than the second longest side would save no transfer worth their memory.
    useful = min(
        max(6 * itemsize * sorted((m, n, k))[1] ** 2, _SMALLEST_PLAN_BYTES), _LARGEST_PLAN_BYTES
    )
    most = (
        min(_budget(device), _SMALLEST_PLAN_BYTES if device.kind == "cpu" else useful) // itemsize
    )
    sides = [m, n, k if is_half or k < 2 * _SHALLOWEST_SLAB else _half(k)]
    # Each halving of rows or columns uploads an operand once more, and one of the depth does not.
    # But the sums of float16 slabs must be kept in float32, which is slower.
    weights = (1, 1, 1 / 8 if is_half else 8)
    while (
        blocks * sides[0] * sides[1] + 2 * sides[2] * (sides[0] + sides[1]) > most
        and max(sides) > 1
    ):
        axis = max(range(3), key=lambda i: (sides[i] > 1) * sides[i] * weights[i])
        for i in (0, 1) if is_symmetric and axis < 2 else (axis,):
            sides[i] = _half(sides[i])
    return _Plan(*sides)


def _slabs(k: int, depth: int) -> list[slice]:
    """With two slabs, the first is cut up further, so that the device has work sooner."""
    cuts = [0, *range(k, 0, -max(depth, 1))[::-1]] if k else [0, 0]
    while len(cuts) < 5 and depth < k <= 2 * depth and cuts[1] >= 2 * _SHALLOWEST_SLAB:
        cuts.insert(1, _half(cuts[1]))
    return [slice(*pair) for pair in itertools.pairwise(cuts)]


def _add_product(
    a: DeviceMatrix, b: DeviceMatrix | None, sums: DeviceMatrix, adds: bool, precision: Any
) -> None:
    """With no b, it is a's transpose."""
    try:
        wide = a.astype(sums.dtype, copy=False)
        _core.gemm(wide, wide.T if b is None else b, sums, adds or 1, adds, precision)
    except MemoryError:  # the workspace of each path shrinks with the depth
        if a.shape[1] < 2 or sums.dtype == np.float16:
            raise
        for i, half in enumerate(_spans(a.shape[1], _half(a.shape[1]))):
            _add_product(a[:, half], None if b is None else b[half], sums, adds or i > 0, precision)


def _multiply(pipeline: Pipeline, a: Any, b: Any, c: Any, scaling: _Scaling) -> None:
    """One product of two matrices. A block of c sums over slabs, the last of them in panels."""
    if abs(c.strides[0]) < abs(c.strides[1]) and min(c.shape) > 1:
        a, b, c = b.T, a.T, c.T
    (m, k), n, is_symmetric = a.shape, b.shape[1], _is_same_view(a, b.T)
    is_plain = type(scaling.alpha) is int and scaling.alpha == 1 and not scaling.beta
    dtype = np.result_type(a.dtype, b.dtype)
    plan = _plan(
        a,
        b,
        c,
        pipeline.device,
        is_symmetric,
        1 if is_plain and c.dtype == dtype != np.float16 else 2,
    )
    slabs, block = _slabs(k, plan.depth), c[: plan.rows, : plan.columns]
    sums = pipeline.allocate(block, "float32" if dtype == np.float16 and len(slabs) > 1 else dtype)
    a_dock = Dock(pipeline, a[: plan.rows, : plan.depth])
    b_dock = Dock(pipeline, b[: plan.depth, : plan.columns])
    is_direct = is_plain and sums.dtype == c.dtype and type(c) is not DeviceMatrix
    outlet = (
        None
        if is_direct or type(c) is DeviceMatrix
        else Berth(pipeline.allocate(block, c.dtype.newbyteorder("=")))
    )
    height = max(
        -(-plan.rows // (_PANELS * 256)) * 256,
        _SMALLEST_PANEL_BYTES // (max(plan.columns, plan.depth) * c.itemsize),
    )

    def finish(total: DeviceMatrix, target: Any, row: int) -> None:
        result = total if is_direct else target
        if outlet:
            result = outlet.load(target, row) if scaling.beta else outlet.fit(target, row)
        if not is_direct:
            value = total if is_plain else scaling.alpha * total
            result[...] = value + scaling.beta * result if scaling.beta else value
        pipeline.send(result, target)
        pipeline.progress.advance(target.size / len(slabs))

    for rows, columns in itertools.product(_spans(m, plan.rows), _spans(n, plan.columns)):
        if is_symmetric and columns.start > rows.start:
            continue
        is_square, is_mirrored = is_symmetric and rows == columns, is_symmetric and rows != columns
        target = c[rows, columns]
        total = sums[: len(target), : target.shape[1]]
        for slab in slabs:
            is_last, berths = slab is slabs[-1], (a_dock.next(), b_dock.next())
            right = None if is_square else berths[1].load(b[slab, columns])
            for panel in _spans(len(target), height if is_last and not is_symmetric else m):
                left = berths[0].load(a[rows, slab][panel], panel.start)
                if not panel.start:
                    pipeline.flush()  # the block before is still in `sums`
                _add_product(left, right, total[panel], slab.start > 0, scaling.precision)
                if is_last:
                    finish(total[panel], target[panel], panel.start)
            for berth in berths:
                berth.leave()
            if not is_last:
                pipeline.progress.advance((1 + is_mirrored) * target.size / len(slabs))
        if is_mirrored:
            pipeline.flush()
            finish(total.T, c[columns, rows], 0)
    pipeline.flush()
    pipeline.release()


def gemm(device: Device, a: Any, b: Any, out: Any, *arguments: Any) -> Any:
    """Serves matmul too, which may have no destination."""
    a, b, scaling = _operand(a, device), _operand(b, device), _Scaling(*arguments)
    shape = _core._product_shape(a.shape, b.shape, None if out is None else out.shape)
    with device:
        dtype = _core.matmul(_sample(a, 2), _sample(b, 2), None, scaling.precision).dtype
        result = _core.empty(shape, dtype) if out is None else out
        scaling.apply(_sample(a, 2), _sample(b, 2), _sample(result, 2))
        _fill(device, a, b, _operand(result, device), scaling)
    return result[()] if out is None and not shape else result


def _fill(device: Device, a: Any, b: Any, c: Any, scaling: _Scaling) -> None:
    if _is_same_view(a, b.T) and a.ndim == 2:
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
    scaling = scaling._replace(beta=scaling.beta if scaling.beta else 0)

    with Pipeline(device, "matmul", c.size) as pipeline:
        each = sum(x.nbytes for x in (a, b, c)) // max(math.prod(stack), 1)
        if c.size and stack and each <= min(_CHUNK_BYTES, _budget(device) // 2):
            _map(
                pipeline,
                scaling.apply,
                [a, b],
                c,
                bool(scaling.beta),
                2,
            )
        elif c.size:
            for index in np.ndindex(*stack):
                _multiply(pipeline, a[index], b[index], c[index], scaling)
