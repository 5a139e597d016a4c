"""Write the delta file of a run of `unter pretrain --low_rank`, in the form in which encoders are shipped."""

import argparse
import sys
from pathlib import Path

from modeling_unter.encoders.delta import pack
from modeling_unter.encoders.shipped import resolve, shipped_delta
from modeling_unter.errors import InputError
from modeling_unter.io.folders import read_run
from modeling_unter.io.outputs import check_output
from modeling_unter.model.configuration import SHIPPED_ENCODERS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run's output folder")
    parser.add_argument("output", type=Path, help="a new .safetensors file")
    parser.add_argument(
        "--revision",
        help="of the backbone; by default that of the shipped encoder that the run started from, else the newest",
    )
    args = parser.parse_args()
    try:
        check_output(args.output)
        if not (backbone := read_run(args.run).get("source", {}).get("base_model")):
            raise InputError("is no finished run that started from a model on the Hub", args.run)
        start = read_run(args.run)["source"]["name"]
        earlier = shipped_delta(resolve(start)) if start in SHIPPED_ENCODERS else None
        args.output.write_bytes(pack(args.run, backbone, args.revision or (earlier and earlier.revision), earlier))
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
