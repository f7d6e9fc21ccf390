"""What an expert would run on one core, through Debian's petsc4py: `peer.py NAME SYSTEM.h5`.

Prints JSON: the CPU seconds of set-up and solve, the iterations and the true residual. Each method is the
best of a few tried on that system, and is told what it needs. Install libopenblas0, or MUMPS is handicapped.
"""

from __future__ import annotations

import json
import sys
import time

import h5py
import numpy as np
import petsc4py
import scipy.sparse as sp

petsc4py.init([])
from petsc4py import PETSc  # noqa: E402


def amg(prefix: str = "", threshold: float = 0.25) -> str:
    settings = ("coarsen_type HMIS", "interp_type ext+i", "P_max 4", f"strong_threshold {threshold}", "no_CF")
    return f"-{prefix}pc_type hypre " + " ".join(f"-{prefix}pc_hypre_boomeramg_{s}" for s in settings)


SCHUR = (
    "-ksp_gmres_restart 100 -pc_fieldsplit_type schur -pc_fieldsplit_schur_fact_type upper "
    "-pc_fieldsplit_schur_precondition selfp -fieldsplit_0_ksp_type preonly -fieldsplit_1_ksp_type preonly"
)
ILU = "-pc_type ilu"
KLU = "-pc_type lu -pc_factor_mat_solver_type klu"
MUMPS = "-pc_type lu -pc_factor_mat_solver_type mumps -mat_mumps_icntl_14 200"
METHODS = {
    "stokes": f"{SCHUR} {amg('fieldsplit_0_')} -fieldsplit_1_pc_type jacobi",
    "navier_stokes_3d": f"{SCHUR} -fieldsplit_0_pc_type ilu {amg('fieldsplit_1_')}",
    "darcy": f"{SCHUR} -fieldsplit_0_pc_type ilu {amg('fieldsplit_1_')}",
    "two_phase": amg("pressure_"),
    "heat": f"-ksp_type cg -ksp_pc_side left -ksp_rtol 1e-7 {amg(threshold=0.5)}",
    "elasticity": MUMPS.replace("lu", "cholesky", 1),
    **dict.fromkeys(("nernst_planck", "cahn_hilliard", "supg", "impedance", "flame2d", "flame3d"), ILU),
    **dict.fromkeys(("navier_stokes_2d", "helmholtz", "kkt"), MUMPS),
    **dict.fromkeys(("flame1d", "battery", "column", "batch"), KLU),
}


def to_petsc(a: sp.spmatrix) -> PETSc.Mat:
    a = a.tocsr()
    a.sort_indices()
    return PETSc.Mat().createAIJ(a.shape, csr=(a.indptr.astype("i4"), a.indices.astype("i4"), a.data))


class PressureThenIlu:
    """CPR for (pressure, saturation): a multigrid cycle on the decoupled pressure, then block ILU(0)."""

    def __init__(self, a: sp.csr_matrix) -> None:
        n, cells = a.shape[0], a.tobsr((2, 2))
        cells.sort_indices()
        own = cells.data[cells.indices == np.repeat(np.arange(n // 2), np.diff(cells.indptr))]
        weights = np.linalg.inv(own)[:, 0]
        weights /= np.abs(weights).max(axis=1, keepdims=True)
        self.restrict = sp.csr_matrix((weights.ravel(), np.arange(n), np.arange(0, n + 1, 2)))
        self.by_pressure = a[:, ::2].tocsr()
        self.amg, self.ilu = PETSc.PC().create(), PETSc.PC().create()
        self.amg.setOptionsPrefix("pressure_")
        self.amg.setOperators(to_petsc(self.restrict @ self.by_pressure))
        self.amg.setFromOptions()
        arrays = cells.indptr.astype("i4"), cells.indices.astype("i4"), cells.data.ravel()
        self.ilu.setOperators(PETSc.Mat().createBAIJ(a.shape, 2, csr=arrays))
        self.ilu.setType("ilu")
        self.pressure = PETSc.Vec().createSeq(n // 2)

    def apply(self, _: PETSc.PC, x: PETSc.Vec, y: PETSc.Vec) -> None:
        self.amg.apply(PETSc.Vec().createWithArray(self.restrict @ x.array_r), self.pressure)
        self.ilu.apply(PETSc.Vec().createWithArray(x.array_r - self.by_pressure @ self.pressure.array_r), y)
        y.array[::2] += self.pressure.array_r


def main(name: str, path: str) -> None:
    with h5py.File(path) as file:
        a = sp.csr_matrix(
            (file["A/data"][:], file["A/indices"][:], file["A/indptr"][:]), tuple(file["A"].attrs["shape"])
        )
        b = np.ravel(file["b"])
    if np.iscomplexobj(a.data):
        a = (sp.kron(a.real, np.eye(2)) + sp.kron(a.imag, [[0, -1], [1, 0]])).tocsr()
        b = np.column_stack([b.real, b.imag]).ravel()
    common = "-ksp_pc_side right -ksp_norm_type unpreconditioned -ksp_rtol 1e-8 -ksp_max_it 3000"
    PETSc.Options().insertString(f"{common} {METHODS[name]}")
    matrix, ksp = to_petsc(a), PETSc.KSP().create()
    x = matrix.createVecRight()
    began = time.process_time()
    ksp.setOperators(matrix)
    if METHODS[name].startswith(SCHUR):
        constraint = a.diagonal() == 0
        parts = [
            (str(i), PETSc.IS().createGeneral(np.flatnonzero(constraint == i).astype("i4"))) for i in (0, 1)
        ]
        ksp.pc.setType("fieldsplit")
        ksp.pc.setFieldSplitIS(*parts)
    if name == "two_phase":
        ksp.pc.setType("python")
        ksp.pc.setPythonContext(PressureThenIlu(a))
    ksp.setFromOptions()
    ksp.solve(PETSc.Vec().createWithArray(b), x)
    seconds, residual = time.process_time() - began, np.linalg.norm(b - a @ x.array) / np.linalg.norm(b)
    print(
        json.dumps(
            {"seconds": round(seconds, 3), "iterations": ksp.getIterationNumber(), "residual": residual}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
