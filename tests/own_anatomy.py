"""A third anatomy as a user would write it, and a synthetic MR cohort of it: kidneys with dark cysts."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

SOURCE = """
import numpy as np
from scipy import ndimage

import lesionprobe as lp


class Kidney(lp.Generic):
    traits = lp.Traits(noun="cyst", organ="kidney", canvas_px=192)

    def regions(self, slice):
        smooth = ndimage.gaussian_filter(slice.picture, 1 / slice.pixel_mm)
        return {"kidney": ndimage.binary_fill_holes(smooth > 0.6)}

    def controls(self, slice, regions):
        return {"darkness": (1 - slice.picture) * regions["kidney"]}

    def lesion(self, picture, centre, pixel_mm, rng):
        rows, columns = np.indices(picture.shape)
        mask = np.hypot(rows - centre[0], columns - centre[1]) * pixel_mm < rng.uniform(4, 10)
        share = ndimage.gaussian_filter(mask.astype(float), 1 / pixel_mm)
        return picture * (1 - share * rng.uniform(0.5, 0.9)), mask
"""
SPACING = (2.0, 2.0, 4.0)


def kidney(seed, slices=6):
    """Values and mask (slices, 64, 80). The cyst lies off the centre, on two slices at most."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((64, 80)) - rng.uniform(-2, 2, (2, 1, 1))
    plane = np.where(np.hypot(rows - 32, (columns - 44) / 1.2) < 24, 800.0, 200)
    plane[:3] = 0
    mask = np.zeros((slices, 64, 80), np.uint8)
    mask[slices // 6 :][:2, np.hypot(rows - 24, columns - 53) < rng.uniform(3, 4.5)] = 1
    values = ndimage.gaussian_filter(np.where(mask, 250, plane), (0, 0.5, 0.5))
    return np.rint(values + rng.normal(0, 10, mask.shape)).clip(0).astype(np.uint16), mask


def save(values, path, orientation="LPS"):
    image = sitk.GetImageFromArray(values[0] if path.suffix == ".png" else values)
    if path.suffix != ".png":
        image.SetSpacing(SPACING)
        image = sitk.DICOMOrient(image, orientation)
    sitk.WriteImage(image, path)
    return path


def write_cohort(folder, patients, ending=".nii.gz", slices=6):
    """Returns the sheet."""
    folder.mkdir(exist_ok=True)
    rows = ["patient,image,mask,modality"]
    for seed in range(patients):
        names = f"{seed}{ending}", f"{seed}-mask{ending}"
        for name, values in zip(names, kidney(seed, slices), strict=True):
            if not (folder / name).exists():
                save(values, folder / name)
        rows.append(f"p{seed},{','.join(names)},MR")
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder / "cohort.csv"
