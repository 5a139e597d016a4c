"""Every setting of a pre-training run. Each field is a flag of `unter pretrain`; the defaults fit a laptop."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from ..errors import InputError

# The runs that the first release stored do not name these, so they are recorded only where they are set.
_NEWER = {"entity_heads", "low_rank", "sentences", "glossary", "auto_bf16"}  # and each loss's weight


def _shapes(default: Any, help: str) -> Any:
    """A setting that shapes the weights, so that a run cannot be resumed with another value."""
    return field(default=default, metadata={"help": help})


def _free(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help}, compare=False)


@dataclass
class PretrainingSettings:
    corpus: str = field(metadata={"help": "a folder that `unter corpus` built"}, compare=False)
    output_dir: str = field(metadata={"help": "where the exported encoder goes"}, compare=False)
    model_name_or_path: str = _shapes("google-bert/bert-base-uncased", "the encoder to start from")
    recipe: str | None = _free(None, "named settings, which the other flags override")

    knowledge: Literal["both", "pages", "facts", "none"] = _shapes("both", "E+R, E, R, or the MLM-only control")
    span_representation: Literal["markers", "boundary"] = _shapes("markers", "boundary is the paper's Token-Concat")
    pair_aware: bool = _shapes(False, "decode a fact's relation from the markers of both its arguments")
    decoder_layers: int = _shapes(1, "the decoder's depth")
    decoder_window: int = _shapes(2, "earlier tokens that a page prediction sees; 0 for all")
    dropout: float | None = _shapes(None, "dropout during pre-training; by default the backbone's")
    entity_heads: bool = _shapes(False, "with --sentences: also learn to find mentions and to label them by name")
    glossary: bool = _shapes(False, "with --entity_heads: the starting encoder adds the mentions that no name matched")
    low_rank: int = _shapes(0, "train a delta of this rank on each linear layer, and not the whole encoder")

    mlm_weight: float = _shapes(1.0, "the weight of the masked-LM loss")
    page_weight: float = _shapes(1.0, "the weight of the decoder's loss on pages")
    fact_weight: float = _shapes(1.0, "the weight of the decoder's loss on facts")
    mention_weight: float = _shapes(1.0, "the weight of the entity heads' loss on where mentions are")
    type_weight: float = _shapes(1.0, "the weight of the entity heads' loss on types")
    relation_weight: float = _shapes(1.0, "the weight of the entity heads' loss on relations")
    next_sentence_weight: float = _shapes(0.0, "the weight of next-sentence prediction; BERT's is 1")
    keep_weight: float = _shapes(0.0, "freeze the entity heads, and weigh the states' drift from the start by this")

    sentences: bool = _shapes(False, "a sequence is a sentence with a mention, labelled files' too; rows are packed")
    max_seq_length: int = _shapes(128, "slots in a sequence: text, special tokens and markers")
    short_seq_length: int | None = _shapes(None, "use this length for the first 90 percent of the steps")
    page_length: int = _shapes(64, "tokens of a page that the decoder reproduces")
    max_pages: int | None = _shapes(None, "pages a sequence at most, drawn afresh each time; by default all")
    name_links: bool = _shapes(True, "use links found by name, besides real anchors")
    descriptions: bool = _shapes(True, "use knowledge-base descriptions as text")
    fact_share: float = _shapes(0.0, "share of the sequences that are cut around a fact")
    relation_balance: float = _shapes(0.5, "for those: 0 draws every fact equally often, 1 every relation")
    fact_sentences: bool = _shapes(False, "for those: just the sentence, that fact, and its arguments' pages")
    mlm_probability: float = _shapes(0.15, "share of the text tokens that MLM predicts")
    argument_mask_probability: float = _shapes(0.0, "chance that an argument of a fact is masked whole")
    sampled_softmax: int = _shapes(0, "negatives of a sampled softmax; 0 for the exact loss")
    in_batch_softmax: bool = _shapes(False, "normalise over the targets of the same forward pass alone")

    max_steps: int = _shapes(1000, "optimiser steps")
    global_batch_size: int = _shapes(16, "sequences a step, over all processes; accumulation follows from it")
    per_device_train_batch_size: int = _shapes(8, "sequences in one forward pass at most")
    learning_rate: float = _shapes(1e-4, "the peak, after which it falls linearly to 0")
    warmup_steps: float = _shapes(0.1, "steps of warm-up; below 1, a share of max_steps")
    weight_decay: float = _shapes(0.01, "AdamW's, on matrices only")
    max_grad_norm: float = _shapes(1.0, "clip gradients to this norm; 0 for no clipping")
    seed: int = _shapes(42, "seeds the new weights, the data order, the masks and dropout")
    bf16: bool = _shapes(False, "mixed precision with bfloat16")
    fp16: bool = _shapes(False, "mixed precision with float16, on a GPU")
    auto_bf16: bool = _shapes(False, "use bfloat16 on hardware that is faster with it")

    gradient_checkpointing: bool = _free(False, "recompute the encoder's layers, to save memory")
    torch_compile: bool = _free(False, "compile the model with torch.compile")
    use_cpu: bool = _free(False, "stay on the CPU even where there is an accelerator")
    save_steps: int = _free(100, "steps between checkpoints")
    save_total_limit: int = _free(2, "checkpoints to keep")
    logging_steps: int = _free(10, "steps between log lines")
    eval_steps: int = _free(0, "steps between held-out measurements; by default, a fifth of the run")
    max_eval_samples: int = _free(128, "held-out sequences to measure on")
    report_to: list[str] | None = _free(None, "Accelerate's trackers, such as tensorboard or wandb")
    cache_dir: str | None = _free(None, "where the tokenised corpus is kept; by default under HF_HOME")
    overwrite_output_dir: bool = _free(False, "replace an earlier run, once this one has succeeded")
    push_to_hub: bool = _free(False, "publish the encoder when it is done")
    hub_model_id: str | None = _free(None, "OWNER/NAME; by default the output folder's name")
    hub_private_repo: bool = _free(False, "create the repository as a private one")

    def __post_init__(self) -> None:
        least = {
            1: "max_steps global_batch_size per_device_train_batch_size decoder_layers page_length max_pages "
            "save_steps save_total_limit logging_steps",
            16: "max_seq_length short_seq_length",
            0: "decoder_window sampled_softmax learning_rate warmup_steps weight_decay max_grad_norm seed eval_steps "
            "max_eval_samples low_rank mlm_weight page_weight fact_weight mention_weight type_weight relation_weight "
            "next_sentence_weight keep_weight",
        }
        for bound, names in least.items():
            for name in names.split():
                if (value := getattr(self, name)) is not None and not value >= bound:
                    raise InputError(f"--{name} must be at least {bound}, not {value}")
        for name in ("dropout", "fact_share", "relation_balance", "mlm_probability", "argument_mask_probability"):
            if (value := getattr(self, name)) is not None and not 0 <= value <= 1:
                raise InputError(f"--{name} must lie between 0 and 1, not {value}")
        if self.bf16 and self.fp16:
            raise InputError("choose one of --bf16 and --fp16")
        if self.sampled_softmax and self.in_batch_softmax:
            raise InputError("--sampled_softmax needs --in_batch_softmax false; a recipe may have switched that on")
        if self.entity_heads and not (self.sentences and self.span_representation == "markers"):
            raise InputError("--entity_heads needs --sentences, and markers as the --span_representation")
        if self.next_sentence_weight and (self.sentences or self.fact_sentences):
            raise InputError("--next_sentence_weight needs running text, so neither --sentences nor --fact_sentences")
        if self.keep_weight and not self.entity_heads:
            raise InputError("--keep_weight needs --entity_heads")
        if self.glossary and not (self.entity_heads and self.name_links):
            raise InputError("--glossary needs --entity_heads and --name_links; `--recipe glossary` sets all three")
        if (self.short_seq_length or 0) > self.max_seq_length:
            raise InputError("--short_seq_length must not exceed --max_seq_length")

    def identity(self) -> dict[str, Any]:
        """The settings that shape the weights."""
        fields = self.__dataclass_fields__
        shaping = {name: value for name, value in asdict(self).items() if fields[name].compare}
        newer = _NEWER | {name for name in fields if name.endswith("_weight")}
        return {name: value for name, value in shaping.items() if name not in newer or value != fields[name].default}

    @property
    def loss_weights(self) -> tuple[float, ...]:
        from ..model.targets import LOSSES  # imports PyTorch, which reading the flags must not

        return tuple(getattr(self, loss.replace("_loss", "_weight")) for loss in LOSSES)

    def length_at(self, step: int) -> int:
        """The sequence length of a step, counted from 0."""
        return self.short_seq_length if self.short_seq_length and step < self.short_steps else self.max_seq_length

    @property
    def short_steps(self) -> int:
        return self.max_steps * 9 // 10 if self.short_seq_length else 0

    def learning_rate_at(self, step: int) -> float:
        warmup = round(self.warmup_steps * self.max_steps if self.warmup_steps < 1 else self.warmup_steps)
        if step < warmup:
            return self.learning_rate * (step + 1) / warmup
        return self.learning_rate * (self.max_steps - step) / (self.max_steps - warmup)
