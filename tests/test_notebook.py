"""%gputime in an IPython shell, and the tour in a real kernel."""

import json
import os
import sys
import types
from pathlib import Path

import pytest
from helpers import counting, ints, needs_kernels, same, up, used

import gpumat as gm

TOUR = Path(__file__).parents[1] / "examples" / "tour.ipynb"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    ipython = pytest.importorskip("IPython")
    from traitlets.config import Config

    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # IPython replaces it
    config = Config({"HistoryManager": {"enabled": False}})
    shell = ipython.InteractiveShell(config=config, ipython_dir=str(tmp_path))
    shell.run_line_magic("load_ext", "gpumat")
    shell.push({"a": up(ints(3, 40)), "runs": [], "box": types.SimpleNamespace(), "slots": {}})
    yield shell
    shell.reset(new_session=False)


@needs_kernels
@pytest.mark.parametrize(
    ("code", "results"),
    [
        ("a + 1", 1),
        ("a + 1, a + 2", 2),
        ("b = a + 1", 1),
        ("b, c = a + 1, a + 2", 2),
        ("b = a + 1\nif not runs:\n    never = a\na + 2", 2),
        ("box.b = a + 1", 1),
        ("slots['b'] = a + 1", 1),
        ("b = [a + k for k in (1, 2)]", 2),
    ],
)
def test_every_run_computes_its_results(shell, code, results):
    with counting() as grown:
        timing = shell.run_cell_magic("gputime", "", f"runs.append(None)\n{code}")
    assert isinstance(timing, gm.Timing)
    assert grown["launches"] == results * len(shell.user_ns["runs"]) > 5 * timing.calls


def test_line_magic_gives_the_time_and_binds_nothing(shell):
    before = used()
    shell.run_cell("import time\nt = %gputime b = a + 1; time.sleep(0.004); a = -a").raise_error()
    assert 0.004 <= shell.user_ns["t"] < 1
    assert "b" not in shell.user_ns
    same(shell.user_ns["a"], ints(3, 40))
    assert used() == before


def test_setup_runs_once_and_locals_and_braces_are_pythons(shell):
    shell.run_cell_magic("gputime", "runs.append(1); b = a", "slots[0] = b")
    assert shell.user_ns["runs"] == [1]
    shell.run_cell("def f(k):\n    %gputime slots[1] = {k}\nf(7)").raise_error()
    assert shell.user_ns["slots"][1] == {7}


def test_errors_reach_the_user(shell):
    from IPython.core.error import UsageError

    for code, error in [(" ", UsageError), ("a +", SyntaxError), ("a @ a", ValueError)]:
        with pytest.raises(error):
            shell.run_line_magic("gputime", code)


@pytest.mark.gpumat_only("cpu")
def test_the_tour_is_stored_without_outputs():
    cells = [cell for cell in json.loads(TOUR.read_text())["cells"] if cell["cell_type"] == "code"]
    assert {(len(cell["outputs"]), cell["execution_count"]) for cell in cells} == {(0, None)}


def test_the_tour_runs_in_a_kernel(device, tmp_path):
    nbclient, nbformat, *_ = map(
        pytest.importorskip, ["nbclient", "nbformat", "ipykernel", "matplotlib"]
    )
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager

    # With no folders of kernels to search, "python3" is this interpreter.
    manager = AsyncKernelManager(
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
        transport="ipc",
        connection_file=str(tmp_path / "k.json"),
    )
    env = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"} | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "GPUMAT_DEVICE": str(device),
        "IPYTHONDIR": str(tmp_path),
    }
    client = nbclient.NotebookClient(nbformat.read(TOUR, 4), manager, timeout=300)
    notebook = client.execute(env=env, cwd=str(tmp_path), cleanup_kc=True)

    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    assert not [out for outs in outputs.values() for out in outs if out.get("name") == "stderr"]
    assert str(device) in outputs["upload"][0].data["text/html"]
    assert "image/png" in outputs["upload"][0].data["text/html"]
    assert "per call" in outputs["time-line"][0].data["text/plain"]
    assert "per call" in outputs["time-cell"][0].data["text/plain"]
    assert "image/png" in outputs["plot"][0].data
    assert "freed" in outputs["free"][-1].data["text/html"]
