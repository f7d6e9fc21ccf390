"""Pictures of reports, matrices and benchmarks."""

import codecs
import csv
import io
import json
import math
import os
from collections import defaultdict
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import MaxNLocator, NullFormatter
from numpy.typing import NDArray

from . import _core

MOST_CELLS = 256  # along a side of a pattern, so that each is two pixels or more
MOST_LABELS = 10  # in a legend of right-hand sides
STYLE = {"axes.axisbelow": True, "grid.color": "0.9", "legend.frameon": False, "axes.titlesize": 11}

Row = dict[str, str]


def plot(name: str, out: Path) -> None:
    kind = out.suffix.lower()[1:]
    if kind not in ("png", "svg", "pdf"):
        raise ValueError(f"{out}: the name must end in .png, .svg or .pdf")
    if out.exists() and Path(name).exists() and out.samefile(name):
        raise ValueError(f"{out} is also the input; choose another name")
    picture = io.BytesIO()  # A failure to draw leaves an older file as it was.
    with matplotlib.style.context(STYLE):
        draw(name).savefig(picture, format=kind, dpi=120)
    out.write_bytes(picture.getvalue())


def draw(name: str) -> Figure:
    path, start = Path(name), b""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(4096).removeprefix(codecs.BOM_UTF8).lstrip()
    if start.startswith(b"{"):
        draw_text, what = draw_report, "a report from krylith solve --report"
    elif start.startswith(b"name,") or (path.suffix.lower() == ".csv" and b"name" in start.split(b"\n")[0]):
        draw_text, what = draw_benchmarks, "a table from krylith bench --csv"
    else:
        return draw_pattern(name)
    try:
        return draw_text(path.read_text(encoding="utf-8-sig", errors="replace"))
    except KeyError as error:
        raise ValueError(f"{name} has no {error}; is it {what}?") from None
    except (ValueError, TypeError, csv.Error) as error:
        raise ValueError(f"{name}: {error}; is it {what}?") from None


def plain(text: object) -> str:
    """Text that matplotlib will not read as a formula."""
    return str(text).encode(errors="replace").decode().replace("$", r"\$")


def chart(figure: Figure, *place: SubplotSpec) -> Axes:
    axes: Axes = figure.add_subplot(*place)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def draw_report(text: str) -> Figure:
    report = json.loads(text)
    if report["krylith_format"] != 1:
        raise ValueError(f"krylith_format is {report['krylith_format']}, and this version reads only 1")
    columns = report.get("columns") or [report]
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = chart(figure)
    for number, column in enumerate(columns, 1):
        history = np.array(column["history"], dtype=float)
        # An exact answer has no place on a logarithmic axis; it is drawn at the rounding level.
        history[history == 0] = min(np.finfo(float).eps, history[history > 0].min(initial=1))
        label = f"column {number}" if 1 < len(columns) <= MOST_LABELS else None
        axes.semilogy(history, marker="o" if len(history) <= 50 else "", markersize=3.5, label=label)
    if (rtol := report["options"]["rtol"]) > 0:
        axes.axhline(rtol, color="0.4", linestyle="--", linewidth=1, label=f"rtol = {rtol:g}")
    axes.set_title(
        plain(
            f"{Path(report['matrix']).name}, {report['rows']:,} rows\n"
            f"{report.get('method', report['options']['method'])} with {report['preconditioner']}: "
            f"{report['status']} after {report['iterations']:,} iteration{'s' * (report['iterations'] != 1)}"
        )
    )
    axes.set(xlabel="iteration", ylabel="relative residual")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    axes.grid()
    if axes.get_legend_handles_labels()[0]:
        axes.legend()
    return figure


def largest_in_cells(
    row_start: NDArray[np.int32], column: NDArray[np.int64], values: NDArray[np.float64], width: int
) -> NDArray[np.float64]:
    """The largest magnitude in each square of `width` rows and columns."""
    rows = len(row_start) - 1
    cells = np.zeros((math.ceil(rows / width),) * 2)
    for band, first in zip(cells, range(0, rows, width), strict=True):
        entries = slice(row_start[first], row_start[min(first + width, rows)])
        np.maximum.at(band, column[entries] // width, np.abs(values[entries]))
    return cells


def draw_pattern(name: str) -> Figure:
    offsets, columns, numbers = _core.read_matrix(os.fsencode(name))
    row_start, values = (
        np.frombuffer(offsets, np.int32),
        abs(np.frombuffer(numbers, np.complex128)).astype(float),
    )
    rows = len(row_start) - 1
    if not values.any():
        raise ValueError(f"{name} has no nonzero entry to draw")
    width = math.ceil(rows / MOST_CELLS)
    cells = np.ma.masked_equal(
        largest_in_cells(row_start, np.frombuffer(columns, np.int64), values, width), 0
    )

    figure = Figure(figsize=(6.4, 5.6), layout="constrained")
    axes = figure.add_subplot()
    edge = len(cells) * width + 0.5
    shades = LogNorm(cells.min(), max(cells.max(), 10 * cells.min()))
    image = axes.imshow(cells, norm=shades, interpolation="nearest", extent=(0.5, edge, edge, 0.5))
    label = "magnitude" if width == 1 else f"largest magnitude in each {width:,} by {width:,} square"
    figure.colorbar(image, label=label, shrink=0.8)
    axes.set_title(plain(f"{Path(name).name}\n{rows:,} rows, {len(values):,} entries"))
    axes.set(xlabel="column", ylabel="row", xlim=(0.5, rows + 0.5), ylim=(rows + 0.5, 0.5))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        axis.set_major_formatter("{x:,.0f}")
    return figure


def draw_benchmarks(text: str) -> Figure:
    rows = [
        {key.strip().lower(): value.strip() for key, value in row.items() if key}
        for row in csv.DictReader(io.StringIO(text.strip()), restval="")
    ]
    rows = [row for row in rows if row["name"]]
    if not rows:
        raise ValueError("it has no rows")
    sweeps: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows:
        family, _, size = row["problem"].partition(":")
        if size:
            sweeps[f"{row['name']}, {family}"][int(size)] = float(row["ms"])
    figure = draw_sweeps(sweeps) if any(len(times) > 1 for times in sweeps.values()) else draw_bars(rows)
    places = sorted(
        {f"{row['device'].upper()}, {row['ranks']} rank{'s' * (row['ranks'] != '1')}" for row in rows}
    )
    figure.suptitle(plain(f"krylith bench on {' and '.join(places)}"), fontsize=11)
    return figure


def draw_sweeps(sweeps: dict[str, dict[int, float]]) -> Figure:
    figure = Figure(figsize=(7.5, max(4.2, 0.24 * len(sweeps))), layout="constrained")
    axes = chart(figure)
    for number, (label, times) in enumerate(sweeps.items()):
        sizes = sorted(times)
        marker = "os^Dv"[number // 10 % 5]  # There are ten colours.
        axes.loglog(sizes, [times[size] for size in sizes], marker=marker, markersize=4, label=plain(label))
    sizes = sorted({size for times in sweeps.values() for size in times})
    axes.set_xticks(sizes, [str(size) for size in sizes])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.tick_params(axis="x", which="minor", bottom=False)
    axes.set(xlabel="problem size", ylabel="time, ms")
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def draw_bars(rows: list[Row]) -> Figure:
    moving = [row for row in rows if float(row["gb_per_s"] or 0) > 0]
    solving = [row for row in rows if row["solve_ms"]]
    panels = [(part, fill) for part, fill in ((moving, bandwidth_bars), (solving, time_bars)) if part]
    if not panels:
        raise ValueError("no row has a bandwidth or a solve time")
    heights = [len(part) + 1 for part, _ in panels]
    figure = Figure(figsize=(7.5, 0.4 + 0.7 * len(panels) + 0.26 * sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(panels), height_ratios=heights)
    for place, (part, fill) in enumerate(panels):
        axes = chart(figure, grid[place])
        fill(axes, part)
        axes.set_yticks(range(len(part)), [plain(f"{row['name']} {row['problem']}".strip()) for row in part])
        axes.set_ylim(len(part) - 0.4, -0.6)
        axes.set_xlim(0, 1.2 * axes.get_xlim()[1])
        axes.grid(axis="x")
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncol=2, borderaxespad=0)
    return figure


def figure_text(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def bandwidth_bars(axes: Axes, rows: list[Row]) -> None:
    speeds = [float(row["gb_per_s"]) for row in rows]
    notes, backing = [figure_text(speed) for speed in speeds], {"color": "white", "pad": 0.5}
    axes.bar_label(axes.barh(range(len(rows)), speeds), notes, padding=3, bbox=backing)
    # Each row but the other ceiling's knows it, even if the copy benchmark's own row was left out.
    shares = [0 if row["name"] == "dense" else float(row["share_of_ceiling"]) for row in rows]
    share, speed = max(zip(shares, speeds, strict=True))
    if share > 0:
        axes.axvline(speed / share, color="0.4", linestyle="--", linewidth=1, label="copy bandwidth")
    axes.set_xlabel("GB/s")


def time_bars(axes: Axes, rows: list[Row]) -> None:
    setup, solve = (np.array([float(row[key]) for row in rows]) for key in ("setup_ms", "solve_ms"))
    axes.barh(range(len(rows)), setup, color="C1", label="set-up")
    bars = axes.barh(range(len(rows)), solve, left=setup, color="C0", label="solve")
    notes = [
        f"{figure_text(ms)}, {row['iterations']} it." for ms, row in zip(setup + solve, rows, strict=True)
    ]
    axes.bar_label(bars, [plain(note) for note in notes], padding=3)
    axes.set_xlabel("time, ms")
