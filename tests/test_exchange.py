"""DLPack and pickle."""

import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from helpers import DTYPES, any_one_device, ints, needs_cuda, needs_kernels, reals, same, up, used

import gpumat as gm


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_to_and_from_the_host(dtype, device):
    host = ints(5, 33, dtype=dtype)
    np.testing.assert_array_equal(
        np.from_dlpack(up(host).T[::2], device="cpu"), host.T[::2], strict=True
    )
    moved = gm.from_dlpack(host[::-1, 1:], device=device)
    assert moved.device is device
    same(moved, host[::-1, 1:])


@any_one_device
def test_an_import_shares_memory_and_keeps_its_lender_alive():
    host = ints(5, 33)
    x, lender = gm.from_dlpack(host), weakref.ref(host)
    x += 1
    host[0] = 7
    same(x, host)
    del host
    assert lender() is not None
    del x
    assert lender() is None
    assert not gm.from_dlpack(np.broadcast_to(1, 3)).flags.writeable


def test_an_export_outlives_its_matrix_and_then_gives_the_memory_back():
    start, x = used(), up(reals(300, 1001))
    capsule = x.__dlpack__(max_version=(1, 0))
    x.free()
    assert used() > start
    del capsule
    assert used() <= start


@needs_kernels
def test_refused_exports():
    x = gm.ones(3)
    for matrix, options in [
        (x, {"dl_device": (1, 0), "copy": False}),
        (x, {"dl_device": (99, 0)}),
        (gm.broadcast_to(x, (2, 3)), {}),
    ]:
        with pytest.raises(BufferError):
            matrix.__dlpack__(**options)


@needs_cuda
@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_writes_on_either_side_are_seen_by_the_other(name):
    other, host = pytest.importorskip(name), ints(5, 129)
    x = up(host)
    theirs = other.from_dlpack(x[1:, 1:].T)
    x += 1
    assert theirs.tolist() == (host + 1)[1:, 1:].T.tolist()
    back = gm.from_dlpack(theirs)
    earlier = back * 2
    theirs += 1
    same(earlier, (host + 1)[1:, 1:].T * 2)
    x[:-1, :-1] = back.T  # two buffers over the same memory
    same(x[:-1, :-1], (host + 2)[1:, 1:])
    del theirs, x
    gc.collect()
    same(back[-1], (host + 2)[1:, -1])


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickle_keeps_values_order_and_scalars(protocol):
    for x in (
        up(ints(3, 33, dtype="complex64")).T,
        gm.zeros((0, 2), bool),
        up(ints(2, 3, 4)).transpose(1, 2, 0),
        gm.ones(3).sum(),
    ):
        loaded = pickle.loads(pickle.dumps(x, protocol))
        same(loaded, x.to_numpy())
        assert (loaded.flags.is_scalar, loaded.flags.f_contiguous) == (
            x.flags.is_scalar,
            x.flags.f_contiguous,
        )
    assert pickle.loads(pickle.dumps([gm.add, gm.special.erf, gm.device()])) == [
        gm.add,
        gm.special.erf,
        gm.device(),
    ]


def test_pickle_holds_only_the_view_and_can_send_it_out_of_band():
    x, buffers = gm.ones((1000, 1001)), []
    assert len(pickle.dumps(x[:2, :3])) < 200
    stored = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(stored) < 200
    same(pickle.loads(stored, buffers=buffers), np.ones((1000, 1001)))


def test_format_1_still_loads():
    matrix, scalar = pickle.loads((Path(__file__).parent / "format_1.pickle").read_bytes())
    same(matrix, np.arange(6, dtype="float32").reshape(2, 3).T)
    assert hash(scalar) == 15


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickle_of_a_pending_view(protocol):
    host = reals(7, 129)
    same(pickle.loads(pickle.dumps((up(host) * 2).T[::-3], protocol)), (host * 2).T[::-3])


@pytest.mark.gpumat_only("cpu", "cuda")
def test_write_through_a_dlpack_export(device):
    library = "numpy" if device.kind == "cpu" else "cupy"
    other, host = pytest.importorskip(library), ints(5, 129)
    x = up(host) + 1
    before = x * 2
    shared = other.from_dlpack(x)
    after = x * 3
    assert shared.tolist() == (host + 1).tolist()
    shared[...] = 8
    same(before, (host + 1) * 2)
    same(after, (host + 1) * 3)
    same(x, np.full_like(host, 8))


def test_export_of_a_flat_view_skips_the_padding_or_is_refused():
    host = reals(5, 1001)
    try:
        shared = np.from_dlpack(up(host, device="cpu").reshape(-1))
    except BufferError:
        pytest.skip("refused, as DLPack allows")
    np.testing.assert_array_equal(shared, host.reshape(-1))


@needs_cuda
def test_export_is_ordered_on_the_consumers_stream():
    cupy, x = pytest.importorskip("cupy"), gm.ones((4096, 4096), dtype="float64")
    for step in range(1, 5):
        with cupy.cuda.Stream(non_blocking=True):
            assert float(cupy.from_dlpack((x * step) @ x @ x).min()) == step * 4096**2


def test_dumps_and_tofile(tmp_path):
    host = ints(5, 33).T
    same(pickle.loads(up(host).dumps()), host)
    up(host).tofile(tmp_path / "items")
    assert (tmp_path / "items").read_bytes() == host.tobytes()
