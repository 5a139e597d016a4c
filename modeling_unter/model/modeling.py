"""The three models: the marked encoder, pre-training and span classification."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .backbones import hidden_dropout
from .configuration import UnterConfig
from .decoder import Decoder, PredictionHead
from .entity_heads import EntityHeads, fold, set_layer
from .input_types import hide_some_types, type_ids
from .losses import classification_loss, linear_cross_entropy
from .markers import Layout, encode, encode_slots, insert_markers, text_ids, text_layout
from .outputs import UnterClassifierOutput, UnterModelOutput, UnterPretrainingOutput, finished
from .pair_layout import LAYOUT_SIZE, UNTYPED, layout_features
from .pretrained import ReadNames, UnterPreTrainedModel, pair_tokens, span_tokens
from .reading import Reading
from .relation_types import NO_RELATION
from .targets import IGNORE, LOSSES, Targets

_CROWDED = 8  # spans or pairs in a row


class UnterModel(UnterPreTrainedModel):
    """A stock encoder that also gives the state of any span, or pair of spans, from one pass over the text.

    Args:
        config: An `UnterConfig`. `from_pretrained` also takes any supported stock encoder.

    Example:

    ```python
    >>> from modeling_unter import UnterModel, UnterTokenizer
    >>> tokenizer, model = UnterTokenizer.from_pretrained(encoder), UnterModel.from_pretrained(encoder)
    >>> batch = tokenizer(["Ada left Oslo."], spans=[[(0, 3), (9, 13)]], pairs=[[(0, 1)]], return_tensors="pt")
    >>> output = model(**batch)
    >>> output.span_states.shape[:2], output.pair_states.shape[:2]
    (torch.Size([1, 2]), torch.Size([1, 1]))

    ```
    """

    def __init__(self, config: UnterConfig) -> None:
        super().__init__(config)
        self.post_init()

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        span_starts: Tensor | None = None,
        span_ends: Tensor | None = None,
        pair_heads: Tensor | None = None,
        pair_tails: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
        inputs_embeds: Tensor | None = None,
    ) -> UnterModelOutput | tuple[Tensor, ...]:
        """Takes `UnterTokenizer`'s fields: [batch, tokens], [batch, spans] and [batch, pairs].

        Returns:
            The text's states, and those of the spans and pairs that were given.
        """
        input_ids, groups = text_ids(input_ids, inputs_embeds), []
        if span_starts is not None and span_ends is not None:
            spans = span_tokens(span_starts, span_ends)
            groups.append((spans, self.config.span_marker_ids))
            if pair_heads is not None and pair_tails is not None:
                groups.append((pair_tokens(spans, pair_heads, pair_tails), self.config.pair_marker_ids))
        output, states = self._mark(
            text_layout(self.backbone.config, input_ids, attention_mask, token_type_ids),
            groups,
            inputs_embeds=inputs_embeds,
            output_hidden_states=output_hidden_states or self.config.output_hidden_states,
            output_attentions=output_attentions or self.config.output_attentions,
        )
        result = UnterModelOutput(
            last_hidden_state=output.last_hidden_state[:, : input_ids.shape[1]],
            span_states=states[0] if states else None,
            pair_states=states[1] if states[1:] else None,
        )
        return finished(result, output, return_dict)


class UnterForPretraining(UnterPreTrainedModel):
    """The encoder with its MLM head and the knowledge decoder. Both predict through the word embeddings.

    Args:
        config: Its `knowledge` says what the decoder reproduces, and `entity_heads` adds those heads.

    Example:

    ```python
    >>> from modeling_unter import UnterForPretraining, UnterTokenizer
    >>> tokenizer, model = UnterTokenizer.from_pretrained(encoder), UnterForPretraining.from_pretrained(encoder)
    >>> model(**tokenizer("Ada left Oslo.", return_tensors="pt")).logits.shape[-1] == len(tokenizer)
    True

    ```
    """

    _reads_mlm_head = True

    def __init__(self, config: UnterConfig) -> None:
        super().__init__(config)
        config.knowledge = config.knowledge or "both"
        self.mlm_head = PredictionHead(config.encoder_config)
        self.output_bias = nn.Parameter(torch.zeros(config.encoder_config.vocab_size))
        self.decoder = None if config.knowledge == "none" else Decoder(config)
        self.next_sentence = nn.Linear(config.encoder_config.hidden_size, 2) if config.next_sentence else None
        self.post_init()

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        targets: Targets | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_dict: bool | None = None,
    ) -> UnterPretrainingOutput:
        """With `targets`, as `unter pretrain` batches them, return the losses.

        Returns:
            The losses. On plain text, as in a stock masked LM, `labels` [batch, tokens] give the MLM loss, and without
            them the result holds the logits.
        """
        input_ids = text_ids(input_ids, inputs_embeds)
        if targets is not None:
            if inputs_embeds is not None or output_hidden_states or output_attentions or return_dict is False:
                raise ValueError("With `targets`, this model takes input_ids and returns its losses by name.")
            return self._losses(input_ids, targets)
        text = text_layout(self.backbone.config, input_ids, attention_mask, token_type_ids)
        output = encode(
            self.backbone,
            text,
            inputs_embeds=inputs_embeds,
            output_hidden_states=output_hidden_states,
            output_attentions=output_attentions,
        )
        hidden, embeddings = output.last_hidden_state, self.get_input_embeddings().weight
        if labels is None:
            result = UnterPretrainingOutput(logits=F.linear(self.mlm_head(hidden), embeddings, self.output_bias))
        else:
            masked = labels != IGNORE
            logits = F.linear(self.mlm_head(hidden[masked]), embeddings, self.output_bias)
            loss = classification_loss(logits, labels[masked])
            result = UnterPretrainingOutput(loss, loss.detach(), loss.new_zeros(()), loss.new_zeros(()))
        return finished(result, output, return_dict)

    def _losses(self, input_ids: Tensor, targets: Targets) -> UnterPretrainingOutput:
        layout = targets.layout(input_ids)
        firsts = torch.arange(0 if targets.follows is None else len(input_ids), device=input_ids.device)
        slots = [targets.mlm_slots, targets.pages.slots.flatten(), targets.facts.slots.flatten()]
        slots.append(firsts * input_ids.shape[1])
        exact = torch.promote_types(self.output_bias.dtype, torch.float32)
        shares = 1 / targets.counts.clamp(min=1).to(exact)
        weighted = shares * shares.new_tensor(targets.weights)
        entity_sums, drift = shares.new_zeros(3), shares.new_zeros(())
        if targets.entities is None and targets.anchors is None:
            states = encode_slots(self.backbone, layout, torch.cat(slots), targets.segments)
        else:
            hidden = encode(self.backbone, layout, targets.segments).last_hidden_state.flatten(0, 1)
            states = hidden[torch.cat(slots)]
            if targets.entities is not None and self.entity_heads is not None:
                entity_sums = self.entity_heads.losses(hidden, targets.entities)
            if targets.anchors is not None:
                drift = ((hidden - targets.anchors[0]).norm(dim=-1) * targets.anchors[1]).sum()
        *predicting, first_states = states.split([len(part) for part in slots])
        loss, token_sums = self._token_losses(self._predicting_states(predicting, targets), targets, weighted[:3])
        sums = torch.cat([entity_sums, self._next_sentence_loss(first_states, targets.follows)[None]])
        means = dict(zip(LOSSES, torch.cat([token_sums, sums.detach()]) * shares, strict=True))
        has = [True] * 3 + [self.entity_heads is not None] * 3 + [self.next_sentence is not None]
        return UnterPretrainingOutput(loss + (sums * weighted[3:]).sum() + drift, **dict(compress(means.items(), has)))

    def _next_sentence_loss(self, first_states: Tensor, follows: Tensor | None) -> Tensor:
        """BERT's, summed. It reads each row's first state [rows, hidden] through the pooler, if the encoder has one."""
        if self.next_sentence is None or follows is None:
            return self.output_bias.new_zeros(())
        if (pooler := getattr(self.backbone, "pooler", None)) is not None:
            first_states = pooler(first_states[:, None])
        return classification_loss(self.next_sentence(first_states), follows, 1)

    def _predicting_states(self, states: Sequence[Tensor], targets: Targets) -> list[Tensor]:
        """The states [targets, embedding size] that predict MLM's tokens, the pages' (eq. 3) and the facts' (eq. 2)."""
        masked, *spans = states
        if self.decoder is None:
            masked = self.mlm_head(masked)
            return [masked, masked[:0], masked[:0]]
        # The decoder runs on empty input too: under DDP, every process must produce a gradient for it.
        kinds, windows = (targets.pages, targets.facts), (self.config.decoder_window, 0)
        embedded = self.get_input_embeddings()(torch.cat([kind.inputs for kind in kinds]))
        inputs = embedded.split([len(kind.inputs) for kind in kinds])
        return [self.mlm_head(masked)] + [
            self.decoder(tokens, states.view(*kind.slots.shape, states.shape[-1]), kind, window)
            for tokens, states, kind, window in zip(inputs, spans, kinds, windows, strict=True)
        ]

    def _token_losses(self, states: list[Tensor], targets: Targets, scales: Tensor) -> tuple[Tensor, Tensor]:
        """The total of the three cross-entropies, each times its scale, and the plain sum of each, detached."""
        weight, bias = self.get_input_embeddings().weight, cast(Tensor, self.output_bias)
        if targets.candidates is not None and targets.log_weights is not None:
            weight = weight.index_select(0, targets.candidates)
            bias = bias.index_select(0, targets.candidates) + targets.log_weights
        sizes = [len(part) for part in states]
        by_target = torch.cat([scale.expand(size) for scale, size in zip(scales, sizes, strict=True)])
        loss, losses = linear_cross_entropy(torch.cat(states), weight, bias, targets.labels, by_target)
        return loss, torch.stack([part.sum() for part in losses.split(sizes)])


class UnterForSpanClassification(UnterPreTrainedModel):
    """Labels spans (`task="typing"`) or pairs of spans (`task="relation"`), with one label or several.

    Args:
        config: Its `task`, `id2label`, `head` and `pool_span_tokens` shape the head. Where the encoder carries entity
            heads, as `unter-base` does, a new head starts from those, by the names of the labels.

    Example:

    ```python
    >>> from modeling_unter import UnterForSpanClassification, UnterTokenizer
    >>> model = UnterForSpanClassification.from_pretrained(encoder, task="typing", id2label=["person", "city"])
    >>> batch = UnterTokenizer.from_pretrained(encoder)(["Ada left Oslo."], spans=[[(0, 3)]], return_tensors="pt")
    >>> model(**batch).logits.shape
    torch.Size([1, 1, 2])

    ```
    """

    accepts_loss_kwargs = True  # Trainer then passes `num_items_in_batch`, and accumulation is exact

    def __init__(self, config: UnterConfig) -> None:
        if config.task in ("ner", "extraction"):
            raise ValueError(f"task must be one of typing and relation for this class, not {config.task!r}.")
        super().__init__(config)
        spans = 2 if config.task == "relation" else 1
        states = 1 if config.head == "cls" else spans * (3 if config.pool_span_tokens else 2)
        self.dropout = nn.Dropout(hidden_dropout(config.encoder_config))
        self._state_width = states * config.encoder_config.hidden_size
        self.classifier = nn.Linear(self._state_width + LAYOUT_SIZE * bool(type_ids(config)), config.num_labels)
        self.post_init()

    def _start_from_names(self, heads: EntityHeads, read: ReadNames) -> None:
        """Each label's logit starts as its name's over that of "none fits", which suits one label and several."""
        config = self.config
        labels = [config.id2label[index] for index in range(config.num_labels)]
        if config.head == "cls" or labels[0] == "LABEL_0":
            return
        names = read(labels)
        rows = fold(heads.pair if config.task == "relation" else heads.span, names)
        if config.task == "typing" and config.pool_span_tokens:  # the mean of the tokens has a head too
            words = fold(heads.word, names)[: len(rows)]
            rows = torch.cat([rows[:, :-1], words[:, :-1], rows[:, -1:] + words[:, -1:]], dim=1) / 2
        named = rows.new_tensor([[label not in (config.negative_label, NO_RELATION)] for label in labels])
        set_layer(self.classifier, (rows[1:] - rows[:1]) * named)

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        span_starts: Tensor | None = None,
        span_ends: Tensor | None = None,
        pair_heads: Tensor | None = None,
        pair_tails: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        return_dict: bool | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        pair_codes: Tensor | None = None,
    ) -> UnterClassifierOutput | tuple[Tensor, ...]:
        """Takes `UnterTokenizer`'s fields.

        Args:
            labels: [batch, spans or pairs] class indexes, or [batch, spans or pairs, labels] multi-hot; -100 in
                padding.
            pair_codes: [batch, pairs], how each pair lies among the text's entities. For a model with `input_types`,
                the pipeline and `encode_examples` add these and `token_type_ids`.

        Returns:
            The logits [batch, spans or pairs, labels], and the loss where there are labels.
        """
        if span_starts is None or span_ends is None:
            raise ValueError("This model labels spans: call the tokenizer with `spans=`.")
        tokens, marker_ids = span_tokens(span_starts, span_ends), self.config.span_marker_ids
        if (self.config.task == "relation") != (pair_heads is not None):
            raise ValueError(
                f'This model has task="{self.config.task}". Call the tokenizer with `pairs=` for task="relation", '
                'and without them for task="typing".'
            )
        if pair_heads is not None and pair_tails is not None:
            tokens, marker_ids = pair_tokens(tokens, pair_heads, pair_tails), self.config.pair_marker_ids
        codes = torch.full_like(tokens[..., 0], UNTYPED) if pair_codes is None else pair_codes
        reads_types = bool(type_ids(self.config))
        if self.training and reads_types and token_type_ids is not None:
            token_type_ids, codes = hide_some_types(self.config, token_type_ids, codes)
        text = text_layout(self.backbone.config, text_ids(input_ids, inputs_embeds), attention_mask, token_type_ids)
        read = self._cls_features if self.config.head == "cls" else self._levitated_features
        output, features = read(
            text,
            tokens,
            marker_ids,
            inputs_embeds=inputs_embeds,
            output_hidden_states=output_hidden_states,
            output_attentions=output_attentions,
        )
        if reads_types:
            layout = layout_features(tokens.flatten(0, 1), codes.flatten()).unflatten(0, codes.shape)
            features = torch.cat([features, layout.to(features)], dim=-1)
        logits = self.classifier(self.dropout(features))

        loss = None
        if labels is not None:
            labels = labels[:, None] if labels.ndim == 1 else labels
            self._check_problem_type(labels)
            padding = (tokens[..., 0] < 0).view(*tokens.shape[:2], *[1] * (labels.ndim - 2))
            if labels.shape[:2] == padding.shape[:2]:
                labels = labels.masked_fill(padding, IGNORE)
            loss = classification_loss(logits, labels, num_items_in_batch)
        return finished(UnterClassifierOutput(loss=loss, logits=logits), output, return_dict)

    def _check_problem_type(self, labels: Tensor) -> None:
        """Record what the labels show, as the pipelines decode by it."""
        shown = f"{'multi' if labels.ndim == 3 else 'single'}_label_classification"
        if self.config.problem_type != shown and (labels != IGNORE).any():
            if self.config.problem_type is not None:
                raise ValueError(f"labels of shape {tuple(labels.shape)} do not suit {self.config.problem_type}.")
            self.config.problem_type = shown

    def _levitated_features(
        self, text: Layout, tokens: Tensor, marker_ids: list[int], **options: Any
    ) -> tuple[Any, Tensor]:
        crowded = self.training and tokens.shape[1] > _CROWDED and self.config.span_representation == "markers"
        if crowded and not options["output_hidden_states"] and self.config._attn_implementation != "eager":
            # Beside the text, every row would be padded to the most markers, and attention is quadratic in those.
            reading, real = Reading(self.backbone, text, **options), tokens[..., 0] >= 0
            features = reading.features(real.nonzero()[:, 0].contiguous(), tokens[real], marker_ids)
            features = features[:, : self._state_width]
            return reading.output, features.new_zeros(*real.shape, features.shape[1]).index_put((real,), features)
        output, (states,) = self._mark(text, [(tokens, marker_ids)], **options)
        if not self.config.pool_span_tokens:
            return output, states
        length = text.input_ids.shape[1]
        index = torch.arange(length, device=tokens.device)
        first, last = tokens.view(len(tokens), -1, 2, 1).unbind(2)
        inside = ((index >= first) & (index <= last)).to(states.dtype)  # [batch, spans, tokens]
        means = (inside / inside.sum(-1, keepdim=True).clamp(min=1)) @ output.last_hidden_state[:, :length]
        return output, torch.cat([states, means.view(*tokens.shape[:2], -1)], dim=-1)

    def _cls_features(self, text: Layout, tokens: Tensor, marker_ids: list[int], **options: Any) -> tuple[Any, Tensor]:
        """One pass over the text for each span or pair."""
        real = tokens[..., 0] >= 0
        real[0, 0] = True  # a batch of padding alone still has to reach the encoder
        rows = real.nonzero()[:, 0]
        copies = Layout(*(field[rows] for field in text))
        marked = insert_markers(self.backbone.config, copies, tokens[real].clamp(min=0), marker_ids)
        output = encode(self.backbone, marked, **options)
        states = output.last_hidden_state[:, 0]
        return output, states.new_zeros(*real.shape, states.shape[-1]).index_put((real,), states) * (
            tokens[..., :1] >= 0
        )
