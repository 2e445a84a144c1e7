"""The examples give NumPy's results, and on cuda never leave the device."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import close, counting, up

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.filterwarnings("ignore::gpumat.FallbackWarning")
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example(path, device, capsys):
    if device.is_gpu or device.kind == "cpu":  # the full size takes PoCL too long
        with counting() as grown:
            runpy.run_path(str(path), run_name="__main__")
        assert "[" in capsys.readouterr().out
        assert grown["fallbacks"] == 0 or device.kind == "opencl"

    names = {"__name__": path.stem}
    exec(path.read_text(), names)
    inputs = names["make_inputs"](90)
    got = names["run"](*map(up, inputs))
    names["np"] = np
    close(got, names["run"](*inputs), 1e-4, 1e-4)
