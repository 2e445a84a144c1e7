"""Linear algebra, with the names of numpy.linalg."""

from gpumat._core import matmul
from gpumat._norms import matrix_norm, norm, vector_norm

__all__ = ["matmul", "matrix_norm", "norm", "vector_norm"]
