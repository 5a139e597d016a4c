"""The config, tokenizer and models.

These files are copied flat into every Unter checkpoint as its remote code, so they import one another only as
`from .sibling import name`, and nothing else from this project.
"""
