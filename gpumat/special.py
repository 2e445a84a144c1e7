"""Special functions, with SciPy's names. They fuse with the operations around them."""

from typing import Any

from gpumat import _core
from gpumat._core import DeviceMatrix
from gpumat._creation import asarray

__all__ = ["erf", "erfc", "expit", "gammaln", "log_softmax", "logsumexp", "ndtr", "softmax"]

erf, erfc, ndtr, expit, gammaln = _core._erf, _core._erfc, _core._ndtr, _core._expit, _core._gammaln


def _inexact(x: Any) -> DeviceMatrix:
    matrix = asarray(x)
    return matrix if matrix.dtype.kind in "fc" else matrix.astype(float)


def _finite_peak(x: DeviceMatrix, axis: Any) -> DeviceMatrix:
    peak = x.real.max(axis, keepdims=True, initial=None if x.size else 0)
    return _core._where(_core.isfinite(peak), peak, 0)


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> DeviceMatrix:
    """log(sum(b * exp(a))), without overflow."""
    a = _inexact(a)
    if b is not None:
        a = _core._where(b == 0, -float("inf"), a)
    peak = _finite_peak(a, axis)
    total = (_core.exp(a - peak) if b is None else b * _core.exp(a - peak)).sum(
        axis, keepdims=keepdims
    )
    return _core.log(total) + peak.reshape(total.shape)


def softmax(x: Any, axis: Any = None) -> DeviceMatrix:
    """exp(x) over its sum, without overflow."""
    x = _inexact(x)
    peak = x.max(axis, keepdims=True)
    # Computing the exponential twice is quicker than storing it.
    return _core.exp(x - peak) / _core.exp(x - peak).sum(axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> DeviceMatrix:
    """The logarithm of softmax, without underflow."""
    x = _inexact(x)
    peak = _finite_peak(x, axis)
    return x - peak - _core.log(_core.exp(x - peak).sum(axis, keepdims=True))
