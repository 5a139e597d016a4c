"""Keeping each finished stage in a folder that is named by all that shaped it, so that the same command resumes."""

import hashlib
import json
import logging
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors.torch import load_file, save_file
from torch import Tensor

from modeling_unter.io.folders import RunFolder
from modeling_unter.pipelines.base import warn_counts

logger = logging.getLogger(__name__)

_TENSORS = "tensors.safetensors"


def key_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


class Stage:
    def __init__(self, output_dir: Path, name: str, identity: dict[str, Any]) -> None:
        self.name = f"{name}-{key_of(identity)}"
        self.folder = RunFolder(output_dir / self.name, identity, overwrite=False, results=[_TENSORS])

    def summary(self, make: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """What `make` returns, now or in an earlier run. It may write to the folder that it is given."""
        if (run := self.folder.finished_run()) is None:
            logger.info("Stage %s", self.name)
            run, started = {}, time.process_time()
            with self.folder.working(), self.folder.finishing(run) as staging:
                run |= make(staging) | {"cpu_seconds": round(time.process_time() - started, 1)}
        return run

    def tensors(self, make: Callable[[Counter[str]], dict[str, Tensor]]) -> dict[str, Tensor]:
        """The same for tensors. `make` counts what it uses, cuts and leaves out."""

        def write(folder: Path) -> dict[str, Any]:
            counts: Counter[str] = Counter()
            save_file({name: tensor.contiguous() for name, tensor in make(counts).items()}, folder / _TENSORS)
            warn_counts(counts)
            return {"counts": +counts}

        self.summary(write)
        return load_file(self.folder.path / _TENSORS)
