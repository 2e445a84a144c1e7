"""gpumat under other packages: scikit-learn's estimators, and a notebook's view of a matrix."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import gpumat as gm
from benchmarks.cases import Call, Case, normal
from benchmarks.libraries import Library

os.environ["SCIPY_ARRAY_API"] = "1"  # SciPy reads this when it is imported, which a peer may do

SAMPLES, FEATURES, COMPONENTS = 200_000, 1000, 10
# Each library has its own float32 SVD of this long matrix, and some are far looser than a sum.
TOLERANCE = 5e-3


@functools.cache
def _data() -> list[Any]:
    """Some features are much wider than the rest, so that the components are well defined."""
    x, noise = normal("float32", (SAMPLES, FEATURES), (SAMPLES,))()
    x[:, :COMPONENTS] *= np.arange(COMPONENTS + 1, 1, -1, dtype="float32")
    return [x, x @ np.linspace(-1, 1, FEATURES, dtype="float32") + noise]


def _pca(solver: str, library: Library, x: Any, y: Any) -> Any:
    from sklearn.decomposition import PCA

    model = PCA(COMPONENTS, svd_solver=solver, power_iteration_normalizer="QR", random_state=0)
    return model.fit_transform(library.upload(x))


def _ridge(library: Library, x: Any, y: Any) -> Any:
    from sklearn.linear_model import Ridge

    x = library.upload(x)
    return Ridge(solver="svd").fit(x, library.upload(y)).predict(x)


def _from_numpy_and_back(fit: Callable[..., Any], library: Library, *hosts: Any) -> Call:
    import sklearn

    @sklearn.config_context(array_api_dispatch=True)
    def call() -> Any:
        return library.download(fit(library, *hosts))

    return call


def ecosystem() -> Iterator[Case]:
    fits: dict[str, Callable[..., Any]] = {
        f"PCA({COMPONENTS}, svd_solver={solver!r}).fit_transform": functools.partial(_pca, solver)
        for solver in ("auto", "full", "randomized")
    }
    for name, fit in (fits | {"Ridge(solver='svd'), fit and predict": _ridge}).items():
        yield Case(
            f"{name}, {SAMPLES:,} x {FEATURES:,} float32, from NumPy and back",
            _data,
            functools.partial(_from_numpy_and_back, fit),
            2,
            tolerance=TOLERANCE,
        )


def describe_display(device: gm.Device) -> str:
    """How long a notebook takes to get the text and the HTML of a 10 GB matrix."""
    a = gm.compute(
        gm.ones((50_021, 50_021), "float32", device=device)
    )  # a prime, so rows are padded

    def show() -> tuple[str, str]:
        return repr(a), a._repr_html_()

    device.synchronize()
    before, began = gm.stats(), time.perf_counter()
    show()
    first, after = time.perf_counter() - began, gm.stats()
    return (
        f"Showing a matrix of {a.nbytes / 1e9:.1f} GB takes {gm.timeit(show) * 1e3:.1f} ms, with "
        f"{after.launches - before.launches} launches and {after.downloads - before.downloads} "
        f"downloads. The first time takes {first * 1e3:.0f} ms, with "
        f"{after.compiles - before.compiles} compiles."
    )


GROUPS = {"ecosystem": ecosystem}
