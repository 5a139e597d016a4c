import json
import signal
import subprocess
import sys
from copy import copy
from dataclasses import fields, make_dataclass

import pytest
from transformers import HfArgumentParser, TrainingArguments

from modeling_unter.cli.arguments import Parser
from modeling_unter.cli.flags import parse_flags
from modeling_unter.cli.main import COMMANDS
from modeling_unter.cli.trainer_names import trainer_names
from modeling_unter.cli.training_flags import check_early
from modeling_unter.finetuning.settings import FinetuningSettings, Grid
from modeling_unter.model.configuration import SHIPPED_ENCODERS
from modeling_unter.pretraining.settings import PretrainingSettings
from tests.support import ROOT, SAMPLE

SLOW = {"torch", "transformers", "datasets", "numpy"}
# Ctrl-C at the moment at which the first slow import begins.
INTERRUPTED = """
import signal, sys, unter_launcher
sys.addaudithook(lambda event, args: event == "import" and args[0] == "transformers" and signal.raise_signal(2))
sys.exit(unter_launcher.main())
"""
# Runs each command line in turn, and prints how each ended and what all have imported.
SEVERAL = """
import contextlib, io, json, sys, unter_launcher
endings = []
for sys.argv[1:] in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(shown := io.StringIO()), contextlib.redirect_stderr(shown):
        try:
            status = unter_launcher.main()
        except SystemExit as stop:
            status = stop.code
    endings.append([status, " ".join(shown.getvalue().split())])
print(json.dumps([endings, list(sys.modules)]))
"""
FINETUNE = ["finetune", "--task=ner", "--model_name_or_path=m", "--train_file=f"]


def launch(*words):
    return subprocess.run([sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize(
    ("words", "status", "shown"),
    [
        (["--help"], 0, "finetune"),
        (["convert", SAMPLE / "test.jsonl"], 0, json.loads((SAMPLE / "test.jsonl").read_text().split("\n")[0])["text"]),
    ],
    ids=["help", "convert"],
)
def test_what_needs_no_model_imports_none(words, status, shown):
    done = launch("-X", "importtime", "-m", "unter_launcher", *words)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status and shown in done.stdout + done.stderr
    assert "argparse" in imported and not imported & SLOW


def test_no_command_s_help_or_mistyped_flag_imports_a_model(tmp_path):
    (tmp_path / "run.yaml").write_text("max_steps: 3\nlerning_rate: 0.1\n")
    cases = [([command, "--help"], 0, f"usage: unter {command}") for command in COMMANDS if command != "corpus"] + [
        (["finetune", "--help"], 0, "--learning_rate"),
        ([*FINETUNE, "--max_steps=3", "--lerning_rate", "1"], 2, "arguments: --lerning_rate 1"),
        (["finetune", str(tmp_path / "run.yaml")], 2, "line 2: `unter finetune` has no setting 'lerning_rate'"),
        (["compare", "--encoders=m", "--preset=wiki80", "--train_file=f", "--sedes=1"], 2, "arguments: --sedes"),
        (["pretrain", "--corpus=c", "--output_dir=o", "--recipy=tiny"], 2, "arguments: --recipy"),
        (["predict", "--model_name_or_path=m", "--input_file=f", "--treshold=1"], 2, "arguments: --treshold"),
        (["get", "unter-smal"], 2, "invalid choice"),
        (["demo", "--outdir=o"], 2, "arguments: --outdir"),
    ]
    endings, imported = json.loads(launch("-c", SEVERAL, json.dumps([words for words, _, _ in cases])).stdout)
    for (words, status, shown), (ended, printed) in zip(cases, endings, strict=True):
        assert ended == status and shown in printed, words
    assert "argparse" in imported and not SLOW & set(imported)


def test_the_early_check_takes_every_flag_of_the_installed_trainer():
    early, full = (Parser("finetune", "", source) for source in (trainer_names(), TrainingArguments))
    assert full._option_string_actions.keys() <= early._option_string_actions.keys()
    words = ["--max_steps", "-1", "--bf16", "--report-to", "a", "b", "--no_remove_unused_columns", "--keep_head"]
    assert check_early("finetune", [*FINETUNE[1:], *words]) is None


@pytest.mark.parametrize("settings", [FinetuningSettings, Grid, PretrainingSettings])
def test_our_flags_are_those_that_transformers_would_make(settings):
    def described(parser):
        names = ("option_strings", "dest", "nargs", "const", "default", "choices", "required", "help")
        return [[getattr(action, name) for name in names] for action in parser._actions]

    copied = [(field.name, field.type, copy(field)) for field in fields(settings)]  # the stock parser changes them
    assert described(Parser("any", "", settings)) == described(HfArgumentParser(make_dataclass("Copy", copied)))


def test_get_offers_each_shipped_encoder():
    assert tuple(parse_flags("get", [name]).name for name in SHIPPED_ENCODERS) == SHIPPED_ENCODERS


def test_ctrl_c_during_start_up_gives_one_line():
    done = launch("-c", INTERRUPTED, *FINETUNE)
    assert (done.returncode, done.stderr) == (128 + signal.SIGINT, "unter: interrupted\n")
