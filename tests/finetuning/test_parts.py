import random

import pytest
import torch
from safetensors.torch import load_file

from modeling_unter.finetuning import parts
from tests.support import save_backbone, story, unter, write_records


def rows_of(*lengths):
    return [{"input_ids": [0] * length} for length in lengths]


def lengths(cut):
    return [[len(row["input_ids"]) for row in part] for part in cut]


def test_a_batch_is_cut_only_where_that_saves_more_than_it_costs():
    assert lengths(parts.cheapest_parts(rows_of(10, 12, 11))) == [[10, 11, 12]]
    assert lengths(parts.cheapest_parts(rows_of(10, 200, 12, 11))) == [[10, 11, 12], [200]]
    marked = {"input_ids": [0] * 10, "span_starts": [1] * 100}
    assert parts.cheapest_parts([marked, *rows_of(10, 10)]) == [rows_of(10, 10), [marked]]


def test_every_row_is_in_one_part():
    rng = random.Random(0)
    for size in range(1, 40):
        given = rng.choices(range(1, 256), k=size)
        assert [length for part in lengths(parts.cheapest_parts(rows_of(*given))) for length in part] == sorted(given)


@pytest.mark.parametrize("task", ["ner", "extraction", "relation", "text"])
def test_the_parts_give_the_update_of_the_whole_batch(task, tmp_path, monkeypatch):
    still = save_backbone("bert", tmp_path / "bert", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0)
    rows = [row | {"text": row["text"] + " then" * index} for index, row in enumerate(story()[:8])]
    flags = {"task": task, "model_name_or_path": still, "train_file": write_records(tmp_path / "t.jsonl", rows)}
    flags |= {"max_steps": 1, "optim": "sgd", "learning_rate": 1, "warmup_steps": 0, "max_grad_norm": 0}
    for name, cost in (("whole", 10**6), ("parts", 0)):
        monkeypatch.setattr(parts, "_PASS_COST", cost)
        unter("finetune", **flags, use_cpu=True, no_fit_head_first=True, output_dir=tmp_path / name).json()
    whole, cut = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "parts"))
    torch.testing.assert_close(cut, whole, atol=1e-5, rtol=1e-4)
    assert whole["classifier.bias"].abs().max() > 1e-3
