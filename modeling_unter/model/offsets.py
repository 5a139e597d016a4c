"""From character offsets to tokens and back, the same way for every tokenizer."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable


class TokenOffsets:
    """The characters of a text's tokens, without the spaces that some tokenizers attach to them.

    `tokens`, `starts` and `ends` list the tokens that cover a visible character. Special tokens cover none.
    """

    def __init__(self, text: str, offsets: Iterable[tuple[int, int]]) -> None:
        self.tokens: list[int] = []
        self.starts: list[int] = []
        self.ends: list[int] = []
        for token, (start, end) in enumerate(offsets):
            while start < end and text[start].isspace():
                start += 1
            while start < end and text[end - 1].isspace():
                end -= 1
            if start < end:
                self.tokens.append(token)
                self.starts.append(start)
                self.ends.append(end)

    def locate(self, start: int, end: int) -> tuple[int, int] | None:
        """The first and the last token that overlap the characters `start` to `end`, or None if no token does."""
        first, last = bisect_right(self.ends, start), bisect_left(self.starts, end) - 1
        return (self.tokens[first], self.tokens[last]) if first <= last else None
