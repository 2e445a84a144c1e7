"""Sharing memory through DLPack and __cuda_array_interface__."""

import ctypes
import gc
import types
import weakref

import numpy as np
import pytest
from helpers import (
    DTYPES,
    any_one_device,
    counting,
    ints,
    needs_cuda,
    needs_kernels,
    reals,
    same,
    up,
    used,
)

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


@needs_cuda
def test_export_is_ordered_on_the_consumers_stream():
    cupy, x = pytest.importorskip("cupy"), gm.ones((4096, 4096), dtype="float64")
    for step in range(1, 5):
        with cupy.cuda.Stream(non_blocking=True):
            assert float(cupy.from_dlpack((x * step) @ x @ x).min()) == step * 4096**2


def test_a_flat_view_of_padded_rows_is_exported_without_the_padding():
    host = reals(5, 1001)
    np.testing.assert_array_equal(np.from_dlpack(up(host).reshape(-1), device="cpu"), host.ravel())


def cuda_array(library, host):
    if library == "numba.cuda":
        return pytest.importorskip(library).to_device(host)
    other = pytest.importorskip(library)
    return other.asarray(host, device="cuda") if library == "torch" else other.asarray(host)


def share_with(library, x):
    other = pytest.importorskip(library)
    if library == "numba.cuda":
        return other.as_cuda_array(x)
    return other.as_tensor(x, device="cuda") if library == "torch" else other.asarray(x)


pytestmark = pytest.mark.filterwarnings("ignore:.*Grid size 1 will likely")  # Numba sets one item
writers = pytest.mark.parametrize("library", ["cupy", "torch", "numba.cuda"])


@needs_cuda
@writers
def test_the_interface_shares_a_padded_matrix(library):
    host = ints(5, 1001)
    x = up(host) + 1
    before, view = x * 2, x[1:, 1:]
    theirs = share_with(library, view)
    after = x * 3
    theirs[0, 0] = 99
    same(before, (host + 1) * 2)
    same(after, (host + 1) * 3)
    assert x[1, 1] == 99
    x[1, 2] = 7
    assert theirs[0, 1] == 7
    x.free()
    overwritten = gm.zeros((5, 1001), "float32")
    assert (theirs[0, 0], float(overwritten[1, 1])) == (99, 0)


@needs_cuda
@writers
def test_another_librarys_array_is_shared_or_used_as_an_operand(library):
    host = ints(5, 129)
    theirs = cuda_array(library, host)
    with counting() as grown:
        shared, copied = gm.asarray(theirs), gm.DeviceMatrix(theirs)
        earlier, product = gm.add(shared, theirs), gm.matmul(copied.T, theirs)
        shared[0] = 5
    assert (grown["uploads"], grown["downloads"]) == (0, 0)
    assert theirs[0, 0] == 5
    theirs[1, 0] = 9
    del theirs
    assert shared[1, 0] == 9
    same(copied, host)
    same(earlier, 2 * host)
    same(product, host.T @ host)


@needs_cuda
def test_jax():
    jnp, host = pytest.importorskip("jax.numpy"), ints(5, 1001)
    x = up(host) * 2
    for theirs in (jnp.from_dlpack(x), jnp.from_dlpack(x.T).T):
        np.testing.assert_array_equal(theirs, 2 * host)
        for ours in (gm.from_dlpack(theirs + 1), gm.asarray(theirs + 1)):
            same(ours, 2 * host + 1)
    assert jnp.from_dlpack(x).unsafe_buffer_pointer() == x.__cuda_array_interface__["data"][0]
    assert not gm.asarray(theirs).flags.writeable


def side_stream(library):
    """The module, a way into a stream that is not ordered with ours, and a delay for it."""
    other = pytest.importorskip(library)
    if library == "torch":
        return other, other.cuda.stream(other.cuda.Stream()), lambda: other.cuda._sleep(10**8)
    source = 'extern "C" __global__ void f() { for (long t = clock64(); clock64() - t < 1e8;); }'
    delay = other.RawKernel(source, "f")
    return other, other.cuda.Stream(non_blocking=True), lambda: delay((1,), (1,), ())


@needs_cuda
@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("take", [gm.from_dlpack, gm.asarray])
def test_an_import_waits_for_a_side_stream(library, take):
    _, stream, delay = side_stream(library)
    with stream:
        theirs = cuda_array(library, np.zeros(9, "float32"))
        for step in (1, 2):  # the first compiles, and so may wait anyway
            delay()
            theirs += 1
            same(take(theirs) * 1, np.full(9, step, "float32"))


@needs_cuda
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_memory_is_not_reused_while_a_side_stream_reads_it(library):
    other, stream, delay = side_stream(library)
    with stream:
        for _ in range(2):
            theirs = other.from_dlpack(gm.ones(12345, "float32"))
            delay()
            total = theirs.sum()
            del theirs
            reused = gm.zeros(12345, "float32")
            assert (float(reused.sum()), float(total)) == (0, 12345)


@needs_cuda
def test_faulty_interfaces_are_refused():
    x = gm.ones((4, 4), "float32")
    good, host = x.__cuda_array_interface__, np.ones(16, "float32")
    for kind, change in [
        (ValueError, {"data": (host.ctypes.data, False)}),
        (ValueError, {"strides": (4,)}),
        (ValueError, {"stream": 0}),
        (ValueError, {"shape": (2**40, 2**40)}),
        (BufferError, {"strides": (16, 2)}),
        (BufferError, {"strides": (2**62, 4)}),
        (TypeError, {"typestr": ">f4"}),
        (TypeError, {"mask": x}),
    ]:
        with pytest.raises(kind):
            gm.asarray(types.SimpleNamespace(__cuda_array_interface__=good | change))
    empty = types.SimpleNamespace(__cuda_array_interface__=x[:0].__cuda_array_interface__)
    same(gm.asarray(empty), np.ones((0, 4), "float32"))


def test_only_cuda_has_the_interface(device):
    assert hasattr(gm.ones(3), "__cuda_array_interface__") == (device.kind == "cuda")


@any_one_device
def test_any_capsule_is_taken_or_refused():
    """Every field but the pointers is overwritten in turn. Nothing is read through the result."""
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(2000):
        capsule = gm.ones((3, 4)).__dlpack__(max_version=(1, 0))
        start = pointer(capsule, b"dltensor_versioned")
        shape, strides = (ctypes.c_void_p.from_address(start + at).value for at in (56, 64))
        place = random.choice([0, 24, 40, 44, 48, 52, 72, shape - start, strides - start])
        kind = ctypes.c_int32 if 0 <= place < 56 else ctypes.c_int64
        value = [-1, 0, 1, 17, 2**31 - 1, 2**62, -(2**63)][random.integers(7)]
        kind.from_address(start + int(place)).value = value
        producer = types.SimpleNamespace(
            __dlpack__=lambda capsule=capsule, **options: capsule, __dlpack_device__=lambda: (1, 0)
        )
        try:
            outcomes.add(gm.from_dlpack(producer).ndim)
        except BufferError:
            outcomes.add("refused")
    assert outcomes == {0, 1, 2, "refused"}
