"""Random numbers, with the names of numpy.random. The streams are gpumat's own."""

from typing import Any

import numpy as np

from gpumat._core import DeviceMatrix
from gpumat._dispatch import from_numpy
from gpumat._generator import Generator

__all__ = [
    "Generator",
    "RandomState",
    "beta",
    "binomial",
    "chisquare",
    "choice",
    "default_rng",
    "dirichlet",
    "exponential",
    "gamma",
    "geometric",
    "gumbel",
    "laplace",
    "logistic",
    "lognormal",
    "multivariate_normal",
    "normal",
    "pareto",
    "permutation",
    "poisson",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "rayleigh",
    "seed",
    "shuffle",
    "standard_cauchy",
    "standard_exponential",
    "standard_gamma",
    "standard_normal",
    "standard_t",
    "uniform",
    "weibull",
]

_ALGORITHM = "Philox4x32-10"
_from_numpy = from_numpy(np.random, __name__)


def __getattr__(name: str) -> Any:
    """NumPy's other names. Its other distributions follow the seed that gpumat was given."""
    name = "random_sample" if name in ("ranf", "sample") else name
    is_method = name in np.random.__all__ and hasattr(np.random.RandomState, name)
    return getattr(_shared, name) if is_method else _from_numpy(name)


def default_rng(seed: Any = None) -> Generator:
    """A new generator, or the one given."""
    return seed if isinstance(seed, Generator) else Generator(seed)


class RandomState(Generator):
    """A generator with NumPy's older names too."""

    _numpys = np.random.RandomState

    def get_state(self) -> tuple[str, int, int]:
        """The place in the stream, for set_state."""
        return _ALGORITHM, int(self._key), self._counter

    def set_state(self, state: tuple[str, int, int]) -> None:
        """Go back to a place that get_state gave."""
        if not isinstance(state, tuple) or state[0] != _ALGORITHM:
            raise ValueError("the state must come from gpumat's get_state")
        self._key, self._counter = np.uint64(state[1]), state[2]

    def seed(self, seed: Any = None) -> None:
        """Start the stream afresh."""
        Generator.__init__(self, seed)

    def rand(self, *shape: int) -> DeviceMatrix:
        """Uniform in [0, 1)."""
        return self.random(shape)

    def randn(self, *shape: int) -> DeviceMatrix:
        """Normal, with mean 0 and variance 1."""
        return self.standard_normal(shape)

    def randint(
        self, low: Any, high: Any = None, size: Any = None, dtype: Any = int
    ) -> DeviceMatrix:
        """Uniform whole numbers in [low, high), or in [0, low)."""
        return self.integers(low, high, size, dtype)

    random_sample = Generator.random


_shared = RandomState()

seed, rand, randn, randint = _shared.seed, _shared.rand, _shared.randn, _shared.randint
random = random_sample = _shared.random
choice, permutation, shuffle = _shared.choice, _shared.permutation, _shared.shuffle
uniform, normal, standard_normal = _shared.uniform, _shared.normal, _shared.standard_normal
lognormal, multivariate_normal = _shared.lognormal, _shared.multivariate_normal
exponential, standard_exponential = _shared.exponential, _shared.standard_exponential
laplace, logistic, gumbel = _shared.laplace, _shared.logistic, _shared.gumbel
rayleigh, weibull, pareto = _shared.rayleigh, _shared.weibull, _shared.pareto
gamma, standard_gamma, chisquare = _shared.gamma, _shared.standard_gamma, _shared.chisquare
standard_t, standard_cauchy = _shared.standard_t, _shared.standard_cauchy
beta, dirichlet = _shared.beta, _shared.dirichlet
poisson, binomial, geometric = _shared.poisson, _shared.binomial, _shared.geometric
