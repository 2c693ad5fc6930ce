"""A subcommand that reads .npy files, calls one function on them and writes its results."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from poolfold._cli.command import Command, add_threads
from poolfold._cli.reading import read_array
from poolfold._cli.writing import check_destinations, output_path, write_arrays


def array_command(
    name: str,
    summary: str,
    inputs: Mapping[str, str],
    add_flags: Callable[[ArgumentParser], None],
    compute: Callable[..., Any],
) -> Command:
    """Make a command of `compute(args, *arrays)`, for `inputs` given as {name: help}.

    `compute` returns one array, or two where the flag of `add_second_output` was given.
    """

    def add_arguments(parser: ArgumentParser) -> None:
        for argument, description in inputs.items():
            parser.add_argument(argument, type=Path, metavar=argument.upper(), help=description)
        parser.add_argument(
            "-o",
            "--output",
            type=output_path,
            required=True,
            metavar="FILE",
            help="the result, as .npy",
        )
        parser.set_defaults(second_output=None)
        add_flags(parser)
        parser.add_argument(
            "--bfloat16",
            action="store_true",
            help="read raw 2-byte values as bfloat16, which numpy.save stores so",
        )
        add_threads(parser)

    def run(args: Namespace) -> None:
        sources = [getattr(args, argument) for argument in inputs]
        outputs = [path for path in (args.output, args.second_output) if path is not None]
        check_destinations(outputs, sources)
        results = compute(args, *(read_array(path, args.bfloat16) for path in sources))
        write_arrays(outputs, results if isinstance(results, tuple) else (results,))

    return Command(name, summary, add_arguments, run)


def add_second_output(parser: ArgumentParser, flag: str, description: str, required: bool) -> None:
    parser.add_argument(
        flag,
        dest="second_output",
        type=output_path,
        required=required,
        metavar="FILE",
        help=description,
    )
