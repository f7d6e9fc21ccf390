#!/usr/bin/env python3
"""Models the time of an iteration on 1 to 512 GPUs. It is a model, not a measurement.

The time comes from the report of a solve on one GPU. The traffic comes from the report of the same solve on
three or more ranks, on any device. docs/cluster.md states the assumptions.
"""

import argparse
import json
import math
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("alone", type=Path, help="the report from one rank")
    parser.add_argument("spread", type=Path, help="the report from several")
    parser.add_argument("--latency", type=float, default=10, help="of one message, in microseconds (10)")
    parser.add_argument("--bandwidth", type=float, default=25, help="of each GPU's link, in GB/s (25)")
    parser.add_argument("--launch", type=float, default=5, help="of a product at least, in microseconds (5)")
    asked = parser.parse_args()
    alone, spread = (json.loads(path.read_text()) for path in (asked.alone, asked.spread))
    if alone["ranks"] != 1 or spread["ranks"] < 3 or alone["entries"] != spread["entries"]:
        parser.error("give reports of one system: the first from one rank, the second from three or more")
    if any(
        len(report["columns"]) != 1 or report["resumed_from_iteration"] or not report["iterations"]
        for report in (alone, spread)
    ):
        parser.error("give reports of solves with one right-hand side, that iterated and did not resume")

    def busiest(count: str) -> float:
        return float(max(rank[count] for rank in spread["per_rank"]) / spread["iterations"])

    work = sum(alone["phases"].values()) / alone["iterations"]
    exchanges, reductions = busiest("halo_exchanges"), busiest("reductions")
    halo = exchanges * asked.latency * 1e-6 + busiest("bytes") / (asked.bandwidth * 1e9)
    # Beside its products, an iteration has the dots, the scalars and the update.
    least = min(work, (exchanges + 3) * asked.launch * 1e-6)

    def seconds(gpus: int, share: float) -> float:
        # A sum goes up a tree and down again.
        talk = halo + reductions * 2 * math.log2(gpus) * asked.latency * 1e-6 if gpus > 1 else 0
        return float(max(work * share, least) + talk)

    print(f"A model of {alone['matrix']}, with links of {asked.latency:g} us and {asked.bandwidth:g} GB/s.")
    print(f"An iteration: {exchanges:.1f} halos, {busiest('bytes'):.0f} bytes, {reductions:.1f} reductions.")
    print(f"{'GPUs':>5} {'ms, rows grow':>14} {'efficiency':>11} {'ms, rows fixed':>15} {'efficiency':>11}")
    for gpus in (2**power for power in range(10)):
        weak, strong = seconds(gpus, 1), seconds(gpus, 1 / gpus)
        print(f"{gpus:5} {1e3 * weak:14.3f} {work / weak:11.0%}", end=" ")
        print(f"{1e3 * strong:15.3f} {work / gpus / strong:11.0%}")


if __name__ == "__main__":
    main()
