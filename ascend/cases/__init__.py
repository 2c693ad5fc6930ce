"""Seeded test cases for the Ascend operators, with their expected results. They need only NumPy.

A case depends on its name alone, so it is the same on every machine. No case is a refusal. Three of
MaxPoolV3Grad's have 34 million windows, the fewest that reach its 64-bit form, and take most of the
time. Subnormals have a group of their own, because it is not known how a device treats them.

To add a group, write a function under `@suite.group(count)` in the operator's module. Then say in
tests/python/test_ascend_cases.py what holds for a case that reaches its branch.
"""

from . import col2_im_v2, max_pool3_d, max_pool_v3_grad
from .case import Case, Data, Tensor

__all__ = ["OPERATORS", "Case", "Data", "Tensor", "cases_of"]

_SUITES = {
    suite.operator: suite for suite in (col2_im_v2.suite, max_pool3_d.suite, max_pool_v3_grad.suite)
}

OPERATORS = tuple(_SUITES)


def cases_of(operator: str) -> list[Case]:
    """The cases of an operator, which is named as its folder is. They hold no data until loaded."""
    if operator not in _SUITES:
        raise ValueError(f"the operator is {operator!r}; expected one of {', '.join(OPERATORS)}")
    return _SUITES[operator].cases()
