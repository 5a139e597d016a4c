"""The source files that a checkpoint carries, so that `trust_remote_code=True` opens it where this package is not.

Each copy ends in a line with a hash of the rest. Any release can so tell an untouched copy from a user's own file.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from transformers.dynamic_module_utils import get_relative_import_files

_STAMP = b"# Copied from modeling-unter, and replaced on saving while its hash is "
# The copies of release 0.1.0 have no stamp. There, the config's `auto_map` shows whose they are.
_UNSTAMPED = (
    *("backbones", "configuration", "decoder", "losses", "markers", "modeling", "offsets", "pretrained", "stock"),
    *("targets", "tokenization"),
)


def code_files(*modules: str) -> list[Path]:
    """The modules' source files, and those of all that they import from this folder. By default, every model's."""
    entries = [Path(__file__).with_name(f"{module}.py") for module in modules or ("modeling", "extraction")]
    return sorted({Path(file) for entry in entries for file in (entry, *get_relative_import_files(entry))})


def _code(file: Path) -> bytes:
    """A file's content before its stamp."""
    return file.read_bytes().partition(b"\n" + _STAMP)[0]


def _stamped(code: bytes) -> bytes:
    return code + b"\n" + _STAMP + hashlib.sha256(code).hexdigest()[:16].encode() + b"\n"


def _has_unstamped_copies(folder: Path) -> bool:
    try:
        ours = json.loads((folder / "config.json").read_bytes())["auto_map"]["AutoModel"] == "modeling.UnterModel"
    except (OSError, ValueError, KeyError, TypeError):
        return False
    files = (folder / "modeling.py", folder / "pretrained.py")  # a tokenizer's save stamps neither
    return ours and not any(file.is_file() and _STAMP in file.read_bytes() for file in files)


def check_code(folder: Path, files: Sequence[Path]) -> None:
    """Refuse a folder in which copying `files` would replace a user's own, or a copy that they have edited."""
    for file in files:
        if (target := folder / file.name).exists():
            untouched = target.read_bytes() in (_code(file), _stamped(_code(target)))
            if not (untouched or (file.stem in _UNSTAMPED and _has_unstamped_copies(folder))):
                raise FileExistsError(
                    f"{target} would be replaced by the model's code of that name, but unter did not write it, or it "
                    "was changed since. Move it, or save to another folder."
                )


def copy_code(folder: Path, files: Sequence[Path]) -> None:
    """Write stamped copies of `files`, after checking all of them."""
    check_code(folder, files)
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if folder.resolve() != file.parent.resolve():
            (folder / file.name).unlink(missing_ok=True)  # never write through a link
            (folder / file.name).write_bytes(_stamped(_code(file)))
