"""The allocator."""

import numpy as np
import pytest
from helpers import ints, needs_cuda, needs_kernels, reals, resident, same, up, used

import gpumat as gm


def test_making_and_dropping_matrices_leaves_memory_flat():
    host, marks = ints(8, 33), []
    for step in range(1, 100_001):
        x = up(host) if step % 10 == 0 else gm.empty((1 + step % 50, 33))
        x[1:].T.shape, x + 1
        if step in (20_000, 100_000):
            del x
            marks.append(np.array([used(), gm.memory_info().cached, resident()]))
    assert (marks[1] - marks[0] <= [0, 0, 40 << 20]).all()  # the staging ring grows to 32 MiB


def test_the_limit_is_kept_and_its_error_has_the_sizes():
    gm.release_memory()
    gm.set_memory_limit(used() + (10 << 20))
    kept = gm.ones(1 << 20)
    with pytest.raises(MemoryError, match=r"cannot allocate 8.00 MiB .* in use and the limit is"):
        gm.ones(1 << 20)
    assert gm.memory_info().free <= 2 << 20
    same(kept[-2:], [1.0, 1.0])
    with pytest.raises(ValueError, match="negative"):
        gm.set_memory_limit(-1)


def test_the_cache_makes_way():
    limit = used() + (10 << 20)
    gm.set_memory_limit(limit)
    for size in range(1, 10):
        gm.zeros(size << 20, "uint8")
        info = gm.memory_info()
        assert info.used + info.cached <= limit


@needs_kernels
def test_blocks_are_reused_and_released():
    gm.release_memory()
    for _ in range(5):
        gm.empty(3 << 20, "uint8")
    assert gm.memory_info().cached == 3 << 20
    gm.release_memory()
    assert gm.memory_info().cached == 0


@needs_cuda
def test_a_cache_of_ever_larger_blocks_stays_bounded():
    gm.release_memory()
    start = used()
    for size in range(20, 400, 4):
        gm.empty(size << 20, "uint8")
    assert gm.memory_info().cached < 5 * (start + (400 << 20)) + (1 << 30)


@pytest.mark.gpumat_only("opencl")
def test_an_allocation_past_the_devices_largest():
    with pytest.raises(MemoryError, match="largest allocation"):
        gm.empty(gm.memory_info().total + 1, "uint8")


@needs_kernels
def test_a_result_that_does_not_fit_stays_pending():
    x = up(ints(1 << 20))
    gm.set_memory_limit(used() + (1 << 20))
    y = x + 1
    with pytest.raises(MemoryError):
        gm.compute(y)
    gm.set_memory_limit(None)
    same(y, ints(1 << 20) + 1)


@pytest.mark.parametrize(
    "statement",
    [
        "y = x * 2; del x; z = gm.ones_like(y); y = y.sum() + z.sum()",
        "y = x[:9].copy(); del x; z = [gm.ones(1 << 20, 'f') for _ in 'ab']; y = y.sum()",
        "for _ in range(20): x = x * 1\ny = x.sum()",
    ],
)
def test_deferral_needs_no_more_memory_than_eager_work(statement):
    gm.set_memory_limit(used() + (9 << 20))
    names = {"gm": gm, "x": gm.ones(1 << 20, "float32")}
    exec(statement, names)
    assert float(names["y"]) in (9, 1 << 20, 3 << 20)


@needs_kernels
def test_a_strided_download_needs_little_room():
    host = ints(2000, 2000)
    x = up(host)
    gm.set_memory_limit(used() + (3 << 20))
    same(x[::-1, ::-1], host[::-1, ::-1])


def test_memory_is_returned():
    start, x = used(), up(reals(1024, 1001))
    assert used() >= start + x.nbytes
    y = x[1:] * 2
    del x, y
    assert used() < start + (1 << 20)
    gm.release_memory()
    assert gm.memory_info().cached < 1024 * 1001 * 4


@pytest.mark.parametrize(
    ("shape", "error"), [((2**25, 2**25), MemoryError), ((2**32, 2**32), (ValueError, MemoryError))]
)
def test_impossible_allocation_raises_and_leaves_no_trace(shape, error):
    x = up(ints(5, 33))
    start = used()
    with pytest.raises(error):
        gm.empty(shape, dtype="float32")
    assert used() < start + (1 << 20)
    same(x + 1, ints(5, 33) + 1)
