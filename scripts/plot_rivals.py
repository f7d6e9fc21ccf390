#!/usr/bin/env python3
"""Draws docs/rivals.png from the first table of docs/performance.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
TITLES = {"first": "A first solve", "step": "A step with new values"}


def first_table(page: str) -> list[dict[str, str]]:
    lines = page[page.index("\n|") + 1 :].split("\n\n")[0].splitlines()
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    rows = first_table((DOCS / "performance.md").read_text())
    figure, panels = plt.subplots(1, 2, figsize=(10, 5.5), layout="constrained", sharex=True, sharey=True)
    for panel, (clock, title) in zip(panels, TITLES.items(), strict=True):
        for column, colour, label in (
            (f"{clock}, s", "tab:blue", "Krylith, H100, from host arrays"),
            (f"cuDSS, {clock}", "grey", "cuDSS, H200, from GPU arrays"),
        ):
            solved = [(float(row[column]), k) for k, row in enumerate(rows) if row[column][:1].isdigit()]
            panel.scatter(*zip(*solved, strict=True), color=colour, label=label, zorder=2)
        panel.set(title=title, xscale="log", xlabel="seconds to a residual of 1e-8")
        panel.grid(axis="y", color="0.9")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(rows)), [row["system"] for row in rows])
    panels[0].invert_yaxis()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(DOCS / "rivals.png", dpi=85)


if __name__ == "__main__":
    main()
