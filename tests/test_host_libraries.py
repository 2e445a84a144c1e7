"""Libraries that work on the host take a matrix as it is. Any warning fails a test."""

import io

import numpy as np
import pytest
from helpers import ints, reals, same, up

import gpumat as gm


@pytest.mark.parametrize(
    "check",
    [
        np.testing.assert_allclose,
        np.testing.assert_array_equal,
        np.testing.assert_array_almost_equal,
        np.testing.assert_array_max_ulp,
    ],
    ids=lambda check: check.__name__,
)
def test_numpy_testing(check):
    host = reals(3, 33)
    for ours, right, wrong in (
        (up(host), host, host + 1),
        (up(host)[0, 0], host[0, 0], host[0, 1]),
    ):
        for wrap in (np.asarray, up):
            check(ours, wrap(right))
            check(wrap(right), ours)
            with pytest.raises(AssertionError):
                check(ours, wrap(wrong))


def test_assert_equal():
    host = reals(3, 33)
    a = up(host)
    np.testing.assert_equal({"a": a, "b": [a[0, 0]]}, {"a": host, "b": [a[0, 0]]})
    for pair in ((a, host + 1), (a[0, 0], a[0, 1])):
        with pytest.raises(AssertionError):
            np.testing.assert_equal(*pair)


@pytest.mark.parametrize("key", [..., 0, (0, 0), (0, 0, ...)], ids=str)
def test_approx(key):
    host = reals(3, 33).astype(float)
    ours = up(host)[key]
    for scale, is_near in ((1 + 1e-8, True), (1.001, False)):
        for other in ((host * scale)[key], up(host * scale)[key]):
            assert (ours == pytest.approx(other)) is is_near
            assert (pytest.approx(other) == ours) is is_near
            assert (other == pytest.approx(ours)) is is_near
            assert (ours != pytest.approx(other)) is not is_near


@pytest.mark.parametrize("xp", [np, gm], ids=["numpy", "gpumat"])
def test_files(xp):
    host = ints(3, 33).T
    a = up(host)
    for write in ("save", "savetxt"):
        ours, theirs = io.BytesIO(), io.BytesIO()
        getattr(xp, write)(ours, a)
        getattr(np, write)(theirs, host)
        assert ours.getvalue() == theirs.getvalue()
    for write in (xp.savez, xp.savez_compressed):
        file = io.BytesIO()
        write(file, a, item=a[1, 2], names=["x", "y"])
        with np.load(io.BytesIO(file.getvalue())) as stored:
            same(a, stored["arr_0"])
            same(a[1, 2], stored["item"])
            assert stored["names"].tolist() == ["x", "y"]


@pytest.mark.parametrize("dtype", ["float32", "int16", "bool"])
def test_pandas(dtype):
    pd = pytest.importorskip("pandas")

    def tables(a):
        table = pd.DataFrame(a)
        table["column"] = a[:, 0]
        table[["x", "y"]] = a[:, 1:3]
        series = pd.Series(a[:, 1], index=a[:, 2])
        return table, series.to_frame(), pd.DataFrame({"x": a[0], "y": a[1]})

    host = ints(5, 33, dtype=dtype)
    for ours, theirs in zip(tables(up(host)), tables(host), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    same(gm.asarray(pd.DataFrame(up(host))), host)


@pytest.mark.parametrize(
    "call",
    [
        "plot(x, y); axes.plot(a[:, :2]); axes.errorbar(x, y, y)",
        "imshow(a, vmin=a[0, 0], vmax=2); axes.contour(a)",
        "scatter(x, y, s=x * 9, c=y); axes.fill_between(x, y)",
        "hist(x); axes.bar(x, y, 0.01)",
        "hist2d(x, y, 4)",
        "pcolormesh(a); axes.boxplot(a[:, :2])",
        "plot_surface(a, a[::-1], a * a); axes.plot_wireframe(a, a[::-1], a * a)",
    ],
    ids=lambda call: call.partition("(")[0],
)
def test_matplotlib_draws_the_same_picture(call):
    pytest.importorskip("matplotlib")
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    def pixels(a):
        canvas = FigureCanvasAgg(Figure((1, 1)))
        axes = canvas.figure.add_axes((0, 0, 1, 1), projection="3d" if "surface" in call else None)
        axes.set_axis_off()
        exec(f"axes.{call}", {"axes": axes, "a": a, "x": a[0], "y": a[1]})
        canvas.draw()
        return np.array(canvas.buffer_rgba())

    host = reals(5, 33).astype(float)
    want = pixels(host)
    assert want.min() < 255
    np.testing.assert_array_equal(pixels(up(host)), want)
