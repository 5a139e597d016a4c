"""The scores as `evaluate.Metric` classes, which need no network. Importing `evaluate` is slow: import this late.

Inputs stay in memory, so processes that score at the same time share no cache file and no lock.
"""

from collections.abc import Sequence
from typing import Any

import evaluate
from datasets import Features, List, Value

from .scores import Scores, as_label_set, label_set_scores, semeval_scores


class _InMemoryMetric(evaluate.Metric):
    item: Any  # the Arrow type of one prediction or reference

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"keep_in_memory": True})

    def _build_data_dir(self) -> str:
        return self._data_dir_root  # the base class would create a folder that nothing is written to

    def _info(self) -> evaluate.MetricInfo:
        features = Features({"predictions": self.item, "references": self.item})
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=features)

    def _enforce_nested_string_type(self, schema: Any, obj: Any) -> None:
        """Check nothing: the base class refuses None, and `_encode` has settled the types."""

    def _encode(self, item: Any) -> Any:
        return item

    def add_batch(self, *, predictions: Sequence[Any], references: Sequence[Any]) -> None:
        """Add predictions and their references, to be scored by `compute`."""
        super().add_batch(predictions=[*map(self._encode, predictions)], references=[*map(self._encode, references)])

    def add(self, *, prediction: Any, reference: Any) -> None:
        """Add one prediction and its reference."""
        self.add_batch(predictions=[prediction], references=[reference])


class LabelSetMetric(_InMemoryMetric):
    """Accuracy, micro-F1 and macro-F1 over each item's set of labels. `compute` takes `negative_label`."""

    item = List(Value("string"))

    def _encode(self, item: Any) -> Any:
        return sorted(as_label_set(item))

    def _compute(self, predictions: list[Any], references: list[Any], negative_label: str | None = None) -> Scores:
        return label_set_scores(predictions, references, negative_label)


class SemEvalMetric(_InMemoryMetric):
    """SemEval-2010 task 8's official macro-F1 over directed labels, with None for no answer."""

    item = Value("string")

    def _compute(self, predictions: list[Any], references: list[Any]) -> Scores:
        return semeval_scores(predictions, references)
