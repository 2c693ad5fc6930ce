"""Writes files that appear whole or not at all."""

import contextlib
import os
import shutil
import signal
import sys
import threading
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, TypeAlias

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from poolfold._cli.command import CommandError

_Content: TypeAlias = Callable[[BinaryIO], object]


def output_path(text: str) -> Path:
    """Path would drop a final slash, and `-o results/` would then make a file of that name."""
    if not text or text.endswith(os.sep):
        raise ArgumentTypeError(f"got {text!r}; expected the name of a file")
    return Path(text)


def check_destinations(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, an output that can't be written or would lose data."""
    for index, path in enumerate(outputs):
        with _naming(path):
            if _is_stream(path):
                continue
            target = _target(path)
            if target.is_dir():
                raise CommandError(f"can't write {path}: it is a folder")
            if not target.parent.is_dir():
                raise CommandError(f"can't write {path}: there is no folder {target.parent}")
            if target.exists() and not os.access(target, os.W_OK):
                raise CommandError(f"can't write {path}: it is read-only")
            if any(_same_file(path, other) for other in inputs):
                raise CommandError(f"can't write {path}: it is also an input")
            if any(_same_file(path, other) for other in outputs[:index]):
                raise CommandError(f"can't write {path}: it is named for two outputs")


def write_arrays(paths: Sequence[Path], arrays: Sequence[NDArray[Any]]) -> None:
    _write_files(paths, [partial(_write_array, array) for array in arrays])


def write_text(path: Path, text: str) -> None:
    _write_files([path], [lambda file: file.write(f"{text}\n".encode())])


def _write_files(paths: Sequence[Path], contents: Sequence[_Content]) -> None:
    """Write each file beside its path, and rename them once all are complete."""
    drafts: dict[Path, Path] = {}
    with _exit_on_sigterm():
        try:
            for path, content in zip(paths, contents, strict=True):
                with _naming(path):
                    if _is_stream(path):
                        with path.open("ab") as stream:
                            content(stream)
                    else:
                        target = _target(path)
                        drafts[path] = target.with_name(f".poolfold-{os.urandom(8).hex()}.tmp")
                        _write_draft(drafts[path], target, content)
            for path, draft in drafts.items():
                with _naming(path):
                    draft.replace(_target(path))
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError):
                    draft.unlink()


def _target(path: Path) -> Path:
    """Where a link leads, so that the link itself stays."""
    return Path(os.path.realpath(path))


def _is_stream(path: Path) -> bool:
    """A pipe, a device or the standard output, from which a rename would cut off the reader."""
    if path == Path("/dev/stdout"):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def _same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else _target(a) == _target(b)


def _write_array(array: NDArray[Any], file: BinaryIO) -> None:
    # Given a real file, NumPy bypasses `write`, needs to seek and loses the cause of a failure.
    writer: Any = SimpleNamespace(write=file.write)
    npy.write_array(writer, np.ascontiguousarray(array), allow_pickle=False)


def _write_draft(draft: Path, target: Path, content: _Content) -> None:
    with draft.open("xb") as file:
        if target.exists():
            shutil.copymode(target, draft)
        content(file)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(f"can't write {path}: {error.strerror or error}") from error


@contextlib.contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Turn SIGTERM into an exception, so that the drafts are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
