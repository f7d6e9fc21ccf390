#!/usr/bin/env python3
"""Time Krylith's Matrix Market reader beside SciPy's mmread, on the same cores.

Krylith's time runs to sorted rows. mmread stops at unsorted triplets, so its
time is given both without and with the conversion to CSR.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy
import scipy.io
import scipy.sparse

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/krylith"


def write_stencil(path: Path, side: int) -> None:
    """Write a seven-diagonal matrix of side**3 rows, with random values."""
    n = side**3
    offsets = [-side * side, -side, -1, 0, 1, side, side * side]
    values = np.random.default_rng(1).uniform(-1, 1, (len(offsets), n))
    matrix = scipy.sparse.dia_array((values, offsets), shape=(n, n)).tocsr()
    scipy.io.mmwrite(path, matrix, precision=17, symmetry="general")


def time_scipy(path: Path) -> dict[str, float]:
    start = time.perf_counter()
    matrix = scipy.io.mmread(path, spmatrix=False)
    parsed = time.perf_counter()
    scipy.sparse.csr_array(matrix)
    return {
        f"SciPy {scipy.__version__} mmread": parsed - start,
        f"SciPy {scipy.__version__} mmread, to CSR": time.perf_counter() - start,
    }


def time_krylith(program: Path, path: Path, ranks: int, threads: int) -> float:
    launcher = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks)]
    report = subprocess.check_output(
        [*launcher, str(program), "inspect", "--json", str(path)],
        env=os.environ | {"OMP_NUM_THREADS": str(threads)},
    )
    return float(json.loads(report)["seconds"]["read"])


def compare(program: Path, path: Path, repeats: int) -> None:
    cores = len(os.sched_getaffinity(0))
    runs = []
    # The readers take turns, so that a busy moment does not fall on one of them.
    for _ in range(repeats):
        run = time_scipy(path)
        for ranks, threads in sorted({(1, cores), (cores, 1)}):
            name = f"Krylith, {ranks} x {threads} (ranks x threads)"
            run[name] = time_krylith(program, path, ranks, threads)
        runs.append(run)
    print(f"{path.name}: {path.stat().st_size / 1e9:.2f} GB, {cores} cores")
    for name in runs[0]:
        seconds = [run[name] for run in runs]
        print(f"{name:36} best {min(seconds):.2f} s, median {np.median(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="default: a new 1 GB file")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = arguments.file
        if path is None:
            path = Path(folder) / "stencil.mtx"
            write_stencil(path, 155)
        compare(arguments.program, path, arguments.repeats)


if __name__ == "__main__":
    main()
