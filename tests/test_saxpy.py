"""saxpy."""

import numpy as np
import pytest
from helpers import COMPLEXES, INTEGERS, REALS, counting, ints, needs_kernels, reals, same, up

import gpumat as gm


def test_the_textbook_case():
    x, y = gm.ones(2**20, "float32"), gm.full(2**20, 2, "float32")
    assert gm.saxpy(2, x, y) is y
    same(y, np.full(2**20, 4, "float32"))


@pytest.mark.parametrize("dtype", INTEGERS + REALS + COMPLEXES)
def test_every_dtype_rounds_as_numpy_does(dtype):
    is_real = dtype in REALS
    x, y = (
        (reals if is_real else ints)(7, 129, seed=seed)
        .astype("int64" if dtype in INTEGERS else dtype)
        .astype(dtype)
        for seed in (0, 1)
    )
    alpha = 0.1 if is_real else 3
    same(gm.saxpy(alpha, up(x), up(y)), alpha * x + y)


def test_broadcasting_views_and_mixed_types():
    x, y = ints(129, dtype="int8"), reals(129, 40).astype("float64")
    ours = up(y)
    gm.saxpy(up(np.float32(0.3)), x, ours.T[::-2])
    y.T[::-2] += np.float32(0.3) * x
    same(ours, y)


def test_a_numpy_destination_is_written_and_returned():
    x, y = reals(5, 33), reals(5, 33, seed=1)
    want = 2 * x + y
    assert gm.saxpy(2, up(x), y) is y
    np.testing.assert_array_equal(y, want)


@pytest.mark.parametrize(
    ("alpha", "x", "error"),
    [
        (0.5, [1, 2], TypeError),
        (300, np.int8([1, 2]), OverflowError),
        (1, np.int8([1, 2, 3]), ValueError),
        ([1, 2], [1, 2], ValueError),
    ],
)
def test_refusals_leave_y_alone(alpha, x, error):
    y = up(np.int8([5, 6]))
    with pytest.raises(error):
        gm.saxpy(alpha, x, y)
    same(y, np.int8([5, 6]))


@needs_kernels
def test_one_launch_even_with_a_pending_x():
    x, y = up(ints(5, 33)), up(ints(5, 33))
    with counting() as grown:
        gm.saxpy(2, x * x, y)
    assert (grown["launches"], grown["syncs"]) == (1, 0)


def test_saxpy_on_overlapping_views():
    host = ints(301, 129)
    x = up(host)
    y = x[1:]
    assert gm.saxpy(2, x[:-1], y) is y
    host[1:] += 2 * host[:-1]
    same(x, host)
