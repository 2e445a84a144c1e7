"""The opencl device under a layer that gives it the limits of other makers' drivers."""

import subprocess
from pathlib import Path

import pytest
from helpers import run_python

pytestmark = pytest.mark.gpumat_only("opencl")


@pytest.fixture
def run_fussy(request, device, tmp_path):
    has_layers = Path("/usr/include/CL/cl_layer.h").exists() and not device.is_gpu
    if not has_layers and "opencl" not in request.config.required:
        pytest.skip("needs PoCL, and a loader that takes layers")
    source, layer = Path(__file__).with_name("fussy_opencl.c"), tmp_path / "layer.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", layer], check=True)
    return lambda script: " ".join(
        run_python(script, tmp_path, OPENCL_LAYERS=str(layer), XDG_CACHE_HOME=str(tmp_path))
    )


def test_views_that_end_at_the_last_row(run_fussy):
    script = """
        for shape in (9, 1001), (64, 64), (3001, 1024):
            host = np.arange(np.prod(shape), dtype="int32").reshape(shape)
            x = gm.asarray(host)
            for key in np.s_[::2], np.s_[:, 5:], np.s_[-2:, 1:], np.s_[1::2, 7:]:
                x[key] = host[key] = -host[key]
                print((x[key].to_numpy() == host[key]).all() and (x.to_numpy() == host).all())
    """
    assert run_fussy(script).split() == ["True"] * 12


def test_a_device_without_float64_says_so_and_works_in_float32(run_fussy):
    script = """
        host = np.arange(12, dtype="float32").reshape(3, 4)
        x = gm.asarray(host)
        for call in "x @ x.T", "np.exp(x / 9).mean(0)", "np.nanvar(x)", "np.median(x)":
            assert np.allclose(eval(call).to_numpy(), eval(call, {"np": np, "x": host})), call
        for call in "gm.ones(3)", "x.astype(complex)", "x + np.ones(4)", "x.argmax(0) / 2":
            try:
                eval(call)
            except TypeError as error:
                print(error)
    """
    assert run_fussy(script).count("has no double precision") == 4
