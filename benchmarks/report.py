"""The table, the JSON and the chart."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from gpumat._timing import format_seconds


@dataclass
class Row:
    group: str
    name: str
    seconds: dict[str, float]  # gpumat's first
    target: float | None = None
    flops: float = 0
    nbytes: float = 0

    @property
    def ours(self) -> float:
        return next(iter(self.seconds.values()))

    @property
    def ratio(self) -> float:
        """The fastest peer's time over ours."""
        return min(list(self.seconds.values())[1:], default=float("nan")) / self.ours


def header(names: list[str]) -> str:
    cells = ["Work", *names, "Ratio", "Target", "Rate"]
    return f"| {' | '.join(cells)} |\n|---|{'--:|' * (len(cells) - 1)}"


def line(row: Row, names: list[str], bandwidth: float) -> str:
    times = [format_seconds(row.seconds[name]) if name in row.seconds else "" for name in names]
    target = f"{row.target:g}x{'' if row.ratio >= row.target else ', missed'}" if row.target else ""
    rate = f"{row.flops / row.ours / 1e12:.3g} TFLOP/s" if row.flops else ""
    if row.nbytes:
        rate = f"{row.nbytes / row.ours / bandwidth:.0%} of bandwidth"
    name = row.name.replace("*", r"\*")
    return f"| {' | '.join([name, *times, f'{row.ratio:.2f}x', target, rate])} |"


def summary(rows: list[Row]) -> str:
    ratios = [row.ratio for row in rows]
    return f"Geometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x."


def draw(rows: list[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.2 + 0.24 * len(rows)), layout="constrained")
    axes = figure.subplots()
    ratios = [row.ratio for row in rows]
    bars = axes.barh(
        range(len(rows)), ratios, color=["#2a7f62" if r > 1.1 else "#8a8f98" for r in ratios]
    )
    axes.bar_label(bars, fmt="%.2fx", padding=3, fontsize=8)
    axes.set_yticks(range(len(rows)), [row.name for row in rows], fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="the fastest peer's time over gpumat's", ylim=(len(rows) - 0.4, -0.6))
    axes.set_title(title, fontsize=9)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def write(folder: Path, text: str, rows: list[Row], facts: dict[str, Any]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.md").write_text(text)
    (folder / "results.json").write_text(
        json.dumps({**facts, "rows": [asdict(row) for row in rows]}, indent=1)
    )
    charted = [
        row
        for row in rows
        if row.group
        in ("start", "basics", "products", "expressions", "small_programs", "large_programs")
    ] or rows
    draw(charted, facts["device"], folder / "chart.svg")
