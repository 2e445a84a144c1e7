"""What must hold for each public function: it survives each of its allocations failing, and leaks
no reference."""

import gc
import itertools
import sys
import warnings

import numpy as np
import pytest
from helpers import any_one_device, used

import gpumat as gm
from benchmarks.calls import calls, inputs

# All ufuncs share their code, so a few stand for the rest.
CALLS = [
    expression
    for name, interface, expression in calls()
    if interface in ("function", "operator")
    and (name in ("add", "exp", "power") or not isinstance(getattr(gm, name, None), gm.ufunc))
] + [
    "xp.add(x, y.to_numpy(), out=z, where=m)",
    "z.__setitem__(k, y)",
    "z.__setitem__(m, 0)",
    "z.reshape(-1).__setitem__(i, v)",
    "z.__setitem__(np.s_[1:], z[:-1])",
    "np.add.at(z, k, 1)",
    "xp.matmul(p, p, out=p.copy())",
    "xp.kernel('const T a[][], T b[][]', 'b(i, j) = a(i, j);', 'i, j', check=True)(z[::-1], z)",
    "xp.from_dlpack(np.from_dlpack(x, device='cpu'), device=x.device)",
    "__import__('pickle').loads(x.T.dumps())",
    "x[::2, ::3].to_numpy()",
    "repr(x), x._repr_html_()",
]


@pytest.fixture
def names():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gm.FallbackWarning)
        yield inputs(gm, (6, 35), "float32")


def flat(result):
    if isinstance(result, (tuple, list)):
        return [array for part in result for array in flat(part)]
    return [np.asarray(result)]


def evaluate(expression, names):
    gm.random.seed(0)
    return gm.compute(eval(expression, names))


@pytest.mark.parametrize("expression", CALLS)
def test_each_allocation_can_fail(expression, names, device):
    operands = {name: np.asarray(a) for name, a in names.items() if type(a) is gm.DeviceMatrix}
    want = flat([evaluate(expression, names), names["z"]])
    for turn in itertools.count(1):
        names["z"] = gm.asarray(operands["z"])
        before = used(collects=False)
        device._fail_allocation(turn)
        try:
            result = evaluate(expression, names)
        except MemoryError:
            assert device._fail_allocation(0) == 0
        else:
            is_untouched = device._fail_allocation(0) > 0  # otherwise it found another way
            for got, wanted in zip(flat([result, names["z"]]), want, strict=True):
                assert "empty" in expression or np.array_equal(got, wanted, got.dtype.kind in "fc")
            del result
            if is_untouched:
                break
            continue
        assert used(collects=False) <= before or used() <= before
        for name in operands.keys() & set(compile(expression, "", "eval").co_names):
            np.testing.assert_array_equal(names[name], operands[name], err_msg=f"{name}, {turn}")


def test_no_call_leaves_memory_to_the_garbage_collector(names):
    def is_held(expression):
        copies = {name: a.copy() for name, a in names.items() if type(a) is gm.DeviceMatrix}
        evaluate(expression, names | copies)
        del copies
        return used(collects=False) > used()

    gc.disable()
    try:
        assert [text for text in CALLS if is_held(text)] == []
    finally:
        gc.enable()


@pytest.mark.parametrize("part", range(6))
def test_no_reference_leaks(part, names):
    watched = [*names.values(), None, True, False, gm.DeviceMatrix, gm.device(), np.dtype("f")]

    def tidy(is_thorough):
        gc.collect(1 + is_thorough)
        if is_thorough:  # the interpreter's cache of attributes keeps their names
            (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()

    def grows(call, times, is_thorough=False):
        tidy(is_thorough)
        blocks, counts = sys.getallocatedblocks(), list(map(sys.getrefcount, watched))
        for _ in range(times):
            gm.compute(call())
        tidy(is_thorough)
        changes = np.subtract(list(map(sys.getrefcount, watched)), counts)
        return max(sys.getallocatedblocks() - blocks, abs(changes).max()) >= times

    def leaks(call):
        """Caches and free lists fill up at first, so a suspect gets two long, slow looks."""
        return all(grows(call, times, times > 16) for times in (1, 8, 16, 256, 512))

    held = []
    assert leaks(lambda: held.append(names["x"]))
    assert [text for text in CALLS[part::6] if leaks(eval(f"lambda: ({text})", names))] == []


@any_one_device
def test_every_interface_of_every_function_has_a_call_that_works():
    spaces = [inputs(gm, (6, 35), dtype) for dtype in ("float32", "int8")]

    def works(expression, names):
        try:
            eval(expression, names)
        except TypeError:
            return False
        return True

    assert [text for *_, text in calls() if not any(works(text, each) for each in spaces)] == []
