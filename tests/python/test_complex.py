import json
import os
import subprocess

import numpy as np
import pytest
from scipy import io, sparse
from scipy.sparse import linalg
from systems import assert_close, transport

import krylith

REAL, _, _ = transport()
n = REAL.shape[0]
A = sparse.csr_matrix(REAL + 1j * sparse.diags([np.linspace(1, 3, n), np.ones(n - 2)], [0, 2]))
x = np.exp(1j * np.arange(n))
MATRICES = {False: A, True: A.T, "conjugate": A.conj().T}


@pytest.mark.parametrize(
    "form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_matrix, lambda M: M.toarray()]
)
@pytest.mark.parametrize("transpose", MATRICES)
def test_a_solver_takes_any_format_and_either_transpose(form, transpose):
    found, result = krylith.Solver(form(A)).solve(
        MATRICES[transpose] @ x, transpose=transpose, weights=np.ones(n)
    )
    assert result.converged
    assert_close(found, x)


def test_a_frequency_sweep_keeps_the_analysis():
    solver = krylith.Solver(REAL + 1j * sparse.eye(n), precond="lu")
    for step, omega in enumerate([1.0, 3.0, 100.0]):
        Z = sparse.coo_matrix(REAL + 1j * omega * sparse.eye(n))
        solver.update_values(Z, reuse="analysis")
        X, results = solver.solve_many(np.column_stack([Z @ x, 2j * Z @ x]))
        assert_close(X, np.column_stack([x, 2j * x]))
        assert results[0].reused == ("analysis" if step > 0 else "nothing")


def test_mixed_input_is_refused_by_name_and_the_solver_stays_usable():
    real, complex_ = krylith.Solver(REAL), krylith.Solver(A)
    for call, message in [
        (lambda: real.solve(x), "b is complex"),
        (lambda: real.update_values(REAL * 1j), "A is complex"),
        (lambda: complex_.solve(x.real), "b is real"),
        (lambda: complex_.solve(x, x.real), "x0 is real"),
        (lambda: complex_.solve(x, weights=x), "weights is complex"),
        (lambda: complex_.set_fields(np.zeros(n)), "fields is a hint for real"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_close(real.solve(REAL @ x.real)[0], x.real)
    assert_close(complex_.solve(A @ x)[0], x)


@pytest.mark.parametrize("solve", [krylith.gmres, krylith.bicgstab])
@pytest.mark.parametrize("matrix", [A, REAL, linalg.aslinearoperator(A), linalg.aslinearoperator(REAL)])
def test_scipys_functions_take_a_system_as_complex_if_any_part_is(solve, matrix):
    found, info = solve(matrix, matrix @ x, rtol=1e-10)
    assert info == 0
    assert_close(found, x)


def test_cg_takes_a_hermitian_matrix():
    H = sparse.csr_matrix(A + A.conj().T + 2 * sparse.eye(n))
    assert_close(krylith.cg(H, H @ x, rtol=1e-10)[0], x)


def run(*arguments):
    return subprocess.run(
        [os.environ["KRYLITH_PROGRAM"], *map(str, arguments)], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("transpose", "flags"),
    [(False, []), (True, ["--transpose"]), ("conjugate", ["--transpose", "conjugate"])],
)
def test_the_program_converts_solves_and_validates(tmp_path, transpose, flags):
    names = {name: tmp_path / name for name in ["A.mtx", "b.mtx", "x.mtx", "A.h5", "x.h5", "r.json", "c.h5"]}
    io.mmwrite(names["A.mtx"], A)
    io.mmwrite(names["b.mtx"], (MATRICES[transpose] @ x)[:, None])
    assert run("convert", names["A.mtx"], names["A.h5"]).returncode == 0
    common = [names["A.h5"], "--rhs", names["b.mtx"], *flags]
    assert (
        run("solve", *common, "--validate", "-o", names["x.h5"], "--checkpoint", names["c.h5"]).returncode
        == 0
    )
    again = run(
        "solve", *common, "--reference", names["x.h5"], "--checkpoint", names["c.h5"], "-o", names["x.mtx"]
    )
    assert again.returncode == 0 and "resuming" in again.stdout
    assert_close(io.mmread(names["x.mtx"]).ravel(), x)
    assert run("solve", names["A.mtx"], *flags, "--report", names["r.json"]).returncode == 0
    report = json.loads(names["r.json"].read_text())
    assert report["complex"] and report["rows"] == n and report["relative_error"] < 1e-7


def test_the_program_inspects_and_takes_a_real_right_hand_side(tmp_path):
    io.mmwrite(tmp_path / "A.mtx", A)
    io.mmwrite(tmp_path / "b.mtx", np.ones((n, 1)))
    facts = json.loads(run("inspect", tmp_path / "A.mtx", "--json").stdout)
    assert (facts["complex"], facts["entries"]) == (True, A.nnz)
    assert facts["magnitudes"]["max"] == pytest.approx(abs(A).max())
    assert (
        run("solve", tmp_path / "A.mtx", "--rhs", tmp_path / "b.mtx", "-o", tmp_path / "x.mtx").returncode
        == 0
    )
    assert_close(A @ io.mmread(tmp_path / "x.mtx").ravel(), np.ones(n))
