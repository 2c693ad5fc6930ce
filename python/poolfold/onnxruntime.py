"""Run the MaxPool and Col2Im nodes of an unchanged ONNX model with poolfold's kernels."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from poolfold import _core

__all__ = ["LIBRARY_PATH", "PROVIDER_NAME", "InferenceSession", "Node", "claimed_nodes"]

PROVIDER_NAME = "PoolfoldExecutionProvider"
LIBRARY_PATH = Path(_core.__file__).with_name("libpoolfold_onnxruntime.so")

_INSTALL_HOST = (
    "poolfold.onnxruntime needs ONNX Runtime 1.24 or later: pip install 'onnxruntime>=1.24'"
)
_CLAIM_ALL = f"ep.{PROVIDER_NAME.lower()}.claim_all"
_RECORD_ASSIGNMENT = "session.record_ep_graph_assignment_info"

try:
    import onnxruntime as ort
except ModuleNotFoundError as error:
    if error.name != "onnxruntime":
        raise
    raise ModuleNotFoundError(_INSTALL_HOST, name="onnxruntime") from None
# Without the package, any folder of that name imports as an empty one.
if not hasattr(ort, "__version__"):
    raise ModuleNotFoundError(_INSTALL_HOST, name="onnxruntime")
if tuple(map(int, ort.__version__.split(".")[:2])) < (1, 24):
    raise ImportError(f"{_INSTALL_HOST} (found {ort.__version__})")
if not LIBRARY_PATH.exists():
    raise ImportError(
        "poolfold was built without its execution provider, which needs the headers of ONNX "
        "Runtime 1.24 or later. Install onnxruntime-cpp from conda-forge or unpack a release of "
        "ONNX Runtime, then build again in poolfold's source folder: pip install . "
        "-Ccmake.define.POOLFOLD_ONNXRUNTIME_INCLUDE=<the folder with include/>"
    )

_registration = threading.Lock()


class _ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class Node(NamedTuple):
    """A node of a model. Its name may be empty."""

    op_type: str
    name: str


def InferenceSession(
    path_or_bytes: str | os.PathLike[str] | bytes | _ModelProto,
    sess_options: "ort.SessionOptions | None" = None,
    providers: Sequence[str] | None = None,
    *,
    claim_all: bool = False,
    **kwargs: Any,
) -> "ort.InferenceSession":
    """An `onnxruntime.InferenceSession` that has poolfold's provider before the default one.

    The model is a path, its bytes or an `onnx.ModelProto`. The provider is added to
    `sess_options`. `providers` may name only the two that are used anyway. `claim_all` also takes
    the pools that ONNX Runtime would keep in a layout of its own, which may slow the model.
    """
    usable = (PROVIDER_NAME, "CPUExecutionProvider")
    if providers is not None and any(name not in usable for name in providers):
        raise ValueError(
            f"InferenceSession: providers is {providers!r}; expected a list of names from {usable}"
        )
    if claim_all not in (True, False):
        raise TypeError(f"InferenceSession: claim_all is {claim_all!r}; expected a bool")
    if sess_options is None:
        sess_options = ort.SessionOptions()
    elif not isinstance(sess_options, ort.SessionOptions):
        raise TypeError(
            f"InferenceSession: sess_options is {sess_options!r}; "
            "expected an onnxruntime.SessionOptions"
        )
    if hasattr(path_or_bytes, "SerializeToString"):
        path_or_bytes = path_or_bytes.SerializeToString()
    _add_provider(sess_options, claim_all)
    return ort.InferenceSession(path_or_bytes, sess_options, **kwargs)


def claimed_nodes(session: "ort.InferenceSession") -> list[Node]:
    """The nodes that poolfold runs in a session from `InferenceSession`."""
    if PROVIDER_NAME not in session.get_providers():
        return []
    return [
        Node(node.op_type, node.name)
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == PROVIDER_NAME
        for node in part.get_nodes()
    ]


def _add_provider(options: "ort.SessionOptions", claim_all: bool) -> None:
    """Options can't be copied and refuse a provider twice, so a second call only updates them."""
    value = "1" if claim_all else "0"
    with _registration:
        if not _devices():
            ort.register_execution_provider_library(PROVIDER_NAME, str(LIBRARY_PATH))
        if not options.has_providers() or _entry(options, _CLAIM_ALL) is None:
            options.add_provider_for_devices(_devices(), {})
        for key, wanted in {_CLAIM_ALL: value, _RECORD_ASSIGNMENT: "1"}.items():
            if _entry(options, key) != wanted:
                options.add_session_config_entry(key, wanted)


def _devices() -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name == PROVIDER_NAME]


def _entry(options: "ort.SessionOptions", key: str) -> str | None:
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return None
