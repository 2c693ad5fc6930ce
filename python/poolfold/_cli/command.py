"""What a subcommand is made of."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass


class CommandError(Exception):
    """A failure that the user sees as one line."""


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    run: Callable[[Namespace], None]


def add_threads(parser: ArgumentParser) -> None:
    """Add `--threads`, which takes effect before the command runs."""
    parser.add_argument(
        "--threads", type=int, metavar="N", help="threads to use (default: see `poolfold info`)"
    )
