"""A flag for each field of a dataclass, spelt as `HfArgumentParser` spells it but without importing Transformers."""

import argparse
from dataclasses import MISSING, Field, fields
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin


def spellings(name: str) -> list[str]:
    return list(dict.fromkeys([f"--{name}", f"--{name.replace('_', '-')}"]))


def add_flags(parser: argparse.ArgumentParser, dataclass: type) -> None:
    for field in fields(dataclass):
        parser.add_argument(*spellings(field.name), **field.metadata, **_values(field.type), **_default(field))
        if field.default is True:
            off: dict[str, Any] = {"action": "store_false", "dest": field.name, "default": False}
            parser.add_argument(*spellings(f"no_{field.name}"), **field.metadata, **off)


def _values(kind: Any) -> dict[str, Any]:
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if get_origin(kind) is Literal:
        return {"type": type(get_args(kind)[0]), "choices": get_args(kind)}
    if get_origin(kind) is list:
        return {"type": get_args(kind)[0], "nargs": "+"}
    return {"type": _truth, "nargs": "?", "const": True} if kind is bool else {"type": kind}


def _default(field: Field[Any]) -> dict[str, Any]:
    if field.default_factory is not MISSING:
        return {"default": field.default_factory()}
    return {"required": True} if field.default is MISSING else {"default": field.default}


def _truth(word: str) -> bool:
    if word.lower() in ("true", "t", "yes", "y", "1"):
        return True
    if word.lower() in ("false", "f", "no", "n", "0"):
        return False
    raise argparse.ArgumentTypeError(f"expected true or false, not {word!r}")
