"""`UnterForEntityRecognition`: propose spans from the text's states, then type them through levitated markers."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from .backbones import backbone_of, hidden_dropout
from .configuration import UnterConfig
from .decoder import PredictionHead
from .entity_heads import EntityHeads, SpanProposer, fold, gather_tokens, mention_loss, set_layer
from .losses import classification_loss
from .markers import text_ids, text_layout
from .outputs import UnterRecognizerOutput, finished
from .pretrained import ReadNames, UnterPreTrainedModel
from .proposals import (
    DEFAULT_THRESHOLD,
    PROPOSER_POWER,
    Place,
    Words,
    compatible,
    inner_spans,
    mention_grid,
    proposals,
    tagger_means,
)
from .reading import Reading
from .targets import IGNORE

TAGGER_SHARE = 0.6  # of the logits of that label
_WRONG_SPANS = 3  # the proposer's likeliest mistakes that the markers train on, in each row
UNKNOWN = -2  # in labels, one that the model does not have: never trained on, and a miss in the scores

Entity = tuple[int, int, int]  # the first word, the last word, and the index of its type


class Lesson(NamedTuple):
    """What one linear head is shown in a batch, and the right outputs."""

    layer: nn.Linear
    features: Tensor
    labels: Tensor


def iob2_names(types: Iterable[str]) -> list[str]:
    return ["O", *(f"{prefix}-{name}" for name in types for prefix in "BI")]


def entity_types(names: Iterable[str]) -> list[str]:
    """The types that a list of IOB2 tags names. A list of types is returned as it is."""
    names = list(names)
    if "O" in names and all(name == "O" or name[:2] in ("B-", "I-") for name in names):
        return list(dict.fromkeys(name[2:] for name in names if name != "O"))
    return names


def unpadded(padded: Tensor) -> list[list[Any]]:
    """The items of each row of [rows, items, fields], as tuples."""
    return [[tuple(item) for item in row if item[0] != IGNORE] for row in padded.tolist()]


def padded(rows: Sequence[Sequence[Sequence[float]]], fields: int, device: torch.device | None = None) -> Tensor:
    """[rows, items, fields], with room for one item at least."""
    filled = [torch.tensor(row or [[IGNORE] * fields], device=device) for row in rows]
    return pad_sequence(filled, batch_first=True, padding_value=IGNORE)


class UnterForEntityRecognition(UnterPreTrainedModel):
    """Finds entities, nested and overlapping ones too, and gives each a type and a score.

    A proposer scores every run of words, and the likeliest are typed through levitated markers, which reuse the text's
    keys and values. An ordinary IOB2 tagger is trained beside them and has a say in the type. Where the encoder
    carries entity heads, as `unter-base` does, all three start from those, by the names of the types.

    Args:
        config: Its `id2label` holds the types, or their IOB2 tags. The model stores it as tags.

    Example:

    ```python
    >>> from modeling_unter import UnterDataCollator, UnterForEntityRecognition, UnterTokenizer, encode_examples
    >>> tokenizer = UnterTokenizer.from_pretrained(encoder)
    >>> model = UnterForEntityRecognition.from_pretrained(encoder, id2label=["person", "city"])
    >>> records = [{"text": "Ada left Oslo.", "spans": [{"start": 0, "end": 3, "label": "person"}]}]
    >>> batch = UnterDataCollator(tokenizer)(encode_examples(records, model, tokenizer))
    >>> model(**batch).loss.backward()

    ```
    """

    accepts_loss_kwargs = True  # Trainer then passes `num_items_in_batch`, and accumulation is exact
    label_smoothing = 0.0
    fit_power = 0.5  # of the markers' chance that a span has one of the types
    whole_score: float | None = None  # from this score on, a span goes before those inside it that the types fit worse
    _task, _module = "ner", "recognition"

    def __init__(self, config: UnterConfig) -> None:
        self.types = entity_types(config.id2label[index] for index in sorted(config.id2label))
        config.task, config.id2label = self._task, dict(enumerate(iob2_names(self.types)))
        config.auto_map["AutoModelForTokenClassification"] = "recognition.UnterForEntityRecognition"
        super().__init__(config)
        encoder = config.encoder_config
        self.dropout = nn.Dropout(hidden_dropout(encoder))
        self.head = PredictionHead(encoder) if backbone_of(encoder).tagger_has_head else nn.Identity()
        self.classifier = nn.Linear(encoder.hidden_size, config.num_labels)
        self.proposer = SpanProposer(encoder.hidden_size)
        self.span_classifier = nn.Linear(3 * encoder.hidden_size, 1 + len(self.types))  # no entity, then each type
        self._add_heads()
        self.post_init()

    def _add_heads(self) -> None:
        """For subclasses."""

    def _start_from_names(self, heads: EntityHeads, read: ReadNames) -> None:
        names, count = read(self.types), len(self.types)
        self.proposer = heads.proposer.requires_grad_()
        set_layer(self.span_classifier, fold(heads.span, names))
        order = [0, *(first + index for index in range(count) for first in (1, 1 + count))]
        set_layer(self.classifier, fold(heads.word, names)[order])

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_starts: Tensor | None = None,
        word_ends: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        threshold: float | None = None,
        flat: bool = False,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
    ) -> UnterRecognizerOutput:
        """Takes the fields of `encode_examples`. Without `word_starts` it is a plain token classifier.

        Args:
            word_starts: [batch, words], each word's first token; -1 in padding. `word_ends` has its last.
            labels: [batch, entities, 3], each entity's first word, last word and type; -100 in padding.
            threshold: The lowest score of an entity that is returned; by default the config's.
            flat: Return no entities that overlap, whatever training had.

        Returns:
            The loss where there are labels, the tagger's logits, and in evaluation mode the entities.
        """
        words = self.read(
            text_ids(input_ids, inputs_embeds),
            attention_mask,
            token_type_ids,
            word_starts,
            word_ends,
            labels,
            inputs_embeds=inputs_embeds,
            output_hidden_states=output_hidden_states,
            output_attentions=output_attentions,
        )
        logits = self.classifier(self.dropout(words.tagger_states))
        loss = None if labels is None else self._loss(words, labels, self.lessons(words, labels), num_items_in_batch)
        decides = not self.training and word_starts is not None
        entities = self._as_tensors(self.find(words, logits, threshold, flat)) if decides else ()
        return finished(UnterRecognizerOutput(loss, logits, *entities), words.reading.output, return_dict)

    def read(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_starts: Tensor | None = None,
        word_ends: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> Words:
        """Encode the texts, and score every run of their words. `options` are the encoder's."""
        if labels is not None and (word_starts is None or labels.ndim != 3):
            raise ValueError(
                f"{type(self).__name__} trains on the rows of `modeling_unter.encode_examples`, and not on a tag for "
                "each token. For those, use the encoder's stock token classifier."
            )
        if word_starts is None or word_ends is None:
            word_starts = word_ends = input_ids[:, :0]
        text = text_layout(self.backbone.config, input_ids, attention_mask, token_type_ids)
        reading = Reading(self.backbone, text, **options)
        proposed = self.proposer(self.dropout(reading.states), word_starts, word_ends)
        return Words(reading, word_starts, word_ends, self.head(reading.states), proposed)

    def _features(self, reading: Reading, texts: Tensor, tokens: Tensor, marker_ids: list[int]) -> Tensor:
        return reading.features(texts, tokens, marker_ids if self.config.span_representation == "markers" else None)

    def span_features(self, words: Words, spans: Sequence[Sequence[int]]) -> Tensor:
        """[spans, 3 * hidden], for each (text, first word, last word)."""
        return self._features(words.reading, *words.tokens(spans, 2), self.config.span_marker_ids)

    def lessons(self, words: Words, labels: Tensor) -> list[Lesson]:
        """The tagger's words, and the true spans together with the proposer's likeliest wrong ones."""
        tags, spans = [[0] * words.firsts.shape[1] for _ in labels], dict[tuple[int, ...], int]()
        wrong = words.proposed.detach().masked_fill(mention_grid(words, labels) == 1, -torch.inf).flatten(1)
        scores, cells = (part.tolist() for part in wrong.topk(min(_WRONG_SPANS, wrong.shape[1])))
        for text, every in enumerate(unpadded(labels)):
            entities = [entity for entity in every if entity[2] != UNKNOWN]
            for first, last, label in compatible(sorted(entities, key=lambda e: (e[0], -e[1])), "none"):
                tags[text][first : last + 1] = [1 + 2 * label] + [2 + 2 * label] * (last - first)
            found = (cell for cell, score in zip(cells[text], scores[text], strict=True) if score > -math.inf)
            spans |= {(text, *divmod(cell, words.firsts.shape[1])): 0 for cell in found}
            spans |= {(text, first, last): 1 + label for first, last, label in entities}
        real, features = words.firsts >= 0, self.span_features(words, list(spans))
        return [
            Lesson(
                self.classifier, gather_tokens(words.tagger_states, words.firsts)[real], labels.new_tensor(tags)[real]
            ),
            Lesson(self.span_classifier, features, labels.new_tensor(list(spans.values()))),
        ]

    def _loss(self, words: Words, labels: Tensor, lessons: list[Lesson], items: Tensor | int | None) -> Tensor:
        """All losses summed, over the cells of `labels` in the whole accumulated batch."""
        total = mention_loss(words.proposed, mention_grid(words, labels))
        for layer, features, wanted in lessons:
            total = total + classification_loss(layer(self.dropout(features)), wanted, 1, self.label_smoothing)
        cells = torch.as_tensor((labels != IGNORE).sum() if items is None else items, device=total.device)
        return total / cells.flatten()[0].clamp(min=1)

    @torch.no_grad()
    def judge(
        self, words: Words, logits: Tensor, spans: Sequence[Sequence[int]], features: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """For each (text, first word, last word): the chance that it has one of the types, and of each type if so."""
        marked = self.span_classifier(self.span_features(words, spans) if features is None else features).float()
        by_type = marked[:, 1:]
        if self.config.overlaps == "none":  # a tagger knows only the outer of two nested entities
            by_type = by_type.lerp(tagger_means(words, logits, spans)[1], TAGGER_SHARE)
        return 1 - marked.softmax(-1)[:, 0], by_type.softmax(-1)

    @torch.no_grad()
    def find(
        self, words: Words, logits: Tensor, threshold: float | None = None, flat: bool = False
    ) -> list[dict[Entity, float]]:
        """Each text's entities in order, with their scores."""
        threshold = next(
            value for value in (threshold, self.config.entity_threshold, DEFAULT_THRESHOLD) if value is not None
        )
        overlaps = "none" if flat else self.config.overlaps
        power = 1.0 if overlaps == "none" else self.config.inner_power
        least = min(threshold, self.whole_score or threshold)  # so that a higher threshold only takes entities away
        spans, chances = proposals(words, least, power)
        fits, by_type = self._judge_doubtful(words, logits, spans, chances)
        best, types = by_type.max(-1)
        typed = fits**self.fit_power * best
        scores = (chances**PROPOSER_POWER * typed).tolist()
        if power != 1:
            inner = inner_spans(spans, [score >= DEFAULT_THRESHOLD for score in scores])
            scores = [score**power if inside else score for score, inside in zip(scores, inner, strict=True)]
        ranks = scores
        if (whole := self.whole_score) is not None:
            lesser = inner_spans(spans, [score >= whole for score in scores], typed.tolist())
            ranks = [whole if piece and score >= whole else score for score, piece in zip(scores, lesser, strict=True)]
        found: list[dict[Entity, float]] = [{} for _ in logits]
        for _, score, (text, *run), label in sorted(zip(ranks, scores, spans, types.tolist(), strict=True))[::-1]:
            if score >= least:
                found[text][run[0], run[1], label] = score
        return [{e: own[e] for e in sorted(compatible(own, overlaps)) if own[e] >= threshold} for own in found]

    def _judge_doubtful(
        self, words: Words, logits: Tensor, spans: list[Place], chances: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As `judge`, but the tagger's word stands where it and the proposer are sure: markers seldom change that."""
        if (sure := self.config.sure_score) is None or self.config.overlaps != "none":
            return self.judge(words, logits, spans)
        fits, by_type = tagger_means(words, logits, spans)
        by_type = by_type.softmax(-1)
        doubtful = ((chances <= sure) | (fits * by_type.amax(-1) <= sure)).nonzero()[:, 0]
        fits[doubtful], by_type[doubtful] = self.judge(words, logits, [spans[index] for index in doubtful.tolist()])
        return fits, by_type

    def _as_tensors(self, found: list[dict[Entity, float]]) -> tuple[Tensor, Tensor]:
        device = self.classifier.weight.device
        scores = pad_sequence([torch.tensor([*own.values()] or [0.0]) for own in found], batch_first=True)
        return padded([list(own) for own in found], 3, device), scores.to(device)
