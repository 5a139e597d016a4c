"""Pre-training: the token cache, batches, the step, checkpoints and recipes."""
