"""gpumat.kernel: users' own loops."""

import collections
import dataclasses
import pickle
import random

import numpy as np
import pytest
from helpers import any_one_device, close, counting, ints, reals, run_python, same, up

import gpumat as gm

VIEWS = {
    "padded": lambda host: up(host),
    "transposed": lambda host: up(host.T.copy()).T,
    "reversed": lambda host: up(np.flip(host))[(slice(None, None, -1),) * host.ndim],
    "stepped": lambda host: up(np.repeat(host, 2, -1))[..., 1::2],
}
every_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)

saxpy = gm.kernel("T alpha, const T x[], T y[]", "y(i) += alpha * x(i);", name="saxpy")


@every_view
def test_product(view):
    product = gm.kernel(
        "const double a[][], const double b[][], double c[][]",
        "for (int k = 0; k < shape(a, 1); k++) c(i, j) += a(i, k) * b(k, j);",
        index="i, j",
    )
    a, b = ints(37, 129, dtype="float64"), ints(129, 63, dtype="float64")
    c = view(np.zeros((37, 63)))
    product(view(a), view(b), c, over=c.shape)
    same(c, a @ b)


@every_view
def test_kmeans_assignment_with_a_helper_and_a_constant(view):
    assign = gm.kernel(
        "const float x[][], const float centres[][], int labels[]",
        """
        float best = INFINITY;
        for (int c = 0; c < shape(centres, 0); c++) {
            float d = distance(x, i, centres, c);
            if (d < best) { best = d; labels(i) = c; }
        }
        """,
        preamble="""
        inline float square(float v) { return v * v; }
        float distance(const float p[][], long i,
                       const float q[][], int c)
        {
            float sum = 0;
            #pragma unroll
            for (int k = 0; k < WIDTH; k++) sum += square(p(i, k) - q(c, k));
            return sum;
        }
        """,
        constants={"WIDTH": 63},
    )
    x, centres, labels = ints(300, 63), ints(7, 63), view(np.zeros(300, "int32"))
    assign(view(x), view(centres), labels)
    same(labels, ((x[:, None] - centres) ** 2).sum(-1).argmin(1).astype("int32"))


stencil = gm.kernel(
    "const float u[][], float out[][]",
    """
    if (i == 0 || j == 0 || i == shape(u, 0) - 1 || j == shape(u, 1) - 1) return;
    out(i, j) = 0.25f * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
    """,
    index="i, j",
)


def smoothed(u):
    out = u.copy()
    out[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return out


@every_view
def test_stencil(view):
    u = reals(70, 127)
    out = view(u)
    stencil(view(u), out)
    same(out, smoothed(u))


def test_a_const_argument_keeps_its_values_though_it_is_also_the_destination():
    host = reals(70, 127)
    u, want = up(host), smoothed(host)
    stencil(u, u)
    same(u, want)
    stencil(host, host)
    np.testing.assert_array_equal(host, want)


@every_view
@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64", "float32", "float64"])
def test_histogram(view, dtype):
    count = gm.kernel("const int x[][], T bins[]", "atomic_add(&bins(x(i, j)), 1);", index="i, j")
    x, bins = ints(90, 127, dtype="int32") + 4, view(np.zeros(9, dtype))
    count(view(x), bins, over=x.shape)
    same(bins, np.bincount(x.ravel()).astype(dtype))


def test_atomic_add_gives_the_value_before():
    claim = gm.kernel("long order[], int next[]", "order(atomic_add(next(0), 1)) = i;")
    order = gm.zeros(1000, "int64")
    claim(order, gm.zeros(1, "int32"))
    np.testing.assert_array_equal(np.sort(order.to_numpy()), np.arange(1000))


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "complex64", "complex128"])
def test_type_parameters_and_three_indices(dtype):
    choose = gm.kernel(
        "const T a[][][], T other, T out[][][]",
        "out(i, j, k) = k % 2 ? a(k, j, i) : other;",
        index="i, j, k",
    )
    a, out = ints(3, 4, 33, dtype=dtype), gm.empty((33, 4, 3), dtype)
    choose(up(a), True, out)
    same(out, np.where(np.arange(3) % 2, a.T, a.dtype.type(1)))


def test_float16_and_complex_items():
    magnitude = gm.kernel(
        "const complex64_t z[], float16_t h[]",
        "h(i) = to_float16(to_float(h(i)) + z(i).re * z(i).im);",
    )
    z, h = ints(50, dtype="complex64"), ints(50, dtype="float16")
    want = (h + z.real * z.imag).astype("float16")
    magnitude(z, h)
    np.testing.assert_array_equal(h, want)


Layer = collections.namedtuple("Layer", "weights bias")


@pytest.mark.parametrize("kind", [Layer, dataclasses.make_dataclass("Layer", ["bias", "weights"])])
def test_a_struct_argument(kind):
    apply = gm.kernel(
        "const struct Layer { T weights[][]; T bias; } layer, const T x[], T y[]",
        "y(i) = neuron(layer, x, i) + layer.weights(i, 0);",
        preamble="""T neuron(Layer l, const T v[], int i) {
            T sum = l.bias;
            for (int k = 0; k < shape(l.weights, 1); k++) sum += l.weights(i, k) * v(k);
            return sum;
        }""",
    )
    w, x, y = ints(5, 63), ints(63), gm.empty(5, "float32")
    apply(kind(weights=up(w), bias=2), up(x), y)
    same(y, w @ x + 2 + w[:, 0])
    with pytest.raises(TypeError, match=r"layer\.weights is missing"):
        apply((up(w), 2), up(x), y)


def test_c_means_the_same_on_every_device():
    run = gm.kernel(
        "const float kernel[], double out[][]",
        """
        const float PI = 3, local = kernel(i);  // kernel(99) in a comment
        int half = i / 2, new = -3;
        long long big = 1LL << 40;
        out(i, 0) = sqrt(i) + pow(local, 2) + expf(1) + PI;
        out(i, 1) = min(i, 2) + max(half, 0.5) + abs(new) + abs(-local) + big + sizeof big;
        out(i, 2) = step(TABLE[i % 3]) + fmax(i, 1) + AT(0) + TINY + M_PI;
        """,
        preamble="""
        #define AT(k) kernel(k)
        static const float TABLE[] = {1, 2, 4};
        float step(float x) { return x + 1; }
        """,
        constants={"TINY": np.float32(-0.5)},
    )
    x, out, i = reals(9), gm.empty((9, 3)), np.arange(9)
    run(x, out, over=9)
    want = [
        np.sqrt(i) + x**2 + np.e + 3,
        np.minimum(i, 2) + np.maximum(i // 2, 0.5) + 3 + x + 2**40 + 8,
        np.array([2, 3, 5] * 3) + np.maximum(i, 1) + x[0] - 0.5 + np.pi,
    ]
    close(out, np.transpose(want), 1e-6)
    assert abs(out.to_numpy()[:, 1] - want[1]).max() < 1e-3


def test_numpy_arrays_are_uploaded_and_written_back():
    x, y = ints(99), ints(198, seed=1).astype(">f4")
    want = y.copy()
    want[::-2] += 3 * x
    x.flags.writeable = False
    saxpy(3, x, y[::-2])
    np.testing.assert_array_equal(y, want)
    on_device = gm.zeros(2, "float32")
    saxpy(up(np.float32(2)), [1, 2], on_device)
    same(on_device, np.float32([2, 4]))


def test_pending_results_do_not_see_the_write():
    host = ints(99)
    x, y = up(host) + 1, up(host)
    before = y * 2
    saxpy(1, x, y)
    same(before, host * 2)
    same(y, 2 * host + 1)


def test_a_new_shape_or_definition_compiles_nothing():
    saxpy(2, gm.ones(5, "float32"), gm.ones(5, "float32"))
    x = gm.ones(1001, "float32")
    again = pickle.loads(pickle.dumps(saxpy))
    with counting() as grown:
        again(0.5, x[:500], x[500:1000])
        again(0.5, x[:0], x[:0])
    assert (grown["compiles"], grown["launches"]) == (0, 1)


def test_wrong_arguments_are_refused_before_the_launch():
    x, y, host = gm.ones(4, "float32"), gm.ones(4, "float32"), np.ones(8, "float32")
    whole = gm.kernel("unsigned char n, float a[], float b[]", "a(i) = b(i) = n;")
    freed = gm.ones(4, "float32")
    freed.free()
    gm.synchronize()
    with counting() as grown:
        for kind, message, call in [
            (TypeError, "saxpy takes 3 arguments, but got 2", lambda: saxpy(x, y)),
            (TypeError, "y must be float32, not float64", lambda: saxpy(1, x, np.ones(4))),
            (TypeError, "x must have 1 dim", lambda: saxpy(1, x[None], y)),
            (TypeError, "x must be a DeviceMatrix", lambda: saxpy(1, 2.0, y)),
            (TypeError, "y must be a DeviceMatrix", lambda: saxpy(1, x, [1.0])),
            (TypeError, "alpha must be a number", lambda: saxpy(x, x, y)),
            (TypeError, "alpha must be a number", lambda: saxpy("1", x, y)),
            (TypeError, "cannot hold 1.5", lambda: whole(1.5, x, y)),
            (OverflowError, "256", lambda: whole(np.int64(256), x, y)),
            (ValueError, "y is read-only", lambda: saxpy(1, x, gm.broadcast_to(y[:1], 4))),
            (ValueError, "overlap", lambda: whole(1, host[:4], host[2:6])),
            (ValueError, "1 index", lambda: saxpy(1, x, y, over=(2, 2))),
            (ValueError, "negative", lambda: saxpy(1, x, y, over=-1)),
            (TypeError, "'ovr'", lambda: saxpy(1, x, y, ovr=4)),
            (TypeError, "needs over=", lambda: gm.kernel("const float x[]", "")(x)),
            (ValueError, "freed", lambda: saxpy(1, freed, y)),
        ]:
            with pytest.raises(kind, match=message):
                call()
    assert grown["launches"] == 0


def test_check_names_the_array_the_index_and_the_line():
    shift = gm.kernel(
        "const float a[][], float b[][], int by",
        "float v = first(a, i);\nb(i, j + by) = v;",
        index="i, j",
        preamble="float first(const float m[][], int i)\n{ return m(i, 0); }",
        check=True,
    )
    a, whole = gm.ones((3, 63), "float32"), gm.zeros((3, 65), "float32")
    b = whole[:, 1:-1]
    with pytest.raises(
        IndexError, match=r"b\(\d, 63\) .* \(3, 63\), at line 2 of the body:\n +b\("
    ):
        shift(a, b, 1)
    with pytest.raises(IndexError, match=r"b\(\d, -1\)"):
        shift(a, b, -1)
    with pytest.raises(IndexError, match=r"m\(2, 0\) .* line 2 of the preamble"):
        shift(a[:2], b, 0)
    shift(a, b, 0)
    same(whole, np.pad(np.ones((3, 63), "float32"), ((0, 0), (1, 1))))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("y(i) = missing;", "missing"),
        ("y(i) = nowhere(1);", "nowhere"),
        ("x(i) = 1;", "x"),
        ("y(i, 0) = 1;", "y needs 1 index"),
        ("y(i) = sqrt(x(i);", "unclosed"),
        ("bump(x);", "x"),
    ],
)
def test_a_compile_error_shows_the_users_line(line, cause):
    x = gm.ones(3, "float32")
    body, preamble = f"\ny(i) = x(\ni);\n{line}\ny(i) += 1;", "void bump(float v[]) { v(0) += 1; }"
    with pytest.raises(gm.CompileError, match=cause) as caught:
        gm.kernel("const float x[], float y[]", body, preamble=preamble)(x, x)
    assert str(caught.value).endswith(f"line 4 of the body:\n    {line}")
    same(x, np.ones(3, "float32"))


@any_one_device
@pytest.mark.parametrize(
    ("line", "log"),
    [
        ("y(i) = nowhere(1);", "ptxas fatal   : Unresolved extern function 'nowhere'"),
        (
            "x(i) = 1;",
            "<kernel>:539:37: error: read-only variable is not assignable\n"
            "GMK_ITEM(x, gmk_at1(x.frame, 2, i)) = 1;\n~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~~ ^",
        ),
    ],
)
def test_a_log_without_line_numbers_still_leads_to_the_line(line, log, tmp_path, monkeypatch):
    """The logs have the form of NVIDIA's OpenCL, and come from a stand-in for the compiler."""
    (tmp_path / "log").write_text(log)
    monkeypatch.setenv("CC", f"sh -c 'cat {tmp_path}/log >&2; exit 1'")
    x = gm.ones(3, "float32")
    with pytest.raises(gm.CompileError) as caught:
        gm.kernel("const float x[], float y[]", f"y(i) = x(i);\n{line}\ny(i) += 2;")(x, x)
    assert str(caught.value).endswith(f"line 2 of the body:\n    {line}")


@any_one_device
@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ("float *x", {}, r"float x\[\]"),
        ("float x[3]", {}, "an empty"),
        ("real x[]", {}, "its type must be"),
        ("float x[], int x", {}, "twice"),
        ("float i[]", {}, "names of their own"),
        ("struct { } s", {}, "at least one field"),
        ("float x[]", {"index": "i, j, k, l"}, "one to three"),
        (", ".join(f"float x{i}[]" for i in range(25)), {}, "too many"),
        (", ".join(f"int x{i}" for i in range(200)), {}, "limit"),
    ],
)
def test_wrong_definitions(params, options, message):
    with pytest.raises(ValueError, match=message):
        gm.kernel(params, "", **options)


@any_one_device
def test_any_text_is_accepted_or_refused():
    draw = random.Random(0)
    words = [
        *[
            "const",
            "float",
            "int",
            "T",
            "struct",
            "x",
            "y",
            "shape",
            "sqrt",
            "[]",
            "[]",
            ",",
            ",",
            "(",
            ")",
            "{",
            "}",
            ";",
            ".",
            "=",
            "#",
            "/*",
            '"',
            "\n",
        ]
    ]
    accepted = 0
    for _ in range(3000):
        texts = [" ".join(draw.choices(words, k=draw.randrange(9))) for _ in range(3)]
        texts[0] = draw.choice([texts[0], "float x[], struct { int y[]; } s"])
        try:
            accepted += callable(gm.kernel(texts[0], texts[1], preamble=texts[2]))
        except (ValueError, gm.CompileError):
            continue
    assert 100 < accepted < 2900


@any_one_device
def test_serial_runs_in_order(capfd):
    total = gm.kernel("long a[]", 'if (i) a(i) += a(i - 1); else printf("hello\\n");', serial=True)
    a = gm.ones(100_000, "int64")
    total(a)
    same(a, np.arange(1, 100_001))
    assert capfd.readouterr().out == "hello\n"


@any_one_device
def test_cpu_says_when_it_has_no_compiler(tmp_path):
    script = """
        print((gm.ones(3) * 2).sum())
        try:
            gm.kernel("double x[]", "x(i) = i;")(gm.ones(3))
        except RuntimeError as error:
            print(error)
    """
    printed = run_python(script, tmp_path, PATH="", CC="", XDG_CACHE_HOME=str(tmp_path))
    assert " ".join(printed).startswith("6.0 on cpu, gpumat.kernel() needs a C compiler")


def test_more_indices_than_32_bits_hold(device):
    if not device.is_gpu:
        pytest.skip("too slow without a GPU")
    last = gm.kernel("long out[]", "if (i == 69999 && j > 69997) out(j % 2) = i * j;", "i, j")
    out = gm.zeros(2, "int64")
    last(out, over=(70000, 70000))
    same(out, np.array([69998, 69999]) * 69999)
