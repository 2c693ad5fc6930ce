"""`poolfold info`."""

from argparse import Namespace

import poolfold
from poolfold._cli.command import Command


def print_info(_: Namespace) -> None:
    info = poolfold.info()
    print(f"poolfold {info['version']}")
    print(f"instruction set: {info['isa']} (available: {', '.join(info['available_isas'])})")
    print(f"threads: {info['num_threads']}")


COMMAND = Command(
    "info", "print the version, instruction set and thread count", lambda _: None, print_info
)
