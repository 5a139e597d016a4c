"""From settings to a `Plan`: everything that a run needs, checked and settled before any training."""

import logging
from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from transformers import set_seed

from ..data.options import read_options
from ..errors import InputError
from ..hub.loading import loading, read_config
from ..hub.provenance import model_identity
from ..model.input_types import add_input_types, can_read_types, type_ids
from ..model.modeling import UnterModel
from ..model.tokenization import UnterTokenizer
from ..pipelines.base import warn_counts
from ..tasks.base import Head, Task
from ..tasks.examples import Examples, read_examples
from ..tasks.scoring import warn_unseen
from ..tasks.table import TASKS
from ..text.coverage import check_coverage
from ..text.windows import Cutter, ModelInput, check_unbroken
from .kept_head import add_labels, load_tuned, with_kept_labels
from .problem_type import settle_problem_type
from .settings import NEWER_SETTINGS, SHAPING_ARGUMENTS, FinetuningSettings, complete_arguments

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    task: Task
    source: str  # the starting model's name or path
    model: Any
    tokenizer: UnterTokenizer
    splits: dict[str, Examples]
    rows: list[ModelInput]
    counts: dict[str, int]  # for the card
    started: bool  # the head has a meaningful start, and not a random one
    patience: int
    fit_head_first: bool
    freeze_encoder: bool
    low_rank: int
    arguments: dict[str, Any]  # for `TrainingArguments`, with nothing left open


def read_splits(settings: FinetuningSettings) -> dict[str, Examples]:
    splits, items = {}, TASKS[settings.task].items
    for split, source in settings.files().items():
        reading = read_options(settings) | {"split": getattr(settings, f"{split}_split")}
        splits[split] = read_examples(source, settings.task, flag=f"--{split}_split", items=items, **reading)
    for split, examples in splits.items():
        if split != "train" and examples.records == splits["train"].records:
            logger.warning("The %s data is the training data, so its scores say nothing about new texts.", split)
    return settle_problem_type(splits, settings)


def run_identity(
    settings: FinetuningSettings, arguments: dict[str, Any], splits: dict[str, Examples]
) -> dict[str, Any]:
    """Everything that shapes a run's result, with hashes in place of paths."""
    identity = {name: value for name, value in asdict(settings).items() if settings.__dataclass_fields__[name].compare}
    identity = {name: value for name, value in identity.items() if name not in NEWER_SETTINGS or value}
    if settings.task != "relation" or settings.read_span_types is None:
        del identity["read_span_types"]
    identity["head"] = TASKS[settings.task].recorded_head(settings.head)
    identity |= model_identity(settings.model_name_or_path)
    identity |= {f"{split}_data": examples.fingerprint() for split, examples in splits.items()}
    return identity | {name: getattr(arguments[name], "value", arguments[name]) for name in SHAPING_ARGUMENTS}


def _gains_from_types(config: Any) -> bool:
    """Where a row labels one pair, the text's other entities are not marked, as they would be in prediction."""
    return config.model_type == "unter" and can_read_types(config) and config.all_pairs and config.head == "levitated"


def make_plan(settings: FinetuningSettings, arguments: dict[str, Any], splits: dict[str, Examples]) -> Plan:
    """Build the model and its training rows, and fill in the arguments that follow from them."""
    task, source = TASKS[settings.task], settings.model_name_or_path
    if "onnx" in read_config(source):
        raise InputError(
            "is an ONNX export, which cannot be trained. Start from the model that it was made of.", source
        )
    set_seed(arguments["seed"])
    tuned = load_tuned(source, task) if settings.keep_head else None
    if tuned is not None:
        splits = splits | {"train": with_kept_labels(splits["train"], tuned, task)}
    space = task.label_space(splits["train"], settings.negatives)
    train = splits["train"].sample(settings.train_fraction, arguments["seed"])
    if absent := sorted(set(splits["train"].labels()) - set(train.labels())):
        logger.warning("This share of the training data has no example of: %s", ", ".join(absent))
    for split in splits.keys() - {"train"}:
        warn_unseen(splits[split], task.known_labels(space.names))
    with loading(source):
        encoder = UnterModel.from_pretrained(source, dtype=torch.float32) if tuned is None else tuned
        tokenizer = UnterTokenizer.from_pretrained(source)
    for split, file in settings.files().items():
        for number, record in enumerate(splits[split].records, start=1):
            check_unbroken(record["text"], number, file)
        check_coverage(tokenizer, splits[split].records, file)
    saw_all_pairs = tuned is not None and getattr(tuned.config, "all_pairs", False)
    if tuned is None:
        model = task.new_model(encoder, tokenizer, space, Head(settings.head, settings.pool_span_tokens))
        task.observe(train.records, model, settings.negatives)
        reads_types = settings.read_span_types and _gains_from_types(model.config)
    else:
        add_labels(model := tuned, space)
        # A model that filters no pairs by their types stays so: this data cannot tell what its own relations joined.
        unfiltered = getattr(model.config, "relation_types", None) is None
        task.observe(train.records, model, "all" if unfiltered else settings.negatives)
        reads_types = bool(type_ids(model.config))
    if reads_types and not settings.freeze_encoder:
        add_input_types(model, tokenizer, replace(train, task="typing", kept_labels=()).labels())
    cutter = Cutter.for_model(tokenizer, model.config, settings.max_seq_length)
    model.config.max_seq_length = cutter.length
    changed: Counter[str] = Counter()
    rows = list(task.features(train.records, model, cutter, changed))
    warn_counts(changed)
    if saw_all_pairs:  # the rows follow this data alone
        model.config.all_pairs = True
    if not rows:
        raise InputError("leaves nothing to train on", settings.train_file)
    counts = {f"{split} records": len(examples.records) for split, examples in (splits | {"train": train}).items()}
    counts |= {"training rows": len(rows), **splits["train"].report.counts, **+changed}
    # The higher rate for much data is measured on encoders with entity heads alone.
    has_heads = tuned is None and encoder.entity_heads is not None
    marked = has_heads * sum(len(r.get("spans", ())) + len(r.get("relations", ())) for r in train.records)
    arguments = complete_arguments(arguments, len(rows), model.config.get_text_config(), "validation" in splits, marked)
    return Plan(
        task,
        source,
        model,
        tokenizer,
        splits,
        rows,
        counts,
        settings.keep_head or (encoder.entity_heads is not None and task.starts_from_names(model)),
        settings.early_stopping_patience,
        settings.fit_head_first,
        settings.freeze_encoder,
        settings.low_rank,
        arguments,
    )
