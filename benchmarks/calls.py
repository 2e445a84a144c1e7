"""A call of every public function that works on arrays. It is built from the namespace, so a new
function is called as f(x) until it gets a row here."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

import gpumat as gm

# x, y and the destination z have the layout under test, and m masks them. v and w are vectors of as
# many items, s is v sorted, and i indexes them. k indexes x's rows, and c has three axes. p is
# positive definite, b has as many rows, and t has three columns. n is the number of items.
_ARGUMENTS = {
    "x, y": "allclose append array_equal array_equiv broadcast_arrays divmod isclose vdot vecdot "
    "linalg.vecdot special.kl_div special.rel_entr special.xlog1py special.xlogy",
    "[x, y]": "column_stack concat concatenate dstack hstack stack vstack",
    "v": "cumulative_prod cumulative_sum trim_zeros",
    "v, w": "inner intersect1d isin setdiff1d union1d",
    "v, w[:9]": "convolve correlate outer linalg.outer kron meshgrid",
    "x, 1": "array_split expand_dims full_like hsplit rollaxis split vsplit",
    "x, 2": "argpartition pad partition repeat roll tile top_k",
    "x, 0, 1": "clip moveaxis swapaxes",
    "x, 0.3": "nanpercentile nanquantile percentile quantile",
    "x, (1, 0)": "permute_dims",
    "x, -1": "reshape",
    "x, 'float32'": "astype",
    "x, (2, *x.shape)": "broadcast_to",
    "x, 1, 0": "delete",
    "x, 2, 0": "sliding_window_view",
    "c, 1": "dsplit",
    "i": "bincount",
    "k, k": "ix_",
    "v, i": "take",
    "i, x.shape": "unravel_index",
    "(k, k), (n, n)": "ravel_multi_index",
    "x, k[:, None], 0": "take_along_axis",
    "z, k[:, None], 1, 0": "put_along_axis",
    "z, i, 1": "put",
    "z, m, 1": "putmask",
    "z, x": "copyto",
    "z, 1": "fill_diagonal",
    "2, x, z": "saxpy",
    "m, x, y": "where",
    "m, x": "extract",
    "m[:, 0], x, 0": "compress",
    "m.astype('int8'), [x, y]": "choose",
    "[m], [x]": "select",
    "(v, w),": "lexsort",
    "s, w": "searchsorted",
    "v, s[:: n // 9]": "digitize",
    "v, s[:: n // 9], w[:: n // 9]": "interp",
    "x, y[0]": "matvec",
    "y[:, 0], x": "vecmat",
    "p, b": "dot matmul linalg.matmul linalg.solve linalg.solve_triangular",
    "p, b, 1": "tensordot",
    "p, p": "linalg.tensordot",
    "p, p, p.copy()": "gemm",
    "[p, p, b]": "linalg.multi_dot",
    "'ij,ij->i', x, y": "einsum",
    "(p, True), b": "linalg.cho_solve",
    "p, b, None": "linalg.lstsq",
    "p, 3": "linalg.matrix_power",
    "p": "corrcoef cov linalg.cholesky linalg.cond linalg.det linalg.eig linalg.eigh "
    "linalg.eigvals linalg.eigvalsh linalg.inv linalg.matrix_rank linalg.pinv linalg.qr "
    "linalg.slogdet linalg.svd linalg.svdvals",
    "p[0]": "diagflat",
    "t, t[::-1]": "cross linalg.cross",
    "x[:3]": "unstack",
    "x.shape": "empty ones zeros",
    "x.shape, 2.0": "full",
    "len(p)": "eye identity tri",
    "n": "arange fft.fftfreq fft.rfftfreq random.permutation random.rand random.randn",
    "0, 1, n": "linspace",
    "size=n": "random.exponential random.gumbel random.laplace random.logistic random.lognormal "
    "random.normal random.poisson random.random random.random_sample random.rayleigh "
    "random.standard_cauchy random.standard_exponential random.standard_normal random.uniform",
    "3, size=n": "random.chisquare random.choice random.gamma random.pareto random.randint "
    "random.standard_gamma random.standard_t random.weibull",
    "3, 0.5, n": "random.beta random.binomial",
    "0.5, n": "random.geometric",
    "[1, 2, 3], n // 3": "random.dirichlet",
    "p[0, :3], p[:3, :3], n // 3": "random.multivariate_normal",
    "z": "random.shuffle",
}
_ARGUMENTS_OF = {name: text for text, names in _ARGUMENTS.items() for name in names.split()}
_NOT_ARRAY_WORK = (
    "broadcast_shapes can_cast compute device devices explain finfo from_dlpack iinfo isdtype "
    "isscalar load_ipython_extension may_share_memory memory_info nditer random.default_rng "
    "random.seed release_memory result_type save savetxt savez savez_compressed set_memory_limit "
    "shares_memory stats synchronize timeit"
)
_OPERATORS = {
    "add": "x + y", "subtract": "x - y", "multiply": "x * y", "divide": "x / y", "power": "x ** y",
    "floor_divide": "x // y", "remainder": "x % y", "negative": "-x", "absolute": "abs(x)",
    "less": "x < y", "equal": "x == y", "bitwise_and": "x & y", "invert": "~x", "matmul": "p @ b",
    "take": "v[i]", "extract": "x[m]",
}  # fmt: skip


def _functions() -> Iterator[tuple[str, Any]]:
    seen = set()
    for module in (gm, gm.linalg, gm.fft, gm.random, gm.special):
        prefix = module.__name__.partition(".")[2]
        for short in getattr(module, "__all__", None) or list(vars(module)):
            name, function = f"{prefix}.{short}".lstrip("."), getattr(module, short)
            is_work = callable(function) and not isinstance(function, type) and short[0] != "_"
            if is_work and name not in _NOT_ARRAY_WORK.split() and id(function) not in seen:
                seen.add(id(function))
                yield name, function


def calls() -> Iterator[tuple[str, str, str]]:
    """The name of a function, an interface that reaches it, and an expression in xp and np."""
    for name, function in _functions():
        is_ufunc = isinstance(function, gm.ufunc)
        arguments = _ARGUMENTS_OF.get(name, "x, y" if is_ufunc and function.nin == 2 else "x")
        arguments = "x, m.astype('int8')" if name == "ldexp" else arguments
        yield name, "function", f"xp.{name}({arguments})"
        theirs = functools.reduce(
            lambda space, part: getattr(space, part, None), name.split("."), np
        )
        is_dispatched = not name.startswith(("random", "as", "atleast")) and name not in (
            "array",
            "require",
        )
        if theirs and is_dispatched and re.match(r"\[?[a-mo-z]\b(?!\.shape)", arguments):
            yield name, "NumPy", f"np.{name}({arguments})"
        first, _, rest = arguments.partition(", ")
        if callable(getattr(gm.DeviceMatrix, name, None)) and name not in (
            "sort",
            "partition",
            "compress",
        ):
            yield name, "method", f"{first}.{name}({rest})"
        if name in _OPERATORS:
            yield name, "operator", _OPERATORS[name]


def inputs(xp: Any, shape: tuple[int, int], dtype: str, view: str = "") -> dict[str, Any]:
    """The names above, as arrays of xp. `view` may be "transposed" or "stepped"."""
    random, n = np.random.default_rng(0), shape[0] * shape[1]

    def draw(*extents: int) -> Any:
        values = random.random(extents, "float32") + 0.25
        kind = np.dtype(dtype).kind
        return (values * {"i": 80, "c": 0.6 + 0.8j}.get(kind, 1)).astype(dtype)

    def place(host: Any) -> Any:
        if view == "stepped":
            return xp.asarray(np.repeat(host, 2, -1))[..., ::2]
        return xp.asarray(host.T.copy()).T if view == "transposed" else xp.asarray(host.copy())

    x, y, order = draw(*shape), draw(*shape), min(int(n**0.5), 1009)
    square = draw(order, order)
    hosts = {
        **dict.fromkeys("xz", x),
        "y": y,
        "m": x.real > y.real,
        "v": x.ravel(),
        "w": y.ravel(),
        "s": np.sort(x.ravel()),
        "i": random.integers(n, size=n),
        "k": random.permutation(shape[0]),
        "c": x[None],
        "p": ((square + square.conj().T) / (4 * order) + np.eye(order)).astype(dtype),
        "b": square,
        "t": x.ravel()[: n // 3 * 3].reshape(-1, 3),
    }
    return {"xp": xp, "np": np, "n": n} | {name: place(host) for name, host in hosts.items()}
