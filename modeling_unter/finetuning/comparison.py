"""The paper's protocol (appendices A and C): encoders x label fractions x seeds, and a one-sided t-test.

Each finished run leaves one small file, named by a hash of all that shaped it. So a comparison resumes, can be widened
later, and never reuses a score from other settings, data or weights.
"""

import hashlib
import json
import logging
import os
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..hub.loading import read_config
from ..hub.provenance import hub_revision, public_name
from ..io.outputs import read_json, remove_folder, write_json
from ..metrics.significance import summarize
from ..tasks.examples import Examples
from .plan import read_splits, run_identity
from .reports import RUNS_FOLDER, check_reports, write_reports
from .run import finetune
from .settings import FinetuningSettings, Grid

logger = logging.getLogger(__name__)


def compare(grid: Grid, settings: FinetuningSettings, arguments: dict[str, Any]) -> dict[str, Any]:
    """Run what is missing, write `results.json`, `results.md` and `results.png`, and return the results."""
    if not (settings.test_file and arguments["output_dir"]):
        raise InputError("--test_file and --output_dir are required")
    if arguments["push_to_hub"]:
        raise InputError("a comparison keeps scores and no models, so there is nothing to push")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise InputError("a comparison runs in one process; start it without a launcher")
    folder = Path(arguments["output_dir"])
    if any(folder.glob("*")) and not (folder / RUNS_FOLDER).is_dir() and not settings.overwrite_output_dir:
        raise InputError("the folder is not empty. Choose another, or pass --overwrite_output_dir.", folder)
    cells = {
        (fraction, encoder): replace(settings, model_name_or_path=encoder, train_fraction=fraction)
        for fraction, encoder in product(grid.fractions, grid.encoders)
    }
    for encoder in grid.encoders:
        read_config(encoder)  # a mistyped name shows now, and not hours later
    splits = read_splits(settings)
    (folder / RUNS_FOLDER).mkdir(parents=True, exist_ok=True)
    check_reports(folder)

    names = [public_name(encoder) for encoder in grid.encoders]
    names = names if len(set(names)) == len(names) else grid.encoders
    rows: list[dict[str, Any]] = []
    for (fraction, encoder), cell in cells.items():
        runs = [_run(folder / RUNS_FOLDER, cell, arguments | {"seed": seed}, splits) for seed in grid.seeds]
        scores = [run["scores"]["test"]["score"] for run in runs]
        if is_baseline := encoder == grid.encoders[0]:
            baseline = scores
        row = {
            "encoder": names[grid.encoders.index(encoder)],
            "fraction": fraction,
            "rows": runs[0]["data"]["train records"],
        }
        rows.append(row | summarize(scores, None if is_baseline else baseline))
    results = {
        "measure": runs[0]["scores"]["test"]["score_name"],
        "baseline": names[0],
        "seeds": grid.seeds,
        "rows": rows,
    }
    write_reports(folder, results)
    return results


def _run(folder: Path, settings: FinetuningSettings, arguments: dict[str, Any], splits: dict[str, Examples]) -> Any:
    identity = run_identity(settings, arguments, splits) | hub_revision(settings.model_name_or_path)
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    summary = folder / f"{key}.json"
    if not summary.exists():
        logger.info("%s, fraction %g, seed %d", settings.model_name_or_path, settings.train_fraction, arguments["seed"])
        write_json(summary, finetune(settings, arguments | {"output_dir": str(folder / key)}, splits))
    remove_folder(folder / key)
    return read_json(summary)
