"""Named settings. A recipe counts steps, not minutes, so it gives the same model on any machine."""

from typing import Any

# Section 4.1: real anchors in articles, contiguous text, the exact loss. Precision is left to the hardware's owner.
_PAPER: dict[str, Any] = {
    "model_name_or_path": "google-bert/bert-base-uncased",
    "pair_aware": False,
    "name_links": False,
    "descriptions": False,
    "fact_share": 0.0,
    "argument_mask_probability": 0.0,
    "sampled_softmax": 0,
    "max_seq_length": 512,
    "page_length": 64,
    "global_batch_size": 2048,
    "per_device_train_batch_size": 16,
    "learning_rate": 2e-4,
    "warmup_steps": 0.1,
    "max_steps": 10_000,
    "save_steps": 250,
    "max_eval_samples": 512,
}

RECIPES: dict[str, dict[str, Any]] = {
    "paper": _PAPER,
    "paper-large": _PAPER | {"model_name_or_path": "google-bert/bert-large-uncased", "per_device_train_batch_size": 8},
    "paper-roberta-large": _PAPER
    | {"model_name_or_path": "FacebookAI/roberta-large", "per_device_train_batch_size": 8},
}
