"""matmul and gemm: NumPy's rules, on every path."""

import numpy as np
import pytest
from helpers import (
    COMPLEXES,
    DTYPES,
    REALS,
    agree,
    counting,
    ints,
    needs_cuda,
    needs_kernels,
    reals,
    same,
    up,
)

import gpumat as gm

TILE_SHAPES = [f"tiled{number}" for number in range(13)]


def test_the_first_product():
    a, b = gm.arange(6.0).reshape(2, 3), gm.arange(12.0).reshape(3, 4)
    want = np.float64([[20, 23, 26, 29], [56, 68, 80, 92]])
    out = gm.empty((2, 4))
    same(a @ b, want)
    assert gm.matmul(a, b, out=out) is out
    same(out, want)
    assert str(out) == "[[20. 23. 26. 29.]\n [56. 68. 80. 92.]]"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("m", "k", "n"), [(5, 7, 3), (45, 67, 33), (1, 70, 33), (33, 70, 1), (9, 1, 33)]
)
def test_every_dtype(dtype, m, k, n):
    agree(lambda xp, x, y: x @ y, ints(m, k, dtype=dtype), ints(k, n, dtype=dtype))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((7,), (7,)),
        ((7,), (7, 3)),
        ((3, 7), (7,)),
        ((7,), (2, 7, 3)),
        ((2, 3, 7), (7,)),
        ((2, 3, 7), (7, 5)),
        ((3, 7), (2, 7, 5)),
        ((4, 1, 3, 7), (1, 2, 7, 5)),
        ((2, 1, 3, 40, 37), (5, 1, 37, 35)),
        ((1, 1), (1, 1)),
        ((2, *(1,) * 13, 3, 7), (7,)),
        ((100_003,), (100_003,)),
    ],
)
def test_vectors_and_stacks(a, b):
    agree(lambda xp, x, y: x @ y, ints(*a), ints(*b, seed=1))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("int8", "float32"),
        ("float32", "float64"),
        ("uint64", "int8"),
        ("bool", "int16"),
        ("float32", "complex64"),
    ],
)
def test_mixed_types(a, b):
    agree(lambda xp, x, y: x @ y, abs(ints(5, 7)).astype(a), ints(7, 3, dtype=b))


def test_every_interface():
    a, b = ints(5, 7), ints(7, 7)
    for product in (
        gm.matmul(a, b),
        up(a) @ b,
        a @ up(b),
        np.matmul(up(a), b),
        a.tolist() @ up(b, "float64"),
        gm.matmul(a, b, precision="native"),
    ):
        same(product.astype("float32"), a @ b)
    x = up(a)
    alias = x
    x @= up(b)
    assert x is alias
    same(x, a @ b)
    same(gm.matmul(a, b, dtype="float64"), np.matmul(a, b, dtype="float64"))


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("x @ x", ValueError, r"\(3, 4\) and \(3, 4\)"),
        ("x @ 2", ValueError, "at least one dimension"),
        ("gm.ones((2, 3, 3)) @ gm.ones((4, 3, 3))", ValueError, "stacks"),
        ("gm.matmul(x, x.T, out=x)", ValueError, r"\(3, 3\).*\(3, 4\)"),
        ("gm.matmul(x, x.T, out=gm.ones((3, 3), int))", TypeError, "float32 to int64"),
        ("gm.matmul(x, x.T, out=gm.broadcast_to(x[0, 0], (3, 3)))", ValueError, "read-only"),
        ("gm.matmul(x, x.T, out=[0])", TypeError, "destination"),
        ("gm.matmul(x, x.T, precision='high')", ValueError, "'high'"),
        ("gm.gemm(x, x.T, x[:, :3], alpha=x[0])", ValueError, "alpha must be a scalar"),
        ("gm.gemm(x, x.T, x[:, :3], alpha=1j)", TypeError, "complex64 to float32"),
        ("gm.gemm(x, x.T, x, 2.5, 1)", ValueError, "destination"),
    ],
)
def test_refusals_name_the_cause(statement, error, message):
    x = up(ints(3, 4))
    with pytest.raises(error, match=message):
        exec(statement, {"gm": gm, "x": x})
    same(x, ints(3, 4))


@pytest.mark.parametrize("dtype", ["float16", "float32", "int32", "complex128"])
@pytest.mark.parametrize(("m", "k", "n"), [(4, 5, 3), (33, 3000, 9), (40, 50, 1), (40, 0, 3)])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (-2, 0), (0, 3), (2, -1)])
def test_gemm(dtype, m, k, n, alpha, beta):
    a, b, c = ints(m, k, dtype=dtype), ints(k, n, dtype=dtype), ints(m, n, dtype=dtype, seed=1)
    a[:, 40:] = 0  # keeps float16 exact
    x = up(c)
    assert gm.gemm(up(a), up(b), x, alpha, beta) is x
    same(x, alpha * (a @ b) + beta * c)


def test_gemm_with_other_kinds_of_scalar_and_destination():
    a, b, c = ints(9, 33), ints(33, 7), reals(9, 7).astype("float64") / 3
    same(gm.gemm(up(a), up(b), up(c), np.float64(0.1), up(2.0)), np.float64(0.1) * (a @ b) + 2 * c)
    host = c.copy()
    assert gm.gemm(a, b, host, 2, 1) is host
    np.testing.assert_array_equal(host, 2 * (a @ b) + c)
    agree(
        lambda xp, x: gm.gemm(x, x, x, 2, 3) if xp is gm else np.add(2 * (x @ x), 3 * x, out=x),
        ints(40, 40),
    )


def test_gemm_with_zero_alpha_still_sees_nan(n):
    a = ints(n, n)
    a[1, 1] = np.nan
    same(
        gm.gemm(up(a), gm.ones((n, n), "float32"), gm.ones((n, n), "float32"), 0, 1),
        0 * a.sum(1, keepdims=True) + np.ones_like(a),
    )


def random_view(random, shape, dtype, seed):
    """A host array, and a function that takes a view of that shape from it."""
    steps = [int(random.choice([1, 1, 1, 1, 2, -1])) for _ in shape]
    margins = [int(random.choice([0, 0, 1, 4])) for _ in shape]
    order = random.permutation(len(shape)) if random.random() < 0.6 else np.arange(len(shape))
    whole = [
        length * abs(step) + margin
        for length, step, margin in zip(shape, steps, margins, strict=True)
    ]
    base = ints(*(whole[axis] for axis in order), dtype=dtype, seed=seed)

    def view(x):
        x = x.transpose(np.argsort(order).tolist())
        return x[tuple(slice(margin, None) for margin in margins)][
            tuple(slice(None, None, step) for step in steps)
        ]

    return base, view


def check_random_product(seed, dtype, m, k, n):
    random = np.random.default_rng(seed)
    stack = [(), (), (3,), (2, 3)][random.integers(4)] if m * n * k < 2**24 else ()
    stacks = [tuple(1 if random.random() < 0.3 else length for length in stack) for _ in "ab"]
    (a, view_a), (b, view_b), (c, view_c) = (
        random_view(random, shape, dtype, seed + i)
        for i, shape in enumerate([(*stacks[0], m, k), (*stacks[1], k, n), (*stack, m, n)])
    )
    alpha, beta = [(1, 0), (1, 0), (2, 0), (1, 1), (-1, 2)][random.integers(5)]
    wide = "complex128" if np.dtype(dtype).kind == "c" else "float64"
    x = up(c)
    gm.gemm(view_a(up(a)), view_b(up(b)), view_c(x), alpha, beta)
    view_c(c)[...] = alpha * (view_a(a).astype(wide) @ view_b(b).astype(wide)) + beta * view_c(c)
    same(x, c)


@needs_kernels
@pytest.mark.parametrize("path", ["direct", "vector", *TILE_SHAPES])
@pytest.mark.parametrize("seed", range(4))
def test_each_portable_path_on_random_views(path, seed, monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", path)
    m, k, n = np.random.default_rng(seed).integers(2, 290, 3).tolist()
    sizes = {
        "direct": (m, k % 32 + 1, n),
        "vector": [(1, k, n), (m, k, 1), (m, 1, n), (1, 50 * k, 1)][seed],
    }
    dtype = ["float32", "float32", "float64", "complex64"][seed]
    check_random_product(seed + 10 * len(path) + ord(path[-1]), dtype, *sizes.get(path, (m, k, n)))


@needs_kernels
@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "float32", "complex128"])
def test_long_k_with_a_small_result(dtype, monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", "tiled")
    a, b = ints(5, 40_001, dtype=dtype), ints(40_001, 6, dtype=dtype)
    a[:, np.arange(40_001) % 500 > 0] = 0
    agree(lambda xp, x, y: x @ y, a, b)


@needs_cuda
@pytest.mark.parametrize("shape", range(10))
@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("depth", [20, 300, 3000])
def test_each_tensor_shape_on_random_views(shape, dtype, depth, monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", f"tensor{shape}")
    seed = depth + shape + 10 * (dtype == "float16")
    m, k, n = np.random.default_rng(seed).integers([2, depth // 2, 2], [200, depth, 200]).tolist()
    check_random_product(seed, dtype, m, k, n)


@needs_cuda
@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize(("m", "k"), [(5, 70_001), (131, 2003), (515, 77)])
def test_tensor_cores_keep_symmetry_and_special_values(dtype, m, k, monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", "tensor")
    a = (np.random.default_rng(k).standard_normal((m, k)) / k**0.5).astype(dtype)
    a[1, -1], a[3, 0] = np.inf, np.nan
    x, wide = up(a), a.astype("float64")
    got = (x @ x.T).to_numpy()
    np.testing.assert_array_equal(got, got.T)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(
            got, wide @ wide.T, 0, np.finfo(dtype).eps * (1 if dtype == "float16" else 30)
        )


@needs_cuda
@pytest.mark.parametrize(
    ("path", "dtype"),
    [
        ("planes", "float32"),
        ("planes", "complex64"),
        *(("vendor", dtype) for dtype in REALS + COMPLEXES),
    ],
)
@pytest.mark.parametrize("seed", range(12))
def test_each_large_path_on_random_views(path, dtype, seed, monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", path)
    m, k, n = np.random.default_rng(seed).integers([1, 256, 1], [700, 1500, 700]).tolist()
    check_random_product(seed, dtype, m, k // 8 if dtype == "float16" else k, n)


@needs_cuda
@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("window", [np.s_[:, :], np.s_[1:, 3:], np.s_[:-2, :-2]])
def test_rounding_up_odd_sizes_touches_nothing_else(dtype, window):
    size = 3071
    for _ in range(2):  # leave NaN in the padding of the blocks that get reused
        poison = [gm.full((size + 1, size + 1), np.nan, dtype) for _ in range(4)]
        del poison
    hosts = [np.sign(ints(size, size, dtype=dtype, seed=seed)) for seed in range(3)]
    a, b, c = map(up, hosts)
    gm.gemm(
        a[window],
        b[window].T,
        c[window][:, : len(hosts[0][window])] if window != np.s_[1:, 3:] else c[1:, 1:],
        1,
        1,
    )
    region = hosts[2][window] if window != np.s_[1:, 3:] else hosts[2][1:, 1:]
    region += (hosts[0][window].astype("float32") @ hosts[1][window].T.astype("float32")).astype(
        dtype
    )
    for matrix, host in zip((a, b, c), hosts, strict=True):
        same(matrix, host)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_gram_matrices_are_exactly_symmetric(dtype, n):
    host = (
        reals(700, n) - 1.25 + (1j * reals(700, n, seed=1) if "complex" in dtype else 0)
    ).astype(dtype)
    wide = host.astype("complex128" if "complex" in dtype else "float64")
    for x in (up(host), up(host.T.copy()).T):
        gram = (x.T @ x).to_numpy()
        np.testing.assert_array_equal(gram, gram.T)
        np.testing.assert_allclose(gram, wide.T @ wide, rtol=0, atol=700 * 40 * np.finfo(dtype).eps)


def test_stacks_too_large_to_restack():
    agree(lambda xp, x, y: x @ y, ints(40, 1, 3, 2000), ints(1, 30, 2000, 5))


@needs_kernels
def test_a_stack_of_tiny_matrices_is_one_launch():
    a = up(ints(5000, 4, 3, 3))
    with counting() as grown:
        product = a @ a
    assert grown["launches"] == 1
    same(product, ints(5000, 4, 3, 3) @ ints(5000, 4, 3, 3))


@needs_cuda
def test_a_transpose_costs_no_copy():
    a, b = up(ints(1024, 1024, dtype="float64")), up(ints(1024, 1024, dtype="float64", seed=1))
    with counting() as grown:
        a.T @ b, a @ b.T, a.T @ b.T
    assert grown["launches"] == 3


@needs_kernels
def test_an_unknown_path_is_refused(monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", "quick")
    with pytest.raises(ValueError, match="'quick'"):
        gm.eye(2) @ gm.eye(2)


@pytest.mark.parametrize(("a", "b"), [((33, 0), (0, 5)), ((0, 4), (4, 3)), ((2, 3, 0), (0, 7))])
def test_matmul_with_an_empty_dimension(a, b):
    out = up(np.full((ints(*a) @ ints(*b)).shape, np.nan, "float32"))
    same(up(ints(*a)) @ up(ints(*b)), ints(*a) @ ints(*b))
    gm.matmul(up(ints(*a)), up(ints(*b)), out=out)
    same(out, ints(*a) @ ints(*b))


def test_matmul_out_is_an_input(n):
    a, b = ints(n, n), ints(n, n, seed=1)
    agree(lambda xp, x, y: xp.matmul(x, y, out=x), a, b)
    want = a @ b
    assert gm.matmul(a, b, out=b) is b  # host operands are streamed through the device
    np.testing.assert_array_equal(b, want)


@pytest.mark.parametrize(
    "view",
    [
        lambda xp, x: x[::-1],
        lambda xp, x: x[:, ::-1].T,
        lambda xp, x: x[::2, 1::3],
        lambda xp, x: xp.broadcast_to(x[2], (9, 67)),
        lambda xp, x: x.reshape(-1)[1:1201].reshape(30, 40),
    ],
)
def test_matmul_of_strided_views(view):
    agree(lambda xp, x, y: view(xp, x) @ view(xp, y).T, ints(45, 67), ints(45, 67, seed=1))


def test_gemm_with_zero_beta_ignores_c(n):
    a, b, c = ints(n, n), ints(n, n, seed=1), up(np.full((n, n), np.nan, "float32"))
    gm.gemm(up(a), up(b), c, alpha=2, beta=0)
    same(c, 2 * (a @ b))


def test_integer_and_bool_matmul_is_exact():
    agree(lambda xp, x, y: x @ y, ints(7, 33, dtype="int64") + 2**55, ints(33, 5, dtype="int64"))
    agree(lambda xp, x, y: x @ y, ints(7, 33, dtype="int8") * 29, ints(33, 5, dtype="int8"))
    agree(lambda xp, x, y: x @ y, np.ones((3, 256), bool), np.ones((256, 2), bool))


def test_products_that_only_look_symmetric(big):
    a = ints(big, big)
    agree(lambda xp, x: x.T @ x, a)
    agree(lambda xp, x: x[:, 1:].T @ x[:, :-1], a)
    x, c = up(a), up(a)
    gm.gemm(x.T, x, c, beta=1)  # symmetric product, unsymmetric C
    same(c, a.T @ a + a)


def test_more_batches_or_rows_than_a_launch_grid_has():
    agree(lambda xp, x, y: x @ y, ints(70_001, 2, 3), ints(70_001, 3, 1))
    agree(lambda xp, x: (x + 1).sum(axis=1), ints(70_001, 129))


@needs_cuda
def test_more_than_2_to_the_31_elements():
    if gm.memory_info().free < 24 << 30:
        pytest.skip("needs 24 GiB of device memory")
    x = gm.zeros((65537, 32771), dtype="float32")
    x[-1, -2] = 3
    assert int(x.argmax()) == x.size - 2
    assert float(x.reshape(-1)[-2]) == 3
    assert int((x == 0).sum()) == x.size - 1
    same((x @ gm.ones(32771, dtype="float32"))[-2:], np.float32([0, 3]))


@needs_cuda
@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize(("m", "k", "n"), [(291, 15, 2237), (2731, 15, 222), (1135, 1031, 1186)])
def test_odd_stacks_that_the_vendor_rounds_up(m, k, n, dtype, monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", "vendor")
    a, b = ints(7, m, k, dtype=dtype), ints(7, k, n, dtype=dtype)
    want = (a.astype("f") @ b.astype("f")).astype(dtype)
    for x in (up(a), up(a.mT.copy()).mT):
        for y in (up(b), up(b.mT.copy()).mT):
            same(x @ y, want)
    same(up(a[0]) @ up(b), (a[0].astype("f") @ b.astype("f")).astype(dtype))
    whole = gm.zeros((7, m + 1, n + 2), dtype)
    for part in (np.s_[:, 1:, 2:], np.s_[:, :-1, :-2]):
        whole.fill(0)
        gm.matmul(up(a), up(b), out=whole[part])
        same(whole[part], want)
        assert int(gm.count_nonzero(whole)) == np.count_nonzero(want)
