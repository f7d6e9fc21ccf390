import re

import numpy as np
import pytest
from scipy import sparse
from systems import ROOT, assert_close

import krylith

random = np.random.default_rng(0)
A, B = random.standard_normal((50, 7, 7)), random.standard_normal((50, 7))


def by_numpy(matrices):
    return np.linalg.solve(matrices, B[..., None])[..., 0]


@pytest.mark.parametrize(
    "given", [A, np.asfortranarray(A), A.tolist(), A.transpose(0, 2, 1).copy().transpose(0, 2, 1)]
)
def test_dense_systems_agree_with_numpy(given):
    solver = krylith.BatchSolver(given)
    X, ok = solver.solve(B)
    assert ok.dtype == bool and ok.all()
    assert_close(X, by_numpy(A), 1e-11)
    solver.update_values(given, gamma=0.1)
    assert_close(solver.solve(B)[0], by_numpy(np.eye(7) - 0.1 * A), 1e-11)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix])
def test_a_pattern_takes_values_in_the_order_of_its_data(form):
    mask = np.triu(np.ones((7, 7)), -1)
    values = np.array([form(matrix * mask).data for matrix in A])
    solver = krylith.BatchSolver(form(mask), 2 * values)
    solver.update_values(values)
    assert_close(solver.solve(B)[0], by_numpy(A * mask), 1e-9)


def test_a_bad_system_is_named_and_zero():
    bad = A.copy()
    bad[3, 2], bad[9, 1, 1] = bad[3, 4], np.nan
    solver = krylith.BatchSolver(bad)
    X, ok = solver.solve(B)
    assert list(np.flatnonzero(~ok)) == [3, 9] and not X[~ok].any()
    assert list(solver.statuses[[0, 3, 9]]) == ["solved", "singular", "not_finite"]
    assert_close(X[ok], by_numpy(A)[ok], 1e-11)


def test_bad_arguments_are_named_and_the_solver_stays_usable():
    solver = krylith.BatchSolver(A)
    for call, message in [
        (lambda: krylith.BatchSolver(A[0]), "A has shape"),
        (lambda: krylith.BatchSolver(A[:, :3]), "A has shape"),
        (lambda: krylith.BatchSolver(A * 1j), "A is complex"),
        (lambda: krylith.BatchSolver(np.ones((1, 257, 257))), "size is 257"),
        (lambda: krylith.BatchSolver(sparse.eye(7)), "values must"),
        (lambda: krylith.BatchSolver(sparse.eye(7), A), "values has shape"),
        (lambda: solver.update_values(A[1:]), "A has shape"),
        (lambda: solver.update_values(A, gamma="fast"), "gamma"),
        (lambda: solver.solve(B.T), "B has shape"),
        (lambda: solver.solve(B * 1j), "B is complex"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_close(solver.solve(B)[0], by_numpy(A), 1e-11)


def test_the_manuals_example_runs():
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/cells.md").read_text(), re.DOTALL)[0], {})


def test_what_would_be_taken_for_other_systems_is_refused():
    with pytest.raises(ValueError, match="no transpose"):
        krylith.BatchSolver(A, transpose=True)
    with pytest.raises(ValueError, match="DIA"):
        krylith.BatchSolver(sparse.diags([1.0, 4.0, 2.0], [-1, 0, 1], (3, 3)), np.ones((2, 7)))
