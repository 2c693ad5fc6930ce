"""Cut a photograph into overlapping tiles with unfold, and rebuild it with fold.

Data: astronaut Eileen Collins, by NASA (public domain), as shipped with scikit-image.
"""

from typing import Any

import numpy as np
import skimage.data

import poolfold
from common import check, check_against_torch, picture_path, save_panels

TILE, STEP = 128, 96


def main() -> None:
    path = picture_path(__doc__, "photo_from_tiles.png")
    photo = skimage.data.astronaut()
    x = np.moveaxis(photo, -1, 0)[None].astype(np.float32)
    size = photo.shape[:2]

    tiles = poolfold.unfold(x, TILE, stride=STEP)
    summed = poolfold.fold(tiles, size, TILE, stride=STEP)
    rebuilt = poolfold.fold(tiles, size, TILE, stride=STEP, reduce="mean")
    print(f"{tiles.shape[-1]} tiles of {TILE}x{TILE} from a photograph of shape {photo.shape}")

    def unfold_with_torch(torch: Any) -> Any:
        return torch.nn.functional.unfold(torch.from_numpy(x), TILE, stride=STEP)

    def fold_with_torch(torch: Any) -> Any:
        return torch.nn.functional.fold(torch.from_numpy(tiles), size, TILE, stride=STEP)

    check_against_torch("the stack of tiles", tiles, unfold_with_torch)
    check_against_torch("their sum", summed, fold_with_torch)
    check("their mean", rebuilt, x, "the photograph")

    # Folding with a stride above the tile size lays the tiles out side by side.
    pitch = TILE + 8
    sheet = [(extent - TILE) // STEP * pitch + TILE for extent in size]
    images = {
        "photograph": x,
        "unfold: overlapping tiles": poolfold.fold(tiles, sheet, TILE, stride=pitch),
        "fold: overlaps add up": summed,
        'fold with reduce="mean"': rebuilt,
    }
    panels = {caption: np.moveaxis(a[0], 0, -1) / a.max() for caption, a in images.items()}
    save_panels(path, "A photograph rebuilt from its tiles (photograph: NASA)", panels)


if __name__ == "__main__":
    main()
