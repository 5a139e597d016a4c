"""Building each arm from the corpus."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from accelerate.state import AcceleratorState
from torch import Tensor

from modeling_unter import UnterTokenizer
from modeling_unter.cli.pretrain import parse
from modeling_unter.corpus.store import open_corpus
from modeling_unter.data.records import Record
from modeling_unter.errors import InputError
from modeling_unter.hub.loading import read_config
from modeling_unter.hub.provenance import model_identity
from modeling_unter.io.outputs import digest
from modeling_unter.pretraining.run import pretrain
from modeling_unter.pretraining.settings import PretrainingSettings

from .arm import Arm
from .ernie import Ernie
from .ernie_pretraining import pretrain_ernie
from .facts import excluded_pairs, read_triples
from .linker import UNLINKED, Linker
from .masked_lm import head_weights, load_masked_lm
from .pelt import Pelt, embed_entities
from .sentences import Sentences
from .stages import Stage, key_of
from .tek import Tek, read_pages
from .transe import train_transe

ARMS = ("stock", "TEK", "PELT", "ERNIE", "UNTER")
WIKI80_FILES = ("dev.txt", "train_0.1.txt", "train_0.01.txt")

Built = tuple[Arm, dict[str, Any]]  # with all that shaped it


class Knowledge:
    """`args` are the command's flags."""

    def __init__(self, args: Namespace) -> None:
        self.args, self.backbone, self.corpus = args, args.backbone, open_corpus(args.corpus)
        if count := len(self.corpus.labelled):
            cause = f"holds {count:,} labelled records, which only UNTER would learn from. Build it without --labelled."
            raise InputError(cause, args.corpus)
        self.excluded = excluded_pairs(self.corpus, [args.data / "wiki80" / name for name in WIKI80_FILES])
        if (config := read_config(self.backbone))["model_type"] != "bert" or "unter" in config:
            raise InputError("is no stock BERT, which the baselines are written for", self.backbone)
        self.tokenizer = UnterTokenizer.from_pretrained(self.backbone)
        self.identity = model_identity(self.backbone) | {"corpus": self.corpus.fingerprint, "bf16": args.bf16}

    def arm(self, name: str, records: Iterable[Record]) -> Built:
        """The arm for a task. Pages and PELT's embeddings are prepared just for the entities that its records link."""
        if name == "stock":
            return Arm(self.backbone), {}
        if name == "UNTER":
            return self._unter
        if name == "ERNIE":
            return self._ernie
        entities = sorted({entity for record in records for entity in self.linker.entities(record)} - {UNLINKED})
        return self._tek(entities) if name == "TEK" else self._pelt(entities)

    @cached_property
    def linker(self) -> Linker:
        return Linker(self.corpus)

    @cached_property
    def sentences(self) -> Sentences:
        return Sentences(self.corpus, self.tokenizer)

    @cached_property
    def _pretraining(self) -> PretrainingSettings:
        args = self.args
        flags = {
            "recipe": "unter-small",
            "model_name_or_path": self.backbone,
            "corpus": args.corpus,
            "max_steps": args.pretraining_steps,
            "bf16": args.bf16,
            "auto_bf16": False,
            "use_cpu": True,
            "save_steps": 50,
            "eval_steps": args.pretraining_steps,
            "cache_dir": args.output_dir / "cache",
            "output_dir": args.output_dir / f"unter-{key_of([self.identity, args.pretraining_steps])}",
        }
        return parse([f"--{name}={value}" for name, value in flags.items()])

    @cached_property
    def _unter(self) -> Built:
        AcceleratorState._reset_state(reset_partial_state=True)
        pretrain(self._pretraining)
        return Arm(self._pretraining.output_dir), {}

    def _tek(self, entities: list[int]) -> Built:
        pages, tokens = read_pages(self.corpus, entities, self.tokenizer), self.args.page_tokens
        return Tek(self.backbone, self.linker, pages, tokens), self.identity | {"page_tokens": tokens}

    def _pelt(self, entities: list[int]) -> Built:
        args, (head, head_name) = self.args, self._mlm_head

        def embed(counts: Counter[str]) -> dict[str, Tensor]:
            model, _ = load_masked_lm(self.backbone)
            model.load_state_dict(head, strict=False)
            return embed_entities(model, self.sentences, entities, args.pelt_mentions, args.bf16, counts)

        stage = self._stage("pelt-table", head=head_name, entities=key_of(entities), mentions=args.pelt_mentions)
        arm = Pelt(self.backbone, self.linker, self.tokenizer, stage.tensors(embed), args.pelt_norm)
        return arm, {"table": stage.name, "norm": args.pelt_norm}

    @cached_property
    def _ernie(self) -> Built:
        (head, head_name), (table, table_name), settings = self._mlm_head, self._transe, self._pretraining
        stage = self._stage("ernie", head=head_name, table=table_name, pretraining=settings.identity())
        weights = stage.tensors(lambda counts: pretrain_ernie(settings, self.sentences, table, head, counts))
        return Ernie(self.backbone, self.linker, table, weights), {"weights": stage.name}

    @cached_property
    def _mlm_head(self) -> tuple[dict[str, Tensor], str]:
        count, bf16 = self.args.head_sentences, self.args.bf16
        stage = self._stage("mlm-head", sentences=count)
        return stage.tensors(
            lambda counts: head_weights(self.backbone, self.sentences, count, bf16, counts)
        ), stage.name

    @cached_property
    def _transe(self) -> tuple[dict[str, Tensor], str]:
        corpus, facts, epochs = self.corpus, self.args.data / "wikipedia/facts.tsv.gz", self.args.transe_epochs

        def train(counts: Counter[str]) -> dict[str, Tensor]:
            return train_transe(read_triples(corpus, facts, self.excluded, counts), len(corpus.entities), epochs)

        stage = self._stage("transe", facts=digest(facts), excluded=key_of(sorted(self.excluded)), epochs=epochs)
        return stage.tensors(train), stage.name

    def _stage(self, name: str, **identity: Any) -> Stage:
        return Stage(self.args.output_dir, name, self.identity | identity)
