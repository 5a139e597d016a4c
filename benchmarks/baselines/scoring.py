"""Scoring and timing the arms through the product's pipelines, from records to labels."""

import time
from collections import Counter
from typing import Any

from modeling_unter.data.records import Record
from modeling_unter.finetuning.plan import Plan
from modeling_unter.pipelines.base import warn_counts
from modeling_unter.tasks.examples import Examples
from modeling_unter.tasks.scoring import label_scores, listed_answers

from .arm import Arm

_TURN = 512  # records


class Predictor:
    def __init__(self, arm: Arm, plan: Plan) -> None:
        self.arm, self.batch_size = arm, plan.arguments["per_device_eval_batch_size"]
        self.pipeline = plan.task.pipeline(plan.model.eval(), plan.tokenizer, "cpu")

    def __call__(self, records: list[Record], counts: Counter[str]) -> list[Record]:
        call = self.pipeline._call(self.batch_size, {})
        call.cutter = self.arm.cutter(call.cutter, counts)
        predicted = list(self.pipeline._stream(records, call))
        counts.update(call.report.counts)
        return predicted


def score_arms(predictors: dict[str, Predictor], test: Examples) -> dict[str, dict[str, Any]]:
    """The arms take turns, so that a change in the machine's load falls on all of them."""
    predicted: dict[str, list[Record]] = {name: [] for name in predictors}
    results: dict[str, dict[str, Any]] = {name: {"seconds": 0.0, "counts": Counter()} for name in predictors}
    for predict in predictors.values():
        predict(test.records[:16], Counter())  # the first pass pays for loading
    for start in range(0, len(test.records), _TURN):
        for name, predict in predictors.items():
            started = time.process_time()
            predicted[name] += predict(test.records[start : start + _TURN], results[name]["counts"])
            results[name]["seconds"] += time.process_time() - started
    for name, result in results.items():
        result["accuracy"] = label_scores(listed_answers(predicted[name], test))["accuracy"]
        warn_counts(Counter({f"{name}, {reason}": count for reason, count in result["counts"].items()}))
    return results
