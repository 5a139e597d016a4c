"""The error for a user's mistake. The command line prints its message, with no traceback, and exits 2."""

import os


class InputError(ValueError):
    """Bad input or settings. The message reads `file, line N: cause`, as far as the place is known."""

    def __init__(self, cause: str, path: str | os.PathLike[str] | None = None, line: int | None = None) -> None:
        super().__init__(cause, path, line)
        self.cause, self.path, self.line = cause, path, line

    def __str__(self) -> str:
        place = [] if self.path is None else [os.fspath(self.path)]
        if self.line is not None:
            place.append(f"line {self.line}")
        return f"{', '.join(place)}: {self.cause}" if place else self.cause
