#!/usr/bin/env python3
"""Measures how time and peak memory grow with the rows, and how memory per rank falls with the ranks.

Each stage's memory is the peak of a run that ends with that stage. Host memory is the resident set of the
fullest rank, and arrays are the report's peak_device_bytes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ITERATIONS = 10


@dataclass
class Program:
    path: str
    device: str
    folder: Path

    def run(self, ranks: int, arguments: list[str], expected: str) -> float:
        """Returns the fullest rank's peak in MB. The output must hold `expected`."""
        # These solves are cut short, and mpirun would kill the other ranks at the first status 1.
        rank = ["sh", "-c", '"$@"; true', "sh", self.path]
        command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-np", str(ranks), *rank, *arguments]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as job:
            assert job.stdout is not None
            output = job.stdout.read()
            peak = os.wait4(job.pid, 0)[2].ru_maxrss
        if expected not in output:
            sys.exit(f"{self.path} {' '.join(arguments)} failed:\n{output}")
        return peak * 1024 / 1e6

    def solve(self, ranks: int, matrix: Path, iterations: int) -> dict[str, Any]:
        path = self.folder / "report.json"
        options = ["--device", self.device, "--max-iters", str(iterations), "--report", str(path)]
        options += ["--gather-ranks", "off"]  # or ranks that share a GPU would leave it all to one
        host = self.run(ranks, ["solve", str(matrix), *options], "relative residual")
        report: dict[str, Any] = json.loads(path.read_text())
        return report | {"host": host, "arrays": report["peak_device_bytes"] / 1e6}

    def stages(self, size: int, matrix: Path) -> dict[str, float]:
        self.run(1, ["generate", f"diffusive:{size}", "-o", str(matrix)], "wrote")
        # The right-hand side is read after the matrix, so a missing one ends the run there.
        absent = str(self.folder / "absent.mtx")
        reading = self.run(1, ["solve", str(matrix), "--rhs", absent], absent)
        ready, solved = self.solve(1, matrix, 0), self.solve(1, matrix, ITERATIONS)
        print(f"diffusive:{size}: {solved['preconditioner']}, {self.device}, {solved['threads']} threads")
        return {
            "rows": solved["rows"],
            "reading, ms": 1e3 * min(report["seconds"]["read"] for report in (ready, solved)),
            "set-up, ms": 1e3 * min(report["seconds"]["setup"] for report in (ready, solved)),
            "iteration, ms": 1e3 * solved["seconds"]["solve"] / solved["iterations"],
            "reading, host MB": reading,
            "set-up, host MB": ready["host"],
            "set-up, arrays MB": ready["arrays"],
            "iteration, host MB": solved["host"],
            "iteration, arrays MB": solved["arrays"],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 215], help="of diffusive (100 215)")
    parser.add_argument("--ranks", type=int, nargs="*", default=[2, 4, 8], help="at the second size (2 4 8)")
    parser.add_argument("--format", choices=["h5", "mtx"], default="h5", help="of the file, in TMPDIR (h5)")
    parser.add_argument("--program", default="build/bin/krylith")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = Program(asked.program, asked.device, Path(folder))
        matrix = program.folder / f"system.{asked.format}"
        small, large = (program.stages(size, matrix) for size in asked.sizes)
        print(f"\n{'':20} {asked.sizes[0]:>12} {asked.sizes[1]:>12} {'growth':>7}")
        for name in small:
            print(f"{name:20} {small[name]:12.1f} {large[name]:12.1f} {large[name] / small[name]:7.1f}")

        print(f"\n{'ranks':>5} {'host MB':>10} {'arrays MB':>10}")
        print(f"{1:5} {large['iteration, host MB']:10.0f} {large['iteration, arrays MB']:10.0f}", flush=True)
        for ranks in asked.ranks:
            report = program.solve(ranks, matrix, ITERATIONS)
            print(f"{ranks:5} {report['host']:10.0f} {report['arrays']:10.0f}", flush=True)


if __name__ == "__main__":
    main()
