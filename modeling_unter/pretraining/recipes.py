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

# For a CPU and a small corpus. docs/results.md says how these were chosen.
_SHORT: dict[str, Any] = {
    "pair_aware": True,
    "fact_sentences": True,
    "argument_mask_probability": 0.3,
    "in_batch_softmax": True,
    "dropout": 0.0,
    "max_seq_length": 48,
    "page_length": 16,
    "max_pages": 4,
    "global_batch_size": 32,
    "per_device_train_batch_size": 32,
    "max_eval_samples": 256,
}

# The shipped encoders. docs/encoders.md says how these were chosen.
_SHIPPED: dict[str, Any] = {
    "sentences": True,
    "entity_heads": True,
    "pair_aware": True,
    "auto_bf16": True,
    "dropout": 0.0,
    "fact_share": 0.35,
    "argument_mask_probability": 0.15,
    "mlm_probability": 0.08,
    "sampled_softmax": 1024,
    "mlm_weight": 0.2,
    "page_weight": 0.2,
    "fact_weight": 0.2,
    "max_seq_length": 96,
    "page_length": 12,
    "max_pages": 1,
    "global_batch_size": 32,
    "per_device_train_batch_size": 32,
    "warmup_steps": 0.03,
    "max_eval_samples": 256,
    "logging_steps": 25,
}

RECIPES: dict[str, dict[str, Any]] = {
    "tiny": {
        **_SHORT,
        "model_name_or_path": "google/bert_uncased_L-2_H-128_A-2",
        "fact_share": 0.25,
        "learning_rate": 8e-4,
        "max_steps": 6000,
        "save_steps": 500,
        "logging_steps": 50,
    },
    "small": {
        **_SHORT,
        "model_name_or_path": "sentence-transformers/all-MiniLM-L6-v2",
        "fact_share": 0.3,
        "learning_rate": 3e-4,
        "max_steps": 2400,
    },
    "base": {
        **_SHORT,
        "model_name_or_path": "google-bert/bert-base-uncased",
        "fact_share": 0.75,  # a shorter run has no time to memorise its facts
        "learning_rate": 1.2e-4,
        "max_steps": 600,
        "max_eval_samples": 128,
    },
    "unter-small": {
        **_SHIPPED,
        "model_name_or_path": "sentence-transformers/all-MiniLM-L6-v2",
        "low_rank": 40,
        "learning_rate": 1.5e-3,
        "max_steps": 2200,
        "save_steps": 200,
    },
    "unter-base": {
        **_SHIPPED,
        "model_name_or_path": "FacebookAI/roberta-base",
        "low_rank": 32,
        "mlm_weight": 0.5,
        "learning_rate": 7e-4,
        "max_steps": 560,
        "save_steps": 50,
    },
    # A user's documents and glossary. docs/own-knowledge.md says how these were chosen.
    "glossary": {
        **_SHIPPED,
        "model_name_or_path": "unter-small",
        "glossary": True,
        "low_rank": 40,
        "keep_weight": 0.05,
        "fact_share": 0.05,
        "mlm_weight": 0.05,
        "page_weight": 0.05,
        "fact_weight": 0.05,
        "learning_rate": 1.5e-3,
        "max_steps": 400,
        "max_eval_samples": 64,
    },
    "paper": _PAPER,
    "paper-large": _PAPER | {"model_name_or_path": "google-bert/bert-large-uncased", "per_device_train_batch_size": 8},
    "paper-roberta-large": _PAPER
    | {"model_name_or_path": "FacebookAI/roberta-large", "per_device_train_batch_size": 8},
}
