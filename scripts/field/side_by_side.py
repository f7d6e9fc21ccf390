"""Times Krylith and peer.py in turns on one core: `side_by_side.py NAME.h5...`, with petsc4py's Python.

Each run is a new process, and the best counts, since a shared machine's speed drifts.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path


def output_of(*command: str | Path) -> str:
    threads = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, env=threads, stdout=subprocess.PIPE, text=True, check=True).stdout


def krylith_seconds(program: str, system: Path) -> float:
    rtol = "1e-7" if system.stem == "heat" else "1e-8"
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        options = "--device", "cpu", "--backward-tol", "0", "--rtol", rtol
        output_of(program, "solve", system, *options, "--report", report)
        seconds = json.loads(report.read_text())["seconds"]
    return float(seconds["setup"] + seconds["solve"])


def peer_seconds(system: Path) -> float:
    return float(
        json.loads(output_of(sys.executable, Path(__file__).with_name("peer.py"), system.stem, system))[
            "seconds"
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", type=Path, nargs="+")
    parser.add_argument("--program", default="krylith")
    parser.add_argument("--turns", type=int, default=3)
    asked = parser.parse_args()
    ratios = []
    for system in asked.systems:
        turns = [(krylith_seconds(asked.program, system), peer_seconds(system)) for _ in range(asked.turns)]
        ours, theirs = (min(times) for times in zip(*turns, strict=True))
        ratios.append(theirs / ours)
        print(
            f"{system.stem:18} {ours:6.2f} s against {theirs:6.2f} s: {ratios[-1]:.2f} times as fast",
            flush=True,
        )
    print(f"The geometric mean is {statistics.geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main()
