"""Ctrl-C at any moment leaves a solver as it was before the call, or as it would be after it."""

import itertools
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse import linalg
from systems import assert_close, ctrl_c_once_signals_are_being_handled, cube, transport

import krylith

A, b, solution = transport(5)
OTHER = sparse.csr_matrix(A[::-1])  # as many entries, in other places
PACKAGE = Path(krylith.__file__).parent


def is_interrupted(call, at_line):
    """Raises KeyboardInterrupt when the package has run that many lines."""
    lines = itertools.count()

    def trace(frame, event, _):
        if event == "line" and next(lines) == at_line:
            raise KeyboardInterrupt
        return trace if Path(frame.f_code.co_filename).parent == PACKAGE else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


def behaviour(solver):
    """What it solves now, and what after an update with the first matrix."""
    now = solver.solve(b)[0]
    try:
        solver.update_values(A)
    except ValueError:
        return np.concatenate([now, 0 * b])
    return np.concatenate([now, solver.solve(b)[0]])


CHANGES = {
    "another pattern": lambda solver: solver.set_matrix(OTHER),
    "an operator as the matrix": lambda solver: solver.set_matrix(linalg.aslinearoperator(2 * A)),
    "values": lambda solver: solver.update_values(2 * A),
    "an operator": lambda solver: solver.set_operator(2 * A),
    "no operator": lambda solver: solver.set_operator(None),
    "a preconditioner": lambda solver: solver.set_preconditioner(lambda x: x / 8),
    "a solve": lambda solver: solver.solve(b),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_call_takes_effect_whole_or_not_at_all(change):
    def fresh():
        solver = krylith.Solver(A, rtol=1e-10)
        if change == "no operator":
            solver.set_operator(2 * A)
        solver.solve(b)
        return solver

    changed = fresh()
    CHANGES[change](changed)
    allowed = behaviour(fresh()), behaviour(changed)
    for line in itertools.count():
        solver = fresh()
        if not is_interrupted(lambda solver=solver: CHANGES[change](solver), line):
            break
        found = behaviour(solver)
        assert any(np.allclose(found, expected) for expected in allowed), f"at line {line}"
    assert line > 3


def test_ctrl_c_ends_a_set_up():
    solver = krylith.Solver(cube(60), precond="lu", device="cpu")
    iterations = []
    solver.set_monitor(lambda iteration, _: iterations.append(iteration))
    with pytest.raises(KeyboardInterrupt), ctrl_c_once_signals_are_being_handled():
        solver.solve(np.ones(60**3))
    assert not any(iterations)
    solver.set_options(precond="jacobi")
    assert_close(solver.solve(cube(60) @ np.ones(60**3), rtol=1e-10)[0], np.ones(60**3))


def test_ctrl_c_ends_a_refresh_and_the_new_values_are_in():
    nearly_diagonal, indefinite, x = cube(36, coupling=1e-30), cube(36, coupling=1.9), np.ones(36**3)
    solver = krylith.Solver(nearly_diagonal, precond="ilut", fill=1000, device="cpu")
    solver.solve(x)
    with pytest.raises(KeyboardInterrupt), ctrl_c_once_signals_are_being_handled():
        solver.update_values(indefinite, reuse="analysis")
    solver.set_options(precond="none", estimate_error=False)
    result = solver.solve(indefinite @ x, x0=x)[1]
    assert result.converged and result.iterations == 0
