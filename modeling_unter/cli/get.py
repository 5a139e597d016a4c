"""`unter get`: write a shipped encoder to a folder."""

from ..encoders.shipped import build
from .flags import parse_flags


def main(argv: list[str]) -> None:
    args = parse_flags("get", argv)
    print(build(args.name, args.output_dir or args.name, args.overwrite_output_dir))
