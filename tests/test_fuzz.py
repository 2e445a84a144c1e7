"""Seeded nonsense for what gpumat parses itself. It must act as NumPy does, or refuse."""

import os
import pickle
import random

import numpy as np
import pytest
from helpers import ints, same, up

import gpumat as gm

ROUNDS = int(os.environ.get("GPUMAT_TEST_FUZZ", "400"))
HUGE = [2**31, 2**63 - 1, 2**63, -(2**63), -(2**63) - 1, 10**30]


def outcome(call):
    try:
        return call()
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        return error


def check(ours, theirs, what):
    got, want = outcome(ours), outcome(theirs)
    assert isinstance(got, Exception) == isinstance(want, Exception), (what, got, want)
    if not isinstance(want, Exception):
        np.testing.assert_array_equal(np.asarray(got), want, err_msg=repr(what), strict=True)
    return not isinstance(want, Exception)


def test_index_expressions():
    draw, host = random.Random(0), ints(3, 4, 35)

    def bound():
        return draw.choice([None, None, 0, 1, -1, 2, -5, 40, *HUGE[:: draw.randint(1, 9)]])

    def part():
        return draw.choice(
            [
                draw.randint(-4, 4),
                draw.randint(-3, 2),
                slice(bound(), bound(), bound()),
                slice(None),
                draw.choice([None, ..., True, False, np.int8(1), np.array(2), np.array(True)]),
                draw.choice([[0, 2], [], [[1], [0]], [True, False, True], [9], np.uint8([1, 1])]),
                draw.choice([1.0, "a", [0.5], slice(0.5), (0, 1), [[0], [1, 2]], *HUGE]),
            ]
        )

    x = up(host)
    keys = [tuple(part() for _ in range(draw.randint(0, 4))) for _ in range(ROUNDS)]
    passed = sum(check(lambda k=k: x[k], lambda k=k: host[k], k) for k in keys)
    assert ROUNDS / 5 < passed < ROUNDS


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
def test_einsum_strings():
    draw, passed = random.Random(0), 0
    for _ in range(ROUNDS):
        shapes = [
            draw.choices([2, 2, 2, 1, 3], k=draw.randint(0, 3)) for _ in range(draw.randint(1, 2))
        ]
        terms = ["".join(draw.choices("iijjK", k=len(shape))) for shape in shapes]
        pieces = list(",".join(terms) + draw.choice(["", "->", "->i", "->ji", "->...j"]))
        for _ in range(draw.choice([0, 0, 1, 2])):
            at = draw.randint(0, len(pieces))
            pieces[at : at + draw.randint(0, 1)] = [draw.choice([*"., ->1é", "...", "..."])]
        text, hosts = "".join(pieces), [ints(*shape) for shape in shapes]
        passed += check(
            lambda text=text, hosts=hosts: gm.einsum(text, *map(up, hosts)),
            lambda text=text, hosts=hosts: np.einsum(text, *hosts),
            (text, shapes),
        )
    assert ROUNDS / 5 < passed < ROUNDS


def test_the_fields_of_a_pickle():
    draw, host = random.Random(0), ints(3, 4)
    load, fields = up(host).__reduce_ex__(4)
    same(load(*fields), host)
    wrong = [None, -1, 2, "O", "|S4", "<f16", "K", b"", b"x" * 47, (), (-1, -1), (1,) * 17 + (12,)]
    for _ in range(ROUNDS):
        changed = list(fields)
        changed[draw.randrange(len(fields))] = draw.choice([*wrong, *((n, n) for n in HUGE)])
        try:
            loaded = load(*changed)
        except pickle.UnpicklingError:
            continue
        same(loaded, host)


@pytest.mark.parametrize(
    "expression",
    [
        "gm.zeros((2**40, 2**40))",
        "gm.ones(2**62, 'int16')",
        "gm.broadcast_to(x, (2**40, 2**40, 3))",
        "gm.broadcast_to(x[0], (2**31, 1)) + gm.broadcast_to(x[0], 2**31)",
        "gm.broadcast_to(x[0], (2**31, 1)) @ gm.broadcast_to(x[0], (1, 2**31))",
        "x.reshape(2**62, 2**62, -1)",
        "x.reshape((1,) * 16 + (3,))",
        "gm.tile(x, 2**62)",
        "gm.repeat(x, 2**62)",
        "gm.pad(x, 2**62)",
        "gm.eye(2**33)",
        "gm.arange(2**61)",
        "gm.linspace(0, 1, 2**61)",
        "gm.random.rand(2**61)",
        "gm.random.permutation(2**61)",
        "gm.bincount(gm.asarray([2**61]))",
        "gm.kernel('double x[]', '', 'i, j')(x, over=(2**40, 2**40))",
    ],
)
def test_sizes_that_overflow_are_refused(expression):
    with pytest.raises((ValueError, MemoryError)):
        gm.compute(eval(expression, {"gm": gm, "x": gm.ones(3)}))
