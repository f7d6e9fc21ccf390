import warnings

import numpy as np
import pytest
from scipy import sparse
from systems import transport

import krylith

NEARLY_SINGULAR = np.array([[1, 1], [1, 1 + 1e-14]])
CALLS = {
    "gmres": lambda A, b: krylith.gmres(A, b, rtol=1e-8, precond="lu"),
    "solve": lambda A, b: krylith.Solver(A, precond="lu").solve(b),
    "solve_many": lambda A, b: krylith.Solver(A, precond="lu").solve_many(np.column_stack([b, b])),
}


@pytest.mark.parametrize("call", CALLS)
def test_each_warning_of_a_converged_solve_comes_once_from_the_callers_line(call):
    b = NEARLY_SINGULAR.sum(axis=1)
    with pytest.warns(RuntimeWarning) as caught:
        CALLS[call](NEARLY_SINGULAR, b)
    with pytest.warns(RuntimeWarning):
        result = CALLS["solve"](NEARLY_SINGULAR, b)[1]
    assert result.converged
    assert [str(warning.message) for warning in caught] == result.warnings
    assert {(warning.category, warning.filename) for warning in caught} == {(krylith.SolverWarning, __file__)}


def test_a_sound_system_and_the_callers_own_limit_give_none():
    A, b, _ = transport()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for call in CALLS.values():
            call(A, b)
        assert krylith.gmres(A, b, precond="none", restart=2, maxiter=1)[1] == 1


def test_bare_values_for_a_matrix_of_diagonals_are_warned_of():
    A = sparse.diags([1.0, 4.0, 2.0], [-1, 0, 1], (3, 3))
    solver = krylith.Solver(A)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        solver.update_values(2 * A)
        solver.update_values(A.toarray())
    with pytest.warns(krylith.SolverWarning, match="DIA"):
        solver.update_values(np.arange(1.0, 8.0))
