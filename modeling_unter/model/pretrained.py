"""What the Unter models share: the stock backbone, loading and saving, and the states of spans."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedConfig, PreTrainedModel
from transformers import initialization as init

from .configuration import UnterConfig
from .copied_code import code_files, copy_code
from .entity_heads import EntityHeads, wording
from .input_types import add_input_types, drop_input_types
from .markers import Layout, append_markers, encode
from .stock import logger, quiet_loading, read_stock_weights, require_encoder
from .tokenization import UnterTokenizer, hub_options

ReadNames = Callable[[Sequence[str]], Tensor]  # from labels to the vectors of their names


class UnterPreTrainedModel(PreTrainedModel):
    config_class = UnterConfig
    base_model_prefix = "backbone"
    supports_gradient_checkpointing = True
    _supports_sdpa = True
    _reads_mlm_head = False
    _module = "modeling"  # the class's own file; a checkpoint also needs `modeling`, for AutoModel

    def __init__(self, config: UnterConfig) -> None:
        config.check()
        super().__init__(config)
        config.encoder_config._attn_implementation = config._attn_implementation
        self.backbone = AutoModel.from_config(config.encoder_config, dtype=torch.get_default_dtype())
        self.entity_heads = EntityHeads(config.encoder_config.hidden_size) if config.entity_heads else None
        self._freeze_unused()

    def _freeze_unused(self) -> None:
        """The pooler and the entity heads are carried along. DDP must not wait for a gradient that no loss gives."""
        if getattr(self.backbone, "pooler", None) is not None:
            self.backbone.pooler.requires_grad_(self._reads_mlm_head and self.config.next_sentence)
        if self.entity_heads is not None:
            self.entity_heads.requires_grad_(self._reads_mlm_head)

    @property
    def _can_start_heads(self) -> bool:
        return self.entity_heads is not None and hasattr(self, "_start_from_names")

    @torch.no_grad()
    def _start_heads(self, tokenizer: UnterTokenizer, read: ReadNames | None = None) -> None:
        """Start a task's new heads from the entity heads, which are then dropped."""
        heads, training = cast(EntityHeads, self.entity_heads), self.training
        self.eval()._start_from_names(
            heads, read or (lambda labels: heads.read_names(self.backbone, tokenizer, [*map(wording, labels)]))
        )
        self.entity_heads, self.config.entity_heads = None, False
        self.train(training)

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self and hasattr(self, "output_bias"):
            init.zeros_(self.output_bias)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.backbone.set_input_embeddings(value)

    def resize_token_embeddings(self, new_num_tokens: int | None = None, *args: Any, **kwargs: Any) -> nn.Embedding:
        if new_num_tokens is not None and new_num_tokens <= max(self.config.marker_token_ids):
            raise ValueError(f"A vocabulary of {new_num_tokens} would lose the markers; use len(UnterTokenizer).")
        embeddings = self.backbone.resize_token_embeddings(new_num_tokens, *args, **kwargs)
        if hasattr(self, "output_bias"):
            added = embeddings.num_embeddings - len(self.output_bias)
            self.output_bias: nn.Parameter = nn.Parameter(nn.functional.pad(self.output_bias.detach(), (0, added)))
        return embeddings

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load an Unter folder, an exported encoder or a supported stock encoder.

        Heads that the checkpoint lacks start afresh, with a warning. Missing encoder weights are an error.
        """
        path, hub = pretrained_model_name_or_path, hub_options(kwargs)
        if path is None:
            loaded = super().from_pretrained(None, *args, **kwargs)
            (loaded[0] if isinstance(loaded, tuple) else loaded)._freeze_unused()
            return loaded
        wants_report, input_types = kwargs.pop("output_loading_info", False), kwargs.pop("input_types", None)
        kwargs.setdefault("use_safetensors", True)
        stored, _ = UnterConfig.get_config_dict(path, **hub)
        if (recognizer := stored.get("unter", {}).get("recognizer")) and getattr(cls, "_task", None) == "ner":
            kwargs = recognizer | {"id2label": stored["id2label"]} | kwargs
        if stored.get("task") in ("ner", "extraction"):  # the classes for those tasks set it again
            stored = stored | {"task": "typing"}
        config, dtype = kwargs.pop("config", None), kwargs.pop("dtype", None)
        if not isinstance(config, PreTrainedConfig):
            source = stored if config is None else UnterConfig.get_config_dict(config, **hub)[0]
            config, kwargs = cls.config_class.from_dict(dict(source), return_unused_kwargs=True, **kwargs)
        elif config.model_type != "unter":
            config = cls.config_class.from_dict(config.to_dict(), id2label=config.id2label)
        else:
            config = type(config).from_dict(config.to_dict(), attn_implementation=config._attn_implementation)

        input_types = [*drop_input_types(config, len(stored.get("input_types") or ())), *(input_types or ())]
        source_path = path
        if stored["model_type"] != "unter":
            options = {**hub, "use_safetensors": kwargs.pop("use_safetensors")}
            weights = read_stock_weights(path, config, cls._reads_mlm_head, options)
            if recognizer and not hasattr(cls, "_task"):  # a recogniser's heads mean nothing to another model
                weights = {name: weight for name, weight in weights.items() if not name.startswith("classifier.")}
            kwargs["state_dict"], source_path = weights, None
        with quiet_loading():
            kwargs |= {} if dtype is None else {"dtype": dtype}  # it may be "auto", which a config cannot hold
            mismatches_allowed = kwargs.pop("ignore_mismatched_sizes", False)
            model, report = super().from_pretrained(
                source_path,
                *args,
                config=config,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                **kwargs,
            )
        mismatched = [key for key, *_ in report["mismatched_keys"]]
        require_encoder(path, [*report["missing_keys"], *mismatched], "backbone.")
        if mismatched and not mismatches_allowed:
            raise ValueError(
                f"The head stored in {path} ({', '.join(sorted(mismatched))}) has another shape than this task and "
                "these labels need. Pass ignore_mismatched_sizes=True to start a new one."
            )
        if model._can_start_heads:
            model._start_heads(UnterTokenizer.from_pretrained(path, **hub))
            logger.info(f"{cls.__name__} starts its heads from those of {path}, by the names of the labels.")
        elif new := sorted({key.split(".")[0] for key in [*report["missing_keys"], *mismatched]} - {"backbone"}):
            logger.warning(f"{path} has no trained {' or '.join(new)}; {cls.__name__} starts a new one, to be trained.")
        if input_types:
            add_input_types(model, UnterTokenizer.from_pretrained(path, **hub), input_types)
        if recognizer and "max_seq_length" in stored:
            model.config.max_seq_length = stored["max_seq_length"]
        model.name_or_path = model.config.name_or_path = str(path)
        model._freeze_unused()
        return (model, report) if wants_report else model

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **kwargs: Any) -> None:
        """Save the weights and config, with the code that `trust_remote_code=True` needs where this package is not."""
        if is_main_process:  # first, so that `push_to_hub=True` finds it
            copy_code(Path(save_directory), code_files("modeling", self._module))
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)
        if is_main_process:
            share_weights(Path(save_directory))

    def peft_targets(self) -> dict[str, Any]:
        """What PEFT is to train, as in `LoraConfig(r=8, **model.peft_targets())`.

        Returns:
            The encoder's linear layers as `target_modules`, the heads as `modules_to_save`, and the marker rows as
            `trainable_token_indices`.
        """
        return peft_targets(self)

    def _mark(self, text: Layout, groups: list[tuple[Tensor, list[int]]], **options: Any) -> tuple[Any, list[Tensor]]:
        """Encode the text once, with markers for every kind of group given (equation 1).

        groups: for each kind, its tokens [batch, groups, k], negative in padding, and its k marker ids.
        Returns the backbone's output, and for each kind the states [batch, groups, k * hidden], zero in padding.
        """
        layout, slots = text, []
        for tokens, marker_ids in groups:
            if self.config.span_representation == "boundary":
                slots.append(tokens.clamp(min=0).flatten(1))
                continue
            start, layout = layout.input_ids.shape[1], append_markers(layout, tokens, marker_ids)
            slots.append(torch.arange(start, layout.input_ids.shape[1], device=tokens.device).expand(len(tokens), -1))
        output = encode(self.backbone, layout, None, **options)
        hidden, states = output.last_hidden_state, []
        for index, (tokens, marker_ids) in zip(slots, groups, strict=True):
            picked = hidden.gather(1, index[..., None].expand(-1, -1, hidden.shape[-1]))
            shape = (*tokens.shape[:2], len(marker_ids) * hidden.shape[-1])
            states.append(picked.view(shape) * (tokens[..., :1] >= 0))
        return output, states


def peft_targets(model: PreTrainedModel) -> dict[str, Any]:
    """As the method of that name, for a stock model too."""
    trained = {name for name, part in model.named_modules() if any(p.requires_grad for p in part.parameters())}
    layers = model.base_model.named_modules(prefix=model.base_model_prefix)
    return {
        "target_modules": [name for name, layer in layers if isinstance(layer, nn.Linear) and name in trained],
        "modules_to_save": [name for name, _ in model.named_children() if name in trained - {model.base_model_prefix}],
        "trainable_token_indices": getattr(model.config, "marker_token_ids", None),
    }


def share_weights(folder: Path) -> None:
    """Give saved weights the mode of their config, which follows the umask. Safetensors writes them as 0600."""
    if (folder / "config.json").exists():
        for weights in folder.glob("model*.safetensors"):
            shutil.copymode(folder / "config.json", weights)


def span_tokens(span_starts: Tensor, span_ends: Tensor) -> Tensor:
    """[batch, spans, 2]: each span's first and last token."""
    return torch.stack([span_starts, span_ends], dim=-1)


def pair_tokens(spans: Tensor, pair_heads: Tensor, pair_tails: Tensor) -> Tensor:
    """[batch, pairs, 4]: the first and last token of each pair's head, then of its tail; -1 in padding."""
    ends = [spans.gather(1, index.clamp(min=0)[..., None].expand(-1, -1, 2)) for index in (pair_heads, pair_tails)]
    return torch.cat(ends, dim=-1).masked_fill(pair_heads[..., None] < 0, -1)
