"""Pickle and copy."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import ints, reals, same, up

import gpumat as gm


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


def test_dumps_and_tofile(tmp_path):
    host = ints(5, 33).T
    same(pickle.loads(up(host).dumps()), host)
    up(host).tofile(tmp_path / "items")
    assert (tmp_path / "items").read_bytes() == host.tobytes()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_has_its_own_memory(duplicate):
    host = ints(5, 129)
    x = up(host)
    twin = duplicate(x.T)
    x += 1
    same(twin, host.T)
