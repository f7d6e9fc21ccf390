#!/usr/bin/env python3
"""Draws docs/rivals.png from the tables of docs/performance.md that name a rival."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
SECTIONS = ("Solving with default options", "300 plain iterations")


def table_in(page: str, heading: str) -> list[dict[str, str]]:
    section = page.split(f"## {heading}\n")[1]
    lines = section[section.index("\n|") + 1 :].split("\n\n")[0].splitlines()
    header, _, *rows = ([cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    page = (DOCS / "performance.md").read_text()
    figure, panels = plt.subplots(1, len(SECTIONS), figsize=(10, 3.4), layout="constrained", sharex=True)
    for panel, heading in zip(panels, SECTIONS, strict=True):
        rows = table_in(page, heading)
        for place, row in enumerate(rows):
            ours, (theirs, rival) = row["total, ms"], row["best rival, ms"].split(", ")
            for shift, share, colour, label in (
                (-0.2, float(ours) / float(theirs), "tab:blue", f"Krylith, {ours} ms"),
                (0.2, 1, "silver", f"{rival}, {theirs} ms"),
            ):
                panel.bar_label(panel.barh(place + shift, share, 0.38, color=colour), [label], padding=3)
        panel.set_yticks(range(len(rows)), [row["problem"] for row in rows])
        panel.set(
            title=heading,
            xlim=(0, 1.55),
            xticks=[0, 0.5, 1],
            xlabel="time on one H100, over the best rival's",
        )
        panel.invert_yaxis()
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "rivals.png", dpi=85)


if __name__ == "__main__":
    main()
