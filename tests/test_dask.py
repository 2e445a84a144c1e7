"""dask.array on DeviceMatrix chunks, with NumPy as the oracle."""

import concurrent.futures
import contextlib
import gc
import sys

import numpy as np
import pytest
from helpers import (
    any_one_device,
    close,
    counting,
    ints,
    needs_kernels,
    reals,
    run_python,
    same,
    up,
    used,
    write_metadata,
)

import gpumat as gm

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X, Y = reals(12, 8), reals(12, 8, seed=1)


def chunked(host, chunks=(6, 4)):
    return da.from_array(up(host), chunks)


# x and y are chunked, m is one matrix, and X is NumPy's.
OPERATIONS = """
np.exp(-x * y) + 1; x + m; m + x; x + X; np.concatenate([x, m])
x.sum(); x.mean(0); x.var(); x.max(1); x.argmax(0); np.nanvar(x)
x @ y.T; m @ y.T; x @ y[0]; np.tensordot(x, y, (0, 0))
x[1:9:2, ::-1]; x[3, 4]; x[[7, 1, 1]]; x[x > 1]; rechunk(x); x.T.ravel()
x[:0]; x[:0].sum(0); x[:, :0] @ y[:, :0].T; np.concatenate([x[:0], x]).max(0)
np.zeros_like(x, shape=(3, 4)); np.arange(9, like=x); np.asarray(X, like=x); np.median(x, 0)
"""


@pytest.mark.parametrize("code", OPERATIONS.strip().replace("\n", "; ").split("; "))
def test_chunks_stay_on_the_device(code, device):
    names = {"np": np, "X": X, "x": X, "y": Y, "m": X, "rechunk": np.copy}
    ours = {"x": chunked(X), "y": chunked(Y), "m": up(X), "rechunk": lambda x: x.rechunk((4, 8))}
    with gm.testing.assert_on_device():
        got = eval(code, names | ours).compute()
    assert got.device is device
    close(got, eval(code, names))


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
def test_tall_and_skinny_qr_and_svd(device):
    host = reals(40, 4)
    x = chunked(host, (10, 4))
    with contextlib.nullcontext() if device.kind == "opencl" else gm.testing.assert_on_device():
        q, r, u, s, vt = dask.compute(*da.linalg.qr(x), *da.linalg.svd(x))
    close(abs(r), abs(np.linalg.qr(host, "r")), 1e-4, 1e-5)
    close(s, np.linalg.svd(host, compute_uv=False), 1e-4)
    for product in (q @ r, u * s @ vt):
        close(product, host, 1e-4)
    for basis in (q, u):
        close(basis.T @ basis, np.eye(4, dtype="float32"), atol=1e-5)


def test_the_backend_creates_chunks_on_the_current_device(device):
    with dask.config.set({"array.backend": "gpumat"}):
        made = [
            (da.ones((5, 3), chunks=2), np.ones((5, 3))),
            (da.zeros((), dtype="int32"), np.zeros((), "int32")),
            (da.empty((0, 3)), np.empty((0, 3))),
            (da.full(5, 2.5, chunks=2), np.full(5, 2.5)),
            (da.arange(2, 20, 3, chunks=2), np.arange(2, 20, 3)),
            (da.from_array(X, 6).to_backend(), X),
        ]
    for array, want in made:
        assert array.compute().device is array._meta.device is device
        same(array.compute(), want)
    np.testing.assert_array_equal(chunked(X).to_backend("numpy").compute(), X, strict=True)
    assert type(chunked(X).to_backend("numpy").compute()) is np.ndarray


@pytest.mark.parametrize("source", ["default_rng(1).random", "RandomState(1).random_sample"])
def test_random_chunks_are_independent_and_repeatable(source, device):
    with dask.config.set({"array.backend": "gpumat"}):
        first, again = (eval(f"da.random.{source}")(4000, chunks=1000).compute() for _ in range(2))
        assert da.random.random(4, chunks=2).compute().device is first.device is device
    same(first, again.to_numpy())
    assert len(np.unique(first.to_numpy())) == 4000
    assert abs(first.to_numpy().mean() - 0.5) < 0.02  # over four standard errors


def test_a_token_follows_the_items_and_moves_no_data():
    x, tokenize = up(reals(8, 8)), dask.base.tokenize
    with gm.testing.assert_on_device():
        tokens = [tokenize(a) for a in (x, x.T, x[:4], x[4:], x.view("int32"), -x)]
        assert tokenize(x) == tokenize(x[...]) == tokens[0]
        x[2:][0, 0] = 7
        tokens.append(tokenize(x))
        x += 1
        tokens.append(tokenize(x))
    assert len(set(tokens)) == len(tokens)


@pytest.mark.gpumat_only("cuda", "cpu")
def test_a_token_changes_after_a_write_through_shared_memory():
    x = up(X)

    class Foreign:
        __dlpack__, __dlpack_device__ = x.__dlpack__, x.__dlpack_device__

    alias = gm.from_dlpack(Foreign())
    before = dask.base.tokenize(x)
    alias[0, 0] = 7
    assert dask.base.tokenize(x) != before


@needs_kernels
def test_tokens_of_two_processes_differ(tmp_path):
    code = "import dask.array; print(dask.base.tokenize(gm.asarray([os.getpid()])))"
    assert run_python(code, tmp_path) != run_python(code, tmp_path)


def test_sizeof_counts_device_memory():
    x, overhead = gm.empty((100, 1001), "float32"), sys.getsizeof(gm.empty(0))
    assert sys.getsizeof(x) - overhead == 100 * x.strides[0] >= x.nbytes
    assert dask.sizeof.sizeof(x[:10, :10]) - overhead == 400
    assert sys.getsizeof(gm.broadcast_to(x[0], (10**6, 1001))) - overhead == 4004
    x.free()
    assert dask.sizeof.sizeof(x) == overhead < 1000


@pytest.mark.parametrize("scheduler", ["sync", "threads"])
@pytest.mark.parametrize("code", ["(x * y > 1).astype('int8')", "(x + y)[:, :8]"])
def test_a_finished_chunk_lets_go_of_its_inputs(code, scheduler):
    hosts = {"x": reals(64, 256), "y": reals(64, 256, seed=1)}
    before = used()
    result = eval(code, {name: chunked(host, (32, 256)) for name, host in hosts.items()})
    result = result.persist(scheduler=scheduler)
    gc.collect()  # but no synchronize(), which would compute what is pending
    assert gm.memory_info().used - before < hosts["x"].nbytes / 2
    same(result.compute(), eval(code, hosts))


@needs_kernels
def test_the_steps_of_one_task_fuse():
    x, y = dask.persist(chunked(X), chunked(Y))
    with counting() as grown:
        result = (np.exp(-x * y) + 1).persist()
    assert grown["launches"] == result.npartitions


def test_many_threads_compute_at_once_and_chunks_are_still_finished():
    host = ints(12, 8)
    x = chunked(host)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: ((x + n) @ x.T).compute(num_workers=4), range(12)))
    for n, result in enumerate(results):
        same(result, (host + n) @ host.T)
    assert gm.explain(dask.delayed(up(host)).__add__(1).compute()) == "nothing to launch"


@any_one_device
@pytest.mark.parametrize(
    "imports",
    [
        "import dask.array as da, gpumat as gm",
        "import gpumat as gm; assert 'dask' not in sys.modules; import dask.array as da",
    ],
)
def test_no_registration_is_needed_in_either_order(imports, tmp_path):
    code = f"import sys; {imports}; print(type((da.ones(3) + gm.ones(3)).compute()).__name__)"
    assert run_python(code, tmp_path, prelude="") == ["DeviceMatrix"]


def test_a_cluster_survives_the_death_of_a_worker(tmp_path, device):
    """The script finds gpumat through its entry point alone."""
    pytest.importorskip("distributed")
    write_metadata(tmp_path)
    np.save(tmp_path / "x.npy", host := ints(32, 8))
    code = """
        import os, signal, sys, numpy as np, dask, dask.array as da
        from distributed import Client, LocalCluster, get_worker, wait

        def die_once(chunk):
            try:
                os.close(os.open("died", os.O_CREAT | os.O_EXCL))
            except FileExistsError:
                return chunk
            os.kill(os.getpid(), signal.SIGKILL)

        def pending_chunks():
            chunks = list(get_worker().data.values())
            return [sys.modules["gpumat"].explain(c) != "nothing to launch" for c in chunks]

        dask.config.set({"array.backend": "gpumat"})
        # The survivor may try to fetch a chunk from the dead worker, by default for 30 s.
        dask.config.set({"distributed.comm.timeouts.connect": "5s"})
        with LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, silence_logs=50,
        ) as cluster, Client(cluster) as client:
            x = (da.from_array(np.load("x.npy"), 8).to_backend() + da.ones(8, dtype="f4")).persist()
            wait(x)
            pending = sum(client.gather([
                client.submit(pending_chunks, workers=[name], pure=False)
                for name in client.nthreads()
            ]), [])
            result = (x.map_blocks(die_once, meta=x._meta) @ x.T).compute()
        np.save("result.npy", result)
        print(result.device, len(pending) >= x.npartitions, any(pending))
    """
    assert run_python(code, tmp_path, prelude="") == [str(device), "True", "False"]
    assert (tmp_path / "died").exists()
    np.testing.assert_array_equal(np.load(tmp_path / "result.npy"), (host + 1) @ (host + 1).T)
