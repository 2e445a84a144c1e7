"""The cuda device as far as it can be checked without a GPU, against a mock driver."""

import re
import subprocess
from pathlib import Path

import pytest
from cuda import pathfinder
from helpers import any_one_device, run_python
from test_cuda_module import NESTED, SOURCE

pytestmark = any_one_device

ROOT = Path(__file__).parents[1]

EVERY_KERNEL = """
    import contextlib, types

    def zeros(dtype, *shape):
        return gm.empty(shape, dtype)

    ufuncs = {value for value in vars(gm).values() if isinstance(value, gm.ufunc)}
    for dtype in "?bLefdFD":
        x, total = zeros(dtype, 40), 0
        for ufunc in sorted(ufuncs, key=repr):
            if any(loop[0] == dtype for loop in ufunc.numpy.types):
                other = 3 if ufunc in (gm.ldexp, gm.power) else x
                total = total + (ufunc(x) if ufunc.numpy.nin == 1 else ufunc(x, other))
        if x.dtype.kind == "f":
            total = total + gm.modf(x)[0] + sum(gm.frexp(x)) + x.astype("L") + x.astype("e")
        gm.compute(gm.where(x, total, 1))

    for dtype in ("int8", "float16", "float32", "complex128"):
        x = zeros(dtype, 4000, 300)
        gm.compute([x + zeros(dtype, 300, 4000).T, x[1:, 1:] + 1, x.sum(), x.max(0), x.argmin(1)])
    gm.compute([zeros("float32", 2**31) + 1, zeros("float32", 2**31).argmax(), gm.arange(9999)])

    for dtype in "?efD":
        x, index = zeros(dtype, 9000), gm.arange(9000)
        gm.compute([x[index], x.cumsum(), x.argsort(), x.searchsorted(x)])
    gm.compute([zeros(dtype, 2**22).argsort() for dtype in "bed"])
    np.add.at(zeros("f", 10**6), gm.arange(9000)[:, None], zeros("f", 9000, 1))
    for dtype in "fD":
        gm.linalg.det(zeros(dtype, 3, 3))
        with contextlib.suppress(np.linalg.LinAlgError):
            gm.linalg.cholesky(zeros(dtype, 3, 3))
    rng, x = gm.random.default_rng(), zeros("f", 9)
    gm.compute(rng.gamma(2, size=9) + rng.poisson(2, 9) + rng.binomial(9, 0.5, 9) + rng.integers(9))
    gm.compute(sum(getattr(gm.special, name)(x) for name in ("erf", "ndtr", "expit", "gammaln")))
    for x in (zeros("f", 9), zeros("d", 9)):
        total = gm.special.rel_entr(x, x) + gm.special.kl_div(x, x) + gm.nanmax(x)
        gm.compute(total + gm.special.logit(x) + gm.special.entr(x) + gm.special.exprel(x))

    loop = gm.kernel(
        "const T a[][], struct { T b[]; int n; } s",
        "atomic_add(&s.b(i), max(norm(a, j), abs(s.n)));",
        "i, j",
        preamble="const int W[] = {2}; T norm(const T m[][], int i) { return pow(m(i, 0), *W); }",
    )
    for dtype in "fdl":
        loop(zeros(dtype, 3, 3), types.SimpleNamespace(b=zeros(dtype, 3), n=1), over=(3, 3))

    def multiply(path, dtype, m, k):
        os.environ["GPUMAT_MATMUL"] = path
        x = zeros(dtype, m, k)
        x @ x.T

    for shape in range(13):
        multiply(f"tiled{shape}", "float32", 300, 100)
    for dtype in ("bool", "int64", "float16", "float64", "complex128"):
        multiply("direct", dtype, 3, 3)
        multiply("tiled", dtype, 9, 9000)
    if os.environ["MOCK_ARCHITECTURE"] == "90":
        for dtype in ("float32", "complex64"):
            multiply("planes", dtype, 300, 9000)
        for shape in range(10):
            multiply(f"tensor{shape}", "float16" if shape % 2 else "float64", 100, 50 * 2**shape)
    gm.compute([rng.permutation(2**17), gm.interp(x, x, x)])
    gm.synchronize()
"""


@pytest.fixture(scope="module")
def toolkit(request):
    """The folders of the CUDA Toolkit's headers."""
    folders = {
        pathfinder.find_nvidia_header_directory(name)
        for name in ("cudart", "nvrtc", "cublas", "cusolver", "cufft", "nvcc")
    }
    if None in folders:
        (pytest.fail if "toolkit" in request.config.required else pytest.skip)("no CUDA Toolkit")
    return folders


@pytest.fixture(scope="module")
def run_on_mock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run(
        ["cc", "-shared", "-fPIC", ROOT / "tests/mock_libcuda.c", "-o", folder / "libcuda.so.1"],
        check=True,
    )

    def run(script, architecture=90, driver=13000, **env):
        env = {"LD_LIBRARY_PATH": str(folder), "GPUMAT_DEVICE": "cuda", **env}
        return " ".join(
            run_python(
                script,
                folder,
                XDG_CACHE_HOME=str(tmp_path_factory.mktemp("cache")),
                MOCK_ARCHITECTURE=str(architecture),
                MOCK_DRIVER=str(driver),
                **env,
            )
        )

    return run


@pytest.mark.usefixtures("toolkit")
@pytest.mark.parametrize("architecture", [75, 90, 120])
def test_every_kernel_compiles(architecture, run_on_mock):
    sources = [
        path
        for path in (ROOT / "csrc/kernels").rglob("*.c[lu]")
        if architecture == 90 or path.suffix == ".cl"
    ]
    kernels = {name for path in sources for name in re.findall(r"\b(gm_\w+)\(", path.read_text())}
    assert set(run_on_mock(EVERY_KERNEL, architecture).split()) == kernels


@pytest.mark.usefixtures("toolkit")
def test_a_module_learns_its_parameters_from_the_compiler(run_on_mock):
    script = f"""
        module, x = gm.cuda.Module({SOURCE + NESTED!r}), gm.empty(4, "int32")
        module.parent(x, 1, grid=1, block=1)
        try:
            module.row_sums(x, 0, 0, x, grid=1, block=1)
        except TypeError as error:
            print(error)
    """
    assert run_on_mock(script).endswith("row_sums: argument 1 must be float32, not int32")


FAILING_CALL = """
    try:
        gm.ones(3).to_numpy()
    except RuntimeError as error:
        print(error)
"""


def test_a_missing_library_names_its_cure(run_on_mock):
    hide = """
    from cuda import pathfinder
    def missing(name):
        raise pathfinder.DynamicLibNotFoundError(name)
    pathfinder.load_nvidia_dynamic_lib = missing"""
    assert "pip install 'gpumat[cuda13]'" in run_on_mock(hide + FAILING_CALL)


@pytest.mark.usefixtures("toolkit")
def test_drivers_and_gpus_that_do_not_suit_the_libraries(run_on_mock):
    assert "525 or later" in run_on_mock(FAILING_CALL, driver=11080)
    assert "no longer supports" in run_on_mock(FAILING_CALL, architecture=35)
    assert run_on_mock(FAILING_CALL, architecture=990).startswith("gm_map")  # through PTX


@pytest.mark.usefixtures("toolkit")
@pytest.mark.parametrize("library", ["nvrtc", "cublas", "cufft", "cusolver"])
def test_a_driver_too_old_for_a_library_is_found_out(library, tmp_path):
    script = f"""
        major = int(gm._libraries.find("nvrtc", 99).partition(".so.")[2][:2])
        gm._libraries.find({library!r}, major)
        try:
            gm._libraries.find({library!r}, major - 1)
        except RuntimeError as error:
            print(f"is for CUDA {{major}}, but" in str(error))"""
    assert run_python(script, tmp_path) == ["True"]


@pytest.mark.usefixtures("toolkit")
def test_errors_that_ruin_the_context_say_so(run_on_mock):
    script = """
        for code in range(100, 1000):
            os.environ["MOCK_LAUNCH_ERROR"] = str(code)
            try:
                gm.compute(gm.empty(3) + 1), gm.synchronize()
            except RuntimeError as error:
                if "until Python is restarted" in str(error):
                    print(code)"""
    ruinous = [226, 700, 702, 710, *range(714, 720), 721, 810, 911]
    assert list(map(int, re.findall(r"\d+", run_on_mock(script)))) == ruinous


@pytest.mark.usefixtures("toolkit")
def test_a_full_disk_costs_only_time(run_on_mock):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        gm.compute(gm.empty(3) + 1), gm.synchronize()
        print(os.listdir(os.environ["XDG_CACHE_HOME"] + "/gpumat"))"""
    assert run_on_mock(script, PYTHONDONTWRITEBYTECODE="1") == "gm_map []"


def test_an_unusable_gpu_is_not_passed_over_in_silence(run_on_mock):
    printed = run_on_mock(
        """
        import warnings
        from unittest import mock
        card = mock.MagicMock()
        (card / "vendor").read_text.side_effect = ["0x10de", "0x030200"]
        mock.patch("pathlib.Path.glob", return_value=[card]).start()
        with warnings.catch_warnings(record=True) as caught:
            print(gm.device(), caught[0].message)
        """,
        GPUMAT_DEVICE="",
        MOCK_INIT_ERROR="803",
        OCL_ICD_VENDORS="/nonexistent",
        OCL_ICD_FILENAMES="",
    )
    assert re.match(r"cpu .*cuInit failed with CUDA_ERROR_FROM_THE_MOCK.*nvidia-smi", printed)


CHECKS = """
#define TYPE(name, definition) static_assert(sizeof(name) == sizeof(definition), #name);
#define CONSTANT(name, value) static_assert((name) == (value), #name);
#define FUNCTION(result, name, parameters) result(*check_##name) parameters = name;
#define FIELD(type, name) type name;
#define SAME_FIELD(type, name) static_assert(offsetof(a, name) == offsetof(b, name), #name);
#define STRUCT(name, FIELDS) void check_##name() { \\
    typedef struct { FIELDS(FIELD) } a; typedef name b; FIELDS(SAME_FIELD) TYPE(name, a) }
"""


def check_symbols(device, headers, folders):
    symbols = ROOT / "csrc/device" / device / "symbols.h"
    lists = re.findall(
        r"#define (GM_\w+_(TYPE|STRUCT|CONSTANT|FUNCTION)S)\(X\)", symbols.read_text()
    )
    assert lists
    includes = "".join(
        f"#include <{name}>\n" for name in ["stddef.h", "stdint.h", *headers, symbols]
    )
    source = includes + CHECKS + "".join(f"{name}({check})\n" for name, check in lists)
    command = [
        "cc",
        "-xc",
        "-fsyntax-only",
        "-Werror",
        "-Wno-deprecated-declarations",
        "-DCL_TARGET_OPENCL_VERSION=120",
    ]
    done = subprocess.run(
        [*command, *(f"-I{folder}" for folder in folders), "-"],
        input=source,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    # A bare name that the header redirects, as cuMemAlloc to cuMemAlloc_v2, is an older function.
    names = re.findall(r"X\([\w *]+, (\w+),", symbols.read_text())
    names = [name for name in names if name != "cuEventElapsedTime"]  # its twin needs driver 12.8
    expanded = subprocess.run(
        [*command, "-E", *(f"-I{folder}" for folder in folders), "-"],
        input=includes + " ".join(names),
        capture_output=True,
        text=True,
    )
    assert expanded.stdout.split()[-len(names) :] == names


def test_cuda_symbols_match_the_toolkits_headers(toolkit):
    check_symbols(
        "cuda", ["cuda.h", "nvrtc.h", "cublas_v2.h", "cusolverDn.h", "cufftXt.h"], toolkit
    )


def test_opencl_symbols_match_the_header(request):
    if not Path("/usr/include/CL/cl.h").exists() and "opencl" not in request.config.required:
        pytest.skip("no OpenCL headers")
    check_symbols("opencl", ["CL/cl.h"], [])
