"""A plot of a run's losses."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..model.targets import LOSSES

_LINES = (
    ("{}", "training", "-"),
    ("held_out_{}", "held out", "o-"),
    ("held_out_{}_shuffled", "held out, shuffled spans", "s--"),
)
_TITLES = ("Masked language model", "Pages", "Facts", "Mentions", "Types", "Relations", "Next sentence")


def plot_curves(log: Sequence[dict[str, Any]], path: Path) -> None:
    from matplotlib.figure import Figure

    drawn = [(loss, title) for loss, title in zip(LOSSES, _TITLES, strict=True) if any(line.get(loss) for line in log)]
    figure = Figure(figsize=(4.2 * max(1, len(drawn)), 3.4), layout="constrained")
    for number, (loss, title) in enumerate(drawn, start=1):
        axes = figure.add_subplot(1, len(drawn), number, title=title, xlabel="step", ylabel="nats a target")
        for pattern, label, style in _LINES:
            if points := [(line["step"], line[pattern.format(loss)]) for line in log if line.get(pattern.format(loss))]:
                axes.plot(*zip(*points, strict=True), style, label=label, markersize=4)
        axes.legend(frameon=False)
    figure.savefig(path, dpi=110)
