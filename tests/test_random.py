"""gpumat.random and gpumat.special."""

import math
import pickle

import numpy as np
import pytest
from helpers import close, ints, same, up

import gpumat as gm

DRAWS = [
    "random(N)",
    "random(N, 'float32')",
    "uniform(-2, 5, N)",
    "integers(-3, 9, N)",
    "integers(2**62 * 3, size=N, dtype='uint64')",
    "integers([0] * N, 7, endpoint=True, dtype='int8')",
    "integers(np.int8([-100]), np.int8([100]), N)",
    "integers([-(2**63)], 2**63, N)",
    "uniform(np.int8([-100]), np.int8(100), N)",
    "standard_exponential(N, 'float32', 'inv')",
    "standard_gamma(2, out=xp.empty(N))",
    "standard_normal(N)",
    "standard_normal(N, 'float32')",
    "normal([2.0], 3, N)",
    "lognormal(0, 0.5, N)",
    "exponential(2, N)",
    "laplace(1, 2, N)",
    "logistic(size=N)",
    "gumbel(size=N)",
    "rayleigh(2, N)",
    "weibull(1.5, N)",
    "pareto(3, N)",
    "standard_cauchy(N)",
    "gamma(0.3, 2, N)",
    "gamma(9, size=N)",
    "chisquare(3, N)",
    "standard_t(5, N)",
    "beta(0.5, 2, N)",
    "beta([0.05], 2, N)",
    "beta(1e-310, 3e-310, N)",
    "dirichlet([1e-310, 3e-310], N)[:, 1]",
    "dirichlet([1, 2, 3], N)[:, 1]",
    "dirichlet([0.03, 0.05], N).round(6)[:, 1]",
    "poisson(3, N)",
    "poisson(250, N)",
    "binomial(20, 0.3, N)",
    "binomial(900, 0.8, N)",
    "geometric(0.2, N)",
    "choice(4, N, p=[0.1, 0, 0.5, 0.4])",
    "choice([5, 7, 11], N)",
    "permutation(N)[: N // 2]",
]


@pytest.mark.parametrize("call", DRAWS)
def test_distributions_are_numpys_and_streams_agree_between_devices(call):
    def draw(xp):
        names = {"rng": xp.random.default_rng(1), "N": 40_000, "np": np, "xp": xp}
        return np.asarray(eval(f"rng.{call}", names))

    ours, theirs = draw(gm), draw(np)
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    # Kolmogorov and Smirnov's distance, which chance exceeds once in ten thousand times.
    points = np.concatenate([ours, theirs])
    gap = abs(
        np.searchsorted(np.sort(ours), points) - np.searchsorted(np.sort(theirs), points)
    ).max()
    assert gap < 2.23 * math.sqrt(2 * len(ours))
    with gm.device("cpu"):
        is_exact = ours.dtype.kind != "f" or call.startswith(("random", "uniform"))
        tolerance = 0 if is_exact else 1e-5 if ours.dtype == "float32" else 1e-9
        np.testing.assert_allclose(ours, draw(gm), tolerance, tolerance)


@pytest.mark.parametrize(
    "call",
    [
        "dirichlet([1e-4, 1e-4], 999).sum(1)",
        "dirichlet([0, 0], 3)",
        "dirichlet([0, 0.01], 3)",
        "geometric(1, 3)",
        "geometric(1e-300, 3)",
        "weibull(0, 3)",
        "integers(0, 0, 0)",
    ],
)
def test_parameters_at_their_limits(call):
    close(*(eval(f"rng.{call}", {"rng": xp.random.default_rng(1)}) for xp in (gm, np)))


def test_the_bits_are_philox():
    """The first of Random123's known answers for Philox4x32-10: a zero counter and key."""
    rng = gm.random.default_rng()
    rng._key = np.uint64(0)
    assert int(rng.integers(2**64, dtype="uint64")) == 0xE169C58D_6627E8D5


def test_a_stream_does_not_depend_on_how_it_is_cut():
    whole, pieces = gm.random.default_rng(5), gm.random.default_rng(5)
    first = pieces.random(3)
    rest = pickle.loads(pickle.dumps(pieces)).random((3, 33))
    same(gm.concatenate([first, rest], None), whole.random(102).to_numpy())


def test_sampling_without_replacement_and_shuffling():
    rng, rows = gm.random.default_rng(0), gm.arange(60).reshape(20, 3)
    same(gm.sort(rng.choice(20, 20, replace=False)), np.arange(20))
    assert sorted(rng.choice(4, 2, False, [0.5, 0, 0.5, 0]).tolist()) == [0, 2]
    same(gm.sort(rng.permuted(rows, axis=1)), rows.to_numpy())
    rng.shuffle(rows)
    assert rows.tolist() != sorted(rows.tolist()) == np.arange(60).reshape(20, 3).tolist()


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
def test_multivariate_normal():
    draws = gm.random.default_rng(0).multivariate_normal([1, 2], [[2, 1], [1, 3]], 50_000)
    close(gm.cov(draws.T), [[2.0, 1], [1, 3]], atol=0.1)


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
def test_a_covariance_that_is_none_is_reported():
    rng, wrong = gm.random.default_rng(0), ([0, 0], [[1, 2], [2, 1]])
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        rng.multivariate_normal(*wrong)
    with pytest.raises(ValueError, match="positive-semidefinite"):
        rng.multivariate_normal(*wrong, check_valid="raise")
    assert rng.multivariate_normal(*wrong, check_valid="ignore").shape == (2,)


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
def test_distributions_from_the_host_follow_the_seed():
    def draws(seed):
        gm.random.seed(seed)
        rng = gm.random.default_rng(seed)
        made = [source.wald(1, 2, 3) for source in (gm.random, gm.random, rng, rng)]
        return [tuple(x.to_numpy()) for x in (*made, gm.random.ranf(3))]

    assert draws(1) == draws(1)
    assert len({*draws(1), *draws(2)}) == 10
    same(gm.random.default_rng(0).multinomial(7, [0, 1], 2), [[0, 7], [0, 7]])


def test_a_stream_goes_back_to_its_state():
    state, first = gm.random.get_state(), gm.random.rand(3)
    gm.random.set_state(state)
    same(gm.random.rand(3), first)
    with pytest.raises(ValueError, match="get_state"):
        gm.random.set_state(np.random.RandomState(0).get_state())


def test_legacy_functions():
    def draws():
        gm.random.seed(3)
        return [
            gm.random.rand(2, 3),
            gm.random.randn(),
            gm.random.randint(5, size=4),
            gm.random.normal(size=2),
        ]

    assert [x.shape for x in draws()] == [(2, 3), (), (4,), (2,)]
    assert [x.tolist() for x in draws()] == [x.tolist() for x in draws()]


@pytest.mark.parametrize(
    "call",
    [
        "normal(0, -1)",
        "integers(3, 3)",
        "integers(300, dtype='int8')",
        "poisson(-1)",
        "binomial(3, 2)",
        "choice(3, 4, False)",
        "choice(2, p=[1, 1])",
        "random(-1)",
        "integers(np.uint8([0]))",
        "dirichlet([[1, 2]])",
        "beta(0, 1)",
        "beta([1, 1], [1, 0])",
        "pareto(0)",
        "chisquare(0)",
        "multivariate_normal([0], [[1, 0], [0, 1]])",
        "normal([0, 1], size=3)",
    ],
)
def test_bad_parameters(call):
    with pytest.raises(ValueError, match=r"\w"):
        eval(f"gm.random.default_rng(0).{call}")


SPECIAL = {
    "erf": math.erf,
    "erfc": math.erfc,
    "gammaln": math.lgamma,
    "ndtr": lambda x: math.erfc(-x / 2**0.5) / 2,
    "expit": lambda x: 1 / (1 + math.exp(-x)),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(name, dtype):
    x = np.linspace(-7.01, 7.02, 301, dtype=dtype)
    eps = np.finfo(dtype).eps
    close(
        getattr(gm.special, name)(up(x)),
        np.array([SPECIAL[name](float(value)) for value in x], dtype),
        100 * eps,
        20 * eps * (name == "gammaln"),
    )


def test_softmax_and_logsumexp_do_not_overflow():
    x = ints(4, 33, dtype="float64") * 300
    x[1] = -np.inf
    total = np.logaddexp.reduce(x, 1)
    close(gm.special.logsumexp(x, 1), total)
    close(gm.special.logsumexp(x[0], b=np.full(33, 2)), total[0] + np.log(2))
    close(gm.special.logsumexp([1.0, np.inf], b=[2, 0]), np.float64(1 + np.log(2)))
    close(gm.special.softmax(x[2:], 1), np.exp(x[2:] - total[2:, None]))
    close(gm.special.log_softmax(x[2:], 1), x[2:] - total[2:, None])


def test_a_long_permutation_is_one_and_shows_no_pattern():
    n = 70_001
    order = gm.random.default_rng(5).permutation(n).to_numpy()
    with gm.device("cpu"):
        same(gm.random.default_rng(5).permutation(n), order)
    np.testing.assert_array_equal(np.sort(order), np.arange(n))
    # Chi-squared on 16 by 16 cells has 225 to 255 degrees of freedom, and a deviation of 23.
    for first, second in [(np.arange(n), order), *((order, np.roll(order, k)) for k in (1, 256))]:
        for cell in (lambda x: x * 16 // n, lambda x: x % 16):
            counts = np.bincount(16 * cell(first) + cell(second))
            assert 130 < ((counts - n / 256) ** 2).sum() * 256 / n < 350


@pytest.mark.parametrize("seed", [7, [7, 8]], ids=str)
def test_a_seed_can_be_on_the_device(seed):
    ours, plain = gm.random.default_rng(gm.asarray(seed)), gm.random.default_rng(seed)
    same(ours.random(3), np.asarray(plain.random(3)))
