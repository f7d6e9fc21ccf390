#!/usr/bin/env python3
"""Times Krylith and PETSc side by side on the CPU, with one thread for each rank.

Needs petsc4py with hypre, and h5py. On Debian: apt-get install python3-petsc4py python3-h5py, and run this
with /usr/bin/python3. Both run GMRES(30) from zero, preconditioned on the right, once in a new process.
They take turns for several rounds, since a shared machine's speed drifts, and the median round is reported.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

PROBLEMS = ["diffusive:100", "convective:100", "bratu:400"]


def time_petsc(aggressive_levels: str, path: str) -> None:
    """Runs under mpirun, and prints the run as JSON."""
    import h5py
    from petsc4py import PETSc

    world = PETSc.COMM_WORLD
    with h5py.File(path) as file:
        b = PETSc.Vec().createMPI(len(file["b"]))
        first, end = b.getOwnershipRange()
        b.array[:] = file["b"][first:end]
        start = file["A/indptr"][first : end + 1]
        column, values = (file[part][start[0] : start[-1]] for part in ("A/indices", "A/data"))
    rows = (start - start[0]).astype(PETSc.IntType), column.astype(PETSc.IntType), values
    matrix = PETSc.Mat().createAIJ((b.getSizes(), b.getSizes()), csr=rows)

    PETSc.Options().insertString(
        "-ksp_type gmres -ksp_gmres_restart 30 -ksp_pc_side right -ksp_atol 0 -ksp_rtol 1e-8 "
        "-pc_type hypre -pc_hypre_boomeramg_coarsen_type HMIS -pc_hypre_boomeramg_interp_type ext+i "
        f"-pc_hypre_boomeramg_P_max 4 -pc_hypre_boomeramg_agg_nl {aggressive_levels}"
    )
    x, residual = b.duplicate(), b.duplicate()
    x.set(0)
    world.barrier()
    started = time.perf_counter()
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setFromOptions()
    solver.solve(b, x)
    world.barrier()
    milliseconds = 1e3 * (time.perf_counter() - started)
    matrix.mult(x, residual)
    run = milliseconds, solver.getIterationNumber(), (b - residual).norm() / b.norm(), aggressive_levels
    if world.rank == 0:
        print(json.dumps(run))


def output_of(ranks: int, *command: str) -> str:
    threads = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    launch = ["mpirun", "-np", str(ranks), *command]
    return subprocess.run(launch, env=threads, stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass
class Round:
    krylith_ms: float
    petsc_ms: float
    details: str


def run_round(program: str, system: Path, ranks: int) -> Round:
    report = system.with_suffix(".json")
    options = "--device", "cpu", "--backward-tol", "0", "--report", str(report)
    output_of(ranks, program, "solve", str(system), *options)
    ours = json.loads(report.read_text())
    ms, iterations, residual, aggressive = min(
        json.loads(output_of(ranks, sys.executable, __file__, "--petsc", levels, str(system)))
        for levels in "01"
    )
    return Round(
        1e3 * (ours["seconds"]["setup"] + ours["seconds"]["solve"]),
        ms,
        f"{ours['iterations']} iterations to {ours['relative_residual']:.2e} against "
        f"{iterations} to {residual:.2e} with {aggressive} aggressive levels",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bin/krylith")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--petsc", nargs=2, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.petsc:
        time_petsc(*asked.petsc)
        return

    with tempfile.TemporaryDirectory() as folder:
        system = Path(folder) / "system.h5"
        for problem in PROBLEMS:
            output_of(1, asked.program, "generate", problem, "-o", str(system))
            for ranks in asked.ranks:
                rounds = [run_round(asked.program, system, ranks) for _ in range(asked.rounds)]
                ratios = [each.petsc_ms / each.krylith_ms for each in rounds]
                median = rounds[ratios.index(statistics.median_low(ratios))]
                print(
                    f"{problem} on {ranks}: Krylith {median.krylith_ms:.0f} ms, "
                    f"PETSc {median.petsc_ms:.0f} ms, {statistics.median_low(ratios):.2f} times as fast "
                    f"({min(ratios):.2f} to {max(ratios):.2f}); {median.details}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
