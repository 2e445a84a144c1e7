"""Scalars on the device stand wherever NumPy's own would, and NumPy's wherever Python's would."""

import numpy as np
import pytest
from helpers import agree, close, counting, ints, needs_kernels, same, up

import gpumat as gm


@pytest.mark.parametrize(
    "key", ["i", "i, :", ":, i", "i, 2", "..., i", "i, i, None", "i, i, i, ..."]
)
def test_an_integer_scalar_picks_a_view(key):
    def program(xp, x):
        view = eval(f"x[{key}]", {"x": x, "i": xp.asarray([1, 5, 2]).argmax()})
        view[...] = 50
        return view

    agree(program, ints(3, 4, 33))


def test_a_row_taken_by_an_integer_scalar_shows_later_writes():
    def program(xp, x):
        i = x[:, 0].argmax()
        row, copy = x[i], x[xp.array(i)]
        x[i] += 9
        x[i][2] = 7
        return row, copy, x[i, i]

    agree(program, ints(5, 33))


def test_functions_copy_what_an_integer_scalar_picks():
    x = up(ints(5, 33))
    i = x[:, 0].argmax()
    for picked in (x.take(i, 0), x.take(1, 1, mode="clip"), gm.random.default_rng(0).choice(x)):
        picked[...] = 50
    same(x, ints(5, 33))


@needs_kernels
def test_single_items_and_writes_do_not_wait_for_their_index():
    x = up(ints(5, 33))
    i = x[:, 0].argmax()
    with counting() as grown:
        x[i] = x[i, i]
    assert grown["downloads"] == 0
    want = ints(5, 33)
    want[int(i)] = want[int(i), int(i)]
    same(x, want)


def test_isscalar():
    def answers(xp):
        return [xp.isscalar(x) for x in (xp.ones(3).sum(), xp.ones(()), xp.ones(1), 2.0, [1])]

    assert answers(gm) == answers(np)


def test_an_integer_scalar_out_of_bounds_is_refused():
    with pytest.raises(IndexError, match="index 7"):
        gm.ones((3, 3))[gm.asarray([7])[0]]


def test_an_integer_scalar_repeats_a_sequence():
    n, grown = gm.asarray([1, 2]).sum(), [0.5]
    grown *= n
    assert ([0] * n, n * (1, 2), "-" * n, grown) == ([0] * 3, (1, 2) * 3, "---", [0.5] * 3)
    same(gm.asarray(3) * [1, 2], np.asarray(3) * [1, 2])


@pytest.mark.parametrize(
    "call",
    [
        "tri(n(3), n(4), n(1))",
        "tril(x, n(2))",
        "triu(x, n(0))",
        "diag(xp.tile(x[0], 4), n(127))",
        "diagonal(x, n(2))",
        "round(x / 3, n(2))",
        "var(x, ddof=n(1))",
        "std(x[0], ddof=n(100))",
        "cov(xp.tile(x, 3), ddof=n(2))",
        "tile(x, (n(2), 3))",
        "hsplit(x, [n(2), 9])[1]",
        "lib.stride_tricks.sliding_window_view(x, (n(2), 3))",
        "bincount(i, minlength=n(100))",
        "ravel_multi_index((i, i), (n(100), 100))",
        "unravel_index(i, (n(100), 100))[1]",
        "tensordot(x, x.T, n(1))",
    ],
)
@pytest.mark.filterwarnings("ignore:Degrees of freedom:RuntimeWarning")
def test_integer_arguments_of_any_type_do_not_wrap_around(call):
    hosts = {"x": ints(5, 33, dtype="float64"), "i": ints(40, dtype="int64") + 4}
    with np.errstate(all="ignore"):
        want = eval(f"xp.{call}", {"xp": np, "n": int, **hosts})
    matrices = {name: up(host) for name, host in hosts.items()}
    for kind in (np.int8, np.uint8, np.uint64, lambda value: gm.asarray([value])[0]):
        close(eval(f"xp.{call}", {"xp": gm, "n": kind, **matrices}), want, 1e-12, 1e-12)
