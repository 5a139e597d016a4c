"""`unter evaluate`: score a model on a labelled file."""

import json
import sys
from functools import partial

from ..data.options import read_options
from ..data.records import Record
from ..errors import InputError
from ..io.outputs import check_output
from ..metrics.scores import Scores
from ..pipelines.html import is_page, writing_page
from ..pipelines.mistakes_page import render_mistakes
from ..tasks.examples import read_examples
from ..tasks.mistakes import outcomes
from ..tasks.scoring import score
from ..tasks.table import TASKS
from ..tasks.text import is_regression
from ..text.coverage import check_coverage
from .flags import parse_flags
from .using import open_model


def label_table(scores: Scores) -> str:
    if "pearson" in scores:
        return "  ".join(f"{name} {scores[name]:.4g}" for name in ("pearson", "spearman", "rmse", "mae"))
    width = max(map(len, ["label", *scores["per_label"]]))
    lines = [f"{'label':<{width}}  precision  recall     f1  support"]
    for label, row in scores["per_label"].items():
        lines.append(
            f"{label:<{width}}  {row['precision']:9.3f}  {row['recall']:6.3f}  {row['f1']:5.3f}  {row['support']:7d}"
        )
    return "\n".join(lines)


def main(argv: list[str]) -> None:
    args = parse_flags("evaluate", argv)
    if args.html:
        check_output(args.html, [args.test_file], partial(is_page, title="Mistakes"))
    task, pipeline, options = open_model(args)
    if args.spans == "given":
        options.pop("ner_model", None)
        task = task if task.needs_spans else TASKS[task.items]
    reading = read_options(args) | {"split": args.split or "test"}
    examples = read_examples(args.test_file, task.name, items=task.items, **reading)
    if is_regression(pipeline.model.config):
        if args.html:
            raise InputError("--html shows wrong labels, and a regression model gives none; try `unter predict --html`")
        examples = examples.with_numbers(args.skip_bad_rows)
    check_coverage(pipeline._tokenizer, examples.records, args.test_file)
    predictions: list[Record] | None = [] if args.html else None
    scores = score(task, pipeline, examples, args.per_device_eval_batch_size, predictions=predictions, **options)
    if predictions is not None:
        judged = list(outcomes(predictions, examples, pipeline, from_text=scores.get("given") == "raw text"))
        with writing_page(args.html, "Mistakes") as page:
            page.writelines(render_mistakes(examples.records, judged))
        print(f"Wrote {args.html}.", file=sys.stderr)
    print(label_table(scores), file=sys.stderr)
    if scores.get("given") == "gold spans":
        print(
            "These scores are on gold spans. From raw text they will be lower; --ner_model measures that.",
            file=sys.stderr,
        )
    print(json.dumps(scores))
