"""The examples in the documentation run.

A page's `python` and `ipython` blocks run in order, in one namespace and a process of their own.
A block whose first line is like `# needs: cuda, cupy` runs only on that kind of device, and only if
those packages are installed.
"""

import importlib.util
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import run_python

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(i?python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
KINDS = ("cuda", "opencl", "cpu")
TOO_LARGE_FOR_EMULATION = ("README.md",)  # its product would take minutes on PoCL

# Blank lines before each block make a traceback point into the page.
RUNNER = """
import warnings
warnings.simplefilter("ignore" if gm.device().kind == "opencl" else "error", gm.FallbackWarning)
names = {{"__name__": "__main__"}}
for line, language, code in {blocks!r}:
    if language == "python":
        exec(compile("\\n" * line + code, {page!r}, "exec"), names)
    else:
        from IPython import InteractiveShell
        InteractiveShell.instance(user_ns=names).run_cell(code).raise_error()
    print("ran-block", line)
"""


class Block(NamedTuple):
    line: int  # of the opening fence
    language: str
    code: str

    def lacks(self, device):
        stated = re.match(r"# needs: (.*)", self.code)
        needs = (stated[1].split(", ") if stated else []) + ["IPython"] * (
            self.language == "ipython"
        )
        return [
            need
            for need in needs
            if (need != device.kind if need in KINDS else not importlib.util.find_spec(need))
        ]


def blocks_of(page):
    text = page.read_text()
    return [
        Block(text.count("\n", 0, found.start()) + 1, *found.groups())
        for found in FENCE.finditer(text)
    ]


def run_page(page, device, folder):
    """Runs what it can, and says what the other blocks lack."""
    blocks = blocks_of(page)
    able = [tuple(block) for block in blocks if not block.lacks(device)]
    if able:
        code = RUNNER.format(blocks=able, page=str(page))
        words = run_python(code, folder, MPLBACKEND="agg", IPYTHONDIR=str(folder))
        assert words.count("ran-block") == len(able)
    return [
        f"{page.name}:{block.line} needs {' and '.join(lacking)}"
        for block in blocks
        if (lacking := block.lacks(device))
    ]


PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if blocks_of(page)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, device, tmp_path):
    if page.name in TOO_LARGE_FOR_EMULATION and device.kind == "opencl" and not device.is_gpu:
        pytest.skip("too large for OpenCL on a CPU")
    if skipped := run_page(page, device, tmp_path):
        pytest.skip(f"{'; '.join(skipped)}; any other blocks passed")


@pytest.mark.gpumat_only("cpu")
def test_a_broken_example_fails_and_names_its_line(device, tmp_path):
    page = tmp_path / "page.md"
    lines = [
        "```python",
        "x = 0",
        "```",
        "```python",
        "# needs: cuda, no_such_package",
        "x = 1",
        "```",
    ]
    page.write_text("\n".join(lines))
    assert run_page(page, device, tmp_path) == ["page.md:4 needs cuda and no_such_package"]

    page.write_text("\n".join([*lines, "```python", "1 / x", "```"]))
    with pytest.raises(AssertionError, match=r'(?s)page\.md", line 9.*ZeroDivisionError'):
        run_page(page, device, tmp_path)
