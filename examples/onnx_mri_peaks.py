"""Run a standard ONNX model, which finds the local maxima of an MRI volume, through poolfold.

Data: anatomical.nii, a brain scan that ships with NiBabel (MIT licence, the NiBabel developers).
"""

import argparse
from pathlib import Path

import nibabel
import numpy as np
import onnx.parser
import onnxruntime

import poolfold.onnxruntime
from common import check

MODEL = """
<ir_version: 8, opset_import: ["": 18]>
peaks (float[1, 1, depth, height, width] x) => (bool[1, 1, depth, height, width] is_peak) {
    brightest = MaxPool <kernel_shape = [5, 5, 5], pads = [2, 2, 2, 2, 2, 2]> (x)
    is_peak = Equal (x, brightest)
}
"""


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    model = onnx.parser.parse_model(MODEL).SerializeToString()
    default = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    session = poolfold.onnxruntime.InferenceSession(model)
    print("poolfold runs:", *(node.op_type for node in poolfold.onnxruntime.claimed_nodes(session)))

    scan = nibabel.load(Path(nibabel.__file__).parent / "tests" / "data" / "anatomical.nii")
    whole = np.asarray(scan.dataobj, np.float32)
    for volume in (whole, whole[::2, ::2, ::2]):
        feed = {"x": np.ascontiguousarray(volume[None, None])}
        (is_peak,) = session.run(None, feed)
        print(f"{is_peak.sum()} local maxima in a volume of shape {volume.shape}")
        check("the result", is_peak, default.run(None, feed)[0], "the default provider's")


if __name__ == "__main__":
    main()
