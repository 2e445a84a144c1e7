"""The factorisations behind gpumat.linalg: one launch of our own for small matrices, and cuSOLVER
for the others. Each function takes and gives stacks of three axes, none empty."""

from typing import Any, cast

import numpy as np
from numpy.linalg import LinAlgError

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._dispatch import NeedsCuda
from gpumat._joining import concatenate
from gpumat._matrices import diagonal_view, tril, triu

_SOLVE, _INVERT, _PIVOTS, _CHOLESKY = range(4)

# A Gram matrix squares the condition number. Up to this one, 2^28 roundings of float64 are still
# less than one of float32.
_WORST_GRAM_CONDITION = 2.0**14
_FEWEST_GRAM_ITEMS = 2**14  # below this, the extra launches and waits are most of the cost
_GRAM_BAND_ITEMS = 2**25  # widened at a time: 256 MiB of float64
_SVD_FAILED = "SVD did not converge"


def _new(like: DeviceMatrix, *shape: int, dtype: Any = None) -> DeviceMatrix:
    return _core.empty((len(like), *shape), dtype or like.dtype, device=like.device)


def _raise_if(failures: DeviceMatrix, message: str) -> None:
    if failures if failures.size == 1 else failures.any():
        raise LinAlgError(message)


def _small(
    task: int, a: DeviceMatrix, b: DeviceMatrix, shape: Any, message: str | None
) -> DeviceMatrix:
    result, failures = _new(a, *shape), _new(a, dtype=np.bool)
    _core._small_linalg(task, a, b, result, failures)
    if message:
        _raise_if(failures, message)
    return result


def _columns(a: DeviceMatrix) -> DeviceMatrix:
    """A copy for cuSOLVER to overwrite. It works in column order, so this is the transpose."""
    if a.device.kind != "cuda":
        raise NeedsCuda("of this size")
    return a.mT.copy()


def _run(routine: str, option: int, *stacks: DeviceMatrix) -> DeviceMatrix:
    status = _new(stacks[0], 1, 1, dtype=np.int32)
    _core._factorize(routine, option, *stacks, status)
    return status


def _lu(a: DeviceMatrix) -> tuple[DeviceMatrix, DeviceMatrix, DeviceMatrix]:
    factors, pivots = _columns(a), _new(a, 1, a.shape[1], dtype=np.int64)
    return factors, pivots, _run("LU", 0, factors, pivots)


def solve(a: DeviceMatrix, b: DeviceMatrix | None) -> DeviceMatrix:
    """With no b, the inverse."""
    n = a.shape[1]
    sides = n if b is None else b.shape[2]
    if _core._small_linalg_fits(a.dtype, n, sides):
        return _small(
            _INVERT if b is None else _SOLVE,
            a,
            a if b is None else b,
            (n, sides),
            "Singular matrix",
        )
    if b is not None and len(a) > 4 and _core._small_linalg_fits(a.dtype, n, n):
        piece = max(n, 8192 // a.itemsize // n)
        if _core._small_linalg_fits(a.dtype, n, piece):
            return concatenate(
                [solve(a, b[..., i : i + piece]) for i in range(0, sides, piece)], -1
            )
    factors, pivots, status = _lu(a)
    if b is None:
        x = _core.zeros(a.shape, a.dtype, device=a.device)
        diagonal_view(x).fill(1)
    else:
        x = _columns(b)
    _run("LU_SOLVE", 0, factors, pivots, x)
    _raise_if(status, "Singular matrix")
    return x.mT


def signed_pivots(a: DeviceMatrix) -> DeviceMatrix:
    """For each matrix, a row of numbers whose product is its determinant."""
    n = a.shape[1]
    if _core._small_linalg_fits(a.dtype, n, 0):
        return _small(_PIVOTS, a, a, (1, n), None)[:, 0]
    factors, pivots, _ = _lu(a)
    diagonal = diagonal_view(factors)
    return _core._where(pivots[:, 0] == _core._positions(n, a.device) + 1, diagonal, -diagonal)


def cholesky(a: DeviceMatrix) -> DeviceMatrix:
    message = "Matrix is not positive definite"
    if _core._small_linalg_fits(a.dtype, a.shape[1], 0):
        return _small(_CHOLESKY, a, a, a.shape[1:], message)
    factor = _columns(a)
    status = _run("CHOLESKY", 0, factor)
    _raise_if((status[:, 0] != 0) | _core.isnan(factor[:, -1:, -1]), message)
    return tril(factor.mT)


def solve_triangular(
    a: DeviceMatrix, b: DeviceMatrix, lower: bool, unit_diagonal: bool
) -> DeviceMatrix:
    x = _columns(b)
    _core._factorize("TRIANGULAR_SOLVE", lower + 2 * unit_diagonal, _columns(a), x)
    if not unit_diagonal:
        _raise_if(diagonal_view(a) == 0, "Singular matrix")
    return x.mT


def qr(a: DeviceMatrix, q_columns: int) -> tuple[DeviceMatrix | None, DeviceMatrix]:
    m, n = a.shape[1:]
    factors, scales = _columns(a), _new(a, 1, min(m, n))
    _run("QR", 0, factors, scales)
    r = triu(factors.mT[:, : max(q_columns, min(m, n))])
    if not q_columns:
        return None, r
    q = _core.zeros((len(a), q_columns, m), a.dtype, device=a.device)
    q[:, : min(m, n)] = factors[:, : min(m, n)]
    _run("FORM_Q", 0, q, scales)
    return q.mT, r


def _check_finite(a: DeviceMatrix, message: str) -> None:
    """The iterations may not end on anything else."""
    if not _core.isfinite(a).all():
        raise LinAlgError(message)


def eigh(a: DeviceMatrix, with_vectors: bool) -> tuple[DeviceMatrix, DeviceMatrix]:
    count, n, _ = a.shape
    vectors, message = _columns(a), "Eigenvalues did not converge"
    values = _core.empty(count * n, a.real.dtype, device=a.device).reshape(count, 1, n)
    is_stack = count > 1 and n <= 512 and a.size < 2**30
    if is_stack:
        vectors = vectors.reshape(-1).reshape(a.shape)  # which drops the padding
    _raise_if(_run("EIGH_STACK" if is_stack else "EIGH", with_vectors, vectors, values), message)
    return values[:, 0], vectors.mT


def eig(a: DeviceMatrix, with_vectors: bool) -> tuple[DeviceMatrix, DeviceMatrix]:
    work = _columns(a.astype(np.result_type(a.dtype, np.complex64)))
    _check_finite(a, "Array must not contain infs or NaNs")
    n = a.shape[1]
    values, vectors = _new(work, 1, n), _new(work, n, n)
    _raise_if(_run("EIG", with_vectors, work, values, vectors), "Eigenvalues did not converge")
    return values[:, 0], vectors.mT


def _svd_from_gram(a: DeviceMatrix, with_vectors: bool) -> tuple[DeviceMatrix, ...] | None:
    """The thin SVD of tall single-precision matrices, or None if one is too ill-conditioned.

    The eigenvectors of a's Gram matrix, in double precision, are its right singular vectors. So the
    work on the long side is two products, instead of a Householder reflection for each column.
    """
    count, m, n = a.shape
    wide, height = np.promote_types(a.dtype, float), max(_GRAM_BAND_ITEMS // (count * n), n)
    bands = [np.s_[:, first : first + height] for first in range(0, m, height)]
    gram = _core.zeros((count, n, n), wide, device=a.device)
    for band in bands:
        rows = a[band].astype(wide)
        gram += rows.mT.conj() @ rows
    _check_finite(gram, _SVD_FAILED)  # no finite item can overflow it
    squares, v = cast(Any, np.linalg.eigh(gram))  # which on opencl leaves this part to the host
    if not (squares[:, 0] * _WORST_GRAM_CONDITION**2 > squares[:, -1]).all():
        return None
    values, v = _core.sqrt(squares[:, ::-1]), v[..., ::-1]
    u, scaled = _new(a, m * with_vectors, n), v / values[:, None]
    for band in bands if with_vectors else ():
        u[band] = a[band].astype(wide) @ scaled
    return u, values.astype(a.real.dtype), v.mT.conj().astype(a.dtype, "C")


def svd(a: DeviceMatrix, with_vectors: bool, is_full: bool) -> tuple[DeviceMatrix, ...]:
    m, n = a.shape[1:]
    if m < n:
        v, values, uh = svd(a.mT, with_vectors, is_full)
        return uh.mT, values, v.mT
    is_tall = m >= 2 * n and m * n >= _FEWEST_GRAM_ITEMS and not (with_vectors and is_full)
    can_widen = a.dtype.char in "fF" and a.device.has_float64
    if is_tall and can_widen and (parts := _svd_from_gram(a, with_vectors)):
        return parts
    work = _columns(a)
    _check_finite(a, _SVD_FAILED)
    u, vh = _new(a, (m if is_full else n) * with_vectors, m), _new(a, n * with_vectors, n)
    values = _new(a, 1, n, dtype=a.real.dtype)
    _raise_if(_run("SVD", with_vectors * (1 + is_full), work, values, u, vh), _SVD_FAILED)
    return u.mT, values[:, 0], vh.mT
