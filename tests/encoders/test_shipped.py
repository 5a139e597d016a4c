import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, BertModel, pipeline

from modeling_unter import UnterModel, UnterTokenizer
from modeling_unter.encoders import delta, shipped
from modeling_unter.errors import InputError
from modeling_unter.model.configuration import SHIPPED_ENCODERS
from tests import world
from tests.support import unter


@pytest.fixture
def stand_in(knowing, backbone, tmp_path, monkeypatch):
    """The tiny encoder shipped as unter-small, with a copy of its backbone in place of the Hub."""
    hub, package = shutil.copytree(backbone(), tmp_path / "abc123"), tmp_path / "package"
    monkeypatch.setattr(delta, "snapshot_download", lambda name, revision, **_: str(hub))
    package.mkdir()
    shutil.copy(shipped.FOLDER / "training-data.md", package)
    (package / "unter-small.safetensors").write_bytes(delta.pack(knowing, "someone/tiny", None))
    monkeypatch.setattr(shipped, "FOLDER", package)
    monkeypatch.setattr(shipped, "cached_assets_path", lambda *_: tmp_path / "assets")
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return hub


def test_get_gives_back_the_trained_encoder_as_a_stock_checkpoint(stand_in, knowing):
    assert unter("get", "unter-small").out == "unter-small\n"
    for name in ("model.safetensors", "heads.safetensors"):
        torch.testing.assert_close(load_file(f"unter-small/{name}"), load_file(knowing / name), atol=2e-3, rtol=2e-3)
    assert type(AutoModel.from_pretrained("unter-small")) is BertModel
    assert UnterModel.from_pretrained("unter-small").config.knowledge == "both"
    assert (
        len(pipeline("entity-recognition", model="unter-small")("Paris left Seine.", labels=world.TYPES)["spans"]) == 2
    )
    assert unter("get", "unter-small").status == 0


def test_other_weights_are_refused_and_offline_the_error_says_what_to_fetch(stand_in, monkeypatch):
    with (stand_in / "model.safetensors").open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"\1")
    assert unter("get", "unter-small").refused("not the weights that unter-small was trained on")
    (stand_in / "model.safetensors").unlink()
    assert unter("get", "unter-small").refused("hf download someone/tiny --revision abc123")
    assert not list(stand_in.parent.glob("work/*"))


def test_commands_take_the_name_unless_a_folder_has_it(stand_in, pretrained, story_file):
    flags = {"model_name_or_path": "unter-small", "input_file": story_file, "labels": ["city"]}
    assert len(unter("predict", **flags).records()) == 10 and not list(stand_in.parent.glob("work/*"))
    shutil.copytree(pretrained, "unter-small")
    assert unter("predict", **flags).refused("carries no entity heads")


def test_training_carries_on_from_a_delta_without_raising_its_rank(stand_in, world_flags, tmp_path):
    flags = world_flags | {"model_name_or_path": "unter-small", "max_steps": 3}
    assert unter("pretrain", **flags, output_dir="further").json()["scores"]["held_out_mention_loss"] < 1
    earlier = delta.Delta.open(shipped.FOLDER / "unter-small.safetensors")
    here = earlier.run["compute"]["hardware"]
    earlier.run["compute"]["hardware"] = f"a GPU or {here}"
    (tmp_path / "further.safetensors").write_bytes(delta.pack(tmp_path / "work/further", "someone/tiny", None, earlier))
    further = delta.Delta.open(tmp_path / "further.safetensors")
    assert further.run["settings"]["max_steps"] == earlier.run["settings"]["max_steps"] + 3
    assert further.run["source"] == earlier.run["source"] and further.rank == earlier.rank
    assert further.run["compute"]["hardware"] == f"a GPU or {here}"
    unter("pretrain", **flags | {"low_rank": 4}, output_dir="other").json()
    with pytest.raises(InputError, match="by more than rank 4"):
        delta.pack(tmp_path / "work/other", "someone/tiny", None)


@pytest.mark.parametrize("kind", [UnterModel, UnterTokenizer])
def test_in_python_the_error_gives_the_command(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OSError, match="unter get unter-base"):
        kind.from_pretrained("unter-base")


@pytest.mark.parametrize(("name", "megabytes"), [*zip(SHIPPED_ENCODERS, (15, 6), strict=True)])
def test_the_shipped_deltas_are_small_float16_and_name_no_path(name, megabytes):
    stored = delta.Delta.open(shipped.FOLDER / f"{name}.safetensors")
    assert stored.path.stat().st_size <= megabytes * 10**6 and len(stored.revision) == 40
    assert {tensor.dtype for tensor in load_file(stored.path).values()} == {torch.float16}
    assert '"/' not in json.dumps(stored.run)


def test_the_demo_finds_entities_with_the_real_unter_small_and_fine_tunes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(shipped, "cached_assets_path", lambda *_: tmp_path)
    result = unter("demo")
    if result.refused("could not be downloaded"):
        pytest.skip("its backbone cannot be downloaded")
    assert ["Trieste", "city"] in [line.split()[:2] for line in result.out.splitlines()], result.err
    assert "Frida Kahlo --[place of birth]--> Mexico City" in result.out
    find, text = pipeline("entity-recognition", model=shipped.resolve("unter-small")), "Marie Curie moved to Paris."
    for label, name in (("person", "Marie Curie"), ("city", "Paris")):  # what fits no label is left out
        assert [text[span["start"] : span["end"]] for span in find(text, labels=[label])["spans"]] == [name]
