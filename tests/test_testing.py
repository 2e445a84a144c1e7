"""gpumat.testing, with NumPy's verdicts and reports as the oracle."""

import pickle
import re
import threading

import numpy as np
import pytest
from helpers import any_one_device, counting, ints, needs_kernels, reals, run_python, same, up

import gpumat as gm
from gpumat.testing import assert_allclose, assert_on_device

nan, inf = np.nan, np.inf
X = reals(4, 33)


def changed(count):
    x = X.copy()
    x.flat[7 : 7 + 11 * count : 11] += 0.25
    return x


def floats(*values):
    return np.array(values, "float32")


COMPARISONS = {
    "equal": (X, X, {}),
    "within rtol": (X, X * 1.001, {"rtol": 2e-3}),
    "within atol": (X, changed(3), {"atol": 0.3}),
    "one differs": (X, changed(1), {}),
    "some differ": (X, changed(3), {"err_msg": "in step 3"}),
    "many differ": (X.T, changed(9).T, {"verbose": False}),
    "rtol scales desired": (floats(1, 1), floats(2, 1), {"rtol": 0.5}),
    "and not actual": (floats(2, 1), floats(1, 1), {"rtol": 0.5}),
    "desired is zero": (floats(1, 2), floats(0, 2), {}),
    "nans agree": (floats(nan, 1), floats(nan, 1), {}),
    "nans agree, the rest not": (floats(nan, 1), floats(nan, 2), {}),
    "nans are unequal": (floats(nan, 1), floats(nan, 1), {"equal_nan": False}),
    "nans differ": (floats(nan, 1), floats(1, nan), {}),
    "infinities agree": (floats(inf, -inf), floats(inf, -inf), {}),
    "an infinity is missing": (floats(inf, 1), floats(1, 1), {}),
    "an infinity's sign": (floats(inf, 1), floats(-inf, 1), {}),
    "scalar": (floats(2, 2), np.float32(2), {}),
    "scalar differs": (floats(2, 3), np.float32(2), {}),
    "two scalars": (np.float32(1), np.float32(2), {}),
    "strict scalar": (floats(2, 2), np.float32(2), {"strict": True}),
    "no broadcasting": (X, X[:1], {}),
    "strict dtype": (X, X.astype(float), {"strict": True}),
    "empty": (floats(), floats(), {}),
    "unsigned": (np.uint8([1, 9]), np.uint8([3, 9]), {}),
    "bool": (np.array([True, False]), np.array([True, True]), {}),
}


def report(check, *args, **options):
    """The message, but for how the operands themselves are printed."""
    try:
        check(*args, **options)
    except AssertionError as error:
        return re.sub(r"( ACTUAL:).*( DESIRED:).*", r"\1\2", str(error), flags=re.DOTALL)
    return None


@pytest.mark.parametrize("name", COMPARISONS)
def test_assert_allclose_judges_and_reports_as_numpy_does(name):
    actual, desired, options = COMPARISONS[name]
    want = report(np.testing.assert_allclose, actual, desired, **options)
    if want and np.lib.NumpyVersion(np.__version__) < "2.4.0":
        assert report(assert_allclose, up(actual), desired, **options)  # its wording was another
        return
    for pair in ((up(actual), up(desired)), (up(actual), desired), (actual, up(desired))):
        assert report(assert_allclose, *pair, **options) == want


def test_assert_allclose_takes_what_a_device_cannot_hold():
    masked = np.ma.array([1, 5], mask=[False, True])
    assert report(assert_allclose, up([1, 2]), masked) is None
    assert report(assert_allclose, [1, 2], [1, 3]) == report(
        np.testing.assert_allclose, [1, 2], [1, 3]
    )
    assert report(assert_allclose, up(X), up(X, device="cpu")) is None


@needs_kernels
def test_assert_allclose_leaves_the_operands_on_the_device():
    x, y = up(reals(300, 33)), up(reals(300, 33))
    with counting() as grown, assert_on_device():
        assert_allclose(x, y)
    assert grown["downloads"] == 1
    y[200, 5] = 7
    with pytest.raises(AssertionError) as downloads, assert_on_device():  # noqa: PT012
        assert "[200, 5]" in report(assert_allclose, x, y)
        x[0, 0].item()
    assert set(re.findall(r"shape (\(.*?\))", str(downloads.value))) == {"()", "(3, 3)"}


LEAVING = {
    "np.asarray(x)": r"download of shape \(4, 33\)",
    "x.tolist()": "download",
    "bool(x.sum() > 0)": r"download of shape \(\)",
    "[float(x[i, 0]) for i in range(3)]": r"\(3 times\)",
    "str(x.sum())": "download",
    "pickle.dumps(x[0, :2])": "download",
    "np.add(x, 1, out=X.copy())": "download",
    "np.polyfit(x[0], x[1], 1)": "fallback of polyfit",
    "np.divide.accumulate(x)": "fallback of divide.accumulate",
    "np.pad(x, 1, 'median')": "fallback of pad in mode 'median'",
    "np.histogram(x, 'auto')": "fallback of histogram with bins='auto'",
    "np.fft.fftn(x, axes=(0, 0))": "fallback of fftn over repeated axes",
}


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
@pytest.mark.parametrize("code", LEAVING)
def test_the_block_names_the_line_that_leaves_the_device(code):
    names = {"x": up(X), "X": X, "np": np, "pickle": pickle}
    with pytest.raises(AssertionError, match=f"user.py:1: .*{LEAVING[code]}"), assert_on_device():
        eval(compile(code, "user.py", "eval"), names)


def test_the_block_allows_work_on_the_device_and_does_it_once():
    x, host = up(ints(4, 33)), ints(4, 33)

    def work(xp, x):
        xp.clip(x, x - 1, x - 1, out=x)
        return [x[x > 0], xp.concatenate([x, x]), xp.maximum.accumulate(x), x @ x.T + host[:, :4]]

    with assert_on_device():
        got = work(gm, x)
    for pair in zip(got, work(np, host.copy()), strict=True):
        same(*pair)


@pytest.mark.gpumat_only("cuda", "cpu")
def test_the_block_allows_on_cpu_what_nvidias_libraries_do():
    x = up(X)
    with assert_on_device():
        q, r = np.linalg.qr(x)
        assert_allclose(q @ r, np.fft.ifft(np.fft.fft(x)).real, 1e-4)


def test_blocks_nest_hear_other_threads_and_let_errors_through():
    x = up(X)
    thread = threading.Thread(target=x.to_numpy)
    with pytest.raises(AssertionError, match="download"), assert_on_device():  # noqa: PT012
        with pytest.raises(KeyError), assert_on_device():
            raise KeyError
        thread.start()
        thread.join()


@any_one_device
def test_the_module_is_imported_late_and_has_numpys_other_names(tmp_path):
    code = (
        "print('gpumat.testing' in sys.modules, gm.testing.assert_equal is np.testing.assert_equal)"
    )
    assert run_python(code, tmp_path) == ["False", "True"]
    assert not hasattr(gm.testing, "assert_nothing")
