import evaluate
import pytest

from modeling_unter.metrics.scores import label_set_scores, semeval_scores
from modeling_unter.metrics.wrappers import LabelSetMetric, SemEvalMetric

CAUSE = "Cause-Effect(e1,e2)"


@pytest.mark.parametrize(
    ("kind", "function", "predictions", "references", "options"),
    [
        (LabelSetMetric, label_set_scores, [[]], [[]], {}),
        (LabelSetMetric, label_set_scores, [], [], {}),
        (LabelSetMetric, label_set_scores, [[], {"a", "b"}, "no"], [["a"], ["a"], ["no"]], {"negative_label": "no"}),
        (SemEvalMetric, semeval_scores, [None, CAUSE], [CAUSE, CAUSE], {}),
    ],
)
def test_a_metric_gives_its_function_s_scores_and_writes_nothing(
    tmp_path, kind, function, predictions, references, options
):
    metric, expected = kind(cache_dir=str(tmp_path)), function(predictions, references, **options)
    assert isinstance(metric, evaluate.Metric)
    assert metric.compute(predictions=predictions, references=references, **options) == expected
    for prediction, reference in zip(predictions, references, strict=True):
        metric.add(prediction=prediction, reference=reference)
    assert not any(tmp_path.iterdir())
    assert metric.compute(predictions=[], references=[], **options) == expected
