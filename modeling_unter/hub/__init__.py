"""Output folders, the stock export, model cards and publishing."""
