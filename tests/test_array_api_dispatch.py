"""SciPy and scikit-learn compute on a matrix's device, and give what they give for NumPy."""

import warnings

import numpy as np
import pytest
from helpers import close, counting, needs_kernels, same, up

import gpumat as gm

sklearn = pytest.importorskip("sklearn")

from scipy import fft, special, stats  # noqa: E402
from sklearn import metrics, preprocessing  # noqa: E402
from sklearn.decomposition import PCA  # noqa: E402
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis  # noqa: E402
from sklearn.linear_model import Ridge  # noqa: E402

random = np.random.default_rng(0)
X = (random.normal(size=(512, 36)) * (1 + 9 * 0.7 ** np.arange(36)) + 1).astype("float32")
Y = X[:, :5].sum(1) + random.normal(size=512).astype("float32")
LABELS = np.digitize(Y, [-5, 15])


@pytest.fixture(autouse=True)
def dispatch(device):
    with sklearn.config_context(array_api_dispatch=True), warnings.catch_warnings():
        if device.kind == "opencl":  # which has no eigh, qr or FFT
            warnings.simplefilter("ignore", gm.FallbackWarning)
        yield


def agree(function, *hosts):
    """Returns what the device did. The results are float32, and differ by its roundings."""
    with sklearn.config_context(array_api_dispatch=False):
        wanted = function(*hosts)
    matrices = [up(host) for host in hosts]
    with counting() as grown:
        results = gm.compute(function(*matrices))
    for got, want in zip(results, wanted, strict=True):
        if type(got) is float:
            assert got == pytest.approx(want, 1e-4)
        else:
            close(got, want, 0, 2e-4 * float(abs(want).max()))
    for matrix, host in zip(matrices, hosts, strict=True):
        same(matrix, host)
    assert grown["fallbacks"] == 0 or gm.device().kind == "opencl"
    return grown


@pytest.mark.parametrize("solver", ["covariance_eigh", "full", "randomized"])
def test_pca(solver):
    def fit(x):
        model = PCA(3, svd_solver=solver, power_iteration_normalizer="QR", random_state=0)
        reduced = model.fit_transform(x)
        return reduced, model.components_, model.explained_variance_, model.transform(x)

    grown = agree(fit, X)
    assert grown["downloads"] - grown["fallbacks"] <= 16  # checks of one value each


def test_ridge():
    def fit(x, y):
        model = Ridge(10, solver="svd").fit(x, y)
        return model.coef_, model.predict(x), model.score(x, y)

    assert agree(fit, X, Y)["downloads"] <= 20


def test_targets_may_stay_in_numpy_and_results_move_back():
    model = Ridge(solver="svd").fit(up(X), Y)
    coefficients = np.from_dlpack(model.coef_, device="cpu")
    np.testing.assert_allclose(coefficients, Ridge(solver="svd").fit(X, Y).coef_, atol=1e-4)


def test_linear_discriminant_analysis():
    def fit(x, labels):
        model = LinearDiscriminantAnalysis().fit(x, labels)
        return model.coef_, model.predict(x), model.predict_proba(x), abs(model.transform(x))

    agree(fit, X, LABELS)


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "Normalizer"])
def test_scalers(name):
    grown = agree(lambda x: [getattr(preprocessing, name)().fit_transform(x)], X)
    assert grown["downloads"] <= 10
    assert grown["fallbacks"] == 0


def test_metrics():
    def measure(x, y, guess, labels, guessed):
        return (
            metrics.r2_score(y, guess),
            metrics.mean_squared_error(y, guess),
            metrics.mean_absolute_error(y, guess),
            metrics.accuracy_score(labels, guessed),
            metrics.f1_score(labels, guessed, average="macro"),
            metrics.pairwise.cosine_similarity(x),
            metrics.pairwise.euclidean_distances(x),
        )

    guess = X[:, :4].sum(1)
    assert agree(measure, X[:36], Y, guess, LABELS, np.digitize(guess, [-5, 15]))["fallbacks"] == 0


@needs_kernels
def test_setting_items_in_a_loop_never_waits():
    a, values = up(X), up(Y)
    with counting() as grown:
        for i in range(36):
            a[i, i] = values[i]
            a[i, 0] = 2.5
    assert (grown["uploads"], grown["syncs"]) == (0, 0)
    assert grown["launches"] <= 2 * 36


def test_zscore_and_softmax():
    def compute(x):
        return stats.zscore(x), special.softmax(x, axis=1), special.logsumexp(x, axis=1)

    assert agree(compute, X)["fallbacks"] == 0


def test_fft():
    agree(lambda x: [fft.fft(x), fft.irfft(fft.rfft(x, axis=0), axis=0), fft.ifftn(x)], X)


EDGES = [-np.inf, -800, -2, -1, -1e-9, 0, 1e-30, 0.2, 0.49999, 0.5, 1, 1.0001, 3, 1e30, np.inf]
ELEMENTWISE = sorted(set(gm.special.__all__) - {"log_softmax", "logsumexp", "softmax"})


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "float64") for name in ELEMENTWISE]
    + [(name, "float32") for name in ("rel_entr", "logit", "kl_div", "entr", "exprel")],
)
def test_special_functions_stay_on_the_device(name, dtype):
    function, points = getattr(special, name), np.array([*EDGES, np.nan], dtype)
    points = points[name == "gammaln" :]  # at -inf ours is C's inf, and SciPy's is -inf
    is_binary = name in ("kl_div", "rel_entr", "xlog1py", "xlogy")
    hosts = [grid.ravel() for grid in np.meshgrid(points, points)] if is_binary else [points]
    matrices = [up(host) for host in hosts]
    with counting() as grown:
        got = gm.compute(function(*matrices))
    assert grown["downloads"] == 0
    eps = np.finfo(dtype).eps
    want = function(*hosts)
    close(got, want, 20 * eps, 4 * eps * (name in ("gammaln", "kl_div")))  # whose terms cancel


def test_special_functions_promote_as_scipys_do():
    for first, second in (
        (X[0], np.float32(2)),
        (LABELS, X[:, 0] ** 2),
        (X[0], X[1] * np.complex128(1j)),
    ):
        close(gm.special.xlogy(up(first), second), special.xlogy(first, second))


def test_complex_erf_goes_to_the_host(device):
    z = X[0] * 0.1j
    with counting() as grown, warnings.catch_warnings(action="ignore", category=gm.FallbackWarning):
        close(special.erf(up(z)), special.erf(z))
    assert grown["fallbacks"] == (device.kind != "cpu")
