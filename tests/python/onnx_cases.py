"""The node cases that the onnx package defines."""

import importlib

import pytest
from onnx.backend.test.case import node as node_cases


def cases(op_type):
    # Importing one module registers its cases; collect_testcases would build those of every op.
    importlib.import_module(f"{node_cases.__name__}.{op_type.lower()}")
    found = [case for case in node_cases._NodeTestCases if node_of(case).op_type == op_type]
    return pytest.mark.parametrize("case", found, ids=lambda case: case.name)


def node_of(case):
    return case.model.graph.node[0]
