#!/usr/bin/python3
"""Draws SVG charts from the Markdown tables that the benchmarks print. A chart is drawn from the
first table that has its columns, wherever that stands. So this redraws the manual's charts:

    bench/charts.py docs/performance.md --out docs/charts

It needs the package python3-matplotlib, and so runs on the system's own Python.
"""

import argparse
import itertools
import math
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib  # type: ignore[import]
from matplotlib.figure import Figure  # type: ignore[import]

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#777777")
STYLE = {"svg.hashsalt": "ferry", "svg.fonttype": "none", "font.size": 10, "text.parse_math": False,
         "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"], "legend.frameon": False,
         "axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True}

Table = list[list[str]]  # The header comes first.
Series = dict[str, list[float]]  # By the name in the legend, a value for each row.


def tables_in(text: str) -> list[Table]:
    lines = (line.strip() for line in text.splitlines())
    blocks = ([[cell.strip(" *`") for cell in line.strip("|").split("|")] for line in block]
              for ruled, block in itertools.groupby(lines, lambda line: line.startswith("|"))
              if ruled)
    return [[block[0], *block[2:]] for block in blocks]


def column(table: Table, pattern: str) -> list[float] | None:
    """The first column whose heading matches. A cell with no positive number in it is NaN."""
    def number(cell: str) -> float:
        found = re.match(r"\d[\d,]*\.?\d*(e-?\d+)?", cell)
        return (float(found[0].replace(",", "")) if found else 0) or math.nan

    for index, heading in enumerate(table[0]):
        if re.fullmatch(pattern, heading, re.IGNORECASE):
            return [number(row[index]) if index < len(row) else math.nan for row in table[1:]]
    return None


def ratio_axis(axes: Any, series: Series, label: str) -> None:
    """Logarithmic, so that a gain and a loss of the same factor look alike, with a line at 1."""
    values = [value for values in series.values() for value in values if not math.isnan(value)]
    low, high = min(1, *values) / 1.3, max(1, *values) * 1.3
    steps = (1, 2, 5) if high / low > 6 else (1, 1.5, 2, 3, 4, 5, 7)
    ticks = [tick for power in range(-3, 5) for step in steps
             if low <= (tick := step * 10.0 ** power) <= high]
    axes.set(yscale="log", ylim=(low, high), ylabel=label)
    axes.set_yticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.minorticks_off()
    axes.grid(axis="y", color="#e4e4e4")
    axes.axhline(1, color="black", linewidth=0.8)


def bars(axes: Any, rows: list[str], series: Series) -> None:
    """For a few rows. Each bar grows from 1, and bears its value."""
    width = 0.86 / len(series)
    for index, ((name, values), colour) in enumerate(zip(series.items(), COLOURS)):
        places = [row + (index - (len(series) - 1) / 2) * width for row in range(len(rows))]
        drawn = axes.bar(places, [value - 1 for value in values], width, bottom=1, color=colour,
                         label=name)
        axes.bar_label(drawn, [f"{value:.0f}" if value >= 9.95 else f"{value:.1f}"
                               for value in values], fontsize=8, padding=1)
    axes.set_xticks(range(len(rows)), [re.sub(",? ", "\n", row, count=1) for row in rows])


def dots(axes: Any, rows: list[str], series: Series) -> None:
    """For many rows."""
    for (name, values), colour, marker in zip(series.items(), COLOURS, "osD^"):
        axes.plot(values, marker, color=colour, markersize=5, label=name)
    axes.set_xticks(range(len(rows)), rows, rotation=60, ha="right", rotation_mode="anchor",
                    fontsize=8)
    axes.grid(axis="x", color="#f0f0f0")


@dataclass(frozen=True)
class Chart:
    title: str
    axis: str
    draw: Callable[[Any, list[str], Series], None]
    # The pattern of each series' heading. The table must have at least one of them.
    columns: dict[str, str]
    # If given, the table must have this column too, and a value is this one's over the series'.
    baseline: str | None = None

    def series(self, table: Table) -> Series:
        found = {name: values for name, pattern in self.columns.items()
                 if (values := column(table, pattern))}
        if self.baseline is None:
            return found
        base = column(table, self.baseline)
        return {name: [a / b for a, b in zip(base, values)]
                for name, values in found.items()} if base else {}

    def save(self, rows: list[str], series: Series, path: Path) -> None:
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(8.4, 3.8), layout="constrained")
            axes = figure.subplots()
            self.draw(axes, rows, series)
            ratio_axis(axes, series, self.axis)
            figure.suptitle(self.title)
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(series))
            figure.savefig(path, metadata={"Date": None, "Creator": None})


CHARTS = {
    "links": Chart(
        "Offloading between equal cores on simulated links, and native code on the device",
        "speed, over the interpreter alone", bars,
        {"offloaded on a LAN": "LAN", "on Wi-Fi": "Wi-Fi", "on a cellular link": "cellular",
         "native, on the device": "native"}, baseline="interpreter"),
    "interpreter": Chart(
        "Ferry's interpreter: above 1, Ferry is faster", "Ferry's speed, over the other's", dots,
        {"against wasm3": "wasm3 / Ferry", "against WAMR": "WAMR / Ferry",
         "against native code": "native / Ferry"}),
    "server-code": Chart(
        "The server's code: below 1, Ferry is faster", "time, over native code's", dots,
        {"against gcc -O3 -march=native": r"(\S+ )?server / native"}),
    "gpu": Chart(
        "Ferry's GPU kernels: below 1, Ferry is faster", "time, over the other's", bars,
        {"against hand-written OpenCL": "hand-written",
         "against it with approximate arithmetic": "with fused.*"}, baseline="Ferry"),
}


def draw_charts(documents: Iterable[Path], folder: Path) -> list[Path]:
    tables = [table for path in documents for table in tables_in(path.read_text("utf-8-sig"))]
    drawn = []
    for name, chart in CHARTS.items():
        for table in tables:
            series = chart.series(table)
            shown = [i for i, row in enumerate(table[1:]) if row[0] not in ("lowest", "highest")
                     and any(not math.isnan(values[i]) for values in series.values())]
            if shown:
                folder.mkdir(parents=True, exist_ok=True)
                drawn.append(folder / f"{name}.svg")
                chart.save([table[i + 1][0] for i in shown],
                           {key: [values[i] for i in shown] for key, values in series.items()},
                           drawn[-1])
                break
    return drawn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("documents", type=Path, nargs="+", metavar="MARKDOWN")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER")
    options = parser.parse_args()
    try:
        drawn = draw_charts(options.documents, options.out)
    except (OSError, UnicodeError) as error:
        raise SystemExit(error) from error
    for path in drawn:
        print(path)
    if missing := CHARTS.keys() - {path.stem for path in drawn}:
        print(f"No table has the columns for: {', '.join(sorted(missing))}", file=sys.stderr)


if __name__ == "__main__":
    main()
