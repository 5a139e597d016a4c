"""The `unter` console script.

Importing `modeling_unter` registers its models with Transformers, which takes seconds. This lies outside that package,
so that it can put off the package's `__init__` until a command needs a model.
"""

import importlib.util
import os
import signal
import sys
from types import FrameType, ModuleType
from typing import Any

_WITHOUT_MODELS = ("convert", "corpus")
_TRAINING = ("pretrain", "finetune", "compare")


def _stop(number: int, frame: FrameType | None) -> None:
    """Nothing has been written yet, and libraries that are half imported turn KeyboardInterrupt into other errors."""
    os.write(2, b"unter: interrupted\n")
    os._exit(130)


def main() -> int:
    """Run the command line, and return the exit status."""
    usual = signal.signal(signal.SIGINT, _stop)
    spec: Any = importlib.util.find_spec("modeling_unter")
    package = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    from modeling_unter.cli import main as cli

    def load(command: str) -> ModuleType:
        if command in _TRAINING:
            from modeling_unter.cli.training_flags import check_early

            check_early(command, cli.expand_home(sys.argv[2:]))
        if command not in _WITHOUT_MODELS:
            spec.loader.exec_module(package)
        module = cli.load_command(command)
        signal.signal(signal.SIGINT, usual)
        return module

    return cli.main(load=load)
