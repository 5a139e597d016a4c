"""`UnterConfig`: a stock encoder's config, with the marker ids, the pre-training variant and the task head."""

import copy
import os
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .backbones import backbone_named, backbone_of

FORMAT_VERSION = 1

# The rows added to the vocabulary, in the order of `UnterConfig.marker_token_ids`.
MARKER_TOKENS = (
    "[unter:page]",
    "[/unter:page]",
    "[unter:fact]",
    "[/unter:fact]",
    "[unter:p1]",
    "[unter:p2]",
    "[unter:p3]",
)

# What a stock checkpoint records under the key `unter` in its config.
EXPORTED_FIELDS = (
    "format_version",
    "marker_token_ids",
    "knowledge",
    "span_representation",
    "pair_aware",
    "decoder_layers",
    "decoder_window",
    "entity_heads",
)

CHOICES: dict[str, tuple[str | None, ...]] = {
    "knowledge": (None, "both", "pages", "facts", "none"),
    "span_representation": ("markers", "boundary"),
    "task": ("typing", "relation", "ner", "extraction"),
    "overlaps": ("none", "nested", "crossing"),
    "within": (None, "sentence", "window"),
    "head": ("levitated", "cls"),
    "problem_type": (None, "single_label_classification", "multi_label_classification"),
}

AUTO_MAP = {
    "AutoConfig": "configuration.UnterConfig",
    "AutoModel": "modeling.UnterModel",
    "AutoModelForPreTraining": "modeling.UnterForPretraining",
    "AutoModelForSequenceClassification": "modeling.UnterForSpanClassification",
}

# What a stock token classifier records under `unter.recognizer`, where the rest of an `UnterForEntityRecognition` lies
# beside it.
RECOGNIZER_FIELDS = ("overlaps", "entity_threshold", "sure_score", "inner_power")

SHIPPED_ENCODERS = ("unter-base", "unter-small")


def check_format_version(version: Any) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise ValueError(
            f"This checkpoint has format version {version!r}, and this release of modeling-unter reads versions up to "
            f"{FORMAT_VERSION}. Upgrade modeling-unter to open it."
        )


def require_folder(path: Any) -> None:
    """Refuse the name of a shipped encoder where its folder has not been made."""
    if path in SHIPPED_ENCODERS and not os.path.isdir(path):
        raise OSError(f"There is no folder {path} here. Make it with the command `unter get {path}`.")


class UnterConfig(PreTrainedConfig):
    """The config of every Unter model.

    Args:
        encoder_config: The stock encoder's config, or a dict of it. BERT-base by default.
        marker_token_ids: The vocabulary rows of the page markers, the fact markers and the three soft prompts.
            Without them, seven rows are appended to the vocabulary.
        knowledge: What pre-training decodes: "both" (the paper's E+R), "pages" (E), "facts" (R) or "none" (MLM only).
            None marks an encoder that was never pre-trained here; `UnterForPretraining` turns it into "both".
        span_representation: "markers", or "boundary" for a span's first and last token (the paper's Token-Concat).
        pair_aware: Decode a fact's relation from the markers of both its arguments. Not in the paper.
        decoder_layers: The decoder's depth.
        decoder_window: How many earlier tokens the prediction of a page token sees; 0 for all of them.
        decoder_positions: The longest page or fact that the decoder can take, in tokens.
        entity_heads: The checkpoint carries heads that find mentions and match them with the names of labels.
        next_sentence: `UnterForPretraining` has a head for next-sentence prediction.
        task: What the span classifier labels: spans ("typing") or pairs of spans ("relation"). The other task models
            set "ner" or "extraction".
        head: "levitated" classifies the markers' states; "cls" inserts the markers in the text and classifies `[CLS]`.
        pool_span_tokens: Also give the levitated head the mean of each span's token states.
        negative_label: The label which says that no relation holds, if there is one.
        all_pairs: Training saw every pair of a text's spans, those without a relation too.
        id2relation: The relations of `UnterForExtraction`, as a list.
        pair_layout: Its pair head also reads how a pair lies among the text's entities.
        overlaps: How the training data's entities overlap, and so those predicted: "none", "nested" or "crossing".
        within: Whether relations stay within a "sentence" or reach across a "window". None filters nothing.
        relation_types: For each relation, the [head type, tail type] pairs that it joined. None filters nothing.
        span_types: The types that training's spans had. A span of another type fits any relation.
        input_types: The types of spans that a relation model is told of, as the last rows of the encoder's token types.
            Its head then reads the pairs' layout too. Pass them to the model's `from_pretrained`, which adds the rows.
        entity_threshold: The lowest score of an entity that is predicted; None for the default.
        sure_score: A flat entity needs no markers if proposer and tagger each give it more than this. None marks all.
        inner_power: The score of an entity that lies inside another is raised to this power.
        threshold: The lowest score of a relation that is predicted; None takes each pair's likeliest label.

    Example:

    ```python
    >>> from modeling_unter import UnterConfig
    >>> UnterConfig.from_pretrained(encoder, task="relation", id2label=["founded", "other"]).label2id
    {'founded': 0, 'other': 1}

    ```
    """

    model_type = "unter"
    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    format_version: int = FORMAT_VERSION
    encoder_config: Any = None
    marker_token_ids: list[int] | None = None
    knowledge: str | None = None
    span_representation: str = "markers"
    pair_aware: bool = False
    decoder_layers: int = 1
    decoder_window: int = 2
    decoder_positions: int = 128
    task: str = "typing"
    head: str = "levitated"
    pool_span_tokens: bool = False
    negative_label: str | None = None
    all_pairs: bool = False
    entity_heads: bool = False
    next_sentence: bool = False
    id2relation: Any = None
    pair_layout: bool = True
    overlaps: str = "none"
    within: str | None = None
    relation_types: Any = None
    span_types: list[str] | None = None
    input_types: list[str] | None = None
    entity_threshold: float | None = None
    sure_score: float | None = None
    inner_power: float = 1.0
    threshold: float | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        check_format_version(self.format_version)
        if isinstance(self.encoder_config, PreTrainedConfig):
            # Without this, wrapping a live model's config resets its attention implementation.
            kwargs.setdefault("attn_implementation", self.encoder_config._attn_implementation)
            self.encoder_config = copy.deepcopy(self.encoder_config)
        else:
            fields = {"model_type": "bert", **(self.encoder_config or {})}
            backbone_named(fields["model_type"])
            self.encoder_config = AutoConfig.for_model(**fields)
        if self.marker_token_ids is None:
            size = self.encoder_config.vocab_size
            self.marker_token_ids = list(range(size, size + len(MARKER_TOKENS)))
            self.encoder_config.vocab_size += len(MARKER_TOKENS)
        kwargs["auto_map"] = dict(AUTO_MAP)
        super().__post_init__(**kwargs)
        self.check()

    def check(self) -> None:
        """Refuse impossible settings. Models call this too, as `from_pretrained` sets overrides after construction."""
        backbone_of(self.encoder_config)
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}, not {getattr(self, name)!r}.")
        if self.decoder_layers < 1 or self.decoder_window < 0:
            raise ValueError("decoder_layers must be at least 1, and decoder_window at least 0.")
        ids = self.marker_token_ids or []
        if len(set(ids)) != len(MARKER_TOKENS) or max(ids) >= self.encoder_config.vocab_size:
            raise ValueError(f"marker_token_ids must be {len(MARKER_TOKENS)} distinct vocabulary rows, not {ids}.")
        if isinstance(self.id2relation, dict):
            self.id2relation = [self.id2relation[index] for index in sorted(self.id2relation, key=int)]
        if self.id2label is not None:
            self.id2label: dict[int, str] = {int(index): name for index, name in self.id2label.items()}
            self.label2id = {name: index for index, name in self.id2label.items()}

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """Read an Unter config, or wrap a stock one. Overrides may name the encoder's fields too."""
        if config_dict.get("model_type", "unter") != "unter":
            stock = dict(config_dict)
            backbone_named(stock["model_type"])
            exported = {name: value for name, value in stock.pop("unter", {}).items() if name != "recognizer"}
            for name in (
                "architectures",
                "id2label",
                "label2id",
                "problem_type",
                "auto_map",
                "_name_or_path",
                "spaced_marks",
            ):
                stock.pop(name, None)
            config_dict = {"encoder_config": stock, **exported}
        if config_dict.get("id2relation"):  # the extractors of releases up to 0.3.0 lack the field, and its weights
            config_dict = {"pair_layout": False, **config_dict}
        names = kwargs.get("id2label")
        if isinstance(names, (list, tuple)):
            kwargs["id2label"] = dict(enumerate(names))
        return_unused = kwargs.pop("return_unused_kwargs", False)
        config, unused = super().from_dict(config_dict, return_unused_kwargs=True, **kwargs)
        for name in [name for name in unused if hasattr(config.encoder_config, name)]:
            setattr(config.encoder_config, name, unused.pop(name))
        config.check()
        return (config, unused) if return_unused else config

    @classmethod
    def get_config_dict(cls, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Refuse a folder without a config, which Transformers would take for a default one."""
        require_folder(args[0] if args else None)
        config_dict, kwargs = super().get_config_dict(*args, **kwargs)
        if "model_type" not in config_dict:
            raise OSError(
                f"{args[0] if args else 'The folder'} has no config.json with a `model_type`: it is no model."
            )
        return config_dict, kwargs

    def without_task(self) -> "UnterConfig":
        """A copy that describes the encoder alone."""
        return UnterConfig(
            encoder_config=self.encoder_config, **{name: getattr(self, name) for name in EXPORTED_FIELDS}
        )

    def get_text_config(self, decoder: bool | None = None, encoder: bool | None = None) -> PreTrainedConfig:
        return self.encoder_config

    def _ids(self, start: int, end: int) -> list[int]:
        return list(self.marker_token_ids or ())[start:end]

    @property
    def page_marker_ids(self) -> list[int]:
        return self._ids(0, 2)

    @property
    def fact_marker_ids(self) -> list[int]:
        return self._ids(2, 4)

    @property
    def prompt_ids(self) -> list[int]:
        return self._ids(4, 7)

    @property
    def span_marker_ids(self) -> list[int]:
        """The markers of a lone span: the page markers, unless pre-training taught the fact markers alone."""
        return self.fact_marker_ids if self.knowledge == "facts" else self.page_marker_ids

    @property
    def pair_marker_ids(self) -> list[int]:
        """The markers of a relation: fact markers on the head, then page markers on the tail."""
        return self.fact_marker_ids + self.page_marker_ids
