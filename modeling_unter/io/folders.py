"""A run's output folder.

A run works inside `in-progress/` and touches nothing else until it has succeeded. Its results are then moved to the
top level, `run.json` last. So a failed run never damages earlier output, and a killed one can be told from a finished
one. `run.json` holds a hash of each result, and a later run replaces or deletes only the files that still match.
"""

import itertools
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..errors import InputError
from .outputs import (
    NOT_OURS,
    SCRATCH,
    Inputs,
    atomic_folder,
    digest,
    json_object,
    read_json,
    refuse_inputs,
    remove_folder,
    write_json,
)

__all__ = ["RunFolder", "atomic_folder", "read_json", "remove_folder", "write_json"]

logger = logging.getLogger(__name__)

RUN_FILE = "run.json"
WORK_FOLDER = "in-progress"
DECODER_FOLDER = "with-decoder"
LOGS_FOLDER = "logs"  # for trackers, which write while the run lasts
CARD_FILE = "README.md"
MODEL_RESULTS = (
    CARD_FILE,
    "config.json",
    "model.safetensors",
    "heads.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)
PRETRAINING_RESULTS = (*MODEL_RESULTS, "log.jsonl", "curves.png", f"{DECODER_FOLDER}/*")

_IDENTITY_FILE = "settings.json"
_CLAIM_FILE = ".unter-run"  # shows that a work folder is ours
_MOVED_FILE = "moved.json"  # the hashes of results on their way up, for a run that is killed before `run.json`
_BOOKKEEPING = ("lock", _IDENTITY_FILE, _MOVED_FILE, _CLAIM_FILE)
_WORK = ("checkpoint-[0-9]*", "result", "runs", "log.jsonl", f"{SCRATCH}*", ".partial-*")
# What release 0.1.0, which recorded no hashes, wrote into the decoder's folder.
_OLD_DECODER_FILES = (
    *MODEL_RESULTS[1:],
    *("backbones.py", "configuration.py", "decoder.py", "losses.py", "markers.py", "modeling.py", "offsets.py"),
    *("pretrained.py", "stock.py", "targets.py", "tokenization.py"),
)


def read_run(folder: Path) -> dict[str, Any]:
    """The summary of the finished run in a folder; empty if it has no `run.json` of ours."""
    run = json_object(folder / RUN_FILE)
    return run if isinstance(run.get("settings"), dict) and isinstance(run.get("files"), list) else {}


def stored_identity(folder: Path) -> dict[str, Any]:
    """The settings of a folder's unfinished run, else those of its finished one; empty if it has neither."""
    return json_object(folder / WORK_FOLDER / _IDENTITY_FILE) or dict(read_run(folder).get("settings", {}))


class RunFolder:
    """An output folder, claimed for one run.

    Args:
        identity: Every setting that shapes the result.
        overwrite: Whether the run may replace an earlier one, or write beside other files.
        inputs: The files and folders that the run reads, which it must not replace.
        results: Patterns of the files that the run will write. Someone else's file of such a name is refused.
        scratch: Patterns of what the run writes into `work`, beside checkpoints.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        identity: Mapping[str, Any],
        overwrite: bool,
        *,
        inputs: Inputs = (),
        results: Sequence[str] = PRETRAINING_RESULTS,
        scratch: Sequence[str] = (),
    ) -> None:
        self.path = Path(path)
        self.work = self.path / WORK_FOLDER
        self.identity = json.loads(json.dumps(identity))
        self.overwrite, self.results, self.scratch = overwrite, results, (*_WORK, *scratch)
        self.inputs = [Path(name) for name in inputs if name]

    def finished_run(self) -> dict[str, Any] | None:
        """The summary of this very run if it is already done, or None if it may start or resume. Refuses all else."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError("the output folder is a file", self.path)
        refuse_inputs([self.path], self.inputs)
        self._check_work()
        if not self.overwrite:
            if (self.work / _IDENTITY_FILE).exists():
                self._require_same(read_json(self.work / _IDENTITY_FILE), "an unfinished")
            elif run := read_run(self.path):
                self._require_same(run["settings"], "a finished")
                self._require_whole(run)
                return run
            elif any(
                entry.name not in (WORK_FOLDER, LOGS_FOLDER) and not entry.name.startswith((SCRATCH, ".partial-"))
                for entry in self.path.glob("*")
            ):
                raise InputError("the folder is not empty. Choose another, or pass --overwrite_output_dir.", self.path)
        ours = self._our_files()
        refuse_inputs(ours, self.inputs)
        for pattern in (RUN_FILE, *self.results):
            if strangers := sorted(set(self.path.glob(pattern)) - ours):
                raise InputError(NOT_OURS, strangers[0])
        return None

    def _check_work(self) -> None:
        """Refuse a work folder that is not ours, or that holds an input or someone else's file."""
        if not os.path.lexists(self.work):
            return
        if self.work.is_symlink() or not self.work.is_dir():
            raise InputError(NOT_OURS, self.work)
        if any(source.resolve().is_relative_to(self.work.resolve()) for source in self.inputs):
            raise InputError("holds an input of this command, and would be deleted. Write elsewhere.", self.work)
        claimed = (self.work / _CLAIM_FILE).exists() or _is_old_identity(json_object(self.work / _IDENTITY_FILE))
        for entry in sorted(self.work.iterdir()):
            known = entry.name in _BOOKKEEPING or any(map(entry.match, self.scratch))
            if not (known if claimed else entry.name == "lock" and not entry.stat().st_size):
                raise InputError(NOT_OURS, entry)

    def _require_same(self, stored: Mapping[str, Any], state: str) -> None:
        changes = [
            f"{name} was {stored.get(name)!r} and is now {self.identity.get(name)!r}"
            for name in {**stored, **self.identity}
            if stored.get(name) != self.identity.get(name)
        ]
        if changes:
            raise InputError(
                f"holds {state} run with other settings: {'; '.join(changes[:6])}. "
                "Repeat its settings, choose another folder, or pass --overwrite_output_dir.",
                self.path,
            )

    def _require_whole(self, run: Mapping[str, Any]) -> None:
        hashes = run.get("hashes", {})
        for name in hashes or run["files"]:
            if name in (CARD_FILE, "curves.png", "log.jsonl") or name.startswith(LOGS_FOLDER):
                continue
            file = self.path / name
            if not file.exists():
                raise InputError("is missing from this finished run. --overwrite_output_dir repeats the run.", file)
            if hashes and file.suffix == ".safetensors" and digest(file) != hashes[name]:
                raise InputError("is not what this run wrote. Move it, and pass --overwrite_output_dir.", file)

    def _our_files(self) -> set[Path]:
        """The results of earlier runs that are still as they were written."""
        run = read_run(self.path)
        known = [*run.get("hashes", {}).items(), *json_object(self.work / _MOVED_FILE).get("hashes", ())]
        names = [name for name, recorded in known if digest(self.path / name) == recorded]
        if run and "hashes" not in run:
            names += run["files"]
            if DECODER_FOLDER in run["files"]:
                names += [f"{DECODER_FOLDER}/{name}" for name in _OLD_DECODER_FILES]
        files = {self.path / name for name in [*names, *[RUN_FILE] * bool(run)]}
        return {file for file in files if file.is_file() and file.resolve().is_relative_to(self.path.resolve())}

    @contextmanager
    def working(self) -> Iterator[None]:
        """Hold the folder against other runs. An unfinished run with the same settings is kept, to be resumed."""
        self._check_work()
        existed = self.path.exists()
        self.work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.work / "lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise InputError("another run is writing to this folder", self.path) from None
        try:
            (self.work / _CLAIM_FILE).touch()
            if json_object(self.work / _IDENTITY_FILE) != self.identity:
                self._clear_work()
                write_json(self.work / _IDENTITY_FILE, self.identity)
            yield
        finally:
            lock.release()
            if not any(self.work.glob("checkpoint-*")) and not (self.work / _MOVED_FILE).exists():
                self._clear_work()  # nothing to resume, so other settings may follow
                for name in _BOOKKEEPING:
                    (self.work / name).unlink(missing_ok=True)
                for folder in [self.work] if existed else [self.work, self.path]:
                    with suppress(OSError):  # someone has put a file there
                        folder.rmdir()

    def _clear_work(self) -> None:
        (self.work / _IDENTITY_FILE).unlink(missing_ok=True)  # first: without it, the rest is never resumed
        for entry in list(self.work.iterdir()):
            if any(map(entry.match, self.scratch)):
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()

    @contextmanager
    def finishing(self, run: dict[str, Any]) -> Iterator[Path]:
        """Yield a folder for the results, then move them to the top level and record `run`. Use inside `working`."""
        result = self.work / "result"
        with atomic_folder(result) as staging:
            yield staging
        staged = sorted(file for file in result.rglob("*") if file.is_file())
        hashes = {file.relative_to(result).as_posix(): digest(file) for file in staged}
        run |= {"settings": self.identity, "files": sorted(entry.name for entry in result.iterdir()), "hashes": hashes}
        ours, moved = self._our_files(), json_object(self.work / _MOVED_FILE).get("hashes", [])
        if (earlier := read_run(self.path)) and "hashes" not in earlier:
            ours.discard(self.path / CARD_FILE)  # nothing shows whether it was edited
        write_json(self.work / _MOVED_FILE, {"hashes": [*moved, *hashes.items()]})
        targets = [self.path / name for name in hashes]
        for target in [*targets, self.path / RUN_FILE]:
            if os.path.lexists(target) and target not in ours:
                _set_aside(target)
        for source, target in zip(staged, targets, strict=True):
            if target.parent.is_file():
                _set_aside(target.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(source, target)
        for stale in ours - {*targets, self.path / RUN_FILE}:
            stale.unlink()
            with suppress(OSError):  # it is not empty yet
                stale.parent.rmdir()
        write_json(self.path / RUN_FILE, run)
        self._clear_work()
        (self.work / _MOVED_FILE).unlink()


def _is_old_identity(stored: Mapping[str, Any]) -> bool:
    """Whether release 0.1.0, which left no claim file, wrote these settings. A user's settings hold no hashes."""
    hashed = "train_data" in stored or "model_weights" in stored or {"corpus", "knowledge", "seed"} <= stored.keys()
    return hashed and "model_name_or_path" in stored and "output_dir" not in stored


def _set_aside(path: Path) -> None:
    """Keep a file that is in a result's way and may be someone's work, such as one that appeared during the run."""
    names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not os.path.lexists(name)))
    logger.warning("%s may hold your own work, so it is kept as %s.", path, kept.name)
