"""Run as a script, it writes the reference, with SciPy's direct solver in place of Krylith."""

import distillation as column
import numpy as np
import pytest
from scipy import io
from scipy.sparse.linalg import splu
from systems import ROOT

REFERENCE = ROOT / "data/distillation.mtx"


@pytest.fixture(scope="module")
def state():
    return column.simulate()


def test_agrees_with_the_direct_solver(state):
    np.testing.assert_allclose(state, io.mmread(REFERENCE), rtol=1e-7, atol=1e-11)


def test_is_a_physical_column(state):
    x, y, T, L, V = column.unpack(state)
    np.testing.assert_allclose(V[0] * y[0] + L[-1] * x[-1], column.FEED, rtol=1e-8)
    assert (np.diff(T[:, 0]) > 0).all() and column.BOILING[0] < T[0] and T[-1] < column.BOILING[-1]
    assert y[0, :2].sum() > 0.99 and x[-1, 2:].sum() > 0.99
    # The heavier vapour near the feed carries more heat, so less of it rises: the overflow is not constant.
    assert V[column.FEED_STAGE] < 0.95 * V[1]


if __name__ == "__main__":
    io.mmwrite(REFERENCE, column.newton(lambda J, b: splu(J.tocsc()).solve(b)), precision=17)
