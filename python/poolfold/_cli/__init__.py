"""The `poolfold` command: its table of subcommands, and errors as one line."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import poolfold
from poolfold._cli import bench, demo, functions, info, operators, plan
from poolfold._cli.command import Command, CommandError

COMMANDS: tuple[Command, ...] = (
    *functions.COMMANDS,
    *operators.COMMANDS,
    plan.COMMAND,
    bench.COMMAND,
    demo.COMMAND,
    info.COMMAND,
)

_FAILED = 1
_BAD_USAGE = 2
_INTERRUPTED = 130


def _complain(program: str, message: str) -> None:
    print(f"{program}: {' '.join(message.splitlines())}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _complain(self.prog, message)
        sys.exit(_BAD_USAGE)


def _build_parser() -> argparse.ArgumentParser:
    # No abbreviations: a new flag would break the scripts that rely on one.
    parser = _Parser(
        prog="poolfold",
        description="Exact max pooling, its gradient, fold and unfold on .npy files.",
        epilog="`poolfold COMMAND --help` lists a command's flags.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"poolfold {poolfold.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in COMMANDS:
        subparser = subparsers.add_parser(
            command.name, help=command.summary, description=command.summary, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    parser = _build_parser()
    args = parser.parse_args(argv)
    if "run" not in args:
        parser.error(f"expected a command: {', '.join(command.name for command in COMMANDS)}")
    try:
        if getattr(args, "threads", None) is not None:
            poolfold.set_num_threads(args.threads)
        args.run(args)
        print(end="", flush=True)  # Unlike sys.stdout.flush(), this allows a closed output.
    except BrokenPipeError:
        # The reader has left. Keep the interpreter's own last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _FAILED
    except (CommandError, MemoryError, OSError, TypeError, ValueError) as error:
        _complain(parser.prog, str(error).removeprefix("poolfold: ") or "out of memory")
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
