"""TensorFlow's MaxPoolGrad. Opt in with POOLFOLD_TEST_TENSORFLOW=1; it needs tensorflow-cpu."""

import importlib
import os

import numpy as np
import pytest

import poolfold
from support import assert_same

pytestmark = pytest.mark.skipif(
    os.environ.get("POOLFOLD_TEST_TENSORFLOW") != "1", reason="set POOLFOLD_TEST_TENSORFLOW=1"
)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_max_pool_grad(rng, padding, dtype):
    tf = importlib.import_module("tensorflow")
    for _ in range(100):
        kernel, stride = rng.integers(1, 6, 2).tolist(), rng.integers(1, 5, 2).tolist()
        ksize, strides = [1, *kernel, 1], [1, *stride, 1]
        # Many ties, and whole gradients, whose sums are exact in any order.
        x = rng.integers(-4, 2, (2, *rng.integers(5, 20, 2), 3)).astype(dtype)
        attrs = {"ksize": ksize, "strides": strides, "padding": padding}
        y = tf.raw_ops.MaxPool(input=tf.constant(x), **attrs).numpy()
        grad = rng.integers(1, 50, y.shape).astype(dtype)
        # Given NumPy arrays, these ops would compute in float32.
        tensors = {"orig_input": x, "orig_output": y, "grad": grad}
        tensors = {name: tf.constant(array) for name, array in tensors.items()}
        expected = tf.raw_ops.MaxPoolGrad(**tensors, **attrs).numpy()

        assert_same(poolfold.max_pool(x, kernel, stride, padding, channels_last=True), y)
        routed = poolfold.ops.max_pool_v3_grad(
            x, y, grad, ksize, strides, padding, data_format="NHWC"
        )
        assert_same(routed, expected)
        first = [np.moveaxis(array, -1, 1).copy() for array in (x, y, grad)]
        routed = poolfold.max_pool_grad(*first, kernel, stride, padding)
        assert_same(np.moveaxis(routed, 1, -1), expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "uint8"])
def test_its_tensors_are_dlpack_producers(dtype):
    x = importlib.import_module("tensorflow").constant(np.array([[[1, 5, 4, 2]]], dtype))
    assert_same(poolfold.max_pool(x, 2), np.array([[[5, 4]]], dtype))
