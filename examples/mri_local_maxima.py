"""Find the local maxima of an MRI volume with 3-D max pooling.

Data: anatomical.nii, a brain scan that ships with NiBabel (MIT licence, the NiBabel developers).
"""

from pathlib import Path
from typing import Any

import nibabel
import numpy as np

import poolfold
from common import check_against_torch, picture_path, save_panels

NEIGHBOURHOOD = 5
SLICES_SHOWN = 4


def main() -> None:
    path = picture_path(__doc__, "mri_local_maxima.png")
    scan = nibabel.load(Path(nibabel.__file__).parent / "tests" / "data" / "anatomical.nii")
    # As it lies in the file: int16, big-endian, Fortran-ordered and memory-mapped.
    volume = np.asanyarray(scan.dataobj)
    x = volume[None, None]

    pooled = poolfold.max_pool(x, NEIGHBOURHOOD, stride=1, padding="same")
    peaks = (x == pooled)[0, 0]
    print(f"{peaks.sum()} local maxima in a volume of shape {volume.shape}")

    def with_torch(torch: Any) -> Any:
        voxels = torch.from_numpy(x.astype(np.float32))
        return torch.nn.functional.max_pool3d(voxels, NEIGHBOURHOOD, 1, NEIGHBOURHOOD // 2)

    check_against_torch("the pooled volume", pooled, with_torch)

    inner = np.arange(1, volume.shape[2] - 1)
    fullest = np.sort(inner[np.argsort(peaks.sum(axis=(0, 1))[inner])[-SLICES_SHOWN:]])
    save_panels(
        path,
        f"Voxels that are the brightest of their {NEIGHBOURHOOD}x{NEIGHBOURHOOD}x{NEIGHBOURHOOD} "
        "neighbourhood (data: NiBabel)",
        {f"slice {z}": np.rot90(volume[..., z]) for z in fullest},
        marks={f"slice {z}": np.argwhere(np.rot90(peaks[..., z])) for z in fullest},
    )


if __name__ == "__main__":
    main()
