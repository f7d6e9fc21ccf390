#!/usr/bin/env python3
"""Times Krylith and PETSc side by side on the CPU, with one thread for each rank.

Needs petsc4py with hypre, and h5py. On Debian: apt-get install python3-petsc4py python3-h5py, and run this
with /usr/bin/python3. Both run GMRES(30) from zero, preconditioned on the right; the best of three counts.
They take turns for several rounds, since a shared machine's speed drifts, and the median round is reported.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

CASES = [
    ("fixed", "diffusive:100"),
    ("solve", "diffusive:100"),
    ("solve", "convective:100"),
    ("solve", "bratu:400"),
]


def time_petsc(name: str, path: str) -> None:
    """Runs under mpirun, and prints the best run as JSON."""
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

    def run(aggressive: int) -> tuple[float, int, float, int]:
        options = PETSc.Options()
        options.insertString("-ksp_type gmres -ksp_gmres_restart 30 -ksp_pc_side right -ksp_atol 0")
        options.insertString(
            "-pc_type none -ksp_rtol 0 -ksp_max_it 300"
            if name == "fixed"
            else "-pc_type hypre -ksp_rtol 1e-8 -pc_hypre_boomeramg_coarsen_type HMIS "
            "-pc_hypre_boomeramg_interp_type ext+i -pc_hypre_boomeramg_P_max 4 "
            f"-pc_hypre_boomeramg_agg_nl {aggressive}"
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
        milliseconds, iterations = 1e3 * (time.perf_counter() - started), solver.getIterationNumber()
        solver.destroy()
        matrix.mult(x, residual)
        return milliseconds, iterations, (b - residual).norm() / b.norm(), aggressive

    best = min(run(aggressive) for aggressive in ((0,) if name == "fixed" else (0, 1)) for _ in range(3))
    if world.rank == 0:
        print(json.dumps(best))


def output_of(ranks: int, *command: str) -> str:
    threads = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    launch = ["mpirun", "-np", str(ranks), *command]
    return subprocess.run(launch, env=threads, stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass
class Round:
    krylith_ms: float
    petsc_ms: float
    details: str


def run_round(program: str, name: str, problem: str, system: Path, ranks: int) -> Round:
    table = system.with_suffix(".csv")
    output_of(ranks, program, "bench", name, "--problem", problem, "--device", "cpu", "--csv", str(table))
    (ours,) = csv.DictReader(table.read_text().splitlines())
    ms, iterations, residual, aggressive = json.loads(
        output_of(ranks, sys.executable, __file__, "--petsc", name, str(system))
    )
    return Round(
        float(ours["ms"]),
        ms,
        f"{ours['iterations']} iterations to {float(ours['relative_residual']):.2e} against "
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
        for name, problem in CASES:
            output_of(1, asked.program, "generate", problem, "-o", str(system))
            for ranks in asked.ranks:
                rounds = [run_round(asked.program, name, problem, system, ranks) for _ in range(asked.rounds)]
                ratios = [each.petsc_ms / each.krylith_ms for each in rounds]
                median = rounds[ratios.index(statistics.median_low(ratios))]
                print(
                    f"{name} {problem} on {ranks}: Krylith {median.krylith_ms:.0f} ms, "
                    f"PETSc {median.petsc_ms:.0f} ms, {statistics.median_low(ratios):.2f} times as fast "
                    f"({min(ratios):.2f} to {max(ratios):.2f}); {median.details}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
