#!/usr/bin/env python3
"""Times `krylith bench fixed` and CuPy's GMRES on the same systems, one after the other."""

import argparse
import csv
import subprocess
import tempfile
import time
from pathlib import Path

import cupy
import cupyx.scipy.sparse
import cupyx.scipy.sparse.linalg
import h5py

REPEATS = 3


def time_krylith(program: str, problem: str, folder: Path) -> tuple[float, float]:
    table = folder / "fixed.csv"
    options = ["--device", "gpu", "--precision", "double", "--repeats", str(REPEATS), "--csv", str(table)]
    subprocess.run(
        [program, "bench", "fixed", "--problem", problem, *options], check=True, stdout=subprocess.PIPE
    )
    with table.open(newline="") as lines:
        row = next(csv.DictReader(lines))
    return float(row["ms"]), float(row["relative_residual"])


def time_cupy(program: str, problem: str, folder: Path) -> tuple[float, float]:
    system = folder / "system.h5"
    subprocess.run([program, "generate", problem, "-o", str(system)], check=True, stdout=subprocess.PIPE)
    with h5py.File(system) as stored:
        values, b = (cupy.asarray(stored[name][()]) for name in ("A/data", "b"))
        columns, offsets = (
            cupy.asarray(stored[name][()], dtype="int32") for name in ("A/indices", "A/indptr")
        )
    matrix = cupyx.scipy.sparse.csr_matrix((values, columns, offsets), shape=(b.size, b.size))

    milliseconds = []
    for _ in range(REPEATS):
        cupy.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        x, _ = cupyx.scipy.sparse.linalg.gmres(matrix, b, rtol=0, restart=30, maxiter=300)
        cupy.cuda.runtime.deviceSynchronize()
        milliseconds.append(1e3 * (time.perf_counter() - start))
    return min(milliseconds), float(cupy.linalg.norm(b - matrix @ x) / cupy.linalg.norm(b))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["diffusive:256", "bratu:1000", "bratu:50"])
    parser.add_argument("--program", default="build/bin/krylith")
    arguments = parser.parse_args()
    print(f"{'problem':<16}{'Krylith ms':>12}{'residual':>11}{'CuPy ms':>12}{'residual':>11}")
    for problem in arguments.problems:
        with tempfile.TemporaryDirectory() as folder:
            runs = [run(arguments.program, problem, Path(folder)) for run in (time_krylith, time_cupy)]
        print(
            f"{problem:<16}" + "".join(f"{ms:>12.1f}{residual:>11.2e}" for ms, residual in runs), flush=True
        )


if __name__ == "__main__":
    main()
