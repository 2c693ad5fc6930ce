"""A call that torch.compile records whole. Importing this loads the compiler, which is slow."""

from typing import Any

import torch

from poolfold.torch._operator import TRANSFORMABLE


def apply_transformable(name: str, *operands: Any) -> Any:
    return TRANSFORMABLE[name].apply(*operands)


torch.compiler.allow_in_graph(apply_transformable)
