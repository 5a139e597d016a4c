"""UNTER for Transformers."""
