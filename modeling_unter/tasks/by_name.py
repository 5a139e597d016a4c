"""Finding and typing entities by the names of their labels, with an encoder that carries entity heads."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import regex
import torch

from ..data.records import Record
from ..errors import InputError
from ..model.entity_heads import NAME_TOKENS, name_tokens
from ..model.recognition import UnterForEntityRecognition, iob2_names
from ..pipelines.base import Call, Job, without_labels
from ..text.passages import passages, sentence_borders
from ..text.words import split_words
from .finder import FinderPipeline
from .wordings import label_wordings, name_vectors

FINDING_THRESHOLD = 0.15
TYPING_THRESHOLD = 0.05  # of the chance that any label fits: a span that is given is known to be an entity
_CATCH_ALLS = ("miscellaneous", "other")  # these fit anything, so they are to win only where no other label comes close
_CATCH_ALL_HANDICAP = 4.0  # on the tagger's logits
_PLAIN = r"[^\s\p{Extended_Pictographic}\p{Emoji_Modifier}\u200d\ufe0f]"
_WITHOUT_EMOJI = regex.compile(f"{_PLAIN}(?:.*{_PLAIN})?", regex.DOTALL)


class FindByNamePipeline(FinderPipeline):
    """Finds the entities that fit `labels`, with no training.

    Args:
        labels: A list of labels, or a dict from each label to a wording for the encoder to read.
        threshold: The lowest score of an entity that is returned; 0.15 by default.
    """

    _options = (*FinderPipeline._options, "labels")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._vectors: dict[str, torch.Tensor] = {}  # by wording
        self._last: tuple[Any, Any] = (None, None)

    def _call(self, batch_size: int | None, kwargs: dict[str, Any], source: str | None = None) -> Call:
        call = super()._call(batch_size, kwargs, source)
        wordings = label_wordings(call.options.get("labels"))
        if self._last[0] != list(wordings.items()):
            self._last = list(wordings.items()), self._with_labels(wordings)
        call.options["finder"] = self._last[1]
        return call

    def postprocess(self, job: Job, call: Call) -> Record:
        """Pre-training's text has no emoji, so the proposer may take one for part of the name beside it."""
        record = super().postprocess(job, call)
        for span in record["spans"]:
            if name := _WITHOUT_EMOJI.search(record["text"], span["start"], span["end"]):
                span["start"], span["end"] = name.span()
        return record

    def _known_labels(self, call: Call) -> list[str]:
        return iob2_names(self._finder(call).types)

    def _finder(self, call: Call) -> Any:
        return call.options["finder"]

    def _with_labels(self, wordings: dict[str, str]) -> UnterForEntityRecognition:
        """A recogniser for these labels, which shares the encoder."""
        encoder, first = self.model.eval(), dict[tuple[int, ...], str]()
        for label, tokens in zip(wordings, name_tokens(self._tokenizer, list(wordings.values())), strict=True):
            if len(tokens) > NAME_TOKENS or set(tokens) <= {self._tokenizer.unk_token_id}:
                raise InputError(
                    f"the label {label!r} needs a wording of 1 to {NAME_TOKENS} tokens that the encoder knows"
                )
            if (other := first.setdefault(tuple(tokens), label)) != label:
                raise InputError(f"the labels {other!r} and {label!r} read the same to the encoder; give one a wording")
        if new := [words for words in wordings.values() if words not in self._vectors]:
            read = partial(encoder.entity_heads.read_names, encoder.backbone, self._tokenizer)
            self._vectors |= zip(new, name_vectors(read, self._tokenizer, new), strict=True)
        config = encoder.config.without_task()
        config.id2label, config.entity_threshold = dict(enumerate(iob2_names(wordings))), FINDING_THRESHOLD
        with torch.device("meta"):
            finder = UnterForEntityRecognition(config)
        finder.backbone, finder.entity_heads, finder.head = encoder.backbone, encoder.entity_heads, torch.nn.Identity()
        vectors = torch.stack([self._vectors[words] for words in wordings.values()])
        finder.eval()._start_heads(self._tokenizer, lambda _: vectors)
        finder.fit_power = 2.0  # the proposer knows nothing of these labels, so the markers alone turn other names down
        finder.whole_score = FINDING_THRESHOLD  # and they tell a long name from the well-known ones inside it
        for index, words in enumerate(wordings.values()):
            finder.classifier.bias.data[1 + 2 * index : 3 + 2 * index] -= _CATCH_ALL_HANDICAP * (words in _CATCH_ALLS)
        return finder


class TypeByNamePipeline(FindByNamePipeline):
    """Gives each of the given `spans` the one of `labels` that fits, with no training.

    A span that no label fits is left without one. Where a text has no `spans`, they are found first.
    """

    _options = ("labels", "threshold", "ner_model")

    def _known_labels(self, call: Call) -> list[str]:
        return list(self._finder(call).types)

    def preprocess(self, records: list[Record], call: Call) -> list[Job]:
        jobs = []
        found = self._find_spans(records, call, default=partial(self._found, call))
        for record, document in call.cutter.documents(found):
            words, spans = split_words(document), record["spans"]
            borders = sentence_borders(document, ((span["start"], span["end"]) for span in spans))
            waiting = {i: place for i, s in enumerate(spans) if (place := words.locate(s["start"], s["end"]))}
            job = Job(record, [], [])
            for passage in passages(words, borders, call.cutter.room):
                held = {
                    i: waiting.pop(i) for i, (a, b) in list(waiting.items()) if passage.first <= a <= b < passage.after
                }
                if held:
                    ends = {name: [p[side] - passage.first for p in held.values()] for side, name in enumerate(_ENDS)}
                    job.rows.append(passage.row(self._tokenizer, document, words) | ends)
                    job.plan.append(list(held))
            jobs.append(job)
        return jobs

    def _found(self, call: Call, records: Sequence[Record], **options: Any) -> list[Record]:
        finder = FindByNamePipeline(model=self.model, tokenizer=self._tokenizer, device=self.device)
        finder._last = self._last
        return finder(list(records), labels=call.options["labels"], **options)

    def _run(self, batch: dict[str, torch.Tensor], call: Call) -> dict[str, Any]:
        finder, (firsts, lasts) = self._finder(call), (batch.pop(name) for name in _ENDS)
        words, real = finder.read(**batch), firsts >= 0
        spans = torch.stack([real.nonzero()[:, 0], firsts[real], lasts[real]], dim=1).tolist()
        fits, by_type = finder.judge(words, finder.classifier(words.tagger_states), spans)
        judged = torch.stack([fits, *by_type.max(-1)], dim=1).split(real.sum(1).tolist())
        return {"judged": [row.tolist() for row in judged]}

    def postprocess(self, job: Job, call: Call) -> Record:
        types, spans = self._finder(call).types, [without_labels(span) for span in job.record["spans"]]
        for row, held in enumerate(job.plan):
            for index, (fit, chance, label) in zip(held, job.outputs[row]["judged"], strict=True):
                if fit >= call.options.get("threshold", TYPING_THRESHOLD):
                    spans[index] |= {"label": types[int(label)], "score": fit * chance}
        scored = sum(map(len, job.plan))
        call.report.counts["spans not scored, being longer than a window or without a token"] += len(spans) - scored
        call.report.counts["spans left without a label, as none fits"] += scored - sum("label" in s for s in spans)
        return job.record | {"spans": spans}


_ENDS = ("first_words", "last_words")
