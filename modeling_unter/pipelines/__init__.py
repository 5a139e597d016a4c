"""Prediction on raw text: windows, batching by length, and the pipelines."""
