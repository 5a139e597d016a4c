"""The model for a task: an Unter span classifier, or a stock tagger or text classifier."""

from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING,
    MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
    AutoTokenizer,
)

from ..errors import InputError
from ..hub.export import stock_config
from ..hub.loading import loading, model_kind
from ..model.modeling import UnterForSpanClassification, UnterModel
from ..model.stock import quiet_loading
from ..model.tokenization import UnterTokenizer
from ..pipelines.base import RecordPipeline
from ..pipelines.registry import PIPELINES, auto_class
from .examples import LabelSpace
from .settings import FinetuningSettings


def new_model(settings: FinetuningSettings, space: LabelSpace) -> Any:
    """The encoder of `model_name_or_path`, whatever head it had there, under a new head."""
    with loading(settings.model_name_or_path):
        encoder = UnterModel.from_pretrained(settings.model_name_or_path, dtype=torch.float32)
    config, weights = encoder.config, encoder.state_dict()
    if settings.task in ("typing", "relation"):
        model_class: Any = UnterForSpanClassification
        config.task, config.head, config.pool_span_tokens = settings.task, settings.head, settings.pool_span_tokens
        config.negative_label, config.all_pairs = space.negative, space.all_pairs
    else:
        config = stock_config(config)
        heads = (
            MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING
            if settings.task == "ner"
            else MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        )
        model_class = heads[type(config)]
        weights = {f"{encoder.backbone.base_model_prefix}.{k}": v for k, v in encoder.backbone.state_dict().items()}
    config.id2label = dict(enumerate(space.names))
    config.label2id = {name: index for index, name in config.id2label.items()}
    config.problem_type = f"{'multi' if space.multi_label else 'single'}_label_classification"
    with quiet_loading():
        return model_class.from_pretrained(None, config=config, state_dict=weights, dtype=torch.float32)


def tokenizer_to_save(task: str, tokenizer: UnterTokenizer, scratch: Path) -> Any:
    """A stock model is saved with a stock tokenizer, so that it needs no code."""
    if task in ("typing", "relation"):
        return tokenizer
    tokenizer._save_as_stock(scratch)
    return AutoTokenizer.from_pretrained(scratch)


def load_pipeline(name_or_path: str, device: str | None = None) -> tuple[str, RecordPipeline]:
    """The task of a fine-tuned model, and its pipeline."""
    task = model_kind(name_or_path)
    if task == "encoder":
        raise InputError("is an encoder without a task head. Train one with `unter finetune`.", name_or_path)
    with loading(name_or_path), quiet_loading():
        options = {"trust_remote_code": False, "use_safetensors": True, "output_loading_info": True}
        model, report = auto_class(task).from_pretrained(name_or_path, **options)
        if report["missing_keys"]:
            raise ValueError(f"lacks the weights {', '.join(sorted(report['missing_keys'])[:3])}")
        tokenizer = AutoTokenizer.from_pretrained(name_or_path, trust_remote_code=False)
    return task, PIPELINES[task](model=model, tokenizer=tokenizer, device=device)
