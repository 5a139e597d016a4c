"""`unter pretrain` as a script, for `python`, `torchrun` and `accelerate launch`."""

import sys

from modeling_unter.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["pretrain", *sys.argv[1:]]))
