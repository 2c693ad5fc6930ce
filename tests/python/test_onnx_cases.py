"""The general functions on the onnx package's MaxPool and Col2Im cases."""

import math

import numpy as np
import onnx

import poolfold
from onnx_cases import cases, node_of
from support import assert_same


def attributes_of(case):
    return {a.name: onnx.helper.get_attribute_value(a) for a in node_of(case).attribute}


def window_of(attributes, rank):
    pads = attributes.get("pads", [0] * 2 * rank)
    return {
        "stride": attributes.get("strides", [1] * rank),
        "dilation": attributes.get("dilations", [1] * rank),
        "padding": list(zip(pads[:rank], pads[rank:], strict=True)),
    }


@cases("MaxPool")
def test_max_pool(case):
    (x,), expected = case.data_sets[0]
    attributes, extents = attributes_of(case), x.shape[2:]
    window = window_of(attributes, len(extents))
    window |= {
        "kernel_size": attributes["kernel_shape"],
        "ceil_mode": attributes.get("ceil_mode", 0),
    }
    auto_pad = attributes.get("auto_pad", b"NOTSET").decode()
    if auto_pad != "NOTSET":
        window["padding"] = auto_pad.split("_")[0]
    # SAME_LOWER is "same" in a mirror.
    mirrored = tuple(range(2, x.ndim)) if auto_pad == "SAME_LOWER" else ()
    assert_same(np.flip(poolfold.max_pool(np.flip(x, mirrored), **window), mirrored), expected[0])
    if len(expected) == 2:
        _, indices = poolfold.max_pool(x, **window, return_indices=True)
        order = "F" if attributes.get("storage_order") else "C"
        in_plane = np.ravel_multi_index(np.unravel_index(indices, extents), extents, order=order)
        assert_same(in_plane.astype("int64"), expected[1] % math.prod(extents))


@cases("Col2Im")
def test_col2im(case):
    (cols, image_shape, block_shape), (expected,) = case.data_sets[0]
    window = window_of(attributes_of(case), len(image_shape))
    assert_same(poolfold.fold(cols, image_shape, block_shape, **window), expected)
