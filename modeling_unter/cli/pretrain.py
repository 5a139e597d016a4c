"""`unter pretrain`: inject a corpus's knowledge into an encoder."""

import json
import sys

from ..encoders.shipped import resolve
from ..pretraining.loop import Interrupted
from ..pretraining.run import pretrain
from ..pretraining.settings import PretrainingSettings
from .training_flags import pretrain_flags


def parse(argv: list[str]) -> PretrainingSettings:
    flags = pretrain_flags(argv)
    flags["model_name_or_path"] = resolve(flags["model_name_or_path"])
    return PretrainingSettings(**flags)


def main(argv: list[str]) -> None:
    try:
        run = pretrain(parse(argv))
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        raise SystemExit(stop.exit_status) from None
    if run is not None:
        print(json.dumps({name: run[name] for name in ("scores", "seen", "compute")}))
