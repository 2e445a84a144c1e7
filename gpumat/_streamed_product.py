"""One product of two matrices, in tiles. docs/streaming.md explains the schedule."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from gpumat import _core
from gpumat._core import Device, DeviceMatrix
from gpumat._pipeline import MIB, Berth, Dock, Pipeline, budget, is_same_view, spans

_SMALLEST_PLAN_BYTES, _LARGEST_PLAN_BYTES = 256 * MIB, 12 * 1024 * MIB
_SHALLOWEST_SLAB, _PANELS, _SMALLEST_PANEL_BYTES = 1024, 8, 4 * MIB


def _half(length: int) -> int:
    """Round where it can be, which spares the vendor's library copies."""
    unit = 128 if length > 2048 else 16 if length > 64 else 1
    return -(-length // (2 * unit)) * unit


class Scaling(NamedTuple):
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
    # A CPU takes so long over a large tile that Ctrl-C would have to wait.
    most = min(budget(device), useful if device.is_gpu else _SMALLEST_PLAN_BYTES) // itemsize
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
    except MemoryError:  # a product's workspace shrinks with it
        (m, k), may_cut_depth = a.shape, sums.dtype != np.float16
        if may_cut_depth and k > 1 and (k > m or b is None):
            for i, half in enumerate(spans(k, _half(k))):
                _add_product(
                    a[:, half], None if b is None else b[half], sums, adds or i > 0, precision
                )
        elif m > 1 and b is not None:
            for half in spans(m, _half(m)):
                _add_product(a[half], b, sums[half], adds, precision)
        else:
            raise


def multiply(pipeline: Pipeline, a: Any, b: Any, c: Any, scaling: Scaling) -> None:
    """One product of two matrices. A block of c sums over slabs, the last of them in panels."""
    if abs(c.strides[0]) < abs(c.strides[1]) and min(c.shape) > 1:
        a, b, c = b.T, a.T, c.T
    (m, k), n, is_symmetric = a.shape, b.shape[1], is_same_view(a, b.T)
    is_plain = type(scaling.alpha) is int and scaling.alpha == 1 and not scaling.beta
    dtype = np.result_type(a.dtype, b.dtype)
    blocks = 1 if is_plain and c.dtype == dtype != np.float16 else 2
    blocks += 3 * (not is_plain and pipeline.device.kind == "cpu")  # which stores each step
    plan = _plan(a, b, c, pipeline.device, is_symmetric, blocks)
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

    for rows, columns in itertools.product(spans(m, plan.rows), spans(n, plan.columns)):
        if is_symmetric and columns.start > rows.start:
            continue
        is_square, is_mirrored = is_symmetric and rows == columns, is_symmetric and rows != columns
        target = c[rows, columns]
        total = sums[: len(target), : target.shape[1]]
        for slab in slabs:
            is_last, berths = slab is slabs[-1], (a_dock.next(), b_dock.next())
            right = None if is_square else berths[1].load(b[slab, columns])
            for panel in spans(len(target), height if is_last and not is_symmetric else m):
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
