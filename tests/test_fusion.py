"""Deferred expressions: what fuses, and that nothing else shows."""

import os

import numpy as np
import pytest
from helpers import (
    agree,
    counting,
    ints,
    needs_kernels,
    reals,
    resident,
    run_python,
    same,
    up,
    used,
)
from random_programs import run_program

import gpumat as gm


@needs_kernels
@pytest.mark.parametrize(
    ("statement", "launches"),
    [
        ("z = 2 * x + y", 1),
        ("z = gm.exp(-((x - y) * (x - y))) * 0.5 + x", 1),
        ("z = np.where(x > y, x, y.T).astype('int8').clip(0, 3)", 1),
        ("d = x - y; z = d * d", 1),
        ("z = ((x - y) ** 2).sum(1)", 1),
        ("x[1:] = y[:-1] * 2 + 1", 1),
        ("x += 2 * y", 1),
        ("x -= 0.1 * x", 1),
        ("x[0] += 1", 1),
        ("x[:, 0] = x[:, 1] * 2", 1),
        ("x[x > 0] = 0", 1),
        ("x[1:] = x[:-1] * 2", 2),
        ("z = x * (y[0] + 1)", 2),
        ("x + y", 0),
        ("z = x.T[::2].reshape(-1, 3, 11)", 0),
    ],
)
def test_launches(statement, launches):
    names = {"gm": gm, "np": np, "x": up(ints(33, 33)), "y": up(ints(33, 33, seed=1))}
    gm.synchronize()
    with counting() as grown:
        exec(statement, names)
        gm.synchronize()
    assert (grown["launches"], grown["downloads"]) == (launches, 0)


@needs_kernels
def test_a_masked_fill_does_not_wait():
    host = ints(5, 33)
    x = up(host)
    with counting() as grown:
        for array in (x, host):
            array[array < 0] = 0
            array[array[:, 0] > 0] = array[0, 0]
    assert grown["syncs"] == 0
    same(x, host)


@needs_kernels
def test_distances_never_build_their_3d_temporary():
    points, centres = ints(3000, 64), ints(100, 64)
    x, c = up(points), up(centres)
    gm.set_memory_limit(used() + (4 << 20))
    same(((x[:, None] - c) ** 2).sum(-1), ((points[:, None] - centres) ** 2).sum(-1))


@needs_kernels
def test_a_result_that_is_used_again_is_stored():
    y = gm.exp(up(ints(5, 33)))
    y.sum(), y.sum()
    assert gm.explain(y) == "nothing to launch"


@needs_kernels
def test_explain():
    x = gm.ones((3, 4), "float32")
    y = x * (x[0] + 1) > 2
    with counting() as grown:
        text = gm.explain(y)
    assert grown["launches"] == 0
    assert [line for line in text.splitlines() if line.startswith("kernel")] == [
        "kernel 1 over (4,)",
        "kernel 2 over (3, 4)",
    ]
    assert "float32 = multiply(in0, in1)" in text
    assert gm.explain(gm.compute(y)) == "nothing to launch"


@needs_kernels
def test_new_sizes_and_scalars_compile_nothing():
    gm.compute(gm.ones((40, 64)) * 3 + 1)
    with counting() as grown:
        same(gm.ones((7, 128)) * 5 + 2, np.full((7, 128), 7.0))
    assert grown["compiles"] == 0


@needs_kernels
def test_a_loop_of_ever_new_expressions_stops_compiling(tmp_path):
    compiles, matches = run_python(
        """
        steps = [lambda x: x + 1, lambda x: x * 3, lambda x: x ^ 5, lambda x: -x]
        host = np.arange(64)
        x = gm.DeviceMatrix(host)
        for choice in np.random.default_rng(0).integers(0, 4, 6000):
            x, host = steps[choice](x), steps[choice](host)
        print(gm.stats().compiles, np.array_equal(x.to_numpy(), host))
        """,
        tmp_path,
        GPUMAT_COMPILE_BUDGET="4",
        XDG_CACHE_HOME=str(tmp_path),
    )
    assert matches == "True"
    assert int(compiles) < 30  # of 187 programs


@needs_kernels
def test_a_hot_expression_is_fused_even_past_the_budget(tmp_path):
    assert run_python(
        """
        x, launches = gm.ones(64), []
        for _ in range(8000):
            before = gm.stats().launches
            gm.compute((x + 1) * 2 - 3)
            launches.append(gm.stats().launches - before)
        print(launches[0], launches[-1])
        """,
        tmp_path,
        GPUMAT_COMPILE_BUDGET="0",
    ) == ["3", "1"]


SEEDS = range(int(os.environ.get("GPUMAT_TEST_PROGRAMS", "12")))


@pytest.mark.parametrize("part", range(4))
def test_random_programs_match_numpy_and_eager_mode(part, tmp_path, device):
    seeds = SEEDS[part::4]
    digests = [run_program(seed) for seed in seeds]
    if device.kind != "cpu":
        script = f"from random_programs import run_program\nprint(*map(run_program, {seeds}))"
        assert run_python(script, tmp_path, GPUMAT_EAGER="1") == digests


@pytest.mark.parametrize(
    "statement",
    [
        "x[...] = 0",
        "x.fill(7)",
        "x += 1",
        "x.T[2] = 9",
        "x.reshape(-1)[::2] = 9",
        "x[x > 0] = 0",
        "gm.add(y, y, out=x)",
        "gm.matmul(y, y, out=x)",
        "gm.saxpy(2, y, x)",
        "gm.gemm(y, y, x)",
        "x.free(); gm.ones((129, 129), dtype='float32').to_numpy()",
    ],
)
def test_pending_result_ignores_a_later_write(statement):
    host = ints(129, 129)
    x = up(host)
    direct, nested, sliced = x * 2, (x + 1) * x.T, (x - 3)[1:]
    exec(statement, {"gm": gm, "x": x, "y": up(ints(129, 129, seed=1))})
    same(direct, host * 2)
    same(nested, (host + 1) * host.T)
    same(sliced, (host - 3)[1:])


def test_fused_arithmetic_rounds_after_every_step():
    a, b = reals(33, 129), reals(33, 129, seed=1)
    agree(lambda xp, x, y, z: x * y - z, a, b, a * b)
    agree(lambda xp, x, y: (x / y + 0.1) / 3, a, b)
    agree(lambda xp, x: (x * 50 + 100) // 3, ints(33, dtype="int8"))


def test_fused_reduction_has_the_bits_of_the_unfused_one():
    x, y = up(reals(257, 1001)), up(reals(257, 1001, seed=1) - 1.25)
    fused, product = (x * y).sum().to_numpy(), x * y
    gm.synchronize()
    same(product.sum(), fused)


def test_similar_expressions_get_their_own_kernels():
    def reuse(xp, x, y, last):
        terms = x + y, x - y
        return terms[0] * terms[1] - terms[last]

    for last in (0, 1):
        agree(lambda xp, x, y, last=last: reuse(xp, x, y, last), ints(33), ints(33, seed=1))
    for scalar in (1, 1.0, True, 2**60 + 1):
        agree(lambda xp, x, scalar=scalar: x + scalar, ints(33, dtype="int64"))


def test_expression_with_hundreds_of_inputs():
    agree(
        lambda xp, *terms: sum(t[::-1].T for t in terms), *(ints(3, 33, seed=i) for i in range(600))
    )


def test_long_loop_keeps_memory_flat():
    x, marks = gm.zeros((2, 33), dtype="int32"), []
    weights = gm.ones((2, 33), dtype="int32")
    for step in range(1, 100_001):
        x = x + weights * 2
        if step in (10_000, 100_000):
            marks.append(np.array([gm.memory_info().used, resident()]))
    assert (marks[1] - marks[0] < 16 << 20).all()
    same(x, np.full((2, 33), 200_000, "int32"))


def test_pending_work_does_not_hoard_its_inputs():
    block, total, levels = ints(256, 513), 0, []
    for _ in range(600):
        total = total + up(block)
        levels.append(gm.memory_info().used)
    assert max(levels[300:]) <= max(levels[:300]) + 16 * block.nbytes
    same(total, 600 * block)


def test_writing_to_a_pending_result():
    def write(xp, x):
        first, twin = x + 1, x + 1
        row, reader = first[2], first * 3
        row[...] = 0
        return xp.stack([first, twin, reader])

    agree(write, ints(4, 33))


@needs_kernels
@pytest.mark.parametrize(
    "call", ["divmod(x + 1, y)", "xp.divmod(x, 3)", "np.modf(x / y)", "np.frexp(x)"]
)
@pytest.mark.parametrize("first", [0, 1])
def test_both_results_of_a_function_come_from_one_kernel(call, first):
    hosts = {"x": ints(5, 33), "y": reals(5, 33)}
    names = {"np": np, "xp": gm, **{name: up(host) for name, host in hosts.items()}}
    want = eval(call, {"np": np, "xp": np, **hosts})
    with counting() as grown:
        got = eval(call, names)
        gm.compute(got[first]), gm.compute(got)
    assert grown["launches"] == 1
    kept = eval(call, names)[first]
    names["x"].fill(9)
    for matrix, array in zip([*got, kept], [*want, want[first]], strict=True):
        same(matrix, array)
