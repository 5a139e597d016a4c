"""Fine-tuning on Trainer: data, features, defaults, scoring and comparison."""
