"""Prints docs/reference.md from the names in the package and the places that raise Unsupported."""

import ast
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import gpumat as gm

LEAVING = ("Unsupported", "NeedsCuda")
PAGE = """\
# What runs where

`python docs/make_reference.py` prints this page from the code.

The names below run on the matrix's device, whether you call `gpumat.sort(a)` or `numpy.sort(a)`.
On `cpu`, NumPy does the work in place. On `opencl`, `fft` and all but the small cases of `linalg`'s
factorizations go to the host. `save` and its kin download their arguments.

Any other NumPy function downloads its arguments, runs in NumPy, writes back what it changed and
uploads the result. That warns once for each function, with `FallbackWarning`, and is counted in
`gpumat.stats().fallbacks`. A result that would be a view of an argument is a read-only copy.
To forbid these calls:

```python
import warnings
import gpumat

warnings.simplefilter("error", gpumat.FallbackWarning)
```

## Elementwise operations, which fuse

{ufuncs}

{modules}

## Methods and attributes of `DeviceMatrix`

{methods}

## Arguments that go to the host

| Function | When called |
|---|---|
{exceptions}"""


def listing(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names) if name[0] != "_"), 100)


def exceptions() -> Iterator[str]:
    for path in Path(gm.__file__).parent.glob("*.py"):
        for function in ast.parse(path.read_text()).body:
            for node in ast.walk(function):
                if isinstance(node, ast.Call) and ast.unparse(node.func) in LEAVING:
                    name = function.name if function.name[0] != "_" else path.stem.strip("_")
                    text = node.args[0]
                    parts = getattr(text, "values", [text])
                    words = "".join(p.value if isinstance(p, ast.Constant) else "…" for p in parts)
                    yield f"| {name} | {words} |"


def main() -> None:
    names = {name: value for name, value in vars(gm).items() if name[0] != "_"}
    ufuncs = {name for name, value in names.items() if type(value) is type(gm.add)}
    others = {name for name, value in names.items() if callable(value)} - ufuncs | {"kernel"}
    modules = {"gpumat": others} | {
        module.__name__: module.__all__
        for module in (gm.linalg, gm.fft, gm.random, gm.special, gm.testing, gm.cuda)
    }
    print(
        PAGE.format(
            ufuncs=listing(ufuncs),
            modules="\n\n".join(f"## `{name}`\n\n{listing(of)}" for name, of in modules.items()),
            methods=listing(vars(gm.DeviceMatrix)),
            exceptions="\n".join(sorted(exceptions())),
        )
    )


if __name__ == "__main__":
    main()
