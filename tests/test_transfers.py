"""Uploads and downloads."""

import numpy as np
import pandas as pd
import pytest
from helpers import DTYPES, counting, ints, needs_kernels, reals, run_python, same, up

import gpumat as gm


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(), (0,), (5,), (3, 0, 2), (4, 33), (2, 3, 131), (2,) * 16], ids=str
)
def test_round_trip(dtype, shape):
    host = ints(*shape, dtype=dtype)
    x = up(host)
    assert (x.shape, x.ndim, x.size, x.nbytes, x.dtype) == (
        shape,
        host.ndim,
        host.size,
        host.nbytes,
        host.dtype,
    )
    same(x, host)
    same(up(host.astype(host.dtype.newbyteorder())), host)


@pytest.mark.parametrize("shape", [(9, 1001), (64, 64), (3001, 1024)], ids=str)
def test_views_that_end_at_the_last_row(shape):
    host = np.arange(np.prod(shape), dtype="int32").reshape(shape)
    x = up(host)
    for key in np.s_[::2], np.s_[:, 5:], np.s_[-2:, 1:], np.s_[1::2, 7:]:
        x[key] = host[key] = -host[key]
        same(x[key], host[key])
        same(x, host)


@pytest.mark.parametrize(
    "shape", [(18_000_001,), (3001, 3001), (2, 4_500_001), (3_000_001, 3), (50, 301, 301)], ids=str
)
def test_transfers_longer_than_the_staging_ring(shape):
    host = np.arange(np.prod(shape), dtype="int32").reshape(shape)
    x = up(host)
    same(x, host)
    np.testing.assert_array_equal(x.to_numpy(out=np.empty_like(host)), host)
    same(x[..., ::-1], host[..., ::-1])
    x[..., ::2] = host[..., ::-2]
    host[..., ::2] = host[..., ::-2].copy()
    np.testing.assert_array_equal(x.to_numpy(out=np.empty_like(host, order="F")), host)


def test_many_small_uploads_wrap_around_the_ring():
    matrices = [up(np.full((100, 333), i, "int32")) for i in range(400)]
    assert [int(x.to_numpy().max()) + int(x.to_numpy().min()) for x in matrices] == list(
        range(0, 800, 2)
    )


def test_what_users_have(tmp_path):
    host = reals(40, 33)
    np.save(tmp_path / "a file.npy", host)
    frame = pd.DataFrame(host)
    for source in (
        np.load(tmp_path / "a file.npy", mmap_mode="r"),
        frame,
        memoryview(host),
        list(host),
    ):
        same(up(source), host)
        same(up(host) + source, 2 * host)
    same(up(host.tolist()), host.astype("float64"))
    same(up(frame[3]), host[:, 3])
    same(up(range(5)), np.arange(5))
    same(up([2**70, 1], "float64"), [2.0**70, 1])
    same(up(np.longdouble([1, 2]), "float32"), np.float32([1, 2]))
    same(up(np.longlong([1, 2])), [1, 2])


def test_any_nonzero_byte_is_true():
    host = np.uint8([0, 1, 255, 2]).view(bool)
    x = up(host)
    same(x.sum(), 3)
    same(x ^ up(host[::-1]), [True, False, False, True])


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        (np.ma.masked_equal([1, 2], 2), TypeError, "masked"),
        (np.array([1, None]), TypeError, "objects"),
        (["a", "b"], TypeError, "strings"),
        (np.array(["2020-01-01"], "datetime64[D]"), TypeError, "dates"),
        (np.zeros(2, "i4,f4"), TypeError, "structured"),
        (np.longdouble([1]), TypeError, "extended precision"),
        (pd.DataFrame({"name": ["x"], "value": [1.0]}), TypeError, "objects"),
        ([[1, 2], [3]], ValueError, "inhomogeneous"),
        (np.zeros((1,) * 17), ValueError, "at most 16"),
    ],
)
def test_refusals_name_the_cause(source, error, cause):
    with pytest.raises(error, match=cause):
        up(source)
    with pytest.raises(error, match=cause):
        gm.add(gm.zeros(2), source)


@pytest.mark.parametrize("rows", [3, 2001])
def test_upload_with_a_cast(rows):
    host = reals(rows, 131).astype("float64") / 3
    same(up(host, "float32"), host.astype("float32"))
    same(up(host.T, "float16"), host.T.astype("float16"))


@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_the_order_of_axes_is_kept(axes):
    host = ints(3, 4, 5).transpose(axes)
    for x in (
        up(host),
        up(host) + 1,
        up(host).astype("int32"),
        gm.zeros_like(host),
        gm.copy(up(host)),
    ):
        assert x.strides == x.to_numpy().strides == host.strides


def test_to_numpy_out():
    host = reals(5, 33)
    for out in (np.empty((5, 33), "float64"), np.empty((5, 33), ">f4")):
        assert up(host).to_numpy(out=out) is out
        np.testing.assert_array_equal(out, host)
    for out, error in [
        (np.empty((33, 5), "f"), ValueError),
        (np.empty((5, 33), int), TypeError),
        (np.broadcast_to(host, (5, 33)), ValueError),
        ([], TypeError),
    ]:
        with pytest.raises(error):
            up(host).to_numpy(out=out)


def test_numpy_always_gets_a_copy():
    x = up(ints(4))
    np.asarray(x)[...] = 9
    same(x, ints(4))
    assert np.asarray(x, "int8").dtype == "int8"
    with pytest.raises(ValueError, match="copy"):
        np.asarray(x, copy=False)


@needs_kernels
def test_transfers_are_counted_and_padding_needs_no_kernel():
    with counting() as grown:
        up(reals(300, 1001)).to_numpy()
    assert grown == {
        "uploads": 1,
        "downloads": 1,
        "syncs": 1,
        "launches": 0,
        "compiles": 0,
        "fallbacks": 0,
    }


def test_a_forked_child_has_its_own_copy_of_a_result(tmp_path):
    assert run_python(
        """
        import warnings; warnings.simplefilter("ignore")
        result = gm.DeviceMatrix(np.ones((1000, 1000))).to_numpy()
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            os.read(reader, 1)
            total, result[...] = result.sum(), 5
            os._exit(int(total != 1e6))
        del result
        later = gm.DeviceMatrix(np.full((1000, 1000), 2.0)).to_numpy()
        os.write(writer, b"x")
        print(os.waitpid(pid, 0)[1], later.min(), later.max())""",
        tmp_path,
    ) == ["0", "2.0", "2.0"]


@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        lambda h: h[::-2, 1::3],
        lambda h: h.astype(h.dtype.newbyteorder()),
        lambda h: np.broadcast_to(h[3], h.shape),
        lambda h: np.frombuffer(b"x" + h.tobytes(), h.dtype, offset=1).reshape(h.shape),
    ],
    ids=["fortran", "strided", "byte-swapped", "broadcast", "unaligned-read-only"],
)
def test_upload_of_any_host_layout(layout):
    source = layout(reals(37, 129))
    same(up(source) + 1, source + 1)
    target = gm.zeros(source.shape[::-1], dtype="float32")
    target.T[...] = source
    same(target, source.T.astype("float32"))


def test_download_into_a_strided_array():
    host, frame = reals(9, 129), np.zeros((18, 131), "float32")
    up(host).to_numpy(out=frame[::2, 1:-1])
    np.testing.assert_array_equal(frame[::2, 1:-1], host)
    assert np.count_nonzero(frame) == host.size


@pytest.mark.parametrize("rows", [2, 4001])
def test_host_source_may_change_as_soon_as_the_call_returns(rows):
    want = reals(rows, 1001)
    source = want.copy()
    copied = up(source)
    doubled = copied + source
    source[::-1] = -1
    same(copied, want)
    same(doubled, want + want)


def test_downloads_do_not_share_a_recycled_buffer():
    rows = [up(np.full((300, 1001), i, "int32")).to_numpy()[-1] for i in range(12)]
    assert [set(row.tolist()) for row in rows] == [{i} for i in range(12)]
