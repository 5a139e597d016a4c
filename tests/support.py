"""Tiny random encoders of every family, each with a real tokenizer of its kind, and ways to run the commands."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import modeling_unter
from modeling_unter.cli.main import main

ROOT = Path(__file__).parent.parent
SAMPLE = Path(modeling_unter.__file__).parent / "sample"
FAMILIES = ("bert", "roberta", "xlm-roberta", "distilbert", "electra", "modernbert")
WORDS = "Ada founded Acme . , left Oslo then Rome Paris Bank of Norway entity name subject has : filler Bo joined " * 9
LETTERS = [chr(code) for code in range(33, 127)] + list("é北京在")


def _texts():
    return [
        WORDS,
        *(SAMPLE / "glossary.csv").read_text().splitlines(),
        *(SAMPLE / "documents.jsonl").read_text().splitlines(),
    ]


def _word_piece(family):
    words = {word for text in _texts() for word, _ in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text.lower())}
    letters = sorted({letter.lower() for letter in LETTERS})
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *letters,
        *(f"##{letter}" for letter in letters),
        *sorted(words - {"acme"}),
        "ac",
        "##me",
    ]
    kind = transformers.DistilBertTokenizer if family == "distilbert" else transformers.BertTokenizer
    return kind(vocab={token: index for index, token in enumerate(dict.fromkeys(tokens))})


def _byte_pairs(family):
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        _texts(),
        trainers.BpeTrainer(vocab_size=600, special_tokens=specials, initial_alphabet=alphabet, show_progress=False),
    )
    if family == "roberta":
        model = json.loads(backend.to_str())["model"]
        return transformers.RobertaTokenizer(vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]])
    # Like ModernBERT's own, this one leaves a word's leading space inside its offsets.
    backend.normalizer = normalizers.NFC()
    backend.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    names = dict(zip(("cls_token", "pad_token", "sep_token", "unk_token", "mask_token"), specials, strict=True))
    return transformers.TokenizersBackend(
        tokenizer_object=backend, model_input_names=["input_ids", "attention_mask"], **names
    )


def _unigram():
    words = sorted({f"▁{word}" for word in WORDS.split()})
    pieces = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    pieces += [(word, -3.0) for word in words] + [(letter, -5.0) for letter in ["▁", *LETTERS]] + [("<mask>", 0.0)]
    return transformers.XLMRobertaTokenizer(vocab=pieces)


def save_backbone(family, folder, **overrides):
    """A stock masked LM; BERT's has a pooler too, as the real one does."""
    tokenizer = (
        _unigram()
        if family == "xlm-roberta"
        else _byte_pairs(family)
        if family in ("roberta", "modernbert")
        else _word_piece(family)
    )
    fields = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id, "max_position_embeddings": 130}
    fields |= {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.1}
    fields |= {"hidden_dim": 64} if family == "distilbert" else {"intermediate_size": 64}
    if family == "electra":
        fields["embedding_size"] = 16
    if family == "modernbert":
        fields |= {"local_attention": 4, "bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}
    config = transformers.AutoConfig.for_model(family, **fields | overrides)
    torch.manual_seed(0)
    model = (
        transformers.AutoModelForPreTraining if family == "bert" else transformers.AutoModelForMaskedLM
    ).from_config(config)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if "bias" in name:  # zeros would hide a bias that is lost or misplaced
                parameter.normal_(std=0.05)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@dataclass
class Result:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def refused(self, *phrases):
        """Exit status 2, and one last line that holds each phrase."""
        message = self.err.splitlines()[-1] if self.err else ""
        return self.status == 2 and "Traceback" not in self.err and all(str(phrase) in message for phrase in phrases)


def argv(*words, **flags):
    parts = list(words)
    for name, value in flags.items():
        parts += [f"--{name}", *([] if value is True else value if isinstance(value, list) else [value])]
    return [str(part) for part in parts]


def unter(*words, **flags):
    """Run a command in this process."""
    from accelerate.state import AcceleratorState

    AcceleratorState._reset_state(reset_partial_state=True)
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            status = main(argv(*words, **flags))
        except SystemExit as stop:
            status = stop.code
    return Result(status, out.getvalue(), err.getvalue())


def python(code, *args, cwd=None, without_package=False, **env):
    """Run code in a new, offline process, and return what it printed."""
    if without_package:
        code = f"import sys; sys.modules['modeling_unter'] = None\n{code}"
    environment = os.environ | {"HF_HUB_OFFLINE": "1"} | {name: str(value) for name, value in env.items()}
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, args)],
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def record(text, *mentions, relations=None):
    """A record from (mention, label) pairs and (head, tail, label) triples. A list of labels is multi-label."""

    def labelled(label):
        return {} if label is None else {"labels" if isinstance(label, list) else "label": label}

    spans = [
        {"start": text.index(name), "end": text.index(name) + len(name), **labelled(label)} for name, label in mentions
    ]
    made = {"text": text, "spans": spans}
    if relations is not None:
        made["relations"] = [{"head": head, "tail": tail, **labelled(label)} for head, tail, label in relations]
    return made


def story():
    """Records that a tiny model can learn by heart, labelled for every task."""
    records = []
    for person in ("Ada", "Bo"):
        for verb in ("founded", "joined"):
            mentions = ((person, "person"), ("Acme", "company"))
            records.append(record(f"{person} {verb} Acme.", *mentions, relations=[(0, 1, verb)]) | {"label": "work"})
        for city in ("Oslo", "Rome", "Paris"):
            records.append(
                record(f"{person} left {city}.", (person, "person"), (city, "city"), relations=[]) | {"label": "travel"}
            )
    return records


def folder_bytes(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
