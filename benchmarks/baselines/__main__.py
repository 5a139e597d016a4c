import logging

from .command import main

for name in ("modeling_unter", __package__):
    logging.getLogger(name).addHandler(logging.StreamHandler())
    logging.getLogger(name).setLevel(logging.INFO)
raise SystemExit(main())
