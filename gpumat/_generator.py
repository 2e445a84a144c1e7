"""The distributions of random numbers, and random samples."""

import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from gpumat import _core, linalg, special
from gpumat._comparing import allclose
from gpumat._core import Device, DeviceMatrix, asarray
from gpumat._creation import on
from gpumat._dispatch import device_of
from gpumat._elementwise import deliver
from gpumat._indexing import gathered
from gpumat._joining import along
from gpumat._random_stream import Stream, shape_of
from gpumat._selecting import take_along_axis

# A short order sorts random keys. A long one is a cipher, which mixes well only over many items.
_SHORTEST_CIPHERED_ORDER = 2**16
_SMALLEST_PLAIN_SHAPE = 0.1  # below this, a gamma variate can underflow
# Below this sum of shapes, one part of a beta or Dirichlet variate takes all, and only their ratios
# decide which. So smaller ones are scaled up to it, which keeps the largest logarithm finite.
_SMALLEST_TOTAL_SHAPE = 1e-100


def _parameter(value: Any) -> Any:
    """In float64, in which no difference or sum of small integers wraps round."""
    if type(value) in (int, float):
        return value
    return (
        value.astype(float, copy=False) if type(value) is DeviceMatrix else np.asarray(value, float)
    )


def _bound(value: Any) -> Any:
    if np.ndim(value) == 0:
        return int(value)
    return value if type(value) is DeviceMatrix else np.asarray(value)


def _wrapped(value: Any, device: Device) -> Any:
    """Modulo 2**64."""
    if type(value) is int:
        return np.uint64(value % 2**64)
    return on(device, value).astype(np.uint64)


def _require(holds: Any, message: str) -> None:
    if not (holds if isinstance(holds, bool) else holds.all()):
        raise ValueError(message)


def _nonnegative(value: Any, name: str) -> Any:
    value = _parameter(value)
    _require(value >= 0, f"{name} must not be negative or NaN")
    return value


def _positive(value: Any, name: str) -> Any:
    value = _parameter(value)
    _require(value > 0, f"{name} must be positive")
    return value


def _into(out: Any, size: Any, dtype: Any, draw: Callable[[Any], DeviceMatrix]) -> Any:
    """A draw of that size and type, or else of out's shape and on its device."""
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"this distribution has no variates of {np.dtype(dtype)}")
    if out is None:
        return draw(size).astype(dtype, copy=False)
    with device_of(out):
        return deliver(draw(out.shape).astype(dtype, copy=False), out, "same_kind")


class Generator(Stream):
    """Random numbers on a device, with the methods of numpy.random.Generator."""

    def __repr__(self) -> str:
        return "gpumat.random.Generator(Philox4x32-10)"

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """Uniform in [0, 1)."""

        def draw(size: Any) -> DeviceMatrix:
            digits = np.finfo(dtype).nmant + 1
            return (self._bits(size) >> (64 - digits)).astype(dtype) * 2.0**-digits

        return _into(out, size, dtype, draw)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Uniform in [low, high)."""
        low, high = _parameter(low), _parameter(high)
        return (self._bits(size, low, high) >> 11).astype(float) * 2.0**-53 * (high - low) + low

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> DeviceMatrix:
        """Uniform whole numbers in [low, high), or in [0, low)."""
        device = device_of(low, high)
        low, high = (0, _bound(low)) if high is None else (_bound(low), _bound(high))
        is_single, extra = type(low) is type(high) is int, int(bool(endpoint))
        least, most = (
            (0, 1) if np.dtype(dtype) == bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        shape = shape_of(size, low, high)
        is_ordered = low <= high if endpoint else low < high
        _require(
            0 in shape or (least <= low) & is_ordered & (high <= most + 1 - extra),
            f"low and high leave no values, or exceed {np.dtype(dtype)}",
        )
        bits, start = self._fresh(shape, device), _wrapped(low, device)
        span = (
            _wrapped(high - low + extra, device)
            if is_single
            else _wrapped(high, device) - start + extra
        )
        offset = bits if is_single and span == 0 else _core._draw_scaled(bits, span)
        if not is_single or span > 2**32:  # 64 more bits keep the bias below 2**-64
            lower = bits * span
            offset = offset + (lower + _core._draw_scaled(self._fresh(shape, device), span) < lower)
        if not is_single:  # a span of 2**64 has wrapped round to 0
            return (_core._where(span == 0, bits, offset) + start).astype(dtype)
        result, last = (offset + start).astype(dtype), high - 1 + extra
        return (
            _core._promise_bounds(result, low, last) if abs(last) < 2**63 and bits.size else result
        )

    def _normal(self, size: Any, dtype: Any, *parameters: Any) -> DeviceMatrix:
        """By Box and Muller's method."""
        bits = self._bits(size, *parameters)
        if np.dtype(dtype) != np.float32:
            return _core._draw_normal(bits)
        radial = ((bits >> 24).astype(np.float32) + 0.5) * 2.0**-40
        turn = (bits & 0xFFFFFF).astype(np.float32) * 2.0**-24
        return _core.sqrt(-2 * _core.log(radial)) * _core.cos(2 * math.pi * turn)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """Normal, with mean 0 and variance 1."""
        return _into(out, size, dtype, lambda size: self._normal(size, dtype))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Normal, with a mean and a standard deviation."""
        return self._normal(size, float, loc, scale) * _nonnegative(scale, "scale") + loc

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """The exponential of a normal."""
        return _core.exp(self.normal(mean, sigma, size))

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> DeviceMatrix:
        """Normal vectors with a mean and a covariance matrix. Every method uses eigh."""
        cov = on(device_of(mean, cov), cov, float)
        if np.ndim(mean) != 1 or cov.shape != (len(mean),) * 2:
            raise ValueError(f"a mean of shape {np.shape(mean)} does not suit a cov of {cov.shape}")
        values, vectors = linalg.eigh(cov)
        factor = vectors * _core.sqrt(_core.maximum(values, 0))
        if check_valid != "ignore" and not allclose(factor @ factor.T, cov, tol, tol):
            message = "covariance is not symmetric positive-semidefinite"
            _require(check_valid == "warn", message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        with cov.device:
            return self.standard_normal((*shape_of(size), len(cov))) @ factor.T + mean

    def exponential(self, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Exponential, with a mean."""
        return -_core.log(self._open_uniform(size, scale)) * _nonnegative(scale, "scale")

    def standard_exponential(
        self, size: Any = None, dtype: Any = np.float64, method: str = "zig", out: Any = None
    ) -> Any:
        """Exponential, with mean 1. Every method inverts the distribution."""
        return _into(out, size, dtype, lambda size: self.exponential(1.0, size))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Double exponential."""
        centred = 2 * self._open_uniform(size, loc, scale) - 1
        return (
            _core.copysign(_core.log1p(-abs(centred)), centred) * _nonnegative(scale, "scale") + loc
        )

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Logistic."""
        return (
            -_core.log(1 / self._open_uniform(size, loc, scale) - 1) * _nonnegative(scale, "scale")
            + loc
        )

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Gumbel."""
        return (
            -_core.log(-_core.log(self._open_uniform(size, loc, scale)))
            * _nonnegative(scale, "scale")
            + loc
        )

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Rayleigh."""
        return _core.sqrt(-2 * _core.log(self._open_uniform(size, scale))) * _nonnegative(
            scale, "scale"
        )

    def weibull(self, a: Any, size: Any = None) -> DeviceMatrix:
        """Weibull, with shape a."""
        a = _nonnegative(a, "a")
        draws = (-_core.log(self._open_uniform(size, a))) ** (1 / (a + (a == 0)))
        return _core._where(a == 0, 0.0, draws)

    def pareto(self, a: Any, size: Any = None) -> DeviceMatrix:
        """Pareto of the second kind, with shape a."""
        return _core.expm1(-_core.log(self._open_uniform(size, a)) / _positive(a, "a"))

    def standard_cauchy(self, size: Any = None) -> DeviceMatrix:
        """Cauchy, with mode 0."""
        return _core.tan(math.pi * (self._open_uniform(size) - 0.5))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Gamma."""
        draws = _core._draw_gamma(
            self._bits(size, shape, scale), _nonnegative(shape, "shape") * 1.0
        )
        return draws * _nonnegative(scale, "scale")

    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Any = None
    ) -> Any:
        """Gamma, with scale 1."""
        return _into(out, size, dtype, lambda size: self.gamma(shape, 1.0, size))

    def chisquare(self, df: Any, size: Any = None) -> DeviceMatrix:
        """Chi-squared, with df degrees of freedom."""
        return self.gamma(_positive(df, "df") / 2, 2.0, size)

    def standard_t(self, df: Any, size: Any = None) -> DeviceMatrix:
        """Student's t, with df degrees of freedom."""
        df = _positive(df, "df")
        # Bailey's polar method, which is Box and Muller's with another radius.
        uniform = self._open_uniform(size, df)
        turn = self._open_uniform(uniform.shape, uniform)
        radius = _core.sqrt(_core.expm1(_core.log(uniform) * (-2 / df)) * df)
        return radius * _core.cos(math.pi * turn)

    def beta(self, a: Any, b: Any, size: Any = None) -> DeviceMatrix:
        """Beta."""
        a, b = _positive(a, "a"), _positive(b, "b")
        with device_of(a, b):
            shape = shape_of(size, a, b)
            if np.ndim(a) or np.ndim(b) or min(a, b) < _SMALLEST_PLAIN_SHAPE:
                lift = np.maximum(_SMALLEST_TOTAL_SHAPE / (a + b), 1.0)
                return _core._expit(
                    self._log_gamma(a * lift, shape) - self._log_gamma(b * lift, shape)
                )
            return 1 / (1 + self.gamma(b, size=shape) / self.gamma(a, size=shape))

    def _log_gamma(self, shape: Any, size: tuple[int, ...]) -> DeviceMatrix:
        """The logarithm of a gamma variate, which itself underflows if the shape is small."""
        boosted = self.gamma(shape + 1, 1.0, size)
        return _core.log(boosted) + _core.log(self._open_uniform(size)) / shape

    def dirichlet(self, alpha: Any, size: Any = None) -> DeviceMatrix:
        """Dirichlet."""
        alpha = _nonnegative(alpha, "alpha")
        _require(np.ndim(alpha) == 1, "alpha must be a vector")
        shape, largest = (*shape_of(size), len(alpha)), float(alpha.max(initial=0))
        with device_of(alpha):
            if 0 < largest < _SMALLEST_PLAIN_SHAPE:
                alpha = alpha * max(_SMALLEST_TOTAL_SHAPE / largest, 1.0)
                return special.softmax(_core.compute(self._log_gamma(alpha, shape)), -1)
            draws = _core.compute(_core._draw_gamma(self._bits(shape), alpha * 1.0))
        return draws / draws.sum(-1, keepdims=True) if largest else draws

    def poisson(self, lam: Any = 1.0, size: Any = None) -> DeviceMatrix:
        """Poisson."""
        lam = _parameter(lam)
        _require((lam >= 0) & (lam < 1e15), "lam must be in [0, 1e15)")
        return _core._draw_poisson(self._bits(size, lam), lam * 1.0).astype(np.int64)

    def binomial(self, n: Any, p: Any, size: Any = None) -> DeviceMatrix:
        """Successes in n trials."""
        n, p = _parameter(n), _parameter(p)
        _require(
            (n >= 0) & (n < 1e15) & (p >= 0) & (p <= 1), "n must be in [0, 1e15) and p in [0, 1]"
        )
        return _core._draw_binomial(self._bits(size, n, p), n, p).astype(np.int64)

    def geometric(self, p: Any, size: Any = None) -> DeviceMatrix:
        """Trials until the first success."""
        p = _parameter(p)
        _require((p > 0) & (p <= 1), "p must be in (0, 1]")
        rate = _core._call_quietly(np.log1p, -1.0 * p)
        scale = _core._call_quietly(np.divide, 1, rate)
        failures = _core.log(self._open_uniform(size, p)) * scale
        if isinstance(p, float) and p > 1e-17:  # no draw can overflow
            return failures.astype(np.int64) + 1
        return _core._where(failures < 2.0**63, failures.astype(np.int64) + 1, 2**63 - 1)

    def _order(self, n: int, device: Device) -> DeviceMatrix:
        if n < _SHORTEST_CIPHERED_ORDER:
            return self._fresh(shape_of(n), device).argsort()
        places = _core._draw_shuffled(
            _core._counters(n, 0, device), self._fresh((), device), np.uint64(n)
        )
        return _core._promise_bounds(places.astype(np.int64), 0, n - 1, True)

    def permutation(self, x: Any, axis: int = 0) -> DeviceMatrix:
        """A shuffled copy along an axis, or 0, 1, ..., x - 1 in random order."""
        if np.ndim(x) == 0:
            return self._order(operator.index(x), device_of(x))
        x = asarray(x)
        return x.take(self._order(x.shape[axis], x.device), axis)

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        """A copy in which each line along an axis is shuffled by itself."""
        x = asarray(x)
        if axis is None:
            return deliver(self.permutation(x.reshape(-1)).reshape(x.shape), out, "same_kind")
        return deliver(
            take_along_axis(x, self._bits(x.shape, x).argsort(axis), axis), out, "same_kind"
        )

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffle along an axis, in place."""
        if isinstance(x, list):
            x[:] = [x[i] for i in self.permutation(len(x)).tolist()]
        else:
            x[...] = self.permutation(x, axis)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> DeviceMatrix:
        """A sample of a's slices along an axis, or of 0, 1, ..., a - 1."""
        shape, population = shape_of(size), np.shape(a)[axis] if np.ndim(a) else operator.index(a)
        with device_of(a, p) as device:
            chances = None if p is None else on(device, p, float)
            if chances is not None:
                _require(chances.shape == (population,), "a and p must have the same size")
                _require(
                    (chances >= 0) & (abs(chances.sum() - 1) < 1e-4),
                    "p must not be negative, and must sum to 1",
                )
            picks = self._pick(population, shape, replace, chances)
        if np.ndim(a) == 0:
            return picks
        return gathered(on(device, a), along(axis % np.ndim(a), picks))

    def _pick(
        self, population: int, shape: tuple[int, ...], replace: bool, chances: DeviceMatrix | None
    ) -> DeviceMatrix:
        count = math.prod(shape)
        if replace and chances is None:
            return self.integers(max(population, count == 0), size=shape)
        if replace and chances is not None:
            bounds = chances.cumsum()
            return bounds[:-1].searchsorted(self.random(shape) * bounds[-1], "right")
        _require(
            count <= (population if chances is None else int((chances > 0).sum())),
            "cannot take a larger sample than the population without replacement",
        )
        # Efraimidis and Spirakis: the smallest exponential variates, each over its weight.
        keys = (
            self._bits(population)
            if chances is None
            else self.exponential(size=population) / chances
        )
        picks = keys.argsort()[:count]
        return picks.reshape(shape) if shape else picks[0]
