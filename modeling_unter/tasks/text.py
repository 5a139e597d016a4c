"""A class or a number for a whole text, or for a pair of texts. The model is a stock sequence classifier."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING

from ..data.labels import labels_of
from ..data.records import Record
from ..errors import InputError
from ..hub.cards import CardText
from ..metrics.scores import Scores, regression_scores
from ..model.modeling import UnterModel
from ..model.tokenization import UnterTokenizer
from ..pipelines.base import Call, Job, RecordPipeline, without_labels
from ..text.windows import Cutter, ModelInput
from .base import Head, LabelSpace, Task, architecture, encode_labels, stock_model
from .examples import Examples
from .scoring import label_scores, listed_answers

# While a new head learns a number, its config holds the labels' mean and deviation under this name, and its output is
# in standard units. So one learning rate suits labels of any size. `save` folds them into the head.
_SCALE = "label_scale"
_CARD = CardText(
    hub_task="text-classification",
    stock_pipeline=True,
    introduction="A text classifier in the stock Transformers format.",
    imports="from transformers import pipeline\n",
    usage='print(pipeline("text-classification", model=model_id)("Ada founded Acme."))',
    limits="It reads only the start of a text that is longer than its window.",
)
_REGRESSION_CARD = replace(
    _CARD,
    introduction="A regression model in the stock Transformers format: a sequence classifier whose one output is a "
    "number for a text, or for a pair of texts.",
    usage='predict = pipeline("text-classification", model=model_id)\n'
    'print(predict("Ada founded Acme.")[0]["score"])\n'
    'print(predict({"text": "Ada founded Acme.", "text_pair": "Ada set up a firm."})["score"])',
    limits=f"{_CARD.limits} Its output may lie outside the range of the training labels.",
)


@dataclass(frozen=True)
class _NumberSpace(LabelSpace):
    scale: tuple[float, float] = (0.0, 1.0)


def is_regression(config: Any) -> bool:
    return config.problem_type == "regression" and config.num_labels == 1


def _scale(config: Any) -> tuple[float, float]:
    return getattr(config, _SCALE, (0.0, 1.0))


def _encode(record: Record, cutter: Cutter, counts: Counter[str]) -> ModelInput:
    texts = (record["text"], record.get("text_pair"))
    encoded = cutter.tokenizer(*texts, return_attention_mask=False, verbose=False)
    if len(encoded["input_ids"]) > cutter.length:
        counts[f"texts cut to {cutter.length} tokens"] += 1
        encoded = cutter.tokenizer(*texts, return_attention_mask=False, truncation=True, max_length=cutter.length)
    return dict(encoded)


class TextPipeline(RecordPipeline):
    """Labels each text by as much of its start as fits a window. A regression model gives a `score` alone."""

    def preprocess(self, records: list[Record], call: Call) -> list[Job]:
        return [Job(record, [_encode(record, call.cutter, call.report.counts)]) for record in records]

    def postprocess(self, job: Job, call: Call) -> Record:
        logits, config = job.outputs[0]["logits"], self.model.config
        if is_regression(config):
            mean, deviation = _scale(config)
            return without_labels(job.record) | {"score": mean + deviation * float(logits[0])}
        return without_labels(job.record) | self._decide(logits)


class TextClassification(Task):
    name = items = "text"
    card = replace(_CARD, regression=_REGRESSION_CARD)

    def recognises(self, config: Mapping[str, Any]) -> bool:
        return architecture(config).endswith("ForSequenceClassification")

    def pipelines(self, model: Any) -> dict[str, type[RecordPipeline]]:
        return {"text-classification": TextPipeline}

    def pipeline_labels(self, model: Any) -> list[str]:
        return [] if is_regression(model.config) else super().pipeline_labels(model)

    def label_space(self, train: Examples, negatives: str) -> LabelSpace:
        if train.label_range is None:
            return super().label_space(train, negatives)
        if len(set(numbers := train.numbers())) < 2:
            raise InputError(f"regression needs two different labels or more, and all are {numbers[0]:g}", train.name)
        return _NumberSpace(["score"], scale=(statistics.fmean(numbers), statistics.pstdev(numbers)))

    def new_model(self, encoder: UnterModel, tokenizer: UnterTokenizer, space: LabelSpace, head: Head) -> Any:
        model = stock_model(MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING, encoder, space)
        if isinstance(space, _NumberSpace):
            model.config.update({"problem_type": "regression", _SCALE: space.scale})
        return model

    def starts_from_names(self, model: Any) -> bool:
        return False

    def features(self, records: list[Record], model: Any, cutter: Cutter, counts: Counter[str]) -> Iterator[ModelInput]:
        regression, (mean, deviation) = is_regression(model.config), _scale(model.config)
        for record in records:
            labels = labels_of(record)
            wanted = (float(labels[0]) - mean) / deviation if regression else encode_labels(model.config, labels)
            yield _encode(record, cutter, counts) | {"labels": wanted}

    def score(self, pipeline: RecordPipeline, examples: Examples, call: Call) -> tuple[str, Scores]:
        if examples.label_range:
            predicted = [record["score"] for record in pipeline._stream(examples.records, call)]
            return "spearman", regression_scores(predicted, examples.numbers())
        answers = listed_answers(pipeline._stream(examples.records, call), examples)
        return "f1" if pipeline._multi_label or examples.multi_label else "accuracy", label_scores(answers)

    def save(self, model: Any, tokenizer: UnterTokenizer, folder: Path) -> None:
        if hasattr(model.config, _SCALE):
            mean, deviation = vars(model.config).pop(_SCALE)
            *_, output = (module for module in model.modules() if isinstance(module, torch.nn.Linear))
            with torch.no_grad():
                output.weight.mul_(deviation)
                output.bias.mul_(deviation).add_(mean)
        super().save(model, tokenizer, folder)
