#!/usr/bin/env python3
"""Count iterations as a system grows, spreads over ranks, and changes its order and units.

    iterations.py FOLDER [--sizes 1e5 full] [--ranks 8] [--jobs 16] [-- options of krylith solve]

The systems are kept in FOLDER, for the next run. A direct solve is ruled out. Ranks and variants
are tried at the last size, and a count in brackets is of a solve that did not converge.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import scipy.sparse as sp
from continuum import SYSTEMS, Array, System, write

FULL_SIZES = {
    "stokes": 1e6,
    "darcy": 2e6,
    "two_phase": 2e6,
    "heat": 1e6,
    "elasticity": 1e6,
    "cahn_hilliard": 1e6,
    "nernst_planck": 1e6,
}
# An order, and whether the equations are scaled as their unknowns are or apart from them.
VARIANTS = ["node-alike", "field-alike", "node-apart", "field-apart", "mingled-apart"]
WITH_COORDINATES = "elasticity+xyz"


def read(path: Path) -> System:
    with h5py.File(path) as file:
        A = sp.csr_matrix(tuple(file["A"][part][:] for part in ("data", "indices", "indptr")))
        return System(A, file["b"][:], file["meta/field"][:], file["meta/points"][:])


def order_of(system: System, order: str) -> Array:
    """The last field comes first, of all or at each point; or the rows are shuffled."""
    if order == "field":
        return np.argsort(-system.field, kind="stable")
    if order == "node":
        return np.lexsort((-system.field, *system.points.T))
    return np.random.default_rng(0).permutation(len(system.b))


def varied(system: System, variant: str, seed: int) -> System:
    """Reordered, with the fields' scales spread evenly from 1 to 1e6 in a random order."""
    order, units = variant.split("-")
    random = np.random.default_rng(seed)
    scales = np.logspace(6, 0, system.field.max() + 1)
    of_unknowns = random.permutation(scales)
    of_equations = of_unknowns if units == "alike" else np.roll(of_unknowns, 1)
    old = order_of(system, order)
    field = system.field[old]
    A = system.A[old]
    A.indices = np.argsort(old).astype(A.indices.dtype)[A.indices]
    A.data *= of_equations[field].repeat(np.diff(A.indptr)) * of_unknowns[field][A.indices]
    A = sp.csr_matrix((A.data, A.indices, A.indptr), A.shape)
    return System(A, system.b[old] * of_equations[field], field, system.points[old])


@dataclass(frozen=True)
class Case:
    name: str
    size: str
    variant: str = "given"
    ranks: int = 1

    def path(self, folder: Path) -> Path:
        return folder / f"{self.name.split('+')[0]}-{self.size}-{self.variant}.h5"


def make(case: Case, folder: Path) -> None:
    name, path = case.name.split("+")[0], case.path(folder)
    if path.exists():
        return
    if case.variant == "given":
        rows = FULL_SIZES[name] if case.size == "full" else float(case.size)
        system = SYSTEMS[name](int(rows))
    else:
        given = read(Case(name, case.size).path(folder))
        system = varied(given, case.variant, VARIANTS.index(case.variant))
    write(system, f"{path}.part")
    os.replace(f"{path}.part", path)


def solve(case: Case, args: argparse.Namespace, options: list[str]) -> str:
    path = case.path(args.folder)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        command = [*shlex.split(args.launcher), str(case.ranks)] if case.ranks > 1 else []
        command += [args.krylith, "solve", str(path), "--device", args.device]
        command += ["--lu-memory", "0.001", "--backward-tol", "0", "--report", str(report)]
        command += ["--rtol", "1e-7"] if case.name == "heat" else []
        command += ["--coordinates", f"{path}:/meta/points"] if case.name == WITH_COORDINATES else []
        run = subprocess.run(command + options, capture_output=True, text=True, check=False)
        if not report.exists():
            print(f"{case}: {run.stderr.strip()}", file=sys.stderr)
            return "failed"
        result = json.loads(report.read_text())
    return str(result["iterations"]) if result["status"] == "converged" else f"({result['iterations']})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", nargs="+", default=[*FULL_SIZES, WITH_COORDINATES])
    parser.add_argument("--sizes", nargs="+", default=["1e5", "full"], help="rows, or full")
    parser.add_argument("--variants", nargs="*", default=VARIANTS, choices=VARIANTS)
    parser.add_argument("--ranks", nargs="*", type=int, default=[8])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1, help="processes side by side")
    parser.add_argument("--krylith", default="krylith")
    parser.add_argument("--launcher", default="mpirun --oversubscribe --bind-to none -np")
    end = [*sys.argv, "--"].index("--")
    args, options = parser.parse_args(sys.argv[1:end]), sys.argv[end + 1 :]
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    args.folder.mkdir(parents=True, exist_ok=True)

    last = args.sizes[-1]
    table = {
        name: [Case(name, size) for size in args.sizes]
        + [Case(name, last, ranks=ranks) for ranks in args.ranks]
        + [Case(name, last, variant) for variant in args.variants]
        for name in args.systems
    }
    files = {case.path(args.folder): case for row in table.values() for case in row}.values()
    with ProcessPoolExecutor(args.jobs) as makers:
        for is_given in (True, False):
            cases = [case for case in files if (case.variant == "given") == is_given]
            list(makers.map(make, cases, [args.folder] * len(cases)))

    heads = ["system", *args.sizes, *(f"{ranks} ranks" for ranks in args.ranks), *args.variants]
    print("|", " | ".join(heads), "|\n" + "| --- " * len(heads) + "|")
    with ThreadPoolExecutor(args.jobs) as solvers:
        counts = {n: [solvers.submit(solve, c, args, options) for c in row] for n, row in table.items()}
        for name, row in counts.items():
            print("|", " | ".join([name, *(count.result() for count in row)]), "|", flush=True)


if __name__ == "__main__":
    main()
