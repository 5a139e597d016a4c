"""Keeping what an encoder knew: its entity heads stay as they are, and its states are drawn to those that it gave.

The penalty is each state's distance and not its square, so most states stay and a few may move far.
"""

import torch
from accelerate import Accelerator
from torch import Tensor

from ..hub.loading import loading
from ..model.markers import PADDING, encode
from ..model.modeling import UnterModel
from ..model.stock import quiet_loading
from ..model.targets import Targets
from .settings import PretrainingSettings

# Markers and names with nothing new to learn are held this much harder. Else the cheapest way to turn a span down for a
# few new labels is to turn it down for all labels.
_KNOWN = 30.0


class Anchor:
    def __init__(self, settings: PretrainingSettings, accelerator: Accelerator) -> None:
        with loading(settings.model_name_or_path), quiet_loading(), torch.random.fork_rng():
            start = UnterModel.from_pretrained(settings.model_name_or_path, dtype=torch.float32)
        self.backbone, self.accelerator = start.backbone.to(accelerator.device).eval(), accelerator
        self.weight = settings.keep_weight / settings.global_batch_size

    @torch.no_grad()
    def __call__(self, input_ids: Tensor, targets: Targets) -> Targets:
        with self.accelerator.autocast():
            states = encode(self.backbone, targets.layout(input_ids), targets.segments).last_hidden_state
        states = states.flatten(0, 1).float()
        weights = self.weight * (targets.groups != PADDING).flatten() / states.norm(dim=-1)
        if targets.entities is not None:
            weights[targets.entities.known_slots] *= _KNOWN
        return targets._replace(anchors=(states, weights))
