"""Files as SciPy and NumPy write them, through the program."""

import os
import subprocess

import numpy as np
import pytest
from scipy import io, sparse

random = np.random.default_rng(0)
dense = np.round(9 * random.standard_normal((6, 6))) * (random.uniform(size=(6, 6)) < 0.5) + 30 * np.eye(6)
A, b = sparse.csr_matrix(dense), np.arange(1.0, 7)


def run(*arguments, ranks=1):
    launcher = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
    command = [*launcher, os.environ["KRYLITH_PROGRAM"], *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=100)


def solve_all(folder, names, ranks):
    """One job list, since starting MPI takes longer than reading."""
    (folder / "jobs").write_text("".join(f"{name} --rhs b.npy -o x{k}.mtx\n" for k, name in enumerate(names)))
    np.save(folder / "b.npy", b)
    reply = run("batch", folder / "jobs", ranks=ranks)
    assert reply.returncode == 0, reply.stdout + reply.stderr
    return [io.mmread(folder / f"x{k}.mtx").ravel() for k in range(len(names))]


@pytest.mark.parametrize("ranks", [1, 3])
def test_every_layout_and_type_reads_to_the_same_matrix(tmp_path, ranks):
    factors = {}
    for k, form in enumerate([A, A.tocsc(), A.tocoo(), A.todia(), A.tobsr((2, 3)), sparse.csr_array(A)]):
        for name, matrix, factor in (
            ("d", form, 1),
            ("i", form.astype(np.int16), 1),
            ("c", (form * (1 + 2j)).astype("F"), 1 + 2j),
        ):
            sparse.save_npz(tmp_path / f"{name}{k}.npz", matrix, compressed=k % 2 == 0)
            factors[f"{name}{k}.npz"] = factor
    np.save(tmp_path / "dense.npy", np.asfortranarray(dense).astype(">f4"))
    io.savemat(tmp_path / "plain.mat", {"K": A, "title": "a test", "n": 6})
    io.savemat(
        tmp_path / "struct.mat", {"Problem": {"name": "x", "A": 1j * A, "aux": {"b": b}}}, do_compression=True
    )
    io.savemat(tmp_path / "two.mat", {"M": 2 * A, "K": A})
    io.savemat(tmp_path / "dense.mat", {"K": dense.astype(np.int32)})
    np.savetxt(tmp_path / "table.txt", np.c_[sparse.find(A)], header="i j value")
    (tmp_path / "printed.txt").write_text(str(A.astype(float)))
    factors |= dict.fromkeys(["dense.npy", "plain.mat", "dense.mat", "table.txt", "printed.txt"], 1)
    factors |= {"struct.mat": 1j, "two.mat:/M": 2}
    for (name, factor), x in zip(factors.items(), solve_all(tmp_path, factors, ranks), strict=True):
        assert np.allclose(factor * dense @ x, b), name


def test_vectors_beside_a_matlab_matrix_are_used_and_kept(tmp_path):
    io.savemat(tmp_path / "s.mat", {"S": {"A": A, "b": b}})
    assert run("solve", tmp_path / "s.mat", "-o", tmp_path / "x.mtx").returncode == 0
    assert np.allclose(A @ io.mmread(tmp_path / "x.mtx").ravel(), b)
    assert "b (6 by 1)" in run("convert", tmp_path / "s.mat", tmp_path / "s.h5").stdout


def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path):
    io.savemat(tmp_path / "two.mat", {"M": A, "K": A})
    np.savez(tmp_path / "bare.npz", data=A.data, indices=A.indices, indptr=A.indptr, shape=A.shape)
    np.savez(
        tmp_path / "wide.npz",
        data=A.data,
        indices=A.indices + 1,
        indptr=A.indptr,
        shape=A.shape,
        format="csr",
    )
    sparse.save_npz(tmp_path / "nan.npz", A * np.nan)
    for name, cause in {
        "two.mat": "several matrices: /M, /K",
        "two.mat:/Z": "there is no /Z",
        "bare.npz": "no array 'format'",
        "wide.npz": "outside the shape",
        "nan.npz": "must be finite",
    }.items():
        reply = run("inspect", tmp_path / name)
        assert reply.returncode == 2 and cause in reply.stderr, reply.stderr


def test_an_array_whose_size_overflows_is_not_passed_over(tmp_path):
    sparse.save_npz(tmp_path / "A.npz", A)
    np.savez(tmp_path / "loads.npz", format="coo", shape=[2**32, 2**33], data=[1.0], row=[0], col=[0], load=b)
    reply = run("solve", tmp_path / "A.npz", "--rhs", tmp_path / "loads.npz")
    assert reply.returncode == 2 and "several arrays: /A, /load" in reply.stderr, reply.stderr


def test_a_dense_array_does_not_stand_in_for_a_pickled_sparse_one(tmp_path):
    np.savez(tmp_path / "all.npz", A=A, b=b, M=dense)
    reply = run("solve", tmp_path / "all.npz")
    assert reply.returncode == 2 and "save_npz" in reply.stderr
    assert run("solve", tmp_path / "all.npz:/M").returncode == 0
