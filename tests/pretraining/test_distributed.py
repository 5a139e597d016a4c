import json
import socket
import subprocess
import sys

import pytest
from safetensors.torch import load_file
from torch.testing import assert_close

from modeling_unter.pretraining import loop
from tests.support import ROOT, argv, unter


def torchrun(script, **flags):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = argv(nproc_per_node=2, master_addr="127.0.0.1", master_port=port)
    command = [sys.executable, "-m", "torch.distributed.run", *launcher, str(ROOT / script), *argv(**flags)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads((flags["output_dir"] / "run.json").read_text())


def test_two_processes_equal_one_that_accumulates(pretrain_flags, tmp_path, monkeypatch):
    flags = pretrain_flags | {"global_batch_size": 4, "per_device_train_batch_size": 1, "dropout": 0, "max_steps": 10}
    flags |= {"max_seq_length": 24, "logging_steps": 1}
    real, halves = loop.train_step, []

    def watched(accelerator, model, optimizer, batches, *rest):
        halves.append([sum(int(batch.targets.counts[2]) for batch in half) > 0 for half in (batches[:2], batches[2:])])
        return real(accelerator, model, optimizer, batches, *rest)

    monkeypatch.setattr(loop, "train_step", watched)
    alone = unter("pretrain", **flags, output_dir=tmp_path / "one").json()
    assert any(first != second for first, second in halves), "no step leaves just one rank without facts"

    together = torchrun("run_pretraining.py", **flags, output_dir=tmp_path / "two")
    assert (together["compute"]["processes"], together["seen"]) == (2, alone["seen"])
    assert together["scores"] == pytest.approx(alone["scores"], rel=1e-4)
    logs = [[json.loads(line) for line in (tmp_path / name / "log.jsonl").open()] for name in ("one", "two")]
    for name in ("mlm_loss", "page_loss", "fact_loss", "grad_norm"):
        assert [line[name] for line in logs[0]] == pytest.approx([line[name] for line in logs[1]], rel=1e-4)
    assert_close(
        *(load_file(tmp_path / name / "with-decoder/model.safetensors") for name in ("one", "two")), atol=1e-4, rtol=0
    )


def test_fine_tuning_runs_in_two_processes(pretrained, story_file, tmp_path):
    flags = {"task": "relation", "model_name_or_path": pretrained, "train_file": story_file, "use_cpu": True}
    run = torchrun(
        "run_downstream.py",
        **flags,
        validation_file=story_file,
        gradient_checkpointing=True,
        max_steps=10,
        output_dir=tmp_path,
    )
    assert run["compute"]["processes"] == 2 and run["scores"]["validation"]["f1"] > 0
