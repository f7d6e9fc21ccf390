import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import numpy as np
import pytest
from scipy import sparse

ROOT = Path(__file__).resolve().parents[2]


def transport(side=12):
    """An unsymmetric five-point system: A, b and its solution."""
    line = sparse.diags([-3.0, 4.0, -1.0], [-1, 0, 1], (side, side))
    A = sparse.csr_matrix(sparse.kronsum(line, line))
    x = 1 + np.sin(np.arange(side * side)) / 2
    return A, A @ x, x


def cube(side, coupling=1.0):
    """A seven-point matrix, whose exact factors take long."""
    line = sparse.diags([-coupling, 2.0, -coupling], [-1, 0, 1], (side, side))
    return sparse.csr_matrix(sparse.kronsum(sparse.kronsum(line, line), line))


@contextmanager
def ctrl_c_once_signals_are_being_handled():
    """Raises at a timer's fifth signal. Those that come while no handler can run count as one."""
    handled = []

    def handle(*_):
        handled.append(True)
        if len(handled) == 5:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def assert_close(found, expected, tolerance=1e-7):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) <= tolerance * np.linalg.norm(expected)


def skip_without_gpu(why: str) -> NoReturn:
    if "gpu" in os.environ.get("KRYLITH_TEST_REQUIRE", ""):
        pytest.fail(f"KRYLITH_TEST_REQUIRE asks for a GPU: {why}")
    pytest.skip(why, allow_module_level=True)


def cupy_or_skip():
    try:
        import cupy
    except ImportError as error:
        skip_without_gpu(f"CuPy cannot be imported: {error}")
    if not cupy.is_available():
        skip_without_gpu("there is no GPU")
    return cupy


def manual_code(needs=None):
    """The manual's first program, and then those that need nothing more, or those that need this module."""
    first, *rest = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    chosen = [code for code in rest if (re.findall("cupy|mpi4py", code) or [None])[0] == needs]
    assert chosen
    return "\n".join([first, *chosen])
