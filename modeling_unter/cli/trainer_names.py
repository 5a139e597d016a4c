"""The names of `TrainingArguments`' fields, read from the installed source. Importing the class imports PyTorch."""

import ast
import importlib.util
from pathlib import Path


def trainer_names() -> list[str] | None:
    """None if the source does not tell: it is not installed, or the class has moved or inherits fields."""
    spec = importlib.util.find_spec("transformers")
    if spec is None or spec.origin is None:
        return None
    try:
        module = ast.parse(Path(spec.origin).with_name("training_args.py").read_bytes())
    except (OSError, SyntaxError):
        return None
    for node in module.body:
        if isinstance(node, ast.ClassDef) and node.name == "TrainingArguments" and not node.bases:
            return [ast.unparse(line.target) for line in node.body if isinstance(line, ast.AnnAssign)]
    return None
