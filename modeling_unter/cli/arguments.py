"""Flags from dataclasses, from the command line or from a JSON or YAML file."""

import argparse
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import yaml

from ..errors import InputError
from ..io.files import read_text
from .dataclass_flags import add_flags, spellings
from .home import expand_home


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the page of usage that a hundred flags make.

    Each source of flags is a dataclass of ours, `TrainingArguments`, or the names of that class's fields.
    """

    def __init__(self, command: str, description: str, *sources: type | list[str]) -> None:
        super().__init__(
            prog=f"unter {command}",
            usage="%(prog)s [SETTINGS.json | SETTINGS.yaml] [flags]",
            description=description,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
            allow_abbrev=False,
        )
        for source in sources:
            if isinstance(source, list):
                self._add_trainer_names(command, source)
            elif source.__module__.startswith("transformers."):
                self._add_trainer_flags(source)
            else:
                add_flags(self, source)

    def _add_trainer_flags(self, training_arguments: type) -> None:
        from transformers.hf_argparser import HfArgumentParser, string_to_bool

        theirs = HfArgumentParser(training_arguments, add_help=False)
        for action in theirs._actions:  # a switch that defaults to None needs no value either
            if action.type is string_to_bool:
                action.nargs, action.const = "?", True
        self._add_container_actions(theirs)

    def _add_trainer_names(self, command: str, names: list[str]) -> None:
        """Take these flags with any values, and their negations too."""
        for name in names:
            self.add_argument(*spellings(name), *spellings(f"no_{name}"), nargs="*", help=argparse.SUPPRESS)
        self.epilog = (
            "--output_dir is required. It and the following are the flags of Transformers' TrainingArguments, which "
            f"`python -m modeling_unter {command} --help` explains: {' '.join(f'--{name}' for name in names)}"
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")

    def expand(self, argv: Sequence[str]) -> list[str]:
        """Replace a leading settings file by the flags that it stands for; flags after it override them."""
        if not argv or Path(argv[0]).suffix.lower() not in (".json", ".yaml", ".yml") or argv[0].startswith("-"):
            return list(argv)
        path, text, flags = argv[0], read_text(argv[0]), []
        for name, value in _read_settings(path, text).items():
            found = re.search(rf"(?<![\w-]){re.escape(str(name))}[\"']?\s*:", text)
            line = text.count("\n", 0, found.start()) + 1 if found else None
            action = self._option_string_actions.get(f"--{name}")
            if action is None:
                raise InputError(f"`{self.prog}` has no setting {name!r}", path, line)
            if value is None:
                continue
            values = [
                v if isinstance(v, str) else json.dumps(v) for v in (value if isinstance(value, list) else [value])
            ]
            try:
                self._get_values(action, list(values))
            except argparse.ArgumentError as error:
                raise InputError(str(error), path, line) from None
            flags += [f"--{name}={values[0]}"] if len(values) == 1 else [f"--{name}", *values] if values else []
        return [*expand_home(flags), *argv[1:]]


def value_of(flag: str, argv: Sequence[str]) -> str | None:
    """One flag's value, ahead of parsing, for a flag that sets the defaults of the others."""
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    early.add_argument(flag, dest="value", nargs="?")
    value: str | None = early.parse_known_args(argv)[0].value
    return value


def _read_settings(path: str, text: str) -> dict[str, Any]:
    try:
        settings = json.loads(text) if path.lower().endswith(".json") else yaml.safe_load(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", path, error.lineno) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise InputError(f"not valid YAML: {error.problem}", path, line) from None
    if not isinstance(settings, dict):
        raise InputError("a settings file maps flag names to values", path, 1)
    return settings
