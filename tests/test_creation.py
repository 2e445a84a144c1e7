"""Making and printing matrices."""

import numpy as np
import pytest
from helpers import ints, same, up

import gpumat as gm


@pytest.mark.parametrize(
    "call",
    [
        "zeros((3, 33))",
        "zeros(())",
        "ones(5, 'int8')",
        "ones((2, 3), bool, 'F')",
        "full((2, 3), 7)",
        "full((2, 3), [1.5, 2, 3], 'float16')",
        "full(2, 1j)",
        "eye(4)",
        "eye(3, 40, 2, int)",
        "eye(40, 3, -38)",
        "eye(3, k=5)",
        "eye(0)",
        "identity(3, 'complex64')",
        "arange(5)",
        "arange(2, 11, 3, 'uint8')",
        "arange(5, 0)",
        "arange(10_000)",
        "arange(0.1, 900.7, 0.13)",
        "arange(9000, 0, -1, 'float32')",
        "arange(0.1, 900.7, 0.13, 'float32')",
        "arange(5000, dtype='float16')",
        "arange(2**60, 2**60 + 5000)",
        "linspace(0, 1, 7)",
        "linspace(0.1, 7, 9001)",
        "linspace(-3, 3, 5000, False, dtype='float32')",
        "linspace(-9, 9, 5000, dtype=int)",
        "zeros_like([[1, 2]])",
        "ones_like(np.zeros((2, 3), 'f'), shape=4)",
        "full_like(np.zeros(3, 'i1'), 2.7)",
        "array([1, 2], ndmin=3)",
        "asarray(3, 'f')",
    ],
)
def test_matches_numpy(call):
    same(eval(f"gm.{call}"), eval(f"np.{call}"))


def test_asarray_copies_only_when_it_must():
    x = up(ints(3, 4))
    assert (
        gm.asarray(x)
        is gm.asarray(x, "float32", "C", device=x.device, copy=False)
        is x.astype("float32", copy=False)
        is x
    )
    assert gm.array(x) is not x
    assert gm.asarray(x, order="F").flags.f_contiguous
    for source, dtype in ((x, "int8"), (ints(3), None)):
        with pytest.raises(ValueError, match="copy"):
            gm.asarray(source, dtype, copy=False)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("zeros(-1)", ValueError),
        ("zeros(2.5)", TypeError),
        ("zeros(2, 'U3')", TypeError),
        ("zeros((1,) * 17)", ValueError),
        ("zeros(2, order='X')", ValueError),
        ("zeros(2, device='tpu')", ValueError),
        ("zeros(2, device=0)", TypeError),
        ("ones(2**50)", MemoryError),
    ],
)
def test_refusals(call, error):
    with pytest.raises(error):
        eval(f"gm.{call}")


@pytest.mark.parametrize(
    "shape", [(), (0,), (0, 3), (4,), (3, 5), (2000,), (7, 300), (6, 300), (40, 2, 41)], ids=str
)
@pytest.mark.parametrize("dtype", ["float32", "int8", "bool", "complex128"])
def test_prints_as_numpy_does(shape, dtype):
    host = ints(*shape, dtype=dtype)
    x = up(host)
    assert str(x) == f"{x}" == str(host)
    assert repr(x).startswith(
        "DeviceMatrix(" + np.array2string(host, separator=", ", prefix="DeviceMatrix(", suffix=",")
    )
    assert repr(x).endswith(f"dtype={dtype}, device='{x.device}')")


def test_printing_fetches_only_the_edges():
    huge = gm.broadcast_to(gm.arange(1000), (10**6, 10**6, 1000))
    assert str(huge) == str(np.broadcast_to(np.arange(1000), huge.shape))
    with np.printoptions(edgeitems=1, threshold=3):
        assert str(gm.arange(5)) == "[0 ... 4]"


def test_like_chooses_the_device(device):
    model = gm.empty(0)
    with gm.device("cpu"):
        made = [np.arange(3, like=model), np.zeros(3, like=model), np.array([1], like=model)]
    assert [matrix.device for matrix in made] == [device] * 3
