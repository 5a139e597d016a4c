"""Learning from a glossary, whose names match only a part of the mentions in a text."""
