"""Route a gradient back through a max pooling of a photograph.

Data: astronaut Eileen Collins, by NASA (public domain), as shipped with scikit-image.
"""

from typing import Any

import numpy as np
import skimage.data

import poolfold
from common import check_against_torch, picture_path, save_panels

KERNEL, STRIDE, PADDING = 5, 3, 2
FACE = np.s_[48:192, 152:296]


def main() -> None:
    path = picture_path(__doc__, "photo_gradient.png")
    # A photograph is channels-last already.
    x = skimage.data.astronaut()[None].astype(np.float32) / 255

    y = poolfold.max_pool(x, KERNEL, STRIDE, PADDING, channels_last=True)
    # The loss is sum(y ** 2) / 2, whose gradient with respect to y is y itself.
    routed = poolfold.max_pool_grad(x, y, y, KERNEL, STRIDE, PADDING, channels_last=True)
    print(f"{np.count_nonzero(routed)} of {routed.size} values receive a gradient")

    def with_torch(torch: Any) -> Any:
        leaf = torch.from_numpy(x).movedim(-1, 1).contiguous().requires_grad_()
        pooled = torch.nn.functional.max_pool2d(leaf, KERNEL, STRIDE, PADDING)
        (pooled.square().sum() / 2).backward()
        return leaf.grad.movedim(1, -1)

    check_against_torch("the gradient", routed, with_torch)

    visible = routed[0].clip(0, 1)
    panels = {
        "photograph": x[0],
        f"pooled to {y.shape[1]}x{y.shape[2]}": y[0],
        "gradient of the photograph": visible,
        "detail: only the maxima receive it": visible[FACE],
    }
    save_panels(path, "A gradient routed back through max pooling (photograph: NASA)", panels)


if __name__ == "__main__":
    main()
