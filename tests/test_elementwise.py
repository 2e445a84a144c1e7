"""Operators, ufuncs and casts, against NumPy's values and types."""

import math
import operator

import numpy as np
import pytest
from helpers import (
    COMPLEXES,
    DTYPES,
    INTEGERS,
    NUMPY_IS_CURRENT,
    REALS,
    agree,
    close,
    compute_together,
    ints,
    needs_cuda,
    same,
    up,
)

import gpumat as gm

UFUNCS = sorted(
    {
        ufunc.__name__
        for ufunc in vars(np).values()
        if isinstance(ufunc, np.ufunc) and not ufunc.signature
    }
    - {"isnat"}
)

# The most that a real function may differ from the correctly rounded result, in ulps. These are
# OpenCL's limits, and docs/numpy-differences.md lists them. Every other real function is exact.
ULPS = {
    "power": 16,
    "float_power": 16,
    "arctan2": 6,
    "logaddexp": 6,
    "logaddexp2": 6,
    "cbrt": 2,
    "log1p": 2,
    "hypot": 4,
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10"], 3),
    **dict.fromkeys(["sin", "cos", "arcsin", "arccos", "sinh", "cosh", "arcsinh", "arccosh"], 4),
    **dict.fromkeys(["tan", "arctan", "tanh", "arctanh"], 5),
}
COMPLEX_ULPS = 16  # of the larger part; powers and exp2 amplify the rounding of their exponent


def samples(dtype, seed=0):
    """The corners of a type, and then ordinary values."""
    dtype, random = np.dtype(dtype), np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        corners = [
            0,
            1,
            2,
            3,
            7,
            8,
            31,
            32,
            63,
            64,
            100,
            -1,
            -2,
            -7,
            info.min,
            info.min + 1,
            info.max - 1,
            info.max,
        ]
        return np.array(
            [v for v in corners if info.min <= v <= info.max]
            + random.integers(info.min, info.max, 9, dtype).tolist(),
            dtype,
        )
    info = np.finfo(dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1, -1, 0.5, -2, np.inf, -np.inf, np.nan]
        return np.array(
            [complex(x, y) for x in parts for y in parts]
            + list(random.normal(size=40) * 3 + 2j * random.normal(size=40)),
            dtype,
        )
    corners = np.array(
        [
            0,
            0.1,
            0.5,
            1,
            1.5,
            2,
            2.5,
            3,
            100,
            info.smallest_subnormal,
            info.tiny,
            info.eps,
            info.max,
            np.inf,
        ],
        dtype,
    )
    return np.concatenate(
        [corners, -corners, [np.nan], random.normal(size=40) * 10.0 ** random.integers(-2, 3, 40)]
    ).astype(dtype)


def ufuncs_for(dtype, nin):
    ufuncs = [getattr(np, name) for name in UFUNCS]
    return [
        ufunc
        for ufunc in ufuncs
        if ufunc.nin == nin and dtype in {np.dtype(signature[0]) for signature in ufunc.types}
    ]


def assert_same_bits(got, want, signs=True):
    np.testing.assert_array_equal(got, want, strict=True)
    if signs and want.dtype.kind == "f":
        np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(want) & (want == 0))


def assert_within_ulps(got, exact, ulps, floor=0):
    """Special values must match, and the others be near `exact`, which is in a wider type."""
    want = exact.astype(got.dtype)
    for ours, theirs in ((got.real, want.real), (got.imag, want.imag)):
        np.testing.assert_array_equal(
            np.where(np.isfinite(ours), 0, ours), np.where(np.isfinite(theirs), 0, theirs)
        )
    finite = np.isfinite(want)
    size = np.minimum(np.maximum(abs(exact[finite]), floor), np.finfo(got.dtype).max / 2).astype(
        got.real.dtype
    )
    np.testing.assert_array_less(abs(got[finite] - exact[finite]) / np.spacing(size), ulps + 0.51)


def operands_for(ufunc, dtype):
    name, inputs = ufunc.__name__, [samples(dtype, seed) for seed in range(ufunc.nin)]
    if name == "ldexp":
        inputs[1] = np.array([0, 1, -1, 20, -140, 200, -1070, 2**40, -(2**40)])
    elif name == "power" and dtype.kind == "i":
        inputs[1] = inputs[1][inputs[1] >= 0]
    elif dtype.kind == "c" and name == "reciprocal" and not NUMPY_IS_CURRENT:
        inputs[0] = inputs[0][inputs[0] != 0]
    elif dtype.kind == "c" and name in ("power", "float_power"):
        inputs = [values[np.isfinite(values)] for values in inputs]
    return [grid.ravel() for grid in np.meshgrid(*inputs)]


def check_values(got, want, ufunc, inputs):
    name, kind = ufunc.__name__, inputs[0].dtype.kind
    assert got.dtype == want.dtype
    if kind == "c" and want.dtype != bool:
        amplified = 8 if name in ("power", "float_power", "exp2") else 1
        assert_within_ulps(got, want, COMPLEX_ULPS * amplified, floor=name in ("log1p", "expm1"))
    elif kind == "f" and name in ULPS:
        exact = ufunc(*(values.astype(np.longdouble) for values in inputs))
        assert_within_ulps(got, exact, ULPS[name], floor=name.startswith("logaddexp"))
        if ufunc.nin == 1:
            at_zero = inputs[0] == 0
            assert_same_bits(*(x[at_zero] * (want[at_zero] == 0) for x in (got, want)))
    else:
        # Which zero is the larger of two is left open by NumPy itself.
        signs = name not in ("maximum", "minimum", "fmax", "fmin", "nextafter")
        assert_same_bits(got, want, signs)


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


# Integer kernels share their text, so five types stand for all.
@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int32", "uint16", "uint64", "int64", *REALS, *COMPLEXES]
)
@pytest.mark.parametrize("nin", [1, 2])
def test_ufunc_values(dtype, nin):
    dtype, cases = np.dtype(dtype), []
    with np.errstate(all="ignore"):
        for ufunc in ufuncs_for(dtype, nin):
            inputs = operands_for(ufunc, dtype)
            pairs = zip(as_tuple(ufunc(*map(up, inputs))), as_tuple(ufunc(*inputs)), strict=True)
            cases += [(*pair, ufunc, inputs) for pair in pairs]
        assert compute_together([result for result, *_ in cases])
        for result, want, ufunc, inputs in cases:
            print(ufunc)  # pytest shows this if the check fails
            check_values(result.to_numpy(), want, ufunc, inputs)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    host = samples(source)
    values = dict.fromkeys(DTYPES, host)
    for target in INTEGERS if host.dtype.kind in "fc" else ():  # C leaves the rest undefined
        info, whole = np.iinfo(target), np.trunc(host.real.astype("float64"))
        values[target] = np.where((whole >= info.min) & (whole < info.max), host, 0)
    results = compute_together([up(values[target]).astype(target) for target in DTYPES])
    for target, result in zip(DTYPES, results, strict=True):
        with np.errstate(all="ignore"):
            assert_same_bits(result.to_numpy(), values[target].astype(target))


def test_float64_rounds_to_float16_once():
    agree(lambda xp, x: x.astype("float16"), np.array([1 + 2.0**-11 + 2.0**-40, 65519.999999]))


OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lshift",
    "rshift",
    "and_",
    "or_",
    "xor",
    "lt",
    "le",
    "eq",
    "ne",
    "gt",
    "ge",
]


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_with_every_kind_of_operand(name):
    function, a, b = (
        getattr(operator, name),
        abs(ints(3, 4, dtype="int32")) + 1,
        np.int32([1, 2, 3, 4]),
    )
    want = function(a, b)
    compare = close if name == "truediv" else same
    for left, right in [(up(a), up(b)), (up(a), b), (a, up(b))]:
        compare(function(left, right), want)
    for scalar in (3, np.int32(3), np.array(3, "int32")):
        compare(function(up(a), scalar), function(a, scalar))
        compare(function(scalar, up(a)), function(scalar, a))
    in_place = getattr(operator, "i" + name.rstrip("_"), None)
    if in_place and name != "truediv":
        x = up(a)
        assert in_place(x, b) is x
        same(x, want)
        assert in_place(a, up(b)) is a
        np.testing.assert_array_equal(a, want)


def test_unary_operators_and_divmod():
    agree(lambda xp, x: [-x, +x, abs(x), ~x, *divmod(x, 3), *divmod(7, x)], ints(9, dtype="int16"))


@pytest.mark.parametrize(
    "name", ["add", "divide", "less", "power", "logical_and", "hypot", "left_shift"]
)
def test_result_types_and_refusals_are_numpys(name):
    operands = [np.ones(1, dtype) for dtype in DTYPES] + [
        True,
        3,
        3.0,
        3j,
        np.float32(3),
        np.int8(3),
    ]
    for a in operands:
        for b in operands:
            x, y = (up(v) if isinstance(v, np.ndarray) and name != "power" else v for v in (a, b))
            try:
                want = getattr(np, name)(a, b).dtype
            except TypeError:
                with pytest.raises(TypeError):
                    getattr(gm, name)(x, y)
            else:
                assert getattr(gm, name)(x, y).dtype == want, (a, b)


def test_comparisons_beyond_a_types_range():
    agree(lambda xp, x: [x < 300, x == -(2**80), x <= -200, x != 2**63], np.int8([-128, 0, 127]))
    same(gm.less(-1, np.uint8(255)), np.True_)
    agree(
        lambda xp, x, y: [x < y, x == y, y <= x],
        np.int64([-1, 2**63 - 1, 5]),
        np.uint64([2**64 - 1, 2**63, 5]),
    )


def test_powers():
    agree(lambda xp, x: [x**2, x**0.5, x**-1, x**1, x**0], samples("float32"))
    x = up([2, 3])
    for exponent in (-1, up([1, -1]), np.array([1, -1])):
        with pytest.raises(ValueError, match="negative integer powers"):
            x **= exponent
    same(x, [2, 3])


def test_out_where_dtype_and_casting():
    def program(xp, x, y, out):
        assert np.add(x, y, out) is out
        xp.multiply(x, y, out=(out,), where=x > 0)
        xp.subtract(out, 0.5, out=y, casting="unsafe", where=[True, False, True, True])
        np.divmod(x, 3, out=(x, out))
        return (
            xp.add(x, y, dtype="float32"),
            xp.sqrt(y * y, dtype="float64"),
            xp.negative(x, order="F"),
        )

    agree(
        program,
        ints(3, 4, dtype="int16"),
        ints(3, 4, dtype="int8", seed=1),
        ints(3, 4, dtype="float64"),
    )


def test_a_numpy_destination():
    out = np.full((3, 4), 7, ">f8")
    assert np.add(up(ints(3, 4)), 1, out=out, where=ints(3, 4) > 0) is out
    np.testing.assert_array_equal(out, np.where(ints(3, 4) > 0, ints(3, 4) + 1, 7))


def test_where_clip_and_round():
    agree(
        lambda xp, x, y: [
            xp.where(x > y, x, y),
            np.where(x, 1, 0.5),
            xp.where(True, x, 2),
            x.clip(-1, 2),
            np.clip(x, y, None),
            x.clip(max=0.5),
            y.clip(-999, 999),
            y.clip(),
            (x / 7).round(2),
            np.round(x * 50, -2),
            y.round(),
            (x * (1 + 0.37j)).round(1),
        ],
        ints(5, 33),
        ints(33, dtype="int8"),
    )


@pytest.mark.filterwarnings("ignore:the matrix subclass")
def test_a_star_beside_a_numpy_matrix_is_not_taken_for_a_product_of_items():
    host = ints(3, 3)
    x, theirs = up(host), np.asmatrix(host)
    for a, b in ((x, theirs), (theirs, x)):
        with pytest.raises(TypeError, match="use `@`"):
            a * b
        same(a @ b, host @ host)
        same(gm.multiply(a, b), host * host)
    same(x[0, 1] * theirs, host[0, 1] * host)


def test_a_scalar_truncates():
    assert [math.trunc(x) for x in up([-2.5, 2.5])] == [-2, 2]


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_scalar_knows_its_fraction(dtype):
    host = np.array([-2.5, 0.1, 3, 0], dtype)
    for ours, theirs in zip(up(host), host, strict=True):
        assert ours.is_integer() is theirs.is_integer()
        assert ours.as_integer_ratio() == theirs.as_integer_ratio()


def test_foreign_objects_get_their_turn():
    class OptsOut:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "theirs"

    x = gm.ones(2)
    assert x + OptsOut() == "theirs"
    agree(lambda xp, a: [a == None, a != "auto", a[a != None]], ints(3, 4, dtype="int8"))  # noqa: E711
    assert x[0] not in (None, "auto")
    with pytest.raises(TypeError):
        x + "1"


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "float64", "complex128"])
@pytest.mark.parametrize(("rows", "columns"), [(256, 192), (131, 203)])
def test_transposed_operands(dtype, rows, columns):
    agree(
        lambda xp, x, y: [x + y.T, x[1:, 1:] * y.T[1:, :-1], y.T.copy()],
        ints(rows, columns, dtype=dtype),
        ints(columns, rows, dtype=dtype),
    )


@pytest.mark.parametrize("seed", range(12))
def test_random_broadcasts_and_views(seed):
    random = np.random.default_rng(seed)
    shape = random.choice([1, 2, 3, 8, 33, 40], random.integers(1, 5)).tolist()
    hosts = []
    for i in range(3):
        own = [1 if random.random() < 0.25 else length for length in shape]
        order = random.permutation(len(own))
        hosts.append(ints(*np.take(own, order), seed=i).transpose(np.argsort(order)))
    flip = tuple(slice(None, None, int(random.choice([1, -1]))) for _ in shape)
    agree(lambda xp, x, y, z: x * y[flip] - z, *hosts)
    assert np.array_equal(
        *(
            np.asarray(result.ravel("K"))
            for result in (up(hosts[0]) * up(hosts[1]), hosts[0] * hosts[1])
        )
    )


def test_sixteen_axes_that_do_not_collapse():
    agree(
        lambda xp, x, y: [x + y.T, (x * y.T).sum(tuple(range(0, 16, 2)))],
        ints(*(2,) * 16),
        ints(*(2,) * 16, seed=1),
    )


@needs_cuda
def test_more_than_2_to_the_32_items():
    if gm.memory_info().free < 24 << 30:
        pytest.skip("needs 24 GiB of device memory")
    x = gm.ones((65539, 65541), "int8")
    x[-1, -2] = 3
    y = x + x[0]
    assert (int(y.argmax()), int(y.sum()), int((y.T[1:] + x.T[:-1]).max())) == (
        x.size - 2,
        2 * x.size + 2,
        5,
    )
    same(y.sum(0)[-3:], 2 * 65539 + np.array([0, 2, 0]))
    del x, y
    gm.release_memory()


@pytest.mark.parametrize(
    ("dtype", "other"),
    [
        ("float32", 0.1),
        ("float32", np.float64(0.1)),
        ("int8", 3),
        ("int8", np.uint8(3)),
        ("int32", np.float32(1.5)),
        ("int64", np.uint64(3)),
        ("bool", True),
    ],
)
def test_promotion(dtype, other):
    agree(lambda xp, x: other + x, ints(33, dtype=dtype))


def test_errors_are_raised_by_the_call_that_causes_them():
    x = up(ints(3, 4, dtype="int8"))
    for statement, error in [
        ("x + 300", OverflowError),
        ("x += 0.5", TypeError),
        ("x + x.T", ValueError),
        ("x @ x", ValueError),
        ("x[:0].max()", ValueError),
    ]:
        with pytest.raises(error):
            exec(statement, {"x": x})
    same(x, ints(3, 4, dtype="int8"))


def test_subnormals_are_not_flushed():
    agree(lambda xp, x: x / 4 + x, np.float32([1e-38, -3e-42, 1.5e-45]))


def test_division_floors_and_survives_zero():
    top, bottom = np.int32([[7], [-7], [0], [-(2**31)]]), np.int32([2, -2, 0, -1])
    agree(lambda xp, x, y: xp.stack([x // y, x % y]), top, bottom)
    agree(lambda xp, x: x // 0.1, np.float32([1, -3, 0.5, 6]))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floored_division_at_and_beside_whole_quotients(dtype):
    random, digits = np.random.default_rng(0), np.finfo(dtype).nmant
    b = random.normal(size=4000).astype(dtype)
    near = (np.rint(2 ** random.uniform(-1, digits + 2, 4000)) * b).astype(dtype)
    a = np.stack([near, np.nextafter(near, 0), np.nextafter(near, np.inf)])
    a = np.concatenate([a, -a])
    for got, want in zip(divmod(up(a), up(b)), np.divmod(a, b), strict=True):
        same(got, want)


def test_complex_logarithms_keep_their_real_part_near_the_unit_circle():
    z = np.exp(1j * np.linspace(0.1, 6, 999) + np.geomspace(1e-5, 0.4, 999)).astype("complex64")
    close(gm.log(up(z)).real, np.log(z.astype(complex)).real.astype("float32"), 1e-6)
