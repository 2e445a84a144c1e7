"""Linear algebra, with the names of numpy.linalg. Each function takes stacks of matrices."""

import functools
import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from gpumat import _core, _factorizations, _matrices, _products
from gpumat._core import DeviceMatrix, asarray, matmul
from gpumat._creation import eye, on
from gpumat._dispatch import Unsupported, answers, device_of, from_numpy, implements
from gpumat._matrices import tril, triu
from gpumat._norms import matrix_norm, norm, vector_norm
from gpumat._products import tensordot, vecdot
from gpumat._views import matrix_transpose

__all__ = [
    "LinAlgError",
    "cho_solve",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]

__getattr__ = from_numpy(np.linalg, __name__)
answers(np.linalg.matmul)(matmul)


class EigResult(NamedTuple):
    eigenvalues: DeviceMatrix
    eigenvectors: DeviceMatrix


class QRResult(NamedTuple):
    Q: DeviceMatrix
    R: DeviceMatrix


class SlogdetResult(NamedTuple):
    sign: DeviceMatrix
    logabsdet: DeviceMatrix


class SVDResult(NamedTuple):
    U: DeviceMatrix
    S: DeviceMatrix
    Vh: DeviceMatrix


def _working_type(*dtypes: np.dtype[Any]) -> Any:
    if np.float16 in dtypes:
        raise TypeError("array type float16 is unsupported in linalg")
    return functools.reduce(
        np.promote_types, [dtype if dtype.kind in "fc" else np.dtype(float) for dtype in dtypes]
    )


def _matrices_of(a: Any, is_square: bool = True) -> DeviceMatrix:
    matrix = asarray(a)
    if matrix.ndim < 2 or (is_square and matrix.shape[-1] != matrix.shape[-2]):
        raise LinAlgError(f"shape {matrix.shape} is not that of {'square ' * is_square}matrices")
    return matrix.astype(_working_type(matrix.dtype), copy=False)


def _flat(a: DeviceMatrix) -> DeviceMatrix:
    return a[None] if a.ndim == 2 else a.reshape(math.prod(a.shape[:-2]), *a.shape[-2:])


def _restacked(result: DeviceMatrix, like: DeviceMatrix) -> DeviceMatrix:
    """In C order, as NumPy's results are and cuSOLVER's are not."""
    result = result[0] if like.ndim == 2 else result.reshape(*like.shape[:-2], *result.shape[1:])
    return _core._in_order(result)


def _of_nothing(reference: Any, a: DeviceMatrix, *args: Any) -> Any:
    """An empty input has no data to send, so NumPy can say what its result is."""
    result = reference(np.empty(a.shape, a.dtype), *args)
    if isinstance(result, tuple):
        return type(result)(*(on(a.device, part) for part in result))
    return on(a.device, result)


def _solve_with(solver: Any, a: Any, b: Any) -> DeviceMatrix:
    device = device_of(a, b)
    a, b = _matrices_of(on(device, a)), on(device, b)
    is_vector, dtype = b.ndim == 1, _working_type(a.dtype, b.dtype)
    a, b = on(device, a, dtype), on(device, b[:, None] if is_vector else b, dtype)
    if b.ndim < 2 or b.shape[-2] != a.shape[-1]:
        raise ValueError(f"cannot solve matrices of shape {a.shape} for shape {b.shape}")
    if a.shape[:-2] != b.shape[:-2]:
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (_core._broadcast_to(x, stack + x.shape[-2:]) for x in (a, b))
    x = _restacked(solver(_flat(a), _flat(b)), b) if b.size else b.copy()
    return x[..., 0] if is_vector else x


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> DeviceMatrix:
    """The x with a @ x == b."""
    return _solve_with(_factorizations.solve, a, b)


@implements(np.linalg.inv)
def inv(a: Any) -> DeviceMatrix:
    """The inverse."""
    a = _matrices_of(a)
    return _restacked(_factorizations.solve(_flat(a), None), a) if a.size else a.copy()


def solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> DeviceMatrix:
    """solve for one triangle of a, with SciPy's arguments. `trans` is 0, 1 or 2, or N, T or C."""
    a = _matrices_of(on(device_of(a, b), a))
    if trans not in (0, "N"):
        a, lower = (a.mT.conj() if trans in (2, "C") else a.mT), not lower
    if a.device.kind == "cuda":
        return _solve_with(
            functools.partial(
                _factorizations.solve_triangular, lower=lower, unit_diagonal=unit_diagonal
            ),
            a,
            b,
        )
    triangle = tril(a) if lower else triu(a)
    if unit_diagonal:
        _matrices.diagonal_view(triangle).fill(1)
    return solve(triangle, b)


def cho_solve(
    c_and_lower: tuple[Any, bool], b: Any, overwrite_b: bool = False, check_finite: bool = True
) -> DeviceMatrix:
    """solve, given a's Cholesky factor and whether that is the lower one, as in SciPy."""
    factor, lower = c_and_lower
    is_vector = np.ndim(b) == 1
    halfway = solve_triangular(
        factor, asarray(b)[:, None] if is_vector else b, 0 if lower else 2, lower
    )
    x = solve_triangular(factor, halfway, 2 if lower else 0, lower)
    return x[..., 0] if is_vector else x


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> DeviceMatrix:
    """The lower factor L with L @ L.mT.conj() == a, or the upper one."""
    a = _matrices_of(a)
    if a.size == 0:
        return a.copy()
    factor = _restacked(_factorizations.cholesky(_flat(a.mT if upper else a)), a)
    return _core._in_order(factor.mT) if upper else factor


def _pivots(a: Any) -> DeviceMatrix:
    a = _matrices_of(a)
    if a.size == 0:
        return _core.empty(a.shape[:-1], a.dtype, device=a.device)
    return _restacked(_factorizations.signed_pivots(_flat(a)), a)


def _sign_and_logarithm(pivots: DeviceMatrix) -> SlogdetResult:
    return SlogdetResult(_core.sign(pivots).prod(-1) + 0, _core.log(abs(pivots)).sum(-1))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its size."""
    return _sign_and_logarithm(_pivots(a))


@implements(np.linalg.det)
def det(a: Any) -> DeviceMatrix:
    """The determinant."""
    pivots = _pivots(a)
    if pivots.shape[-1] <= 4 and pivots.dtype.char in "fF" and pivots.device.has_float64:
        return pivots.prod(-1, np.promote_types(pivots.dtype, float)).astype(pivots.dtype)
    sign, logarithm = _sign_and_logarithm(pivots)  # a running product could overflow on its way
    return sign * _core.exp(logarithm)


@implements(np.linalg.qr)
def qr(a: Any, mode: Any = "reduced") -> Any:
    """Orthonormal Q and upper triangular R. `mode` is reduced, complete or r."""
    a = _matrices_of(a, False)
    if mode not in ("reduced", "complete", "r"):
        raise Unsupported(f"in mode {mode!r}")
    if a.size == 0:
        return _of_nothing(np.linalg.qr, a, mode)
    q, r = _factorizations.qr(
        _flat(a), {"reduced": min(a.shape[-2:]), "complete": a.shape[-2], "r": 0}[mode]
    )
    return _restacked(r, a) if q is None else QRResult(_restacked(q, a), _restacked(r, a))


def _eigh(a: Any, triangle: str, with_vectors: bool) -> EigResult:
    a = _matrices_of(a)
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    if a.size == 0:
        return EigResult(*_of_nothing(np.linalg.eigh, a))
    lower = a if triangle.upper() == "L" else a.mT.conj()
    return EigResult(
        *(_restacked(part, a) for part in _factorizations.eigh(_flat(lower), with_vectors))
    )


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> EigResult:
    """The ascending eigenvalues and the eigenvectors of Hermitian matrices."""
    return _eigh(a, UPLO, True)


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> DeviceMatrix:
    """The ascending eigenvalues of Hermitian matrices."""
    return _eigh(a, UPLO, False).eigenvalues


def _eig_on_host(a: Any, with_vectors: bool) -> Any:
    parts = np.linalg.eig(a) if with_vectors else (np.linalg.eigvals(a),)
    return tuple(part.astype(np.result_type(part.dtype, np.complex64)) for part in parts)


@implements(_eig_on_host)
def _eig(a: Any, with_vectors: bool) -> Any:
    a = _matrices_of(a)
    if a.size == 0:
        return tuple(
            on(a.device, part) for part in _eig_on_host(np.empty(a.shape, a.dtype), with_vectors)
        )
    return tuple(_restacked(part, a) for part in _factorizations.eig(_flat(a), with_vectors))


@answers(np.linalg.eig)
def eig(a: Any) -> EigResult:
    """Eigenvalues and eigenvectors, always in a complex type."""
    return EigResult(*_eig(asarray(a), True))


@answers(np.linalg.eigvals)
def eigvals(a: Any) -> DeviceMatrix:
    """Eigenvalues, always in a complex type."""
    return _eig(asarray(a), False)[0]


def _mirrored(a: Any) -> DeviceMatrix:
    """The Hermitian matrices that a's lower triangles stand for."""
    a = _matrices_of(a)
    below = tril(a, -1)
    whole = below + below.mT.conj()
    _matrices.diagonal_view(whole)[...] = _matrices.diagonal_view(a).real
    return whole


@implements(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, the descending singular values, and Vh. `hermitian` reads only the lower triangle."""
    a = _mirrored(a) if hermitian else _matrices_of(a, False)
    if a.size == 0:
        return _of_nothing(np.linalg.svd, a, full_matrices, compute_uv)
    parts = _factorizations.svd(_flat(a), bool(compute_uv), bool(full_matrices))
    return (
        SVDResult(*(_restacked(part, a) for part in parts))
        if compute_uv
        else _restacked(parts[1], a)
    )


@answers(np.linalg.svdvals)
def svdvals(x: Any, /) -> DeviceMatrix:
    """The descending singular values."""
    return svd(x, compute_uv=False)


def _significant(values: DeviceMatrix, rtol: Any, a: DeviceMatrix) -> DeviceMatrix:
    if rtol is None:
        rtol = max(a.shape[-2:]) * float(np.finfo(values.dtype).eps)
    return values > values[..., :1] * (on(a.device, rtol)[..., None] if np.ndim(rtol) else rtol)


def _reciprocals(values: DeviceMatrix, kept: DeviceMatrix) -> DeviceMatrix:
    return _core._where(kept, 1 / values, 0)


_NO_VALUE: Any = object()


@answers(np.linalg.pinv)
def pinv(
    a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NO_VALUE
) -> DeviceMatrix:
    """The pseudo-inverse, without the singular values below rtol times the largest."""
    if rcond is not None and rtol is not _NO_VALUE:
        raise ValueError("pinv takes rcond or rtol, but not both")
    a = _matrices_of(a, False)
    u, values, vh = svd(a, full_matrices=False, hermitian=hermitian)
    kept = _significant(
        values, rcond if rcond is not None else 1e-15 if rtol is _NO_VALUE else rtol, a
    )
    return (vh.mT.conj() * _reciprocals(values, kept)[..., None, :]) @ u.mT.conj()


@answers(np.linalg.matrix_rank)
def matrix_rank(
    A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None
) -> DeviceMatrix:
    """How many singular values are significant."""
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank takes tol or rtol, but not both")
    if np.ndim(A) < 2:
        return asarray(A).any().astype(np.intp)
    a = _matrices_of(A, False)
    values = svd(a, compute_uv=False, hermitian=hermitian)
    return (
        _significant(values, rtol, a) if tol is None else values > on(a.device, tol)[..., None]
    ).sum(-1)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[DeviceMatrix, ...]:
    """The shortest x that minimises |a @ x - b|, squared residuals, rank and singular values."""
    device = device_of(a, b)
    a, b = _matrices_of(on(device, a), False), on(device, b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise LinAlgError(f"shapes {a.shape} and {b.shape} do not make a least-squares problem")
    dtype = _working_type(a.dtype, b.dtype)
    a, sides = on(device, a, dtype), on(device, b if b.ndim == 2 else b[:, None], dtype)
    u, values, vh = svd(a, full_matrices=False)
    kept = _significant(
        values, float(np.finfo(dtype).eps) if rcond is not None and rcond < 0 else rcond, a
    )
    x = vh.T.conj() @ (_reciprocals(values, kept)[:, None] * (u.T.conj() @ sides))
    rank = kept.sum(dtype=np.int32)
    has_residuals = len(a) > a.shape[1] == int(rank)
    residuals = (abs(sides - a @ x) ** 2).sum(0) if has_residuals else values[:0].copy()
    return x if b.ndim == 2 else x[:, 0], residuals, rank, values


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> DeviceMatrix:
    """The condition number in a norm. It is inf for a singular matrix."""
    a = _matrices_of(x, p not in (None, 2, -2))
    if 0 in a.shape[-2:]:
        raise LinAlgError("cond is not defined on empty arrays")
    has_nan = _core.isnan(a).any((-2, -1))
    if p in (None, 2, -2, "nuc"):  # an SVD would fail, and zeros give a NaN
        a = _core._where(_core.isfinite(a).all((-2, -1), keepdims=True), a, 0)
    if p in (None, 2, -2):
        values = svdvals(a)
        result = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    else:
        is_singular: Any = False
        try:
            inverse = inv(a)
        except LinAlgError:
            is_singular = slogdet(a).sign == 0
            identity = eye(a.shape[-1], dtype=a.dtype, device=a.device)
            inverse = inv(_core._where(is_singular[..., None, None], identity, a))
        result = _core._where(
            is_singular, np.nan, matrix_norm(a, ord=p) * matrix_norm(inverse, ord=p)
        )
    return _core._where(_core.isnan(result) & ~has_nan, np.inf, result)


@answers(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> DeviceMatrix:
    """A square matrix to a whole power, by repeated squaring."""
    square = asarray(a)
    if square.ndim < 2 or square.shape[-1] != square.shape[-2]:
        raise LinAlgError(f"shape {square.shape} is not that of square matrices")
    if operator.index(n) == 0:
        return _core._broadcast_to(
            eye(square.shape[-1], dtype=square.dtype, device=square.device), square.shape
        ).copy()
    result = square = inv(square) if n < 0 else square
    for bit in f"{abs(n):b}"[1:]:
        result = result @ result if bit == "0" else result @ result @ square
    return result


def _multiply_part(
    chain: list[DeviceMatrix], best: Any, first: int, end: int, out: Any = None
) -> Any:
    if not (cut := best[first, end][1]):
        return chain[first]
    return matmul(
        _multiply_part(chain, best, first, cut), _multiply_part(chain, best, cut, end), out
    )


@answers(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    """The product of a chain of matrices, in the order that takes the fewest operations."""
    device = device_of(arrays)
    chain = [on(device, array) for array in arrays]
    if len(chain) < 2:
        raise ValueError("multi_dot needs at least two arrays")
    if len(chain) > 2 and any(link.ndim > 2 for link in chain):
        raise LinAlgError("multi_dot takes matrices, and vectors at its ends, but no stacks")
    sizes = [
        math.prod(chain[0].shape[:-1]),
        *(len(link) for link in chain[1:]),
        math.prod(chain[-1].shape[1:]),
    ]
    # For each part chain[first:end], its least cost and where to cut it for that.
    best = {(i, i + 1): (0, 0) for i in range(len(chain))}
    for end in range(2, len(chain) + 1):
        for first in reversed(range(end - 1)):
            corners = sizes[first] * sizes[end]
            best[first, end] = min(
                (best[first, cut][0] + best[cut, end][0] + corners * sizes[cut], cut)
                for cut in range(first + 1, end)
            )
    return _multiply_part(chain, best, 0, len(chain), out)


@answers(np.linalg.cross)
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> DeviceMatrix:
    """The cross products of vectors of three items."""
    if np.shape(x1)[axis] != 3 or np.shape(x2)[axis] != 3:
        raise ValueError(f"axis {axis} of {np.shape(x1)} and {np.shape(x2)} must have length 3")
    return _products.cross(x1, x2, axis=axis)


@answers(np.linalg.outer)
def outer(x1: Any, x2: Any, /) -> DeviceMatrix:
    """The outer product of two vectors."""
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError(f"outer needs vectors, not shapes {np.shape(x1)} and {np.shape(x2)}")
    return _products.outer(x1, x2)


@answers(np.linalg.diagonal)
def diagonal(x: Any, /, *, offset: int = 0) -> DeviceMatrix:
    """A diagonal of each matrix."""
    return _matrices.diagonal(x, offset, -2, -1)


@answers(np.linalg.trace)
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> DeviceMatrix:
    """The sum along a diagonal of each matrix."""
    return _matrices.trace(x, offset, -2, -1, dtype)
