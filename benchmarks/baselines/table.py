"""The results as a Markdown table."""

from statistics import mean, stdev
from typing import Any

from .arm import KNOWN, MENTIONS

Run = dict[str, dict[str, Any]]  # one seed's results, by arm


def table(results: dict[str, list[Run]]) -> str:
    """`results` are by task."""
    lines = [["Task", "Arm", "Accuracy", "Prediction, CPU seconds", "Ratio to stock", "Mentions linked"], ["---"] * 6]
    lines += [[task, arm, *_cells(runs, arm)] for task, runs in results.items() for arm in runs[0]]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(runs: list[Run], arm: str) -> list[str]:
    scores, counts = [100 * run[arm]["accuracy"] for run in runs], runs[0][arm]["counts"]
    seconds, stock = (mean(run[name]["seconds"] for run in runs) for name in (arm, "stock"))
    return [
        f"{mean(scores):.1f}" + (f" ± {stdev(scores):.1f}" if runs[1:] else ""),
        f"{seconds:.1f}",
        f"{seconds / stock:.2f}",
        f"{counts[KNOWN] / counts[MENTIONS]:.1%}" if MENTIONS in counts else "needs none",
    ]
