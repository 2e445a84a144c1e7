"""Special functions, with SciPy's names. They fuse with the operations around them."""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumat import _core
from gpumat._core import DeviceMatrix, asarray
from gpumat._creation import inexact, on, weak_or_on
from gpumat._dispatch import device_of, fall_back, named, special_functions
from gpumat._standard import result_type

__all__ = [
    "entr",
    "erf",
    "erfc",
    "expit",
    "expm1",
    "exprel",
    "gammaln",
    "kl_div",
    "log1p",
    "log_expit",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "rel_entr",
    "softmax",
    "xlog1py",
    "xlogy",
]


def _with_complex_on_host(name: str, doc: str) -> Callable[..., DeviceMatrix]:
    """SciPy sends us all of a matrix's calls by that name, even those of types that we lack."""
    ufunc = getattr(_core, f"_{name}")

    def function(x: Any, /, *out: Any, **options: Any) -> DeviceMatrix:
        if not _core.iscomplexobj(x):
            return ufunc(x, *out, **options)
        reference = getattr(importlib.import_module("scipy.special"), name)
        return fall_back(reference, name, (asarray(x), *out), options, "of complex numbers")

    return named(function, name, doc)


erf = _with_complex_on_host("erf", "The error function.")
erfc = _with_complex_on_host("erfc", "1 - erf(x), without cancellation.")
ndtr = _with_complex_on_host("ndtr", "The standard normal distribution's cumulative probability.")
expit, gammaln = _core._expit, _core._gammaln


def _floats(*operands: Any) -> list[DeviceMatrix]:
    """The operands in their common type, in double precision unless that is single."""
    device = device_of(operands)
    arrays = [weak_or_on(device, x) for x in operands]
    dtype = result_type(*arrays)
    dtype = dtype if dtype.char in "fF" else np.promote_types(dtype, float)
    return [on(device, x, dtype) for x in arrays]


def expm1(x: Any, /) -> DeviceMatrix:
    """exp(x) - 1, without cancellation."""
    return _core.expm1(*_floats(x))


def log1p(x: Any, /) -> DeviceMatrix:
    """log(1 + x), without rounding the sum."""
    return _core.log1p(*_floats(x))


def exprel(x: Any, /) -> DeviceMatrix:
    """(exp(x) - 1) / x, and 1 at zero."""
    return _core._exprel(*_floats(x))


def logit(p: Any, /) -> DeviceMatrix:
    """log(p / (1 - p)), the inverse of expit."""
    return _core._logit(*_floats(p))


def log_expit(x: Any, /) -> DeviceMatrix:
    """The logarithm of expit, without underflow."""
    (x,) = _floats(x)
    return _core.minimum(x, 0) - _core.log1p(_core.exp(-abs(x)))


def _times_or_zero(x: DeviceMatrix, y: DeviceMatrix, logarithm: _core.ufunc) -> DeviceMatrix:
    return _core._where((x == 0) & ~_core.isnan(y), 0, x * logarithm(y))


def xlogy(x: Any, y: Any, /) -> DeviceMatrix:
    """x * log(y), and 0 where x is 0."""
    x, y = _floats(x, y)
    return _times_or_zero(x, y, _core.log)


def xlog1py(x: Any, y: Any, /) -> DeviceMatrix:
    """x * log1p(y), and 0 where x is 0."""
    x, y = _floats(x, y)
    return _times_or_zero(x, y, _core.log1p)


def entr(x: Any, /) -> DeviceMatrix:
    """-x * log(x), a term of the entropy. It is -inf for negative x."""
    return _core._entr(*_floats(x))


def rel_entr(x: Any, y: Any, /) -> DeviceMatrix:
    """x * log(x / y), a term of the relative entropy. It is inf outside its domain."""
    return _core._rel_entr(*_floats(x, y))


def kl_div(x: Any, y: Any, /) -> DeviceMatrix:
    """x * log(x / y) - x + y, a term of the Kullback-Leibler divergence."""
    return _core._kl_div(*_floats(x, y))


def _finite_peak(x: DeviceMatrix, axis: Any) -> DeviceMatrix:
    peak = x.real.max(axis, keepdims=True, initial=None if x.size else 0)
    return _core._where(_core.isfinite(peak), peak, 0)


def logsumexp(a: Any, axis: Any = None, b: Any = None, keepdims: bool = False) -> DeviceMatrix:
    """log(sum(b * exp(a))), without overflow."""
    a = inexact(a)
    if b is not None:
        b = weak_or_on(a.device, b)
        a = _core._where(b == 0, -float("inf"), a)
    peak = _finite_peak(a, axis)
    total = (_core.exp(a - peak) if b is None else b * _core.exp(a - peak)).sum(
        axis, keepdims=keepdims
    )
    return _core.log(total) + peak.reshape(total.shape)


def softmax(x: Any, axis: Any = None) -> DeviceMatrix:
    """exp(x) over its sum, without overflow."""
    x = inexact(x)
    peak = x.max(axis, keepdims=True)
    # Computing the exponential twice is quicker than storing it.
    return _core.exp(x - peak) / _core.exp(x - peak).sum(axis, keepdims=True)


def log_softmax(x: Any, axis: Any = None) -> DeviceMatrix:
    """The logarithm of softmax, without underflow."""
    x = inexact(x)
    peak = _finite_peak(x, axis)
    return x - peak - _core.log(_core.exp(x - peak).sum(axis, keepdims=True))


special_functions.update({name: globals()[name] for name in __all__})
