"""The `entity-recognition` pipeline, for any stock token classifier."""

from typing import Any

import numpy as np

from ..data.records import Record, Span
from ..data.tags import spans_from_tags
from ..errors import InputError
from .base import Call, Job, RecordPipeline, log_softmax
from .tagging import TagDecoder, split_words
from .windows import encode_documents, sliding_windows


class EntityRecognitionPipeline(RecordPipeline):
    """Finds the entities in a text of any length. A span's score is the mean probability of its words' tags."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "O" not in self._labels:
            raise InputError("this model is no tagger: it has no label O. Train one with `unter finetune --task ner`.")
        self._decode = TagDecoder(self._labels)

    def preprocess(self, records: list[Record], call: Call) -> list[Job]:
        jobs = []
        for record, document in zip(
            records, encode_documents(self._tokenizer, [r["text"] for r in records]), strict=True
        ):
            windows = sliding_windows(len(document.ids), call.room) if document.ids else []
            rows = [document.row(self._tokenizer, start, end) for start, end, _, _ in windows]
            jobs.append(Job(record, rows, (split_words(document), windows)))
        return jobs

    def postprocess(self, job: Job, call: Call) -> Record:
        words, windows = job.plan
        spans: list[Span] = []
        if words.tokens:
            # The windows are joined before decoding, so an entity on a seam is found once, and whole.
            owned = [
                job.logits.pop(i)[first - start + 1 : end - start + 1]
                for i, (start, _, first, end) in enumerate(windows)
            ]
            log_probs = log_softmax(np.concatenate(owned)[words.tokens])
            best = self._decode(log_probs)
            probs = np.exp(log_probs[np.arange(len(best)), best])
            spans = [
                {
                    "start": words.starts[first],
                    "end": words.ends[end - 1],
                    "label": label,
                    "score": float(probs[first:end].mean()),
                }
                for first, end, label in spans_from_tags([self._labels[tag] for tag in best])
            ]
        record = job.record.copy()
        record.pop("relations", None)  # they index the spans that are being replaced
        record["spans"] = spans
        return record
