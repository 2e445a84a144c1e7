"""NumPy matrix code on a GPU."""

from gpumat import _display, _indexing, _libraries, linalg
from gpumat._core import (Device, DeviceMatrix, MemoryInfo, Stats, absolute, add, all, any, arccos, arccosh, arcsin, arcsinh, arctan, arctan2, arctanh, argmax, argmin, bitwise_and, bitwise_count, bitwise_or, bitwise_xor, cbrt, ceil, compute, conjugate, copysign, cos, cosh, deg2rad, degrees, device, divide, equal, exp, exp2, explain, expm1, fabs, float_power, floor, floor_divide, fmax, fmin, fmod, gcd, gemm, greater, greater_equal, heaviside, hypot, invert, isfinite, isinf, isnan, lcm, ldexp, left_shift, less, less_equal, log, log10, log1p, log2, logaddexp, logaddexp2, logical_and, logical_not, logical_or, logical_xor, matmul, max, maximum, mean, min, minimum, multiply, negative, nextafter, not_equal, positive, power, prod, rad2deg, radians, reciprocal, remainder, right_shift, rint, saxpy, sign, signbit, sin, sinh, spacing, sqrt, square, stats, subtract, sum, tan, tanh, trunc, ufunc,)
from gpumat._creation import (arange, array, asarray, empty, empty_like, eye, full, full_like, identity, linspace, ones, ones_like, zeros, zeros_like)
from gpumat._devices import devices, memory_info, release_memory, set_memory_limit, synchronize
from gpumat._dispatch import FallbackWarning
from gpumat._elementwise import around, astype, clip, divmod, frexp, imag, modf, real, round, where
from gpumat._statistics import std, var
from gpumat._timing import Timing, timeit
from gpumat._views import broadcast_to, copy, expand_dims, moveaxis, ndim, ravel, reshape, shape, size, squeeze, swapaxes, transpose

__version__ = "0.1.0"

abs = absolute
amax, amin = max, min
conj = conjugate
mod = remainder
true_divide = divide
bitwise_not = invert
