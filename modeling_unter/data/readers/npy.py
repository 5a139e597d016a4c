"""The rows of a NumPy `.npy` file, without loading a pickle.

NumPy pickles rows of unequal length. Of such a file the opcodes are only listed, and the lists of strings that they
spell are kept: nothing is imported or called.
"""

import pickletools
import tempfile
from collections.abc import Iterator
from tokenize import TokenError
from typing import IO, Any

from ...errors import InputError
from ...io.files import FilePath, read_bytes

MAGIC = b"\x93NUMP"
_MAX_ROW_BYTES = 1 << 24


def read_rows(path: FilePath) -> Iterator[Any]:
    """Each row as a list. Byte strings stay bytes."""
    import numpy as np  # slow to import

    headers = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
    with tempfile.TemporaryFile() as file:
        file.writelines(read_bytes(path))
        file.seek(0)
        try:
            shape, by_column, dtype = headers[np.lib.format.read_magic(file)[0]](file)
            if dtype.hasobject:
                items = _pickled_items(file)
                if len(shape) == 2:
                    items = [items[start : start + shape[1]] for start in range(0, len(items), shape[1])]
                yield from items
                return
            if len(shape) != 2 or by_column or not 0 < (size := shape[1] * dtype.itemsize) <= _MAX_ROW_BYTES:
                raise ValueError(f"expected a table stored row by row, and its shape is {shape}")
            for _ in range(shape[0]):
                if len(row := file.read(size)) < size:
                    raise ValueError("it is cut off")
                yield np.frombuffer(row, dtype).tolist()
        except (ValueError, LookupError, AttributeError, TokenError) as error:
            raise InputError(f"not a readable .npy file ({error})", path) from None


def _pickled_items(file: IO[bytes]) -> list[Any]:
    """The pickle's first list, which holds an array's items. Whatever is neither list nor string becomes None."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    first: list[Any] | None = None
    for code, argument, _ in pickletools.genops(file):
        if code.name == "MARK":
            marks.append(len(stack))
        elif code.name in ("BINPUT", "LONG_BINPUT", "MEMOIZE"):
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif code.name in ("BINGET", "LONG_BINGET"):
            stack.append(memo[argument])
        elif code.name in ("SHORT_BINSTRING", "BINSTRING"):  # Python 2's, which `genops` decodes as Latin-1
            stack.append(str(argument).encode("latin-1"))
        elif code.name in ("SHORT_BINUNICODE", "BINUNICODE", "SHORT_BINBYTES", "BINBYTES"):
            stack.append(argument)
        elif code.name == "EMPTY_LIST":
            stack.append([])
            first = stack[-1] if first is None else first
        elif code.name in ("APPEND", "APPENDS"):
            start = marks.pop() if code.name == "APPENDS" else len(stack) - 1
            stack[start - 1].extend(stack[start:])
            del stack[start:]
        else:
            taken = code.stack_before
            if pickletools.markobject in taken:
                start = marks.pop() - taken.index(pickletools.markobject)
            else:
                start = len(stack) - len(taken)
            stack[start:] = [None] * len(code.stack_after)
    if first is None:
        raise ValueError("it holds no list")
    return first
