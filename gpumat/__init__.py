"""NumPy matrix code on a GPU."""

from gpumat import _display, _indexing, _libraries
from gpumat import linalg as linalg
from gpumat._core import *
from gpumat._creation import *
from gpumat._devices import *
from gpumat._dispatch import *
from gpumat._elementwise import *
from gpumat._statistics import *
from gpumat._timing import *
from gpumat._views import *

__version__ = "0.1.0"
