#!/usr/bin/env python3
"""What solving with no options costs: against SciPy's splu, and on systems that hide their structure."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg

Report = dict[str, Any]


class Solver:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.program = arguments.program
        self.device = arguments.device
        self.repeats = arguments.repeats
        self.folder = folder

    def solve(self, matrix: Path, *options: str, ranks: int = 1, threads: int | None = None) -> Report:
        """The report of the fastest run, with its set-up and solve time under "total"."""
        path = self.folder / "report.json"
        command = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
        command += [
            self.program,
            "solve",
            str(matrix),
            "--device",
            self.device,
            "--report",
            str(path),
            *options,
        ]
        environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
        reports: list[Report] = []
        for _ in range(self.repeats):
            subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment)
            report = json.loads(path.read_text())
            reports.append(report | {"total": report["seconds"]["setup"] + report["seconds"]["solve"]})
        return min(reports, key=lambda report: report["total"])

    def generate(self, problem: str) -> tuple[Any, Any]:
        path = self.folder / "generated.h5"
        subprocess.run([self.program, "generate", problem, "-o", path], check=True, stdout=subprocess.PIPE)
        with h5py.File(path) as stored:
            arrays = tuple(stored["A"][name][()] for name in ("data", "indices", "indptr"))
            return scipy.sparse.csr_array(arrays), stored["b"][()]

    def store(self, name: str, matrix: Any, b: Any = None) -> Path:
        """With no b, the solver takes A x_true."""
        matrix = matrix.tocsr().sorted_indices()
        with h5py.File(self.folder / name, "w") as stored:
            group = stored.create_group("A")
            group.update({"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr})
            group.attrs.update({"shape": matrix.shape, "encoding-type": "csr_matrix"})
            if b is not None:
                stored["b"] = b
        return self.folder / name


def time_splu(path: Path, repeats: int) -> float:
    matrix = scipy.sparse.csc_array(scipy.io.mmread(path, spmatrix=False))
    b = matrix @ (1 + np.sin(np.arange(matrix.shape[0])) / 2)
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        scipy.sparse.linalg.splu(matrix).solve(b)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def compare_with_splu(solver: Solver, arguments: argparse.Namespace) -> None:
    ours = theirs = 0.0
    for path in arguments.files:
        ours += solver.solve(path, threads=1)["total"]
        theirs += time_splu(path, solver.repeats)
    count = len(arguments.files)
    print(f"{count} systems: Krylith {ours:.3f} s, splu {theirs:.3f} s, ratio {ours / theirs:.2f}")


def show(name: str, report: Report) -> None:
    seconds = report["seconds"]
    print(
        f"{name:<10} {report['ranks']} rank(s): {seconds['setup']:.3f} + {seconds['solve']:.3f}"
        f" = {report['total']:.3f} s, {report['iterations']} iterations of {report['preconditioner']},"
        f" halo {report['halo']}",
        flush=True,
    )


def compare_scrambled(solver: Solver, arguments: argparse.Namespace) -> None:
    matrix, _ = solver.generate(arguments.problem)
    original = solver.store("original.h5", matrix)
    random = np.random.default_rng(1)
    rows, columns = (scipy.sparse.diags_array(10 ** random.uniform(-4, 4, matrix.shape[0])) for _ in range(2))
    scrambled = solver.store(
        "scrambled.h5", (rows @ matrix @ columns)[:, random.permutation(matrix.shape[0])]
    )
    for ranks in arguments.ranks:
        plain, untuned = (
            solver.solve(original, "--precond", "ilu0", ranks=ranks),
            solver.solve(scrambled, ranks=ranks),
        )
        show("original", plain)
        show("scrambled", untuned)
        print(f"ratio {untuned['total'] / plain['total']:.2f}")


def compare_renumbered(solver: Solver, arguments: argparse.Namespace) -> None:
    matrix, b = solver.generate(arguments.problem)
    original = solver.store("original.h5", matrix, b)
    order = np.random.default_rng(1).permutation(matrix.shape[0])
    renumbered = solver.store("renumbered.h5", matrix[order][:, order], b[order])
    for ranks in arguments.ranks:
        show("original", solver.solve(original, "--backward-tol", "0", ranks=ranks))
        show("renumbered", solver.solve(renumbered, "--backward-tol", "0", ranks=ranks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/bin/krylith")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--ranks", type=int, action="append", help="may be repeated; the default is 1 and 4")
    commands = parser.add_subparsers(required=True)
    splu = commands.add_parser("splu", help="set-up plus solve on one core, summed over Matrix Market files")
    splu.add_argument("files", nargs="+", type=Path)
    splu.set_defaults(run=compare_with_splu)
    scrambled = commands.add_parser(
        "scrambled", help="columns shuffled, rows and columns scaled by 1e-4 to 1e4"
    )
    scrambled.add_argument("problem", nargs="?", default="reacting:50")
    scrambled.set_defaults(run=compare_scrambled)
    renumbered = commands.add_parser("renumbered", help="the unknowns in random order")
    renumbered.add_argument("problem", nargs="?", default="diffusive:64")
    renumbered.set_defaults(run=compare_renumbered)

    arguments = parser.parse_args()
    arguments.ranks = arguments.ranks or [1, 4]
    with tempfile.TemporaryDirectory() as folder:
        arguments.run(Solver(arguments, Path(folder)), arguments)


if __name__ == "__main__":
    main()
