"""Builds the C extension. Everything else is in pyproject.toml."""

from pathlib import Path

import numpy
from setuptools import Extension, setup

FILES = sorted(str(path) for path in Path("csrc").rglob("*.*"))

setup(
    ext_modules=[
        Extension(
            "gpumat._core",
            sources=[name for name in FILES if name.endswith(".c")],
            depends=FILES,
            include_dirs=["csrc", numpy.get_include()],
            define_macros=[("Py_LIMITED_API", "0x030B0000"), ("_GNU_SOURCE", None)],
            extra_compile_args=[
                *("-std=c23", "-O2", "-fvisibility=hidden", "-fno-plt", "-pthread"),
                *("-Wall", "-Wextra", "-Wno-unused-parameter", "-Wno-missing-field-initializers"),
            ],
            libraries=["dl", "m", "pthread"],
            py_limited_api=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
