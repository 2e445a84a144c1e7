"""Masks and arrays of indices."""

import numpy as np
import pytest
from helpers import agree, counting, ints, needs_kernels, reals, same, up

import gpumat as gm

KEYS = [
    "i",
    "[2, 0, 2]",
    "[]",
    "i[:, None], j",
    ":, j",
    "..., j",
    "i, :, i",
    "1, :, j",
    ":, 1, j",
    "None, i, None, 2",
    "m",
    "m[:, 0]",
    "m, 3",
    ":, m[0]",
    "x > 0",
    "i, m[0], :2",
    "i[0]",
    "i[0], j[1], 2",
    "True",
    "False, 1",
    "::-1, [[1], [3]], j",
    "np.array([True, False] * 2)",
    "i.astype('uint8') % 4",
    "m[:0, 0].nonzero()",
]


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    "statement",
    [
        "r = x[{}]",
        "x[{}] = 9",
        "x[{0}] = xp.arange(x[{0}].size).reshape(x[{0}].shape)",
        "x[{}] += 1",
    ],
)
def test_reading_and_writing(key, statement):
    def program(xp, x, i, j, m):
        names = {"xp": xp, "np": np, "x": x, "i": i, "j": j, "m": m}
        exec(statement.format(key), names)
        return names.get("r")

    mask = ints(4, 5) > 0
    mask[0] = [True, False, True, True, False]
    agree(program, ints(4, 5, 33), np.array([3, -4, 3]), np.int32([1, 4, -1]), mask)


@pytest.mark.parametrize(
    "key",
    ["[4]", "i, i + 9", "i[:2], i", "x[0] > 0", "x[..., 0]", "[0.5]", "i, i, i, i", "(x > 0)[:2]"],
)
def test_bad_indices_change_nothing(key):
    x = up(ints(4, 5, 33))
    for statement in ("x[{}]", "x[{}] = 1"):
        with pytest.raises(IndexError):
            exec(statement.format(key), {"x": x, "i": up([3, -4, 3])})
    same(x, ints(4, 5, 33))


def test_a_value_of_the_wrong_shape():
    for key in ([0, 1], up([True, True, False])):
        with pytest.raises(ValueError, match=r"\(3,\)|3 input"):
            gm.zeros(3)[key] = [1, 2, 3]


def test_the_last_of_many_repeated_indices_wins():
    agree(
        lambda xp, x, i, v: x.__setitem__(i, v),
        ints(9, 2),
        ints(50_000, dtype="int64"),
        reals(50_000, 2),
    )


@pytest.mark.parametrize("count", [2, 255, 257, 512, 1024, 1025])
@pytest.mark.parametrize("side", [1, 7, 300])
def test_the_last_of_few_repeated_indices_wins(count, side):
    def program(xp, x, i, j, v):
        line, cells, columns = x[0].copy(), x.copy().T, xp.stack([x[0], x[-1]])
        line[::-1][i] = v
        cells[i, j] = v
        columns[:, j] = xp.stack([v, -v])
        return [line, cells, columns]

    i, j = np.random.default_rng([count, side]).integers(-side, side, (2, count))
    agree(program, ints(side, side), i, j, np.arange(count, dtype="float32"))


def test_values_and_indices_may_come_from_the_destination():
    def program(xp, x):
        x[x[::-1].copy()] = x + 0
        x[x % 5000] = 7
        x[xp.arange(1, 5000)] = x[:-1].copy() if xp is np else x[:-1]

    agree(program, np.random.default_rng(0).permutation(5000))


@needs_kernels
def test_indices_are_checked_once_until_they_are_written():
    x, index = up(ints(5, 33)), up([0, 4])
    x[index]
    with counting() as grown:
        x[index], x[x.argmax(0)], x[0][x[0].argsort()[:3]], x[[1, 2]]
    assert grown["syncs"] == 0
    index[1:] += 1
    with pytest.raises(IndexError, match="index 5"):
        x[index]


@needs_kernels
def test_the_columns_of_a_table_of_indices_share_one_check():
    host, table = ints(9), np.array([[0, 8, 99], [4, -9, 99]])
    x, edges, with_weights = up(host), up(table[:, :2]), up(table)
    x[edges[:, 0]]
    with counting() as grown:
        x[edges[:, 1]], x[edges[:, 0]]
    assert grown["syncs"] == 0
    same(x[with_weights[:, 1]], host[table[:, 1]])
    with pytest.raises(IndexError, match="index 99"):
        x[with_weights[:, 2]]


@needs_kernels
def test_a_few_flat_items_need_no_room_for_the_others():
    x = gm.zeros((1000, 1001), "float32").T
    gm.set_memory_limit(gm.memory_info().used + 2**20)
    x.flat[::1001] += 2
    x.flat[5] = 3
    assert (x.flat[5].item(), x.take(1001).item(), x.sum().item()) == (3, 2, 2003)


@pytest.mark.parametrize("bad", [5, -6, 2**32 + 1])
def test_out_of_range_index_array_raises(bad):
    x, index = up(ints(5, 33)), up([0, bad])
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 99
    same(x, ints(5, 33))
    same(index, [0, bad])


def test_repeated_indices_may_write_the_matrix_to_itself():
    host, index = ints(9, 33), np.array([3, 3, 0, -1, 5, 0, 2, 2, 7])
    x = up(host)
    before = x + 1
    x[up(index)] = x
    same(before, host + 1)
    host[index] = host.copy()
    same(x, host)


def test_repeated_indices():
    def update(xp, x, index):
        x[index] += 100  # once for each distinct index
        np.add.at(x, index, 1)  # once for each occurrence

    agree(update, ints(9, dtype="int32"), ints(5000, dtype="int64") // 2)


def test_an_empty_mask_fits_any_length():
    agree(lambda xp, x, mask: [x[mask], x[:, mask[0]]], ints(3, 4), np.zeros((3, 0), bool))
