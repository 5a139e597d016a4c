"""`UnterForExtraction`: entities, and the relations between them, from one encoder."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import Any

import torch
from torch import Tensor, nn

from .entity_heads import EntityHeads, fold, set_layer
from .markers import text_ids
from .outputs import UnterClassifierOutput, UnterRecognizerOutput, finished
from .pair_layout import LAYOUT_SIZE, UNTYPED, Neighbours, layout_features
from .pretrained import ReadNames, pair_tokens, span_tokens
from .proposals import Words
from .reading import Reading
from .recognition import Entity, Lesson, UnterForEntityRecognition, padded, unpadded
from .relation_types import NO_RELATION, RelationTypes, choose_relations, with_contrasts

UNDECIDED = -1  # as a pair's label: it may have a relation or not, and is not trained on
_OWN_SPANS = 2  # of its own wrong entities, how many a row's pairs are trained on
_NEGATIVES = 24  # a row's pairs without a relation that are trained on, beyond one for each with
_UNTYPED_ROWS = 10  # one row in this many, by its length, trains its pairs without types: given spans may have none


def _some(pairs: list[Any], count: int) -> list[Any]:
    """The first half of `count`, and a random half: with close negatives alone, distance would tell of a relation."""
    if len(pairs) <= count:
        return pairs
    drawn = count // 2 + torch.randperm(len(pairs) - count // 2)[: count - count // 2]
    return pairs[: count // 2] + [pairs[index] for index in drawn.tolist()]


class UnterForExtraction(UnterForEntityRecognition):
    """Finds entities as `UnterForEntityRecognition` does, and then labels the pairs of them.

    The pairs are trained on the true entities and on the model's own wrong ones, which it will meet in prediction.

    Args:
        config: `id2label` holds the entity types, and `id2relation` the relations, as a list. The model puts the label
            for no relation first: the config's `negative_label`, or "no_relation".

    Example:

    ```python
    >>> from modeling_unter import UnterDataCollator, UnterForExtraction, UnterTokenizer, encode_examples
    >>> tokenizer = UnterTokenizer.from_pretrained(encoder)
    >>> model = UnterForExtraction.from_pretrained(encoder, id2label=["person", "city"], id2relation=["left"])
    >>> spans = [{"start": 0, "end": 3, "label": "person"}, {"start": 9, "end": 13, "label": "city"}]
    >>> records = [{"text": "Ada left Oslo.", "spans": spans, "relations": [{"head": 0, "tail": 1, "label": "left"}]}]
    >>> batch = UnterDataCollator(tokenizer)(encode_examples(records, model, tokenizer))
    >>> model(**batch).loss.backward()

    ```
    """

    _task = _module = "extraction"

    def _add_heads(self) -> None:
        config = self.config
        if not config.id2relation:
            raise ValueError("UnterForExtraction needs the names of the relations: pass id2relation=[...].")
        negative = config.negative_label = config.negative_label or NO_RELATION
        config.id2relation, config.all_pairs = [negative, *(r for r in config.id2relation if r != negative)], True
        config.auto_map["AutoModelForTokenClassification"] = "extraction.UnterForExtraction"
        features = 6 * config.encoder_config.hidden_size + LAYOUT_SIZE * config.pair_layout
        self.pair_classifier = nn.Linear(features, len(config.id2relation))

    @property
    def _multi_label(self) -> bool:
        return self.config.problem_type == "multi_label_classification"

    def _start_from_names(self, heads: EntityHeads, read: ReadNames) -> None:
        super()._start_from_names(heads, read)
        rows = fold(heads.pair, read(self.config.id2relation[1:]))
        set_layer(self.pair_classifier, rows - rows[:1])

    def forward(  # type: ignore[override]
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        word_starts: Tensor | None = None,
        word_ends: Tensor | None = None,
        labels: Tensor | None = None,
        relation_labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
    ) -> UnterRecognizerOutput:
        """Takes the fields of `encode_examples`, which are those of `UnterForEntityRecognition` and one more.

        Args:
            relation_labels: [batch, relations, 5], the head's first and last word, the tail's, and the label.

        Returns:
            The loss where there are labels, the tagger's logits, and in evaluation mode the entities and relations.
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
        logits, loss = self.classifier(self.dropout(words.tagger_states)), None
        if labels is not None:
            loss = self._loss(words, labels, self.lessons(words, labels, relation_labels), num_items_in_batch)
        result = UnterRecognizerOutput(loss, logits)
        if not self.training and word_starts is not None:
            found = self.find(words, logits)
            result = UnterRecognizerOutput(loss, logits, *self._as_tensors(found), self._relate(words, found))
        return finished(result, words.reading.output, return_dict)

    def label_pairs(
        self,
        span_starts: Tensor,
        span_ends: Tensor,
        pair_heads: Tensor,
        pair_tails: Tensor,
        *,
        pair_codes: Tensor | None = None,
        **text: Tensor,
    ) -> UnterClassifierOutput:
        """The logits [batch, pairs, relations] of given pairs, from `UnterTokenizer`'s fields.

        The pipeline adds `pair_codes` [batch, pairs], which tell of the other entities and their types.
        """
        tokens, real = pair_tokens(span_tokens(span_starts, span_ends), pair_heads, pair_tails), pair_heads >= 0
        codes = torch.full_like(pair_heads, UNTYPED) if pair_codes is None else pair_codes
        features = self._pair_features(self.read(**text).reading, real.nonzero()[:, 0], tokens[real], codes[real])
        logits = self.pair_classifier(features)
        return UnterClassifierOutput(logits=logits.new_zeros(*real.shape, logits.shape[-1]).index_put((real,), logits))

    def _pair_features(self, reading: Reading, texts: Tensor, tokens: Tensor, codes: Tensor) -> Tensor:
        """What the pair head reads, for pairs in `texts` [pairs] with these `tokens` [pairs, 4] and `codes` [pairs]."""
        states = self._features(reading, texts, tokens, self.config.pair_marker_ids)
        return torch.cat([states, layout_features(tokens, codes).to(states)], 1) if self.config.pair_layout else states

    def _among(self, words: Words, pairs: Sequence[Sequence[int]], entities: Sequence[Sequence[Entity]]) -> Tensor:
        """`_pair_features` for each (text, the head's words, the tail's words), given each text's entities."""
        firsts, lasts = words.firsts.tolist(), words.lasts.tolist()
        near = [Neighbours([(firsts[n][a], lasts[n][b], kind) for a, b, kind in own]) for n, own in enumerate(entities)]
        index = {(text, *entity[:2]): n for text, own in enumerate(entities) for n, entity in enumerate(own)}
        ends = ((text, index.get((text, a, b)), index.get((text, c, d))) for text, a, b, c, d in pairs)
        codes = [UNTYPED if head is None or tail is None else near[text].code(head, tail) for text, head, tail in ends]
        return self._pair_features(words.reading, *words.tokens(pairs, 4), words.firsts.new_tensor(codes))

    def _pairs(self, entities: Iterable[Entity], rule: RelationTypes) -> dict[tuple[int, ...], Any]:
        """The pairs that some relation may join, the closest first, each with those relations (None for any)."""
        pairs = sorted(permutations(entities, 2), key=lambda pair: (abs(pair[0][0] - pair[1][0]), pair))
        allowed = (rule.between((self.types[head[2]],), (self.types[tail[2]],)) for head, tail in pairs)
        return {(*h[:2], *t[:2]): fit for (h, t), fit in zip(pairs, allowed, strict=True) if fit is None or fit}

    def lessons(self, words: Words, labels: Tensor, relation_labels: Tensor | None = None) -> list[Lesson]:
        if relation_labels is None:
            raise ValueError(
                "UnterForExtraction needs `relation_labels` beside `labels`; `encode_examples` gives both."
            )
        rule, wanted = RelationTypes(self.config.relation_types, self.types), dict[tuple[int, ...], list[int]]()
        found, typed = self.find(words, self.classifier(words.tagger_states.detach())), []
        for text, (entities, relations) in enumerate(zip(unpadded(labels), unpadded(relation_labels), strict=True)):
            true = {entity[:2] for entity in entities}
            wrong = sorted((e for e in found[text] if e[:2] not in true), key=found[text].__getitem__, reverse=True)
            listed = {relation[:4] for relation in relations}
            spans = [*entities, *wrong[:_OWN_SPANS]]
            typed.append(spans if (words.firsts[text] >= 0).sum() % _UNTYPED_ROWS else [])
            others = with_contrasts([*self._pairs(spans, rule)], [*self._pairs(spans, RelationTypes(None))], listed)
            wanted |= {(text, *pair): [0] for pair in _some(others, len(listed) + _NEGATIVES)}
            for *pair, label in relations:
                if label >= 0:
                    wanted.setdefault((text, *pair), []).append(label)
        outputs = range(self.pair_classifier.out_features)
        if self._multi_label:
            hot = [[float(output in own) for output in outputs] for own in wanted.values()]
            answers = words.proposed.new_tensor(hot).view(-1, len(outputs))
        else:
            answers = labels.new_tensor([own[0] for own in wanted.values()])
        features = self._among(words, list(wanted), typed)
        return [*super().lessons(words, labels), Lesson(self.pair_classifier, features, answers)]

    @torch.no_grad()
    def _relate(self, words: Words, found: Sequence[Iterable[Entity]]) -> Tensor:
        rule, names = RelationTypes(self.config.relation_types, self.types), self.config.id2relation
        pairs = {(text, *pair): fit for text, own in enumerate(found) for pair, fit in self._pairs(own, rule).items()}
        logits = self.pair_classifier(self._among(words, list(pairs), [*map(list, found)])).float()
        relations: list[list[tuple[int, ...]]] = [[] for _ in found]
        for ((text, *pair), fit), row in zip(pairs.items(), logits.cpu().numpy(), strict=True):
            chosen = choose_relations(row, names, names[0], fit, self._multi_label, self.config.threshold)
            relations[text] += [(*pair, label) for label in chosen]
        return padded(relations, 5, logits.device)
