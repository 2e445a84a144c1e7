"""NumPy's functions, each on one line, through gpumat's namespace and through NumPy's own."""

import numpy as np
import pytest
from helpers import agree, check_order, close, counting, ints, needs_current_numpy, reals, same, up

import gpumat as gm


def arrays():
    holes = ints(5, 33, dtype="float64", seed=3)
    holes[holes > 2] = np.nan
    return {
        "x": ints(5, 33),
        "y": ints(5, 33, seed=1),
        "v": ints(33, dtype="float64"),
        "t": ints(3, 4, 5, dtype="int32"),
        "z": ints(4, 4, dtype="complex64"),
        "i": ints(40, dtype="int64") + 4,
        "m": ints(5, 33, seed=2) > 0,
        "h": holes,
        "e": ints(0, 3),
    }


CALLS = """
concatenate([x, y], 1); concatenate([x, t], None); concatenate([x, np.ones((1, 33)), [[2] * 33]])
concatenate([e, e])
concatenate([x.T, y.T]); dstack([x.T, y.T]); tri(-1, 3) + x[0, :3]; isreal(x[0, 0])
stack([x, y], -1); vstack([v, x]); hstack([v, v[0]]); dstack([x, y]); column_stack([v, x.T])
delete(x.T, 1, 0); delete(x.T, np.s_[::2], 1)
append(v, [1, 2]); concatenate([x, 1.5], None); concatenate([2, t, t[0, 0, 0]], None); union1d(t, 9)
split(x, 3, 1); array_split(v, 4); hsplit(x, [2, 9]); vsplit(x, 5); dsplit(t, [1])
array_split(x, 7); split(v, [9, -40, -1, 99]); split(v, xp.asarray([3])); hsplit(v, 3.0)
expand_dims(t, [-1, 0, 2]); moveaxis(t, [0, -1], (2, 1)); moveaxis(t, 0, 1); flip(t, [1]); flip(e)
take(x.T, [[7, -9]]); take(x.T, [999], mode='wrap'); take(x.T, 3); broadcast_arrays(t, 1, t[0, 0])
unstack(t, axis=1); delete(x, [0, -1], 1); delete(v, (0, 5)); delete(v, ()); delete(v, m[0])
tile(x, (2, 1, 3)); tile(v, 0); repeat(x, 3, 0); repeat(i, i); repeat(x, [1, 0, 2, 0, 3], 0)
roll(x, (1, -40), (0, 1)); roll(t, 7)
pad(x, 2); pad(x, ((1, 0), (2, 3)), constant_values=((1, 2), (3, 4))); pad(t, 6, 'reflect')
pad(t, 7, 'symmetric'); pad(x, 6, 'wrap'); pad(x, (1, 2), 'edge')
flip(t, (0, 2)); fliplr(x); flipud(x); rot90(x); rot90(t, 3, (2, 1)); atleast_1d(v[0])
atleast_2d(v); atleast_3d(v, x)
ascontiguousarray(x.T); asfortranarray(x); broadcast_arrays(x, v); meshgrid(v, i)
meshgrid(v, i, v, indexing='ij', sparse=True)
lib.stride_tricks.sliding_window_view(x, (2, 3)); matrix_transpose(t); permute_dims(t, (2, 0, 1))
diag(v, -2); diag(x, 1); diagflat(z); diagonal(t, 1, 2, 0); trace(t); tril(x, 2); triu(t, -1)
fill_diagonal(x, 7); fill_diagonal(z, [1, 2, 3])
take(x, i); take(x, i, 1); take(t, [[7, -9]], 1, mode='wrap'); take(v, i * 9, mode='clip')
take_along_axis(x, x.argsort(), 1); take_along_axis(x, y.argmax(0)[None], 0)
put(x, i * 3, v); put_along_axis(x, y.argmax(1)[:, None], 9, 1); putmask(x, m, [7, 8])
copyto(x, v, where=m); copyto(t, 3); copyto(x, y[0]); copyto(z, 7, where=[0, 1, 1, 0])
nonzero(t); flatnonzero(m); argwhere(t); argwhere(e); where(m); count_nonzero(x, 0)
compress([0, 1, 1], x, 0); extract(m, x)
select([m, x > 0], [y, v], 9); choose(i % 2, [i, -i]); unravel_index(i, (3, 3))
choose(m, (x, 2)); choose(m.T, (x.T, y.T), out=y.T.astype('int8')); select([m, ~m], [m, x], 1j)
ravel_multi_index((i, i % 2), (9, 2)); take(x, [1, 2], out=t[0, 0, :2].astype('float16'))
cumsum(x / 3, 1, out=h); cumsum(v / 2, out=i[:33]); var(t, 0, out=t[0]); median(t, 1, out=t[:, 0])
cumulative_sum(v[1:] / 2, out=i[:33], include_initial=True)
unravel_index(i, (2, 5), None); unravel_index(i, (2, 5), 'f'); putmask(e, e > 0, [])
ravel_multi_index((i, i % 2), (9, 2), order='c'); copyto(x, y[None], where=m); dot(2, x.T)
ravel(x.T, None); reshape(x.T, -1, None); copy(x.T, None); ones_like(x.T, order=None)
add(x, 1, out=y, where=[1, 0, 2] * 11)
cumsum(t); cumsum(x, 0); cumsum(m, 1); cumprod(z, 1); cumsum(t, 1, 'int8')
cumulative_sum(x, axis=1, include_initial=True); cumulative_prod(v[:9]); cumsum(e)
diff(x[0, 0, ...], 0); diff(x, 0, 5, append=1); sum(x[0, 0, ...], np.int64(0))
diff(x); diff(t, 2, 1, prepend=0); diff(m); gradient(x); gradient(t, 0.5, axis=1); trapezoid(x, v)
trapezoid(t, dx=2, axis=0)
sort(x); sort(h, 0); sort(t, None); sort(z); sort(m); sort(e, 0); argsort(h, stable=True)
argsort(t, 1, stable=True); lexsort((i, i % 3))
partition(x, 7)[:, 7]; take_along_axis(x, xp.argpartition(x, 7), 1)[:, 7]
searchsorted(xp.sort(v), x); searchsorted(xp.sort(v), 1, 'right')
searchsorted(v, h, sorter=v.argsort())
digitize(x, [-2, 0, 3]); digitize(x, [3, 0, -2], True); isin(x, [1, 2]); isin(t, i + 1, invert=True)
union1d(i, t); intersect1d(i, t, return_indices=True); setdiff1d(t, i)
unique(t); unique(h); unique(e); unique(t, True, True, True)
unique(t[:, :, 0] > 0, True, True, True, axis=1); unique_counts(h); unique_inverse(i); unique_all(i)
median(x, 1); median(t); median(h, 0); nanmedian(h, 1); quantile(x, 0.3)
quantile(t, [0.1, 0.5, 1], (0, 2), keepdims=True); nanquantile(h, [0.25], 1)
percentile(x, 40, 0, method='nearest'); percentile(v, [10, 55], method='midpoint')
nanpercentile(h, 90, method='higher'); percentile(t, [10, 55], 2); percentile(x, (25, 75))
nanpercentile(i, i[:3]); quantile(i, [0, 1], method='midpoint'); median(t, 0); quantile(t, 1, 2)
bincount(i); bincount(i, i / 2, 12); bincount(i * 999, i / 2); histogram(x)
histogram(v, [-3, 0, 1, 4], density=True); histogram(x, 3, (-2, 2), weights=y)
histogram_bin_edges(t); histogram(t, 7, xp.asarray([0.1, 3], 'float32'))
interp(h / 3, xp.arange(-1, 2), v[:3]); interp(x, [0, 1], [2, 5], -1, 9); convolve(v, v[:4])
convolve(v[:4], v, 'same'); convolve(i, i[:5], 'valid'); correlate(z[0, :2], z[1], 'same')
correlate(v, v[:6], 'full'); convolve(-v, [1, np.inf, 2]); correlate(i, [np.nan, 1], 'same')
cov(x); cov(v, v[::-1], ddof=0); cov(z, rowvar=False); corrcoef(x, y); average(x, 1, v + 5)
average(t, returned=True); average(x, weights=y + 5); ptp(t, 1)
nansum(h, 1); nanprod(h[:, :4], 1); nanmean(h); nanvar(h, 1, ddof=1); nanstd(h, 1); nanmax(h, 1)
nanmin(h); nanargmax(h, 1); nanargmin(h); nancumsum(h, 1); nancumprod(h[:, :4], 0)
nanmax(h, 0, initial=0, where=m); nanmin(t, (0, 2), keepdims=True); nanmax(z / z.real); nanmin(m)
fmax.reduce(h * np.nan); fmin.reduce(h.astype('float16'), 1); nanvar(h.astype('float32'), 1)
nan_to_num(h / x); nan_to_num(h, False, 7); nan_to_num(z / z.real, posinf=1, neginf=-1)
isposinf(h / x); isneginf(h / x)
isclose(x, x + 1e-6); isclose(h / x, h / x, equal_nan=True); isclose(t, 1); allclose(x, y)
isclose(x, y, [0.5] * 33); array_equal(h, h, True); array_equal(x, x.T); array_equiv(v, v[None])
dot(x, y.T); dot(v, v); dot(t, t[0].T); dot(2, v); vdot(z, z.T); inner(x, y); inner(t, t)
outer(v, i); kron(x[:2], t); tensordot(t, t, ((0, 2), (0, 2))); tensordot(v, v, 0)
vecdot(z, z[0]); matvec(t, t[:, 0]); vecmat(t[:, :, 0], t); cross(t, t[::-1], axis=0); angle(z)
vecdot(x, v, keepdims=True); matvec(x, v, h[:, 0]); vecmat(v, x.T, out=h[:, 0])
angle(m); angle(-h, True); sinc(v / 3); isreal(z); iscomplex(x)
einsum('ij,kj->ik', x, y); einsum('ij,ij->i', x, y); einsum('ii', z); einsum('ii->i', z)
einsum('...j,...j', t, t); einsum('bij,bkj->kbi', t, t)
einsum('ij,kj,kl', x, y, x); einsum('i,j', v, i); einsum('ijk->j', t)
einsum(t, [0, 1, 2], t[0], [1, 2], [2, 0]); einsum('ij,ij,j->', x, y[:1], v)
einsum('ij,kj->ki', x, y); einsum('ij,jk', x[:, :1], y[:1])
einsum('ij,j', x, v / 2, out=i[:5], casting='unsafe')
einsum('ij,j', x, y[0] / 3, out=h[:, 0]); einsum('ij,kj', x.T, y.T, order='C')
add.reduce(t, (0, 1)); maximum.reduce(x); bitwise_or.reduce(t, None); logaddexp.reduce(x, 1)
logical_and.reduce(m, keepdims=True)
maximum.accumulate(h, 1); add.accumulate(t); logical_xor.accumulate(m, 1); subtract.outer(v, t)
add.at(x, (i % 5, i), i); add.at(t, [0, 0, 2], 1); add.at(x, (slice(None), i), i / 2)
subtract.at(v, i, 2); maximum.at(v, i, i - 5); multiply.at(z, [1, 1], z[:2]); negative.at(v, [1, 2])
result_type(x, i, 1j); can_cast(x, 'f8'); shape(t); size(t, 1); ndim(x); iscomplexobj(z)
may_share_memory(x[:2], x[2:]); shape(a=t); isrealobj(x=z); ndim([[1]]); squeeze(a=t[:1], axis=0)
rollaxis(t, 2); rollaxis(t, 0, 3); rollaxis(t, -1, -2); rollaxis(t, 1, 2); ix_(i, m[0], [], [3])
trim_zeros(xp.pad(v, 2)); trim_zeros(xp.pad(x, 2), 'B'); trim_zeros(xp.pad(x, 2), 'f', -1)
trim_zeros(x * 0, 'f', 1); trim_zeros(e); real_if_close(z); real_if_close(z, 1e9); real_if_close(x)
broadcast_arrays([[1], [2]], v, 3); ascontiguousarray(v[0], 'f'); asfortranarray(a=[[1, 2]])
"""

# What NumPy added or changed in 2.5 and 2.6.
RECENT = """
sort(h, descending=True); sort(h.T, None, descending=True); argsort(h, stable=True, descending=True)
sort(m, 0, descending=True); argsort(t.astype('uint8'), 1, stable=True, descending=True)
sort(z / z.real, descending=True); argsort(z / z.real, stable=True, descending=True)
partition(h, 7, descending=True)[:, 7]; top_k(h, 30)[0]; top_k(v + xp.arange(33) / 99, 5)
take_along_axis(h, xp.argpartition(h, 7, descending=True), 1)[:, 7]; top_k(x, 0, axis=0)
top_k(t, 9, axis=None, mode='smallest')[0]; minmax(x); minmax(h, 1, keepdims=True)
minmax(x, 0, (y[0], y[1])); minmax(t, (0, 2), initial=(-9, 2)); minmax(x, 1, initial=0, where=m)
intersect1d(i.astype('uint64') + 2**62, xp.append(i[:3] + 2**62, -i), return_indices=True)
multiply.outer(x, 2); add.outer(1.5, x); einsum('ii->i', t[0, :, :4], dtype='float64')
einsum('ijk->kij', t, dtype='float64'); positive(m); require(x.T, None, 'C_CONTIGUOUS') + x[0, 0]
reciprocal(z * 0); linspace(np.inf, np.inf, 5000) + v[0]
"""

METHODS = """
x.byteswap().view('int32'); t.byteswap()
z.byteswap().view('int32'); t.byteswap(True); x.sort(0)
x.argsort(stable=True); x.cumsum(1); x.take([1]); x.nonzero(); x.repeat(2); x.dot(v)
z.trace(); z.diagonal(); x.compress([1], 1); x.put([3], 9)
x.view('int32'); x.view('uint8'); z.view('float32'); x[:, :32].copy().view('complex64'); x.flat[7]
x.T.flat[3:40:5]; x.T.flat.__setitem__([1, 9], 5); x.tobytes('F'); x.T.flat[-1]; x.flat[::-1]
x.T.flat[m.ravel()]; x.flat[...]; x.flat[9:2]; x.T.flat[[[1, -2]]]; x.flat.__setitem__(-3, 5)
x.T.copy(None); x.T.astype(int, None); x.T.flatten(None)
x.flat[()]; x.flags["ALIGNED"]; x.clip(1); (i % 3).choose(i, -i, 7); z.conj(); x.conjugate()
x.T.flat.__setitem__(np.s_[::6], [7, 8]); x.flat.__setitem__(m.ravel(), v); e.flat[:]
"""


def split(text):
    return [call.strip() for line in text.strip().splitlines() for call in line.split(";")]


def compare(got, want):
    if isinstance(want, (tuple, list)):
        for pair in zip(got, want, strict=True):
            compare(*pair)
    elif isinstance(want, (np.ndarray, np.generic)):
        tolerance = 16 * np.finfo(want.dtype).eps if want.dtype.kind in "fc" else 0
        close(got, want, tolerance, tolerance)
        check_order(got, want)
    else:
        assert got == want


@pytest.mark.parametrize(
    "call",
    [f"xp.{call}" for call in split(CALLS)]
    + split(METHODS)
    + [pytest.param(f"xp.{call}", marks=needs_current_numpy) for call in split(RECENT)],
)
def test_matches_numpy_with_no_fallback(call):
    theirs = arrays()
    with np.errstate(all="ignore"):
        want = eval(call, {"xp": np, "np": np, **theirs})
    for xp in (gm,) if "array(" in call else (gm, np):  # NumPy never hands those over
        ours = {name: up(host) for name, host in arrays().items()}
        with counting() as grown:
            got = eval(call, {"xp": xp, "np": np, **ours})
        compare(got, want)
        assert grown["fallbacks"] == 0
        for name, host in theirs.items():
            compare(ours[name], host)


ORDERED = """
sort(t, 0); sort(t); argsort(t, 1, stable=True); cumsum(t, 0); cumprod(t, 2); pad(t, 1)
concatenate([t, t], 1); concatenate([t, t[:, :1]], 1); stack([t, t]); diff(t, append=t)
zeros_like(t, shape=(2, 3, 6)); ones_like(t, order='A', shape=(2, 3)); select([t > 0], [t])
zeros(t.shape, order='f'); ones(t.shape, order='c'); full(t.shape, 2, order=None)
einsum('ijk,ijk->ik', t, t); einsum('ijk,ljk->jil', t, t); einsum('ijk,k', t, t[0, 0], order='A')
"""


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)], ids=str)
def test_results_keep_numpys_order_of_axes(axes):
    host = ints(3, 4, 5, dtype="int32").transpose(axes)
    for call in split(ORDERED):
        got, want = (eval(f"xp.{call}", {"xp": xp, "t": xp.array(host)}) for xp in (gm, np))
        same(got, want)
        assert list(np.argsort(got.strides)) == list(np.argsort(want.strides)), call


def test_a_write_through_a_flattened_sort_is_kept():
    def program(xp, x):
        results = [xp.sort(x, 0), xp.argsort(x, 0, stable=True)]
        for result in results:
            result.ravel()[::2] = 0
        return results

    agree(program, ints(5, 33))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("concatenate([x, t])", ValueError),
        ("concatenate([])", ValueError),
        ("concatenate([x, y], dtype=int)", TypeError),
        ("stack([x, v])", ValueError),
        ("split(v, 2)", ValueError),
        ("vsplit(v, 3)", ValueError),
        ("array_split(v, 0)", ValueError),
        ("split(v, [1.5])", TypeError),
        ("flip(x, (1, -1))", ValueError),
        ("fliplr(v)", ValueError),
        ("rollaxis(t, 0, 4)", np.exceptions.AxisError),
        ("trim_zeros(v, 'x')", ValueError),
        ("ix_(t)", ValueError),
        ("require(x, None, ['C', 'F'])", ValueError),
        ("moveaxis(t, (0, 1), 2)", ValueError),
        ("expand_dims(v, 2)", np.exceptions.AxisError),
        ("broadcast_arrays(x, t)", ValueError),
        ("sum(x, [0])", TypeError),
        ("nanmax(e)", ValueError),
        ("power(t, t)", ValueError),
        ("asarray(x.T, order='C', copy=False)", ValueError),
        ("take(x.T, [165])", IndexError),
        ("take(v, [33])", IndexError),
        ("take(v, v)", TypeError),
        ("repeat(v[:2], [1, -1])", ValueError),
        ("bincount(i - 9)", ValueError),
        ("bincount(v)", TypeError),
        ("pad(v, -1)", ValueError),
        ("partition(v, 33)", ValueError),
        ("quantile(v, 2)", ValueError),
        ("nanargmax(h * np.nan)", ValueError),
        ("digitize(v, [0, 2, 1])", ValueError),
        ("digitize(v, [np.nan, 0, 1])", ValueError),
        ("digitize(v, 3)", ValueError),
        ("digitize(z, [1, 2])", TypeError),
        ("delete(v, True)", ValueError),
        ("delete(v, [True, False])", ValueError),
        ("choose(v * 0, [1, 2])", TypeError),
        ("partition(v, 1.5)", TypeError),
        ("searchsorted(v, 1, sorter=[0, 1])", ValueError),
        ("isposinf(z)", TypeError),
        ("unravel_index(i, (3, 3), 'V')", ValueError),
        ("ravel_multi_index(([0], [0]), (2**62, 2))", ValueError),
        ("unravel_index(i, (2**32, 2**31))", ValueError),
        ("linalg.matrix_power(z, 1.5)", TypeError),
        ("round(v, 1, i[:33])", TypeError),
        ("einsum('i,i', v, v, dtype='float32')", TypeError),
        ("einsum('i', v, unknown=1)", TypeError),
        ("einsum(v, [-1])", ValueError),
        ("digitize(v, [1j, 2])", TypeError),
        ("copyto(t, 1.5)", TypeError),
        ("einsum('ij,jk', x, y)", ValueError),
        ("einsum('i$', x)", ValueError),
        ("einsum('ij->k', x)", ValueError),
        ("einsum('ijk', x)", ValueError),
        ("histogram(h)", ValueError),
        ("average(v, weights=v * 0)", ZeroDivisionError),
        ("unravel_index(i, (2, 2))", ValueError),
        ("cumsum(x, 2)", np.exceptions.AxisError),
        ("add.at(v, i + 30, 1)", IndexError),
    ],
)
def test_refusals_are_numpys(call, error):
    for xp, convert in ((np, np.asarray), (gm, up)):
        with pytest.raises(error):
            eval(
                f"xp.{call}",
                {"xp": xp, "np": np, **{name: convert(host) for name, host in arrays().items()}},
            )


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(30_011,), (3, 6001), (700, 13), (5, 300)], ids=str)
def test_long_sorts_are_stable(dtype, shape):
    host = (ints(*shape, dtype="int64") * ints(*shape, dtype="int64", seed=1)).astype(dtype)
    if host.dtype.kind in "fc":
        host.flat[::97] = np.nan
    agree(lambda xp, x: [xp.sort(x, stable=True), xp.argsort(x, stable=True)], host)
    if host.dtype.kind == "i":
        same(gm.argsort(host, descending=True), np.argsort(-host, stable=True))


@pytest.mark.parametrize(
    "shape", [(300_007,), (3, 70_001), (70_001, 3), (900, 70), (5, 3000, 40)], ids=str
)
def test_long_scans(shape):
    agree(lambda xp, x: [x.cumsum(axis) for axis in range(len(shape))], ints(*shape))


def test_many_updates_at_few_and_many_places():
    def update(xp, few, many, keys, values):
        np.add.at(few, keys % 7, values)
        np.add.at(many, keys**2, values)
        np.minimum.at(many[:, 0], keys // 500, values[:, 1])
        return xp.bincount(keys), xp.histogram(values, 50)[0]

    agree(
        update,
        ints(7, 3),
        ints(999**2, 3),
        np.random.default_rng(0).integers(0, 999, 60_000),
        ints(60_000, 3),
    )


def test_updates_leave_other_large_integers_alone():
    agree(lambda xp, x: xp.add.at(x, [0, 0], 1), np.array([5, 2**60 + 1], "uint64"))


@pytest.fixture
def fallbacks(device, monkeypatch, recwarn):
    monkeypatch.setattr("gpumat._dispatch._warned", set())
    with counting() as grown:
        yield recwarn
    assert (grown["fallbacks"] > 0) == (device.kind != "cpu")


def test_the_long_tail_runs_on_the_host_and_warns_once(fallbacks, device):
    x, y = reals(9), reals(9, seed=1)
    for xp in (np, gm):
        close(xp.polyfit(up(x), up(y), 2), np.polyfit(x, y, 2))
    assert ["polyfit" in str(warning.message) for warning in fallbacks] == [True] * (
        device.kind != "cpu"
    )


@pytest.mark.usefixtures("fallbacks")
def test_a_fallback_writes_back_what_it_changes(tmp_path):
    agree(lambda xp, x: xp.place(x.T, x.T > 0, [7, 8]), ints(4, 33))
    out = gm.empty(9, "float32")
    assert np.divide.accumulate(up(reals(9)), out=out) is out
    same(out, np.divide.accumulate(reals(9)))
    gm.savetxt(tmp_path / "a; b.txt", up(ints(3, 4)))
    same(gm.loadtxt(tmp_path / "a; b.txt", dtype="float32"), ints(3, 4))


@pytest.mark.usefixtures("fallbacks")
def test_a_write_to_a_fallbacks_view_arrives_or_is_refused(device):
    x = up(ints(4, 33))
    view = gm.apply_over_axes(lambda a, axis: a[:1], x, 0)
    same(view, ints(4, 33)[:1])
    if device.kind == "cpu":
        view[...] = 9
        same(x[0], np.full(33, 9, "float32"))
    else:
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 9


@pytest.mark.usefixtures("fallbacks")
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize(
    "call",
    [
        "add.reduceat(v, [0, 4, 2, 30])",
        "add.at(i, i, 0.75)",
        "multiply.at(v, i, 1j)",
        "piecewise(v[0], v[0] > 1, [4, 7])",
        "var(t, 0, 'int8')",
        "std(z, dtype='complex128')",
    ],
)
def test_rare_arguments_are_left_to_numpy(call):
    names = arrays()
    agree(
        lambda xp, *given: eval(
            f"xp.{call}", {"xp": xp, "np": np, **dict(zip(names, given, strict=True))}
        ),
        *names.values(),
    )


@pytest.mark.filterwarnings("ignore:numpy.dot received:DeprecationWarning")
def test_dot_of_two_stacks():
    agree(lambda xp, t: xp.dot(t, t.mT), ints(3, 4, 5))


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_append_gives_a_python_number_its_own_type():
    agree(lambda xp, x: [xp.append(x, 300), xp.append(x, 0.1)], ints(9, dtype="uint8"))


@needs_current_numpy
@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("add.at(x, [1, 1], -1)", OverflowError),
        ("add.outer(x, 300)", OverflowError),
        ("concatenate([x, 300], None)", OverflowError),
        ("digitize(x, [-1, 2, float('nan')])", ValueError),
        ("top_k(x, 10)", ValueError),
        ("top_k(x, 1, mode='most')", ValueError),
    ],
)
def test_recent_refusals_are_numpys(call, error):
    for xp in (np, gm):
        with pytest.raises(error):
            eval(f"xp.{call}", {"xp": xp, "x": xp.ones(9, "uint8")})


@needs_current_numpy
def test_membership_among_signed_and_unsigned_integers_is_exact():
    signed = np.arange(-3000, 3000) * 3 + np.repeat([0, 2**62], 3000)
    unsigned = signed[::-1].astype("uint64") // 2 * 2
    agree(lambda xp, a, b: [xp.isin(a, b), xp.isin(b, a), xp.intersect1d(a, b)], signed, unsigned)


def test_nan_to_num_writes_to_a_numpy_array_in_place():
    ours, theirs = arrays()["h"], arrays()["h"]
    gm.nan_to_num(ours.T, copy=False, nan=7)
    np.testing.assert_array_equal(ours, np.nan_to_num(theirs, nan=7))


def test_an_empty_list_has_no_type_to_refuse():
    same(gm.bincount([], minlength=2), np.bincount([], minlength=2))


def test_a_list_that_holds_itself_is_refused():
    ring = [1]
    ring.append(ring)
    with pytest.raises(ValueError, match="inhomogeneous"):
        gm.broadcast_arrays(ring)


def test_numpys_settings_can_be_changed_through_gpumat():
    with np.printoptions(), np.errstate():
        gm.set_printoptions(precision=2)
        gm.seterr(divide="raise")
        assert str(gm.full(1, gm.pi)) == gm.array2string(np.full(1, np.pi)) == "[3.14]"
        assert gm.get_printoptions()["precision"] == 2
        assert gm.geterr()["divide"] == np.geterr()["divide"] == "raise"


def test_ndarray_takes_a_shape():
    made = gm.ndarray((3, 5), "int8", order="F")
    assert (made.shape, made.dtype, made.flags.f_contiguous) == ((3, 5), np.int8, True)
    assert issubclass(type(made), gm.ndarray[int])
    same(gm.ndarray.sum(gm.ones(3)), np.float64(3))
    assert not isinstance(np.ones(1), gm.ndarray)


def test_numpys_other_names_resolve():
    with gm.errstate(all="ignore"), gm.printoptions(precision=2):
        assert str(gm.full(1, gm.pi)) == "[3.14]"
    assert isinstance(gm.ones(1), gm.ndarray)
    assert gm.issubdtype(gm.dtype("f"), gm.floating)
    with pytest.raises(AttributeError, match="gpumat"):
        gm.no_such_name  # noqa: B018


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "float16", "int32", "float32", "int64", "float64"]
)
def test_sorts_of_millions(dtype, device):
    size = np.dtype(dtype).itemsize
    if size == 8 and not device.is_gpu:
        size = 0  # the radix sort starts at millions of these, which take a CPU too long
    n = 4001 * 2 ** (size + 2)
    host = np.frombuffer(np.random.default_rng(0).bytes(2 * n * 8), dtype)[: 2 * n].copy()
    host = host.view("uint8") > 99 if dtype == "bool" else host
    host[::5], host[1::50] = 0, -0.0
    agree(
        lambda xp, x: [xp.sort(x[::-1], stable=True), xp.argsort(x.reshape(2, n), stable=True)],
        host,
    )


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "int64", "float64", "complex64"])
def test_searches_of_long_and_uneven_vectors(dtype):
    random = np.random.default_rng(0)
    anything = np.frombuffer(random.bytes(8 * 9001), "uint8" if dtype == "bool" else dtype)[:9001]
    even = random.integers(99, size=9001) + random.random(9001)
    for values in (anything.astype(dtype), even.astype(dtype)):
        agree(
            lambda xp, a, v: [xp.searchsorted(a, v), xp.searchsorted(a, v, "right")],
            np.sort(values[::2], stable=True),
            values,
        )


def test_membership_of_many_integers():
    many = np.random.default_rng(0).integers(-900, 900, 2**20 + 3)
    many[:2] = -(2**63), 2**63 - 1
    agree(lambda xp, x, tests: [xp.isin(x, tests), xp.isin(x, tests * 2**40)], many, many[2:300])
    for dtype in ("int8", "uint16"):
        agree(lambda xp, x, tests: xp.isin(x, tests), many.astype(dtype), many[2:99].astype(dtype))


def test_nanmean_at_special_values():
    host = np.array([[np.nan, np.inf, 1], [np.inf, -np.inf, 0], [3, np.nan, 4]], "float32")
    agree(
        lambda xp, x: [xp.nanmean(x[::2], 1), xp.nanmean(x[2]), xp.nanmean(x, 0, keepdims=True)],
        host,
    )


@pytest.mark.filterwarnings("ignore:Degrees of freedom")
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_nanvar_with_too_few_numbers(dtype):
    host = np.array([[1, np.nan, 3], [np.nan] * 3, [1, 3, 5]], dtype)
    agree(lambda xp, x: [xp.nanvar(x, 1, ddof=2), xp.nanvar(x, 1, correction=2)], host)


def test_long_sorts_of_integers_in_a_narrow_range():
    small = np.random.default_rng(0).integers(0, 250, 2**20 + 3)
    for host in (
        small + -(2**63),
        small.astype("uint64") + 2**63,
        (300 * small - 9).astype("int32"),
    ):
        agree(lambda xp, x: [xp.sort(x), xp.argsort(x, stable=True)], host)


@pytest.mark.parametrize(
    "kind", ["normal", "ascending", "ties", "periodic", "one NaN", "half NaN", "misleading"]
)
def test_quantiles_of_a_long_line(kind, device, monkeypatch):
    n = 4_000_001 if device.is_gpu else 50_001
    if not device.is_gpu:
        monkeypatch.setattr("gpumat._quantiles._SIFTED_BYTES", 0)
    host = np.random.default_rng(0).normal(size=n)
    if kind == "misleading":  # each item that is sampled is far too high
        host[np.arange(2**14) * (int(n * 0.6180339887) | 1) % n] += 99
    host = {
        "ascending": np.sort(host),
        "ties": host.round(),
        "periodic": np.arange(n) % 64 + host / 9,
        "one NaN": np.where(np.arange(n) == 7, np.nan, host),
        "half NaN": np.where(host > -0.2, np.nan, host),
    }.get(kind, host)
    agree(
        lambda xp, x: [
            xp.median(x[1:]),
            xp.percentile(x, [31, 40.5]),
            xp.quantile(x, 0.9, method="higher"),
            xp.quantile(x, 0.001),
        ],
        host,
        compare=compare,
    )


def test_a_whole_number_quantile_is_the_item_itself():
    hosts = np.array([1, np.inf, -np.inf]), np.array([5, 2**62 + 1])
    agree(lambda xp, x, i: [xp.quantile(x, 1), xp.quantile(i, [0, 1])], *hosts)


def test_interp_at_knots_ends_and_special_values():
    knots, values = np.array([0, 1, 2, 2, 4, 5.0]), np.array([1, np.inf, np.inf, 3, -1, 7])
    x = np.array([[-1, 0, 0.5, 1.5, 2], [3, 4.5, 5, 6, np.nan]], "float32")
    agree(lambda xp, x, k, v: xp.interp(x, k, v, right=9), x, knots, values)
    agree(lambda xp, x, k, v: xp.interp(x, k[3:], v[3:] * (1 + 2j), 5j), x[:, :4], knots, values)
    agree(lambda xp, x, k, v: xp.interp(x, k[:1], v[:1]), x, knots, values)
    agree(lambda xp, k, v: xp.interp(3, k, v), knots, values)
