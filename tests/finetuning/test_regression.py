"""Regression for `--task text`, on model-written pairs."""

import json
import re
from itertools import product

import pytest
import torch
import transformers
from scipy import stats

from modeling_unter.errors import InputError
from modeling_unter.finetuning.least_squares import fit_ridge, squared_error
from modeling_unter.finetuning.plan import read_splits
from modeling_unter.finetuning.settings import FinetuningSettings
from modeling_unter.metrics.scores import regression_scores
from tests.support import unter

PAIRS = [
    (f"{person} left {city}.", f"{person} {verb} Acme.", 1000 + 100 * rank + 30.5 * (verb == "joined") + len(person))
    for person, (rank, city), verb in product(
        ("Ada", "Bo"), enumerate(("Oslo", "Rome", "Paris")), ("founded", "joined")
    )
]
TENTHS = [f"{number / 10}" for number in range(1, 13)]


def write_pairs(path, labels, header="sentence1;sentence2;score"):
    lines = [f"{one};{other};{label}" for (one, other, _), label in zip(PAIRS * 2, labels, strict=False)]
    path.write_text("\n".join([header, *lines]) + "\n")
    return path


def read(path, **flags):
    return read_splits(FinetuningSettings("text", "unused", str(path), **flags))["train"]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    labels = [str(score).replace(".", ",") for _, _, score in PAIRS]
    return write_pairs(tmp_path_factory.mktemp("pairs") / "pairs.csv", labels)


@pytest.fixture(scope="module")
def trained(backbone, pairs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("regression") / "model"
    flags = {"max_steps": 40, "learning_rate": 3e-3, "no_fit_head_first": True, "metric_for_best_model": "rmse"}
    files = {"model_name_or_path": backbone(), "train_file": pairs, "validation_file": pairs}
    result = unter("finetune", task="text", **files, **flags, eval_steps=10, use_cpu=True, output_dir=folder)
    return folder, result.json()["validation"]


def test_large_numbers_are_learnt_and_every_way_of_predicting_agrees(trained, pairs):
    folder, scores = trained
    assert scores["score"] == scores["spearman"] > 0.9 and scores["rmse"] < 30  # the labels' deviation is 83
    again = unter("evaluate", model_name_or_path=folder, test_file=pairs).json()
    assert again["rmse"] == pytest.approx(scores["rmse"], abs=0.01)
    records = unter("predict", model_name_or_path=folder, input_file=pairs).records()
    assert all(record.keys() == {"text", "text_pair", "score"} for record in records)
    stock = transformers.pipeline("text-classification", folder, device="cpu")
    assert (type(stock.model).__name__, stock.model.config.num_labels) == ("BertForSequenceClassification", 1)
    theirs = stock([{"text": one, "text_pair": other} for one, other, _ in PAIRS])
    assert [record["score"] for record in records] == pytest.approx([answer["score"] for answer in theirs], abs=0.01)


def test_the_card_says_regression_and_its_example_runs(trained, capsys, monkeypatch):
    card = (trained[0] / "README.md").read_text()
    assert "A regression model" in card and "numbers from 1002 to 1233.5" in card and "| pearson |" in card
    monkeypatch.chdir(trained[0].parent)
    exec(re.search(r"```python\n(.*?)```", card, re.DOTALL)[1], {})
    assert [800 < float(line) < 1400 for line in capsys.readouterr().out.split()] == [True, True]


def test_a_kept_head_stays_a_regression_on_whole_numbers(trained, tmp_path):
    file = write_pairs(tmp_path / "whole.csv", [round(score) + 500 for _, _, score in PAIRS])
    flags = {"task": "text", "model_name_or_path": trained[0], "train_file": file, "keep_head": True}
    result = unter("finetune", **flags, test_file=file, freeze_encoder=True, output_dir=tmp_path / "model")
    assert result.json()["test"]["rmse"] < 30 and "may forget" not in result.err
    refusal = unter("finetune", **flags, problem_type="classification", output_dir=tmp_path / "other")
    assert refusal.refused("is no model for classification")


def test_a_head_of_two_layers_is_fitted_and_saved_in_the_labels_unit(backbone, pairs, tmp_path):
    flags = {"task": "text", "model_name_or_path": backbone("roberta"), "train_file": pairs, "freeze_encoder": True}
    unter("finetune", **flags, output_dir=tmp_path).json()
    assert unter("evaluate", model_name_or_path=tmp_path, test_file=pairs).json()["rmse"] < 30


def test_flags_that_need_classes_are_refused(trained, pairs, tmp_path):
    model = {"model_name_or_path": trained[0]}
    assert unter("predict", **model, input_file=pairs, uncertain_first=True).refused("needs a confidence")
    assert unter("evaluate", **model, test_file=pairs, html=tmp_path / "page.html").refused("--html")


@pytest.mark.parametrize(
    ("labels", "flags", "expected"),
    [
        (TENTHS, {}, (0.1, 1.2)),
        ([*TENTHS, "1.234", "-1e-05"], {}, (-1e-5, 1.234)),
        ([*(label.replace(".", ",") for label in TENTHS), "3,800"], {}, (0.1, 3.8)),
        ([*TENTHS, "N/A"], {"skip_bad_rows": True}, (0.1, 1.2)),
        ([0, 1, 2], {"problem_type": "regression"}, (0, 2)),
        (TENTHS, {"problem_type": "classification"}, None),
        (range(20), {}, None),
        (["0.0", "1.0"], {}, None),
    ],
)
def test_the_labels_or_the_flag_tell_numbers_from_classes(tmp_path, caplog, labels, flags, expected):
    train = read(write_pairs(tmp_path / "a.csv", labels), **flags)
    assert train.label_range == expected and "are read as classes" not in caplog.text
    assert len(train.labels()) == (0 if expected else len(labels))
    assert len(train.records) + train.report.counts["bad rows skipped"] == len(labels)


def test_a_few_fractions_stay_classes_with_a_warning(tmp_path, caplog):
    assert read(write_pairs(tmp_path / "a.csv", ["1.1", "1.2"])).labels() == ["1.1", "1.2"]
    assert re.search(r"fractions as labels \(1.1; 1.2\).*--problem_type regression", caplog.text)


def test_a_spreadsheet_s_total_is_pointed_out(tmp_path, caplog):
    assert read(write_pairs(tmp_path / "a.csv", [*TENTHS, "7.8"])).label_range == (0.1, 7.8)
    assert "a.csv, line 14: the label is the sum of those above it" in caplog.text


@pytest.mark.parametrize(
    ("labels", "column", "chosen", "message"),
    [
        ([*TENTHS, "N/A"], "score", None, "line 14: the label 'N/A' is not a number.*--problem_type classification"),
        ([f"1,{n}" for n in range(200, 212)], "label", None, "line 2: the label '1,200' may be 1.200 or 1200"),
        (["0,5", "1.200"], "label", "regression", "line 3: the label '1.200' may be"),
        (["1", "1e999"], "label", "regression", "line 3: the label '1e999' is not a number"),
        (["1", "3,8"], "labels", "regression", "line 3: the row has 2 labels.*decimal commas"),
    ],
)
def test_an_unclear_number_names_its_line(tmp_path, labels, column, chosen, message):
    with pytest.raises(InputError, match=f"a.csv, {message}"):
        read(write_pairs(tmp_path / "a.csv", labels, f"text;text_pair;{column}"), problem_type=chosen)


def test_sts_b_reads_as_glue_and_the_hub_lay_it_out(tmp_path):
    header = "index genre filename year old_index source1 source2 sentence1 sentence2 score".replace(" ", "\t")
    rows = [f'{n}\tnews\tf\t2012\t{n}\tnone\tnone\t"Ada left.\tBo left.\t{n / 4:.3f}' for n in range(12)]
    (tmp_path / "train.tsv").write_text("\n".join([header, *rows]))
    rows = [json.dumps({"sentence1": '"Ada left.', "sentence2": "Bo left.", "label": n / 4}) for n in range(12)]
    (tmp_path / "train.jsonl").write_text("\n".join(rows))
    expected = [{"text": '"Ada left.', "text_pair": "Bo left.", "label": str(n / 4)} for n in range(12)]
    assert read(tmp_path / "train.tsv").records == read(tmp_path / "train.jsonl").records == expected


def test_the_scores_are_scipy_s():
    predicted, true = [0.5, 2.0, 2.0, 7.0], [1.0, 1.0, 3.0, 4.0]
    scores = regression_scores(predicted, true)
    assert scores["pearson"] == pytest.approx(stats.pearsonr(predicted, true).statistic)
    assert scores["spearman"] == pytest.approx(stats.spearmanr(predicted, true).statistic)
    assert (scores["rmse"], scores["mae"]) == pytest.approx(((11.25 / 4) ** 0.5, 5.5 / 4))
    assert regression_scores([1.0, 1.0], [1.0, 2.0])["spearman"] == 0


def test_the_loss_of_a_batch_is_the_sum_of_its_parts():
    logits, labels = torch.tensor([[1.0], [2.0], [4.0]]), torch.zeros(3)
    parts = [squared_error(logits[part], labels[part], torch.tensor(3), 0) for part in (slice(2), slice(2, 3))]
    assert float(sum(parts)) == pytest.approx(float(squared_error(logits, labels, None, 0))) == pytest.approx(7)


def test_ridge_finds_a_line_and_does_not_fit_noise():
    torch.manual_seed(0)
    layer, features = torch.nn.Linear(20, 1), torch.randn(60, 20)
    fit_ridge(layer, features, 3 * features[:, 0] + 5)
    assert (layer.weight[0, 0].item(), layer.bias.item()) == pytest.approx((3, 5), abs=0.01)
    fit_ridge(layer, features, torch.randn(60))
    assert layer(features).std() < 0.3
