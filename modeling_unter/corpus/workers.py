"""Run jobs in worker processes, each writing one shard, and skip the shards that an earlier run finished."""

import json
import multiprocessing
import os
import shutil
import signal
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

Job = TypeVar("Job")
Work = Callable[[Job, Path], Mapping[str, Any]]  # writes into the folder, and returns its notes
_NOTES = "notes.json"
_work: Work[Any]  # set in each worker


def run_shards(work: Work[Job], jobs: Iterable[Job], folder: Path, num_workers: int, label: str) -> list[Path]:
    """Return the shards' folders, in the order of the jobs. A shard gets its name only once it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    whole = folder / "all-shards.json"
    if whole.exists():
        return [folder / f"{index:06d}" for index in range(json.loads(whole.read_text()))]
    shards: list[Path] = []

    def unfinished() -> Iterable[tuple[Job, Path]]:
        for job in tqdm(jobs, desc=label, unit=" shards", disable=None, leave=False):
            shards.append(folder / f"{len(shards):06d}")
            if not shards[-1].exists():
                yield job, shards[-1]

    if num_workers == 1:
        for job, shard in unfinished():
            write_shard(work, job, shard)
    else:
        _run_in_pool(work, unfinished(), num_workers)
    whole.with_suffix(".part").write_text(str(len(shards)))
    whole.with_suffix(".part").replace(whole)
    return shards


def write_shard(work: Work[Job], job: Job, shard: Path) -> None:
    part = shard.with_suffix(".part")
    shutil.rmtree(part, ignore_errors=True)
    part.mkdir(parents=True)
    (part / _NOTES).write_text(json.dumps(work(job, part)))
    part.rename(shard)


def add_up(shards: Iterable[Path], note: str) -> Counter[str]:
    """Sum one of the counters in the shards' notes."""
    total: Counter[str] = Counter()
    for shard in shards:
        total.update(json.loads((shard / _NOTES).read_text())[note])
    return total


def _run_in_pool(work: Work[Job], jobs: Iterable[tuple[Job, Path]], num_workers: int) -> None:
    # A forked worker shares the parent's imports and the glossary's automaton; a spawned one pays for both again.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(num_workers, context, initializer=_start_worker, initargs=(work,))
    running: deque[Future[None]] = deque()
    try:
        for job, shard in jobs:
            running.append(pool.submit(_run_job, job, shard))
            if len(running) > 2 * num_workers:  # reading must not run ahead and fill the memory
                running.popleft().result()
        for future in running:
            future.result()
    except BrokenProcessPool:
        raise OSError("a worker died, perhaps out of memory: run again with a lower --num_workers to resume") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Work[Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_job(job: Any, shard: Path) -> None:
    write_shard(_work, job, shard)
