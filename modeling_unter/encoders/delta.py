"""The file of a shipped encoder: how it differs from its backbone, in float16.

A matrix of the encoder is stored as `NAME.up` and `NAME.down`, whose product is added to it, and a vector as
`NAME.shift`. The marker rows, and the heads that the backbone lacks, are stored whole. The header names the backbone,
its revision and the hash of its weights, and holds the summary of the run.
"""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from ..errors import InputError
from ..io.folders import read_run
from ..model.configuration import EXPORTED_FIELDS
from ..model.modeling import UnterForPretraining
from ..model.stock import quiet_loading
from ..model.tokenization import UnterTokenizer

_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "vocab.*", "merges.txt"]
_MARKER_ROWS = "marker_rows"
_LOST = 1e-3  # the share of a matrix's change that its factors may miss: rounding, and no more


def _weights_hash(folder: Path) -> str:
    with (folder / "model.safetensors").open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _load(path: Path, **fields: Any) -> tuple[UnterForPretraining, set[str]]:
    """A model without a decoder, and the names of the weights that its checkpoint lacks."""
    with quiet_loading():
        options = fields | {"knowledge": "none", "dtype": torch.float32, "output_loading_info": True}
        model, report = UnterForPretraining.from_pretrained(path, **options)
    return model, set(report["missing_keys"])


@dataclass(frozen=True)
class Delta:
    path: Path
    backbone: str
    revision: str
    sha256: str  # of the backbone's model.safetensors
    rank: int
    config: dict[str, Any]  # the fields that an export records
    run: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "Delta":
        with safe_open(path, "pt") as file:
            return cls(path, **json.loads(file.metadata()["unter"]))

    def factors(self) -> dict[str, tuple[Tensor, Tensor]]:
        stored = load_file(self.path)
        names = [name.removesuffix(".up") for name in stored if name.endswith(".up")]
        return {name: (stored[f"{name}.up"], stored[f"{name}.down"]) for name in names}

    def _backbone_folder(self) -> Path:
        fetch = f"hf download {self.backbone} --revision {self.revision}"
        try:
            folder = Path(snapshot_download(self.backbone, revision=self.revision, allow_patterns=_FILES))
            found = _weights_hash(folder)
        except Exception as error:  # the client raises its own errors, and those of whichever HTTP library it uses
            raise InputError(
                f"{self.path.stem} needs {self.backbone}, which could not be downloaded ({type(error).__name__}). "
                f"Where the Hub can be reached, run `{fetch}`, and copy the Hugging Face cache here."
            ) from error
        if found != self.sha256:
            cause = f"these are not the weights that {self.path.stem} was trained on. Fetch them again with"
            raise InputError(f"{cause} `{fetch} --force-download`.", folder / "model.safetensors")
        return folder

    @torch.no_grad()
    def apply(self) -> tuple[UnterForPretraining, UnterTokenizer]:
        """The encoder, from the backbone in the Hugging Face cache, which is downloaded if need be."""
        folder, stored = self._backbone_folder(), load_file(self.path)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # for a pooler that the backbone lacks
            model, _ = _load(folder, entity_heads=self.config["entity_heads"])
        weights = model.state_dict()
        model.get_input_embeddings().weight[model.config.marker_token_ids] = stored.pop(_MARKER_ROWS).float()
        for key, tensor in stored.items():
            name, _, kind = key.rpartition(".")
            if kind == "up":
                weights[name].addmm_(tensor.float(), stored[f"{name}.down"].float())
            elif kind == "shift":
                weights[name].add_(tensor)
            elif kind != "down":
                weights[key].copy_(tensor)
        model.config.update(self.config)
        return model, UnterTokenizer.from_pretrained(folder)


@torch.no_grad()
def pack(trained: Path, backbone: str, revision: str | None, earlier: Delta | None = None) -> bytes:
    """The delta file of a folder from `unter pretrain --low_rank`, against a backbone on the Hub.

    If the run went on from an `earlier` delta, the card counts the training of both.
    """
    run = read_run(trained)
    if earlier:
        steps, seconds = (
            {name: run[part][name] + earlier.run[part][name]}
            for part, name in (("settings", "max_steps"), ("compute", "seconds"))
        )
        start = {"model_name_or_path": earlier.run["settings"]["model_name_or_path"], "model_weights": None}
        run |= {"source": earlier.run["source"], "seen": Counter(run["seen"]) + Counter(earlier.run["seen"])}
        machines = dict.fromkeys([*earlier.run["compute"]["hardware"].split(" or "), run["compute"]["hardware"]])
        run["compute"] |= seconds | {"hardware": " or ".join(machines)}
        run["settings"] |= start | steps
        run["settings"]["runs in a row"] = earlier.run["settings"].get("runs in a row", 1) + 1
    if not (rank := run.get("settings", {}).get("low_rank")):
        raise InputError("is no finished run of `unter pretrain --low_rank`", trained)
    folder = Path(snapshot_download(backbone, revision=revision, allow_patterns=_FILES))
    config = json.loads((trained / "config.json").read_bytes())["unter"]
    (model, _), (start, fresh) = _load(trained), _load(folder, entity_heads=config["entity_heads"])
    table, before = model.get_input_embeddings().weight, start.state_dict()
    stored = {_MARKER_ROWS: table[model.config.marker_token_ids]}
    start.get_input_embeddings().weight[model.config.marker_token_ids] = stored[_MARKER_ROWS]
    for name, weight in model.state_dict().items():
        if name in fresh:
            stored |= {} if ".pooler." in name else {name: weight}
        elif (change := weight - before[name]).any() and weight.ndim == 1:
            stored[f"{name}.shift"] = change
        elif change.any():
            left, sizes, right = torch.svd_lowrank(change, min(rank + 8, *change.shape))
            up, down = left[:, :rank] * sizes[:rank].sqrt(), (right[:, :rank] * sizes[:rank].sqrt()).T
            if (up @ down - change).norm() > _LOST * change.norm():
                raise InputError(f"its {name} differs from that of {backbone} by more than rank {rank}", trained)
            stored |= {f"{name}.up": up, f"{name}.down": down}
    header = {
        "backbone": backbone,
        "revision": folder.name,
        "sha256": _weights_hash(folder),
        "rank": rank,
        "config": {name: config[name] for name in EXPORTED_FIELDS},
        "run": {name: value for name, value in run.items() if name not in ("files", "hashes")},
    }
    return save({name: tensor.half().contiguous() for name, tensor in stored.items()}, {"unter": json.dumps(header)})
