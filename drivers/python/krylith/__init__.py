"""Krylith solves large sparse linear systems on GPUs and CPUs."""

from . import _core
from ._core import Result
from ._gmres import gmres
from ._solver import Solver

__all__ = ["Result", "Solver", "gmres"]
__version__ = _core.version()
