"""Loading the glue for another package once that is imported, whether before gpumat or after."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


def follow(package: str, glue: str) -> None:
    """Import the module `glue` as soon as `package` is imported, but never cause that."""
    if package in sys.modules:
        _load(package, glue)
    else:
        sys.meta_path.insert(0, _Follower(package, glue))


def _load(package: str, glue: str) -> None:
    try:
        importlib.import_module(glue)
    except Exception as error:  # a program that does not use the two together must still run
        warnings.warn(f"gpumat cannot work with this {package}: {error!r}", stacklevel=2)


class _Follower:
    """Finds one module as Python would, and has its loader go on to the glue."""

    def __init__(self, package: str, glue: str) -> None:
        self._package, self._glue = package, glue

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == self._package else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:  # an archive has one loader for all its modules
                    _load(name, self._glue)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
