"""`unter demo`: show a shipped encoder at work."""

import shlex
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from ..encoders.shipped import resolve
from ..hub.loading import read_config
from ..tasks.table import load_pipeline
from . import finetune
from .flags import parse_flags

SAMPLE = Path(__file__).parent.parent / "sample"
# The first sentence of Alexandre Dumas's The Count of Monte Cristo, in English (public domain).
TEXT = (
    "On the 24th of February, 1815, the look-out at Notre-Dame de la Garde signalled the three-master, the Pharaon "
    "from Smyrna, Trieste, and Naples."
)
LABELS = ["ship", "city", "building", "date"]
FACT, HEAD, TAIL = "Frida Kahlo was born in Mexico City.", "Frida Kahlo", "Mexico City"


def _find_entities(encoder: str) -> None:
    found = load_pipeline(encoder, by_name="ner")[1](TEXT, labels=LABELS)
    print(f"{TEXT}\n\nWith no training, from the labels {', '.join(LABELS)}:")
    for span in found["spans"]:
        print(f"  {TEXT[span['start'] : span['end']]:<28}{span['label']:<10}{span['score']:.2f}")


def _fine_tune(encoder: str, folder: Path) -> None:
    flags = {"task": "relation", "model_name_or_path": encoder, "train_file": SAMPLE / "train.jsonl", "max_steps": 20}
    argv = [str(part) for name, value in (flags | {"output_dir": folder}).items() for part in (f"--{name}", value)]
    print(f"\n$ unter finetune {shlex.join(argv)}", file=sys.stderr)
    with redirect_stdout(sys.stderr):
        finetune.main(argv)
    spans = [(FACT.index(name), FACT.index(name) + len(name)) for name in (HEAD, TAIL)]
    (relation,) = load_pipeline(str(folder))[1](FACT, spans=spans, pairs=[(0, 1)])["relations"]
    print(f"\nAfter fine-tuning on a few model-written sentences:\n{FACT}")
    print(f"  {HEAD} --[{relation['label']}]--> {TAIL}  (score {relation['score']:.2f})")


def main(argv: list[str]) -> None:
    args = parse_flags("demo", argv)
    encoder = resolve(args.model_name_or_path)
    if read_config(encoder).get("unter", {}).get("entity_heads"):
        _find_entities(encoder)
    else:
        print(f"{args.model_name_or_path} carries no entity heads, so it cannot find entities by name.")
    with tempfile.TemporaryDirectory(prefix="unter-demo-") as scratch:
        _fine_tune(args.model_name_or_path, (args.output_dir or Path(scratch)) / "relations")
