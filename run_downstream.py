"""`unter finetune` as a script, for `python`, `torchrun` and `accelerate launch`."""

import sys

from modeling_unter.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["finetune", *sys.argv[1:]]))
