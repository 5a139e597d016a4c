"""Whether a run of `--task text` learns classes or a number."""

import logging
from collections import Counter

from ..data.numbers import MAX_CLASSES, are_measurements, as_number, has_fraction
from ..errors import InputError
from ..hub.loading import read_config
from ..tasks.examples import Examples
from .settings import FinetuningSettings

logger = logging.getLogger(__name__)

_AS_CLASSES = "If the labels name classes, pass --problem_type classification."


def settle_problem_type(splits: dict[str, Examples], settings: FinetuningSettings) -> dict[str, Examples]:
    """The splits, all with numbers if this is a regression. The flag decides, or a kept head, or the training data."""
    if settings.task != "text":
        return splits
    chosen = settings.problem_type
    if settings.keep_head:
        is_regression = read_config(settings.model_name_or_path).get("problem_type") == "regression"
        kept = "regression" if is_regression else "classification"
        if chosen not in (None, kept):
            raise InputError(f"is no model for {chosen}, so train without --keep_head", settings.model_name_or_path)
        chosen = kept
    if (chosen or _shown_by(splits["train"])) == "classification":
        return splits
    hint = "" if chosen else f". {_AS_CLASSES}"
    return {split: examples.with_numbers(settings.skip_bad_rows, hint) for split, examples in splits.items()}


def _shown_by(train: Examples) -> str:
    if train.multi_label:
        return "classification"
    labels = Counter(train.given_labels())
    if are_measurements(labels):
        logger.info("%s has real numbers as labels, so this is a regression. %s", train.name, _AS_CLASSES)
        return "regression"
    if has_fraction(labels) and None not in map(as_number, labels):
        logger.warning(
            "%s has fractions as labels (%s), but no more than %d different ones, so they are read as classes. "
            "Choose with --problem_type regression or --problem_type classification.",
            *(train.name, "; ".join(sorted(labels)), MAX_CLASSES),
        )
    return "classification"
