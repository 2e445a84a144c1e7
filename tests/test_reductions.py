"""Reductions."""

import itertools

import numpy as np
import pytest
from helpers import COMPLEXES, REALS, agree, close, ints, reals, same, up

import gpumat as gm

NAMES = ["sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "mean"]


def near(got, want):
    want = np.asarray(want)
    eps = np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
    close(got, want, rtol=8 * eps, atol=8 * eps)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "int64", *REALS, *COMPLEXES])
@pytest.mark.parametrize("name", NAMES)
def test_every_dtype(name, dtype):
    host = ints(3, 40, dtype=dtype)
    if name == "prod":
        host[:, 5:] = 1
    agree(lambda xp, x: getattr(x, name)(axis=1), host, compare=near)


@pytest.mark.parametrize(
    "shape", [(70_001, 3), (3, 70_001), (301, 1001), (40, 50, 64), (7, 2, 9, 33)], ids=str
)
@pytest.mark.parametrize("name", ["sum", "argmax"])
def test_every_set_of_axes(name, shape):
    axes = range(len(shape))
    chosen = (
        [*axes, None]
        if name == "argmax"
        else [c for size in range(len(shape) + 1) for c in itertools.combinations(axes, size)]
    )
    host = ints(*shape) * ints(*shape, seed=1)
    agree(
        lambda xp, x: [
            getattr(xp, name)(x, axis=axis, keepdims=len(shape) == 3) for axis in chosen
        ],
        host,
    )


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[::-1, 1::2],
        lambda x: x[:, None, 3:],
        lambda x: np.broadcast_to(x[0], x.shape),
    ],
)
def test_views(view):
    agree(
        lambda xp, x: [view(x).sum(), view(x).max(0), view(x).argmin(), view(x).argmax(-1)],
        ints(130, 131),
    )


@pytest.mark.parametrize(
    ("dtype", "width"), [("float32", 3), ("float32", 5), ("int8", 2), ("float16", 7)]
)
def test_very_many_short_rows(dtype, width, device):
    rows = 700_001 if device.is_gpu else 70_001
    agree(
        lambda xp, x: [x.sum(1), x.max(1), x.argmin(1), x.argmax(), (x[1:] > 0).sum(1)],
        ints(rows, width, dtype=dtype),
    )


def test_empty_and_0d_input():
    agree(
        lambda xp, x: [
            x.sum(),
            x.prod(0),
            x.any(1),
            x.all(),
            x.max(1),
            x.sum(1),
            x.max(0, initial=3),
        ],
        ints(0, 3),
    )
    agree(lambda xp, x: [x.sum(), x.argmax(), x.max(axis=0), x.mean(keepdims=True)], ints())
    for name in ("max", "argmin"):
        with pytest.raises(ValueError, match=r"\(0, 3\)"):
            getattr(gm.zeros((0, 3)), name)(0)


def test_options():
    def program(xp, x, mask, out):
        assert x.sum(0, out=out) is out
        return [
            x.sum(dtype="int8"),
            x.sum(1, initial=5, where=mask),
            x.max(0, initial=-1, where=mask),
            x.min(initial=-9),
            x.prod(1, where=mask[0]),
            x.mean(1, where=mask),
            x.any(0, where=mask),
            x.all(where=mask),
            np.mean(x, dtype="float32"),
            np.amax(x, (0, 1)),
            x.mean(0, "int32"),
        ]

    agree(program, ints(4, 9, dtype="int16"), ints(4, 9, seed=1) > -3, np.zeros(9), compare=near)


@pytest.mark.parametrize(
    ("axis", "error"), [(2, np.exceptions.AxisError), ((0, -2), ValueError), (1.0, TypeError)]
)
def test_bad_axes(axis, error):
    with pytest.raises(error):
        gm.ones((2, 2)).sum(axis)


def test_special_values():
    host = np.float32(
        [[1, np.inf, 2], [np.inf, -np.inf, 0], [np.nan, 1, 1], [3e38, 3e38, 1], [-np.inf] * 3]
    )
    agree(lambda xp, x: [x.sum(1), x.max(1), x.min(1), x.argmax(1), x.argmin(1), x.any(1)], host)


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_sums_are_at_least_as_accurate_as_numpys(dtype, axis):
    host = (np.random.default_rng(0).random((1500, 1001)) / 100).astype(dtype)
    exact = host.astype(np.longdouble).sum(axis)
    assert abs(up(host).sum(axis).to_numpy() - exact).max() <= abs(host.sum(axis) - exact).max()


@pytest.mark.parametrize("dtype", ["int16", "float16", "float32", "complex128"])
def test_var_and_std(dtype):
    agree(
        lambda xp, x: [
            x.var(),
            x.std(0),
            np.var(x, 1, ddof=1, keepdims=True),
            xp.std(x, correction=1),
            x.var(1, where=np.arange(33) > 3),
        ],
        ints(20, 33, dtype=dtype),
        compare=near,
    )


def test_var_far_from_zero():
    host = (1e4 + reals(300, 301)).astype("float32")
    assert float(up(host).var()) == pytest.approx(host.var(dtype="float64"), rel=1e-4)


@pytest.mark.parametrize("order", [None, 0, 1, 2, 3, -1, np.inf, -np.inf])
def test_vector_norms(order):
    agree(
        lambda xp, x, z: [np.linalg.norm(x, order, 1), xp.linalg.norm(z, order, keepdims=True)],
        reals(5, 33),
        ints(9, dtype="complex128") + 9,
        compare=near,
    )


@pytest.mark.parametrize("order", ["fro", 1, -1, np.inf, -np.inf])
def test_matrix_norms(order):
    agree(
        lambda xp, x: [
            xp.linalg.norm(x[0], order),
            xp.linalg.matrix_norm(x, ord=order, keepdims=True),
            xp.linalg.norm(x, order, (2, 0)),
        ],
        ints(2, 5, 33, dtype="int32"),
        compare=near,
    )


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("width", [3, 70, 1001])
def test_neither_pitch_nor_fusion_changes_a_bit(axis, width):
    x, row = up(reals(301, width) - 1.25), up(reals(width).astype("float16"))
    fused = (x * row).sum(axis).to_numpy()
    stored = gm.compute(x * row)
    same(stored.sum(axis), fused)
    stored.reshape(-1)
    same(stored.sum(axis), fused)


def test_sums_use_an_adequate_accumulator():
    host = 1 + reals(4001, 1001) / 16  # a running float32 total drops these fractions
    assert float(up(host).sum()) == pytest.approx(host.sum(dtype="float64"), rel=1e-5)
    agree(lambda xp, x: x.sum(), np.full(1001, 2**31 - 1, "int32"))


@pytest.mark.parametrize("name", ["max", "argmax", "argmin", "sort"])
def test_nan_and_ties_in_ordering(name):
    host = ints(5, 1001)
    host[1, [40, 900]], host[3, -1] = np.nan, -np.nan
    agree(lambda xp, x: getattr(xp, name)(x, axis=1), host)
