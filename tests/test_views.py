"""Indexing, views and pitch."""

import copy
import itertools
import weakref

import numpy as np
import pytest
from helpers import WIDTHS, agree, ints, needs_kernels, reals, same, up, used

import gpumat as gm


@pytest.mark.parametrize(
    "key",
    [
        2,
        -1,
        (1, 2),
        np.s_[::-1],
        np.s_[1:, ::2, -3::-5],
        np.s_[..., 7],
        np.s_[None, 1, ..., None],
        np.s_[3:1],
        np.s_[:, 99:],
        (),
        ...,
        (np.int8(1), 2, 3),
        np.s_[1, 2, 3, ...],
        np.s_[:: 2**62],
    ],
    ids=str,
)
def test_basic_indexing_reads_and_writes(key):
    def program(xp, x):
        before = x[key].copy()
        x[key] = 50
        x[key] += before
        return before

    agree(program, ints(4, 5, 33))


@pytest.mark.parametrize(
    "key", [4, -5, (0, 0, 0), (..., ...), 1.5, "a", 2**70, (None,) * 15], ids=str
)
def test_bad_indices(key):
    with pytest.raises(IndexError):
        up(ints(4, 5))[key]


@pytest.mark.parametrize(
    "value",
    [
        7,
        2.9,
        True,
        np.float16(3),
        [1, 2, 3],
        ints(1, 1, 2, 3),
        ints(2, 1, dtype="int8"),
        np.array(5),
    ],
    ids=repr,
)
def test_assigned_values_cast_and_broadcast(value):
    agree(lambda xp, x: x.__setitem__(np.s_[1:3, ::-2], value), ints(4, 5, dtype="int16"))
    agree(
        lambda xp, x, y: x.__setitem__(np.s_[1:3, ::-2], y),
        ints(4, 5, dtype="int16"),
        np.array(value),
    )


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (300, OverflowError),
        (1j, TypeError),
        ([1, 2, 3], ValueError),
        (np.nan, ValueError),
        (None, TypeError),
    ],
)
def test_refused_assignments(value, error):
    x = up(np.int8([1, 2]))
    with pytest.raises(error):
        x[:] = value
    same(x, np.int8([1, 2]))


def test_dropping_an_imaginary_part_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        same(up([1 + 2j]).astype(float), [1.0])


def random_step(random, shape):
    """One view-making call, for arrays of either library."""
    kind, ndim = random.integers(6), len(shape)
    if kind == 0:
        axes = random.permutation(ndim).tolist()
        return lambda x: x.transpose(axes)
    if kind <= 2:
        key = tuple(
            slice(*random.choice([None, None, 1, -2], 2), random.choice([1, 1, 1, 2, -1]))
            for _ in shape
        )
        return lambda x: x[key] if x[key].size else x
    order = str(random.choice(list("CCCFA")))
    if kind == 3:
        return lambda x: x.ravel(order)
    factors, rest = [], int(np.prod(shape))
    for _ in range(random.integers(1, 4)):
        factors.append(
            int(random.choice([d for d in range(1, min(rest, 140) + 1) if rest % d == 0]))
        )
        rest //= factors[-1]
    return lambda x: x.reshape(*factors, -1, order=order)


@pytest.mark.parametrize("seed", range(60))
def test_whatever_is_a_view_in_numpy_is_a_view_here(seed):
    random = np.random.default_rng(seed)
    host = np.arange(6 * 4 * 70, dtype="int32").reshape(6, 4, 70)
    ours, theirs = [up(host)], [host]
    for _ in range(4):
        step = random_step(random, theirs[-1].shape)
        ours.append(step(ours[-1]))
        theirs.append(step(theirs[-1]))
        assert ours[-1].flags.c_contiguous == theirs[-1].flags.c_contiguous
    ours[-1][...] = theirs[-1][...] = -theirs[-1]
    for pair in zip(ours, theirs, strict=True):
        same(*pair)


@needs_kernels
@pytest.mark.parametrize("width", [3, 33, 250, 1001, 4097])
def test_padding_is_aligned_and_costs_at_most_an_eighth(width):
    start = used()
    x = gm.empty((4099, width), "float32")
    assert x.strides == (x.pitch, 4)
    assert x.T.strides == (4, x.pitch)
    assert x.pitch == 12 if width == 3 else x.pitch % 16 == 0
    assert x.pitch * 4104 <= x.nbytes * 9 / 8
    assert used() - start <= x.nbytes * (9 / 8) ** 2  # the allocator rounds up too


def test_views_survive_the_unpadding_of_their_buffer():
    def program(xp, x):
        column, pending = x[:, 5], x.T * 2
        x.reshape(-1)[::7] = 0
        return column, pending

    agree(program, ints(9, 129))


def test_shape_functions():
    agree(
        lambda xp, x: [
            x.T,
            x.mT,
            x.swapaxes(0, -1),
            x.transpose(1, 0, 2),
            x.squeeze(),
            x.squeeze(1),
            x[1, 0, 2, ...].squeeze(-1),
            x.flatten("F"),
            x.ravel("K"),
            xp.moveaxis(x, 0, -1),
            xp.expand_dims(x, (0, -1)),
            xp.broadcast_to(x, (2, 3, 4, 33)),
            np.reshape(x, (-1, 11)),
            np.transpose(x),
        ],
        ints(3, 1, 33),
    )


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("x.reshape(5)", ValueError),
        ("x.reshape(-1, -1)", ValueError),
        ("x.T.reshape(-1, copy=False)", ValueError),
        ("x.transpose(0, 0)", ValueError),
        ("x.swapaxes(0, 2)", np.exceptions.AxisError),
        ("x.squeeze(0)", ValueError),
        ("gm.broadcast_to(x, (3,))", ValueError),
        ("x[0].mT", ValueError),
        ("gm.broadcast_to(x, x.shape)[0] = 1", ValueError),
        ("del x[0]", ValueError),
        ("hash(x)", TypeError),
        ("bool(x)", ValueError),
        ("float(x)", TypeError),
    ],
)
def test_misuse(statement, error):
    with pytest.raises(error):
        exec(statement, {"gm": gm, "x": up(ints(3, 4))})


def test_real_and_imaginary_parts_are_views():
    def program(xp, z, x):
        z.real[1] = 7
        z.imag = z.real * 2
        return z.real, z.imag.T, x.real, x.imag, z.conj()

    agree(program, ints(5, 33, dtype="complex64"), ints(4))


def test_an_item_is_an_immutable_copy_that_acts_as_a_number():
    x = up([[1.5, 2.5], [3.0, 4.0]])
    item = alias = x[0, 1]
    x[0, 1] = 9
    item += 1
    assert (float(item), float(alias)) == (3.5, 2.5)
    assert (f"{alias:.2f}", str(alias), round(alias), int(alias), complex(alias)) == (
        "2.50",
        "2.5",
        2,
        2,
        2.5,
    )
    assert {2.5: "found"}[alias] == "found"
    assert [10, 20][up([1])[0]] == 20
    with pytest.raises(TypeError):
        alias[...] = 0
    alias.reshape(1)[0] = 0
    assert alias == 2.5


def test_python_protocols():
    host = ints(3, 2, dtype="int64")
    x = up(host)
    assert [row.tolist() for row in x] == x.tolist() == host.tolist()
    assert (len(x), x.item(3), x.item(2, 1)) == (3, host.item(3), host.item(2, 1))
    assert host[0, 0] in x
    assert 99 not in x
    assert weakref.ref(x)() is x
    for duplicate in (copy.copy(x), copy.deepcopy(x)):
        duplicate.fill(0)
    same(x, host)


def test_a_freed_matrix_and_its_views_say_so():
    start, x = used(), up(reals(300, 1001))
    view = x[1:]
    x.free()
    x.free()
    assert used() <= start
    assert view.is_freed
    assert "freed" in repr(view)
    for statement in (
        "v + 1",
        "v[0]",
        "v[0, 0] = 1",
        "v.sum()",
        "v @ v.T",
        "v.to_numpy()",
        "v.copy()",
        "v.reshape(-1)",
        "gm.saxpy(1, 1, v)",
    ):
        with pytest.raises(ValueError, match="freed"):
            exec(statement, {"v": view, "gm": gm})


@pytest.mark.parametrize("width", WIDTHS)
def test_writes_through_flat_views_reach_the_matrix(width):
    def write(xp, x):
        x.reshape(-1)[2::5] = 50
        x.ravel()[::-1][1:-1] += 1
        x.reshape(width, 6)[:, 1] = -7
        x.T.reshape(-1)[...] *= 2  # a copy, unless there is a single column
        return x.reshape(2, -1).T + 1

    agree(write, ints(6, width))


@pytest.mark.parametrize("width", WIDTHS)
def test_padding_never_reaches_a_result(width):
    for columns in (width, -(-width // 128) * 128):  # leave NaN in the blocks that get reused
        up(np.full((5, columns), np.nan, "float32")).free()
    host = -abs(ints(5, width)) - 1
    for function in (
        lambda xp, x: x.max(),
        lambda xp, x: (x + 9).sum(),
        lambda xp, x: x.argmin(),
        lambda xp, x: xp.all(x < 0),
        lambda xp, x: x @ x.T,
    ):
        agree(function, host)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("start", [1, 2, 3])
def test_unaligned_window_leaves_its_neighbours_alone(start, dtype):
    def write(xp, x, y):
        x[1:-1, start : start + 125] += y[2:, 4:]
        y[:, :-start].fill(9)

    agree(write, ints(7, 129, dtype=dtype), ints(7, 129, dtype=dtype, seed=1))


@pytest.mark.parametrize(
    "statement",
    [
        "x += x.T",
        "x[1:] = x[:-1]",
        "x[...] = x[::-1] + x",
        "x -= x[0]",
        "x[0, 0], x[0, 1] = x[0, 1], x[0, 0]",
    ],
)
def test_overlapping_update_reads_the_old_values(statement):
    agree(lambda xp, x: exec(statement, {"x": x}), reals(515, 515))


def test_a_matrix_can_be_made_read_only_and_writable_again():
    def lock_and_write(xp, x):
        earlier = x[1:]
        x.flags.writeable = False
        later = x[1:]
        assert [a.flags["W"] for a in (x, earlier, later)] == [False, True, False]
        assert [a.flags.owndata for a in (x, later, x + 1)] == [True, False, True]
        for forbidden in (lambda: x.fill(0), lambda: later.fill(0), lambda: later.setflags(True)):
            with pytest.raises(ValueError, match=r"read-only|WRITEABLE"):
                forbidden()
        earlier += 1
        x.setflags(write=True)
        x[0] = 5

    agree(lock_and_write, ints(3, 4))


def test_dump_takes_a_path_or_a_file(tmp_path):
    up(ints(3, 4)).dump(tmp_path / "by path")
    with (tmp_path / "by file").open("wb") as file:
        up(ints(3, 4)).dump(file)
    for name in ("by path", "by file"):
        same(np.load(tmp_path / name, allow_pickle=True), ints(3, 4))


@pytest.mark.parametrize(
    "call",
    [
        "rollaxis(x, 1)",
        "trim_zeros(x[1])",
        "ix_(x[0], x[1])[1]",
        "real_if_close(x, 1e9)",
        "asanyarray(x[::2])",
        "asanyarray(x[::2], order='C')",
        "require(x.T)",
        "require(x.T, None, ['F', 'W'])",
        "require(x.T, None, ['owndata'])",
        "require(x[::2], None, 'C')",
        "require(x[::2], None, ['A', 'E'])",
        "require(xp.broadcast_to(x, x.shape), None, 'W')",
    ],
)
def test_a_write_reaches_the_argument_just_when_numpys_does(call):
    def program(xp, x):
        result = eval(f"xp.{call}", {"xp": xp, "x": x})
        result[...] = 50
        return result

    agree(program, ints(4, 33, dtype="complex64"))


@pytest.mark.filterwarnings("ignore:numpy.isfortran:DeprecationWarning")
def test_shared_memory_is_found_exactly():
    keys = [..., 0, np.s_[::2], np.s_[1::2], np.s_[:, ::2], np.s_[::-1, 1::4], np.s_[:, 3:3]]

    def views(xp, x):
        return [*(x[key] for key in keys), x.real, x.imag.T, xp.einsum("ij->ji", x), x + 1]

    host = ints(5, 33, dtype="complex64")
    pairs = list(zip(views(gm, up(host)), views(np, host), strict=True))
    for (a, theirs_a), (b, theirs_b) in itertools.product(pairs, repeat=2):
        assert np.shares_memory(a, b) == np.shares_memory(theirs_a, theirs_b)
        assert np.may_share_memory(a, b) >= np.shares_memory(theirs_a, theirs_b)
        assert not gm.shares_memory(a, theirs_b)
        assert gm.isfortran(a) == np.isfortran(a) == np.isfortran(theirs_a)
    assert gm.shares_memory(host, host[0])


@pytest.mark.parametrize("name", ["astype", "view"])
def test_a_foreign_byte_order_is_refused(name):
    x, foreign = up(ints(9)), np.dtype("float32").newbyteorder()
    with pytest.raises(TypeError, match="byte order"):
        getattr(x, name)(foreign)
    assert x.byteswap().tobytes() == ints(9).astype(foreign).tobytes()


def test_flags_take_item_assignment():
    x = up(ints(9))
    x.flags["WRITEABLE"] = False
    with pytest.raises(ValueError, match="read-only"):
        x[0] = 1
    with pytest.raises(KeyError):
        x.flags["C"] = False


def test_nditer_reads_and_refuses_to_write():
    host = ints(3, 4).T
    assert list(gm.nditer([up(host), up(host[0]), 2])) == list(np.nditer([host, host[0], 2]))
    with pytest.raises(ValueError, match="read-only"):
        gm.nditer(up(host), op_flags=["readwrite"])
