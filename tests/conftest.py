import functools
import os
from pathlib import Path

import pytest
from filelock import FileLock

# Before torch loads: spinning threads make parallel workers many times slower, and tiny models gain nothing from them.
os.environ |= {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}

import torch

from tests import support, world

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """The folder of a tiny stock encoder, by family."""
    return functools.cache(lambda family="bert": support.save_backbone(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(params=support.FAMILIES)
def family(request):
    return request.param


@pytest.fixture(scope="session")
def sample_corpus(tmp_path_factory):
    folder, sample = tmp_path_factory.mktemp("corpus") / "corpus", support.SAMPLE
    files = {
        "documents": sample / "documents.jsonl",
        "entities": sample / "glossary.csv",
        "facts": sample / "facts.csv",
    }
    assert support.unter("corpus", **files, num_workers=1, output_dir=folder).status == 0
    return folder


@pytest.fixture(scope="session")
def pretrain_flags(sample_corpus, backbone, tmp_path_factory):
    return {
        "corpus": sample_corpus,
        "model_name_or_path": backbone(),
        "cache_dir": tmp_path_factory.mktemp("cache"),
        "max_seq_length": 32,
        "global_batch_size": 8,
        "per_device_train_batch_size": 4,
        "max_steps": 6,
        "max_eval_samples": 8,
        "learning_rate": 1e-3,
        "use_cpu": True,
    }


@pytest.fixture(scope="session")
def pretrained(pretrain_flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained") / "unter-test"
    support.unter("pretrain", **pretrain_flags, output_dir=folder).json()
    return folder


@pytest.fixture(scope="session")
def story_file(tmp_path_factory):
    return support.write_records(tmp_path_factory.mktemp("story") / "story.jsonl", support.story())


@pytest.fixture(scope="session")
def run_once(tmp_path_factory):
    """Runs a command for all of pytest's workers, and gives its output folder."""
    own = tmp_path_factory.getbasetemp()
    root = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def run(name, command, **flags):
        folder = root / "once" / name
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / "run.json").exists():
                support.unter(command, **flags, output_dir=folder).json()
        return folder

    return run


@pytest.fixture(scope="session")
def finetuned(pretrained, backbone, story_file, run_once):
    """The folder of a model that has learnt `support.story`, by task. BERT's starts from a pre-trained export."""

    def train(task, family="bert", head="levitated"):
        start = pretrained if family == "bert" else backbone(family)
        flags = {
            "train_file": story_file,
            "test_file": story_file,
            "max_steps": 60,
            "learning_rate": 3e-3,
            "head": head,
        }
        name = f"{family}-{head}/{task}-model"
        return run_once(name, "finetune", task=task, model_name_or_path=start, use_cpu=True, **flags)

    return train


@pytest.fixture(scope="session")
def world_flags(backbone, tmp_path_factory):
    """The flags of a short run with entity heads on `tests.world`."""
    folder = tmp_path_factory.mktemp("world")
    assert (
        support.unter("corpus", **world.write_sources(folder), num_workers=1, output_dir=folder / "corpus").status == 0
    )
    return {
        "corpus": folder / "corpus",
        "model_name_or_path": backbone(),
        "cache_dir": folder / "cache",
        "sentences": True,
        "entity_heads": True,
        "low_rank": 8,
        "max_seq_length": 48,
        "dropout": 0,
        "use_cpu": True,
        "max_steps": 200,
        "per_device_train_batch_size": 16,
        "learning_rate": 6e-3,
        "mlm_probability": 0.03,
        "mlm_weight": 0.1,
        "page_weight": 0.1,
        "eval_steps": 999,
        "max_eval_samples": 16,
    }


@pytest.fixture(scope="session")
def knowing(world_flags, run_once):
    """The folder of an encoder with entity heads, which knows the world."""
    return run_once("knowing", "pretrain", **world_flags)
