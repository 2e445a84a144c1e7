"""gpumat.cuda.Module: complete CUDA C."""

import numpy as np
import pytest
from helpers import any_one_device, counting, ints, needs_cuda, run_python, same, up

import gpumat as gm

SOURCE = r"""
#include <stdio.h>
#include <stdint.h>
typedef float real;

__global__
void saxpy(int n, float a, float *x, float *y)
{
    int i = blockIdx.x*blockDim.x + threadIdx.x;
    if (i < n) y[i] = a*x[i] + y[i];
}

// __global__ void commented_out(int n);
extern "C" __global__ void __launch_bounds__(256)
row_sums(const real *__restrict__ a, size_t pitch, int width, real *sums)
{
    extern __shared__ real parts[];
    const real *row = (const real *)((const char *)a + blockIdx.x * pitch);
    parts[threadIdx.x] = 0;
    for (int j = threadIdx.x; j < width; j += blockDim.x) parts[threadIdx.x] += row[j];
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int j = 1; j < blockDim.x; j++) parts[0] += parts[j];
        sums[blockIdx.x] = parts[0];
    }
}

struct Line { float slope; int32_t offset; };
__global__ void number(void *out, int64_t pitch, Line line)
{
    ((float *)out)[blockIdx.y * pitch + blockIdx.x] = line.slope * blockIdx.y + line.offset;
}

template <class T> __global__ void fill(T *out, T value) { out[threadIdx.x] = value; }
"""

NESTED = """
__global__ void child(int *row) { row[threadIdx.x] += threadIdx.x; }
__global__ void parent(int *rows, int width) { child<<<1, width>>>(rows + threadIdx.x * width); }
"""


@needs_cuda
def test_the_textbook_saxpy():
    n, saxpy = 2**20, gm.cuda.Module(SOURCE).saxpy
    x, y = gm.ones(n, "float32") * 1, gm.full(n, 2, "float32")
    before = y + 0
    saxpy(n, 2, x, y, grid=(n + 255) // 256, block=256)
    same(y, np.full(n, 4, "float32"))
    same(before, np.full(n, 2, "float32"))


@needs_cuda
def test_a_padded_matrix_is_never_a_bare_pointer():
    saxpy, host = gm.cuda.Module(SOURCE).saxpy, ints(5, 1001)
    x, y = up(host), up(host)
    for view in (x, gm.cuda.dense(up(host)).T, x[0, ::2], x[0, ::-1]):
        with pytest.raises(ValueError, match="misread"):
            saxpy(view.size, 2, view, view, grid=20, block=256)
    saxpy(x.size, 2, gm.cuda.dense(x), gm.cuda.dense(y), grid=20, block=256)
    same(y, 3 * host)
    written = np.asfortranarray(host)
    saxpy(x.size, 2, host, written, grid=20, block=256)
    np.testing.assert_array_equal(written, 3 * host)


@needs_cuda
@pytest.mark.parametrize("shared", [1024, 60_000])
def test_pointer_and_pitch_with_shared_memory(shared):
    host, sums = ints(40, 1001), gm.empty(20, "float32")
    rows = gm.cuda.pitched(up(host)[::2, 1:])
    gm.cuda.Module(SOURCE).row_sums(rows, 1000, sums, grid=20, block=256, shared=shared)
    same(sums, host[::2, 1:].sum(1))


@needs_cuda
def test_structs_templates_and_a_grid_of_two_sides():
    out = gm.empty((3, 1001), "float32")
    line = np.array((2, 7), "f4, i4")
    gm.cuda.Module(SOURCE).number(
        gm.cuda.pitched(out, in_items=True), line, grid=(1001, 3), block=1
    )
    same(out, np.broadcast_to(np.float32([[7], [9], [11]]), (3, 1001)))
    out = gm.empty(5, "int16")
    gm.cuda.Module(SOURCE, names=["fill<short>"])["fill<short>"](out, -3, grid=1, block=5)
    same(out, np.full(5, -3, "int16"))


@needs_cuda
def test_kernels_launch_kernels():
    rows = gm.ones((4, 16), "int32")
    gm.cuda.Module(NESTED).parent(rows, 16, grid=1, block=4)
    same(rows + 1, np.tile(np.arange(2, 18, dtype="int32"), (4, 1)))


@needs_cuda
def test_the_toolkits_headers():
    source = """#include <cuda_fp16.h>
    __global__ void twice(__half *x) { x[threadIdx.x] = __hadd(x[threadIdx.x], x[threadIdx.x]); }"""
    x = up(ints(9, dtype="float16"))
    gm.cuda.Module(source).twice(x, grid=1, block=9)
    same(x, 2 * ints(9, dtype="float16"))


@needs_cuda
def test_wrong_calls_are_refused():
    module, x = gm.cuda.Module(SOURCE), gm.ones(4, "float32")
    one = {"grid": 1, "block": 4}
    with counting() as grown:
        for kind, message, call in [
            (TypeError, "takes 4 arguments", lambda: module.saxpy(4, 2, x, **one)),
            (TypeError, "4 must be float32", lambda: module.saxpy(4, 2, x, x.view("i4"), **one)),
            (TypeError, "cannot hold 4.0", lambda: module.saxpy(4.0, 2, x, x, **one)),
            (TypeError, "must be 8 bytes", lambda: module.number(x, 4, 1, **one)),
            (ValueError, "block", lambda: module.saxpy(4, 2, x, x, grid=1, block=(64, 64))),
            (
                ValueError,
                "one pitch",
                lambda: module.row_sums(gm.cuda.pitched(x.reshape(2, 2).T), **one),
            ),
            (AttributeError, "only saxpy, row_sums, number", lambda: module.fill),
        ]:
            with pytest.raises(kind, match=message):
                call()
    assert grown["launches"] == 0
    with pytest.raises(gm.CompileError, match=r"source\(2\): error.*oops"):
        gm.cuda.Module("__global__ void k()\n{ oops; }")


@needs_cuda
def test_a_crash_is_reported_and_the_process_can_end(tmp_path):
    script = """
        crash = gm.cuda.Module("__global__ void crash(long at) { *(int *)at = 1; }").crash
        x = gm.ones(3)
        crash(8, grid=1, block=1)
        for call in (gm.synchronize, x.to_numpy, lambda: float(x.sum())):
            try:
                call()
            except RuntimeError as error:
                print("restarted" in str(error))
    """
    assert run_python(script, tmp_path) == ["True"] * 3


@any_one_device
def test_other_devices_are_refused():
    with pytest.raises(ValueError, match="only on cuda"):
        gm.cuda.Module(SOURCE)
