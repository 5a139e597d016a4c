import json
from collections import Counter

import pytest
import torch

from modeling_unter.pretraining.batches import step_batch
from tests import world
from tests.pretraining.test_sentences import opened
from tests.support import save_backbone, unter, write_records


@pytest.fixture(scope="module")
def flags(pretrain_flags, tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("long"), list(world.type_of())
    sources = world.write_sources(folder)
    texts = (" ".join(own["text"] for own in world.sentences(names, 40, seed)) for seed in range(5))
    write_records(sources["documents"], [{"text": text.title()} for text in texts])
    assert unter("corpus", **sources, num_workers=1, output_dir=folder / "corpus").status == 0
    return pretrain_flags | {"corpus": folder / "corpus", "next_sentence_weight": 1, "max_seq_length": 64}


@pytest.mark.parametrize(("family", "types"), [("bert", {0, 1}), ("roberta", {0})])
def test_a_row_has_two_texts_and_says_whether_they_follow(flags, family, types, tmp_path):
    backbone = save_backbone(family, tmp_path, type_vocab_size=len(types))  # as in the published models
    _, tokenizer, supply = opened(flags, model_name_or_path=str(backbone), mlm_probability=0)
    stream, rows = supply.train.stream, [supply.train.row(number, 64, Counter()) for number in range(60)]
    running = f" {' '.join(map(str, stream.tokens))} "
    for row in rows:
        first, second = row.input_ids[1 : row.second_start - 1], row.input_ids[row.second_start : -1]
        assert row.input_ids[row.second_start - 1] == tokenizer.sep_token_id and len(first) and len(second)
        assert row.follows == (f" {' '.join(map(str, [*first, *second]))} " in running)
    assert 20 < sum(row.follows for row in rows) < 40
    if family == "bert":  # the other tiny vocabulary makes many sentences longer than a text
        assert sum(tokenizer.decode(row.input_ids[row.second_start - 2]) == "." for row in rows) > 50
    names = {tuple(stream.tokens[first : last + 1]) for first, last, _ in stream.links}
    later = [(row, page.span) for row in rows for page in row.pages if page.span[0] >= row.second_start]
    assert later and all(tuple(row.input_ids[first : last + 1]) in names for row, (first, last) in later)
    batch = step_batch(supply.train, 0).micro_batches[0]
    assert batch.input_ids.shape[1] <= 64
    assert set(batch.targets.layout(batch.input_ids).token_type_ids.flatten().tolist()) == types


def test_the_head_and_the_pooler_fit_a_batch_even_in_the_control(flags):
    model, _, supply = opened(flags, knowledge="none", mlm_weight=0, per_device_train_batch_size=8)
    batch, optimizer = step_batch(supply.train, 0).micro_batches[0], torch.optim.Adam(model.parameters(), 3e-3)
    pooler = model.backbone.pooler.dense.weight.clone()
    for _ in range(60):
        optimizer.zero_grad()
        (output := model(batch.input_ids, targets=batch.targets)).loss.backward()
        optimizer.step()
    assert 0 < batch.targets.follows.sum() < 8 and output.next_sentence_loss < 0.1
    assert not pooler.equal(model.backbone.pooler.dense.weight)


def test_it_is_an_option_for_running_text(flags, pretrained, tmp_path):
    unter("pretrain", **flags, output_dir=tmp_path).json()
    logs = [json.loads((folder / "log.jsonl").read_text().splitlines()[0]) for folder in (pretrained, tmp_path)]
    assert [log["next_sentence_loss"] for log in logs] == [0, pytest.approx(0.69, abs=0.1)]
    assert unter("pretrain", **flags, sentences=True, output_dir=tmp_path / "refused").refused("running text")
