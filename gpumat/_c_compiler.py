"""The system's C compiler, which builds users' kernels for cpu."""

import os
import shlex
import subprocess
import tempfile

from gpumat._core import CompileError


def compile_c(source: bytes) -> bytes:
    """A shared object."""
    flags = "-xc -std=c11 -O2 -ffp-contract=off -fsigned-char -fno-strict-aliasing -fPIC -shared"
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.NamedTemporaryFile(suffix=".so") as built:
        command = [*compiler, *flags.split(), "-Werror=implicit", "-", "-o", built.name, "-lm"]
        try:
            done = subprocess.run(
                command, input=source, capture_output=True, env={**os.environ, "LC_ALL": "C"}
            )
        except OSError as error:
            raise RuntimeError(
                f"on cpu, gpumat.kernel() needs a C compiler, and {compiler[0]!r} cannot be run "
                f"({error.strerror}). Install gcc or clang, or name one in the variable CC"
            ) from None
        if done.returncode:
            raise CompileError(done.stderr.decode(errors="replace"))
        with open(built.name, "rb") as file:  # the linker has replaced the first one
            return file.read()
