"""The view that a notebook shows, read back from its HTML and its picture."""

import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from helpers import DTYPES, counting, ints, needs_kernels, run_python, same, up, used

import gpumat as gm

NAN, INFINITE = (232, 56, 79), (255, 158, 229)


class View(HTMLParser):
    def __init__(self, a):
        super().__init__()
        self.text, self.rows, self.png, self.open = "", [], None, []
        self.feed(a._repr_html_())
        assert not self.open

    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "style")
        if tag == "img":
            self.png = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            return
        self.open.append(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if self.open[-1] in ("td", "th"):
            self.rows[-1][-1] += data
        else:
            self.text += data

    @property
    def image(self):
        return pytest.importorskip("PIL.Image").open(io.BytesIO(self.png))

    @property
    def limits(self):
        return [float(word) for word in re.search(r"B (\S+)  (\S+) ", self.text).groups()]

    @property
    def values(self):
        """What the colours stand for, by the legend."""
        return np.interp(np.asarray(self.image), (0, 253), self.limits)

    def where(self, color):
        return np.argwhere((np.asarray(self.image.convert("RGB")) == color).all(-1)).tolist()


def shows(view, means):
    """To within a shade, and the legend's four digits."""
    tolerance = np.ptp(means) / 253 + abs(means).max() * 1e-3
    np.testing.assert_allclose(view.values, means, 0, tolerance, strict=True)


def test_facts_and_edges(device):
    host = np.arange(40 * 1001, dtype="int32").reshape(40, 1001)
    a = up(host)
    view = View(a)
    assert (
        f"shape (40, 1001) dtype int32 device {device} size 160.2 kB pitch {a.pitch} B" in view.text
    )
    assert view.rows[0] == ["", "0", "1", "2", "⋯", "998", "999", "1000"]
    assert [row[0] for row in view.rows[1:]] == ["0", "1", "2", "⋮", "37", "38", "39"]
    for row in view.rows[1:4] + view.rows[5:]:
        assert row[1:4] + row[5:] == [str(x) for x in host[int(row[0]), [0, 1, 2, -3, -2, -1]]]
    for asked, given in ((1, 1), (0, 1), (10**6, 32)):
        with np.printoptions(edgeitems=asked):
            assert len(View(a[0]).rows[1]) == 2 * given + 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_small_matrix_is_shown_whole_with_no_kernel(dtype):
    host = ints(5, 8, dtype=dtype)
    a = up(host)
    gm.synchronize()
    a.to_numpy()
    with counting() as grown:
        view = View(a)
    assert grown["launches"] == 0
    assert [[eval(text) for text in row[1:]] for row in view.rows[1:]] == host.tolist()
    shows(view, (abs(host) if host.dtype.kind == "c" else host).astype(float))


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "complex64"])
def test_cells_are_means_of_blocks(dtype):
    host = ints(96 * 5, 96 * 7, dtype=dtype)
    items = abs(host) if host.dtype.kind == "c" else host
    shows(View(up(host)), items.reshape(96, 5, 96, 7).mean((1, 3), float))


@pytest.mark.parametrize(
    ("shape", "make", "axes"),
    [
        ((192, 384), lambda a: a.T[::-1], (0, 1)),
        ((192, 384, 3), lambda a: a, (0, 1)),
        ((2, 1, 384, 3, 192), lambda a: a[..., ::2], (2, 4)),
        ((192, 384), lambda a: a * 2 + 1, (0, 1)),
    ],
    ids=["turned", "image", "stack", "pending"],
)
def test_views_and_stacks(shape, make, axes):
    source = ints(*shape)
    host, a = make(source), make(up(source))
    view = View(a)
    plane = host.mean(tuple(set(range(host.ndim)) - set(axes)), float)
    shows(view, plane.reshape(96, len(plane) // 96, 96, -1).mean((1, 3)))
    assert float(view.rows[1][1]) == host.flat[0]
    assert (f"axis {axes[0]} ↓, axis {axes[1]} →" in view.text) == (host.ndim > 2)
    same(a, host)


@pytest.mark.parametrize("shape", [(1009, 211), (100_003, 1), (97, 101)], ids=str)
def test_no_item_is_left_out_of_the_picture(shape):
    host = ints(*shape)
    host[0, 0], host[-1, -1] = np.inf, np.nan
    view = View(up(host))
    width, height = view.image.size
    assert max(width, height) <= 96
    assert view.where(INFINITE) == [[0, 0]]
    assert view.where(NAN) == [[height - 1, width - 1]]
    assert (view.rows[1][1], view.rows[-1][-1]) == ("inf", "nan")
    assert view.text.endswith("nan  inf means of blocks")


def test_extreme_and_flat_values():
    large = np.float32([3e38, -3e38]).repeat(192 * 192).reshape(384, 192)
    assert View(up(large)).limits == [-3e38, 3e38]
    assert np.asarray(View(up([-1.7e308, 1.7e308])).image).tolist() == [[0, 253]]
    assert len(np.unique(View(gm.full((3, 3), 7)).image)) == 1
    assert len(View(gm.full((2, 2), np.nan)).where(NAN)) == 4


def test_matrices_with_no_picture():
    freed = up(ints(3, 40))
    part = freed[1:]
    freed.free()
    for a, ending in [
        (freed, "freed"),
        (part, "freed"),
        (up(ints(0, 3)), "empty"),
        (up(np.float32(2.5)), "2.5"),
        (up([1, 2])[1], "2"),
    ]:
        view = View(a)
        assert f"shape {a.shape} dtype {a.dtype}" in view.text
        assert view.text.endswith(ending)
        assert (view.rows, view.png) == ([], None)
    assert View(up([[[5]]])).rows == [["[0, :, :]", "0"], ["0", "5"]]


def test_sixteen_axes_and_huge_broadcasts():
    host = ints(192, *[2] * 15, dtype="int8")
    shows(View(up(host)), host.reshape(96, -1, 2).mean(1))
    view = View(gm.broadcast_to(up([0.0, 1, 4]), (10**14, 3)))
    shows(view, np.array([[0.0, 1, 4]]))
    assert view.rows[-1] == [str(10**14 - 1), "0", "1", "4"]


@needs_kernels
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_large_matrix_takes_one_pass_and_no_temporary(dtype, big):
    a = up(ints(2 * big + 1, 2 * big + 1, dtype=dtype))
    pitch, held = a.pitch, used()
    gm.release_memory()
    gm.set_memory_limit(held + 2**18)
    with counting() as grown:
        view = View(a)
    assert grown["launches"] <= 3  # the reduction; cuda may send a download by kernel, twice
    assert grown["downloads"] == 5
    assert (a.pitch, used()) == (pitch, held)
    assert len(view.png) < 12_000


@pytest.mark.gpumat_only("cpu")
def test_magnitudes_of_a_large_matrix_on_cpu():
    host = ints(96, 96, dtype="complex64").repeat(17, 0).repeat(17, 1)
    shows(View(up(host)), abs(host[::17, ::17]).astype(float))


@pytest.mark.gpumat_only("cpu")
def test_importing_gpumat_leaves_out_notebook_code(tmp_path):
    loaded = run_python("print(*sys.modules)", tmp_path)
    assert not {"gpumat._html", "gpumat._magics", "IPython", "scipy"} & set(loaded)
