"""Timing and memory, shared by the benchmarks. Run them on an idle machine."""

import json
import multiprocessing
import platform
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from threading import Event, Thread
from typing import Any

import psutil
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def interleaved(works: dict[str, Callable[[], Any]], rounds: int, warm_up: bool = True) -> dict[str, float]:
    """The median seconds of each. They take turns, so a drifting machine affects all alike."""
    times = [{name: seconds(work) for name, work in works.items()} for _ in range(rounds + warm_up)]
    return {name: statistics.median(turn[name] for turn in times[warm_up:]) for name in works}


class PeakMemory(AbstractContextManager["PeakMemory"]):
    """This process's memory in MB, at the start and at most, without mapped files, which the system may evict."""

    def __enter__(self) -> "PeakMemory":
        self.start = self.peak = self._now()
        self._done, self._thread = Event(), Thread(target=self._watch)
        self._thread.start()
        return self

    def __exit__(self, *_: Any) -> None:
        self._done.set()
        self._thread.join()

    def _now(self) -> float:
        memory = psutil.Process().memory_info()
        return (memory.rss - getattr(memory, "shared", 0)) / 2**20

    def _watch(self) -> None:
        while not self._done.wait(0.05):
            self.peak = max(self.peak, self._now())


def in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def report(results: dict[str, Any], as_json: bool) -> None:
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else f"{platform.machine()} CPU"
    results = {"device": device, "threads": torch.get_num_threads(), **results}
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    print(json.dumps(rounded, indent=None if as_json else 2))
