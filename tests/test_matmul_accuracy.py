"""float32 products under default settings lose nothing against SGEMM."""

import numpy as np
import pytest
from helpers import agree, ints, needs_cuda, reals, run_python, same, up, used

import gpumat as gm

ROUNDOFF = 2.0**-24


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def make_inputs(kind, m, k, n):
    random = np.random.default_rng([m, k, n])
    a, b = random.normal(size=(m, k)), random.normal(size=(k, n))
    units = 10 ** random.uniform(-1, 1, k)
    a, b = {
        "normal": lambda: (a, b),
        "positive": lambda: (abs(a), abs(b)),
        "constant": lambda: (0 * a + 0.1, 0 * b + 0.7),
        "relu": lambda: (np.maximum(a, 0), b),
        "lognormal": lambda: (np.exp(2 * a), np.exp(2 * b)),
        "sparse": lambda: (
            a * (random.random(a.shape) < 0.05),
            b * (random.random(b.shape) < 0.05),
        ),
        "thinned": lambda: (a * (random.random(a.shape) < 0.2), b * (random.random(b.shape) < 0.2)),
        "triangular": lambda: (np.triu(a), np.triu(b)),
        "softmax": lambda: (softmax(a), b),
        "sharp softmax": lambda: (softmax(2.4 * a), b),
        "sharp softmax of positives": lambda: (softmax(2.4 * a), 1 + abs(b)),
        "peaked softmax": lambda: (softmax(15 * a), b),
        "line units": lambda: (
            a * 10 ** random.uniform(-15, 15, (m, 1)),
            b * 10 ** random.uniform(-15, 15, n),
        ),
        "depth units": lambda: (a * units**2, b / units[:, None] ** 2),
        "wild depth units": lambda: (a * units**8, b / units[:, None] ** 8),
        "extreme depth units": lambda: (a * units**30, b / units[:, None] ** 30),
        "stray tiny entries": lambda: (
            np.where(random.random(a.shape) < 0.02 / k, 1e-30, a),
            np.where(random.random(b.shape) < 0.02 / k, 1e-30, b),
        ),
        "dominant diagonal": lambda: (np.eye(m, k) + 1e-7 * (1 + abs(a)), 1 + abs(b)),
        "subnormal": lambda: (a * 1e-41, b * 1e30),
        "subnormal result": lambda: (a * 1e-21, b * 1e-21),
        "near overflow": lambda: (a * 5e37, b * 0.1 / k**0.5),
        "large whole numbers": lambda: (np.rint(a * 3e6), np.rint(b * 3e6)),
        "cancellation": lambda: (1000 + a, np.resize([1, -1], k)[:, None] * (1000 + b)),
    }[kind]()
    return a.astype("float32"), b.astype("float32")


KINDS = [
    "normal",
    "positive",
    "constant",
    "relu",
    "lognormal",
    "sparse",
    "thinned",
    "triangular",
    "softmax",
    "sharp softmax",
    "sharp softmax of positives",
    "peaked softmax",
    "line units",
    "depth units",
    "wild depth units",
    "extreme depth units",
    "stray tiny entries",
    "dominant diagonal",
    "subnormal",
    "subnormal result",
    "near overflow",
    "large whole numbers",
    "cancellation",
]


def errors(a, b):
    """The worst entry's error over |a| @ |b|, in roundoffs, by default and from SGEMM."""
    x, y = up(a), up(b)
    wide = "complex128" if a.dtype.kind == "c" else "float64"
    exact = x.astype(wide) @ y.astype(wide)
    scale = gm.maximum(abs(x.astype(wide)) @ abs(y.astype(wide)), 1e-300) * ROUNDOFF
    return [
        float((abs(gm.matmul(x, y, precision=precision) - exact) / scale).max())
        for precision in (None, "native")
    ]


@pytest.fixture
def planes(monkeypatch):
    monkeypatch.setenv("GPUMAT_MATMUL", "planes")


@needs_cuda
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "sizes",
    [
        (1500, 2100, 1700),
        (3000, 256, 3000),
        (100, 300, 90),
        (20, 9000, 12),
        (3000, 1000, 5),
        (700, 3000, 1),
    ],
    ids=str,
)
def test_error_is_at_most_sgemms(kind, sizes):
    ours, sgemm = errors(*make_inputs(kind, *sizes))
    assert ours <= max(sgemm, 8)


@needs_cuda
@pytest.mark.parametrize("kind", ["positive", "constant", "normal"])
@pytest.mark.parametrize("order", [256, 768])
def test_error_over_a_long_sum(kind, order):
    ours, sgemm = errors(*make_inputs(kind, order, 65536, order))
    assert ours <= max(sgemm, 8)


@needs_cuda
@pytest.mark.parametrize("kind", ["normal", "positive", "sparse", "stray tiny entries"])
def test_complex_error_is_at_most_cgemms(kind):
    a, b = make_inputs(kind, 1100, 1300, 1200)
    ours, cgemm = errors(a + 1j * a[::-1], b + 1j * b[:, ::-1])
    assert ours <= max(cgemm, 8)


def test_permutation_and_one_hot_products_are_exact(big):
    a, random = make_inputs("lognormal", big, big, 1)[0], np.random.default_rng(0)
    for chosen in (random.permutation(big), random.integers(0, big, big + 7)):
        picker = np.eye(big, dtype="float32")[chosen]
        same(up(picker) @ up(a), a[chosen])
        same(up(a) @ up(picker).T, a[:, chosen])


def test_a_few_one_hot_lines_among_dense_ones_are_exact(big):
    a, b = make_inputs("normal", big, big, big)
    a[7], b[:, 11] = np.eye(big)[[3, 5]]
    c = gm.gemm(up(a), up(b), gm.ones((big, big), "float32"), beta=1)
    same(c[7], b[3] + 1)
    same(c[:, 11], a[:, 5] + 1)


@pytest.mark.parametrize(
    ("first", "other"),
    [(2049, 2049), (4095, 4095), (2**24 - 2**13 - 1, 1), (2**17 + 1, 127), (2048, 2047)],
)
def test_whole_numbers_are_exact_below_2_to_the_24(first, other, big):
    a, b = np.ones((big, big), "float32"), np.ones((big, big), "float32")
    a[:, 0], b[0] = first, other
    same(up(a) @ up(b), np.full_like(a, first * other + big - 1))


def test_whole_sums_just_below_2_to_the_24_are_exact(big):
    a = np.ones((big, big), "float32")
    a[:, 0] = 2**24 - big - np.arange(big)
    same(
        up(a) @ gm.ones((big, big), "float32"),
        np.broadcast_to(a.sum(1, "float64", keepdims=True), a.shape).astype("float32"),
    )


@pytest.mark.parametrize("kind", ["normal", "sparse", "stray tiny entries"])
def test_inf_and_nan_land_where_numpy_puts_them(kind, big):
    a, b = make_inputs(kind, big, big, big)
    a[1, 2], a[5, -1], a[5, 0], a[9, 0], b[2, 7], b[2, 8], b[40, 40] = (
        np.inf,
        -np.inf,
        np.inf,
        np.nan,
        0,
        1e-42,
        np.inf,
    )
    a[20], b[:, 20] = 3e30, 3e30
    got = (up(a) @ up(b)).to_numpy()
    with np.errstate(all="ignore"):
        want = a @ b
    for test in (np.isnan, np.isposinf, np.isneginf):
        np.testing.assert_array_equal(test(got), test(want))


@pytest.mark.parametrize("kind", ["normal", "stray tiny entries"])
def test_each_run_gives_the_same_bits(kind, big):
    a, b = map(up, make_inputs(kind, big, big, big))
    first = (a @ b).to_numpy()
    for _ in range(3):
        same(a @ b, first)


@needs_cuda
@pytest.mark.usefixtures("planes")
@pytest.mark.parametrize("kind", ["stray tiny entries", "sparse"])
@pytest.mark.parametrize("form", ["plain", "gram", "stack", "complex"])
def test_panels_give_the_same_bits(kind, form):
    a, b = map(up, make_inputs(kind, 1400, 1200, 1100))
    a, b = {
        "plain": (a, b),
        "gram": (a, a.T),
        "complex": (gm.compute(a * (1 + 2j)), gm.compute(b * (3 - 1j))),
        "stack": (a.reshape(4, 350, 1200), b.T.reshape(4, 275, 1200).mT),
    }[form]
    out = a @ b
    want = out.to_numpy()
    out.fill(0)
    gm.set_memory_limit(used() + (9 << 20))
    same(gm.matmul(a, b, out=out), want)


@needs_cuda
@pytest.mark.usefixtures("planes")
def test_slabs_of_a_very_long_sum():
    a, b, c = ints(130, 100_001), ints(100_001, 140), ints(130, 140)
    same(gm.gemm(up(a), up(b), up(c), 2, 3), 2 * (a @ b) + 3 * c)


@needs_cuda
def test_only_the_argument_turns_on_tf32(tmp_path):
    coarse, *fine = map(
        float,
        run_python(
            """
        a = np.random.default_rng(0).normal(size=(1024, 1024)).astype("float32")
        for precision in ("tf32", "native", None):
            product = gm.matmul(a, a + 0, precision=precision).to_numpy()
            print(abs(product - a.astype(float) @ a).max())
        """,
            tmp_path,
            NVIDIA_TF32_OVERRIDE="1",
            TORCH_ALLOW_TF32_CUBLAS_OVERRIDE="1",
        ),
    )
    assert max(fine) < 1e-3 < coarse < 0.2


@pytest.mark.parametrize("scale", [1, 1e-36, 1e-41, 1.7e38])
def test_float32_times_identity_is_unchanged(n, scale):
    a = reals(n, n) * np.float32(scale)
    same(up(a) @ gm.eye(n, dtype="float32"), a)


def relative_error(a, b):
    """Error of each entry of a @ b over |a| @ |b|, in units of sqrt(k) float32 roundoffs."""
    got = (up(a) @ up(b)).to_numpy()
    a, b = a.astype("float64"), b.astype("float64")
    return (got - a @ b) / (abs(a) @ abs(b)) / (2.0**-24 * len(b) ** 0.5)


def test_float32_matmul_with_wide_dynamic_range(big):
    units = np.float32(2) ** (ints(big) * 14)  # large columns of a meet small rows of b
    a, b = reals(big, big) * units, reals(big, big, seed=1) / units[:, None]
    assert abs(relative_error(a, b)).max() < 4


def test_float32_matmul_long_positive_sums_do_not_drift(device):
    n = 1024 if device.is_gpu else 24
    error = relative_error(reals(n, 16384), reals(16384, n))
    assert abs(error).max() < 4
    assert abs(error.mean()) < 0.25  # an accumulator that truncates is always low


def test_float32_matmul_keeps_inf_and_nan_apart(big):
    a, b = abs(ints(big, big)) + 1, abs(ints(big, big, seed=1)) + 1
    a[1, 2], a[5, -1], a[9, 0], b[2, 7] = np.inf, -np.inf, np.nan, 0
    agree(lambda xp, x, y: x @ y, a, b)
