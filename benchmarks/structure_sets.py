"""Compare the masks that ingest makes from RT structure sets with independent answers.

    python benchmarks/structure_sets.py sarcoma DOWNLOAD/ibsi_validation
    python benchmarks/structure_sets.py shapely DOWNLOAD/LUNG1-001 GTV-1

The first compares with the cohort's own NIfTI files, read by nibabel. The second fills the same contours
with shapely (`pip install shapely`), and shares no geometry with the library.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pydicom

from lesionprobe.base.errors import InputError
from lesionprobe.imaging.images import Image, open_image
from lesionprobe.imaging.masks import MaskSettings, open_mask
from lesionprobe.ingest.dicom.index_dicom import scan_cohort
from lesionprobe.ingest.ingest_image import ingest_image
from lesionprobe.ingest.ingest_mask import ingest_mask
from lesionprobe.ingest.manifests import IndexEntry, manifest_path, read_index


def ingested(folder: Path, pattern: str) -> Iterator[tuple[IndexEntry, Image, np.ndarray]]:
    """Each series that has a mask, with that mask as bool (slices, rows, columns). The rest are printed."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "cohort.json")
        scan_cohort(folder, path)
        index = read_index(path)
        for row in index["rows"]:
            print(f"{row['status']}: {row['reason']}")
        for entry in index["series"]:
            series = entry["series"]
            image_path, mask_path = (Path(scratch, series, name) for name in ("image.zarr", "mask.zarr"))
            ingest_image(manifest_path(path, series, "image"), image_path)
            ingest_mask(manifest_path(path, series, "mask"), image_path, mask_path, MaskSettings([pattern]))
            try:
                image = open_image(image_path)
                mask = open_mask(mask_path, image)
            except InputError as error:
                print(f"refused: {entry['file']}: {str(error).removeprefix(scratch)}")
                continue
            if not mask.labelled:
                print(f"no mask: {entry['file']}")
                continue
            for name, note in mask.notes.items():
                print(f"note: {name}: {note}")
            yield entry, image, np.stack([mask.readers(at) > 0 for at in range(image.grid.shape[0])])


def dice(first: np.ndarray, second: np.ndarray) -> float:
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def nifti_on(image: Image, path: Path) -> tuple[np.ndarray, float]:
    """The file's nearest value at each voxel of the image, NaN beyond it, and the file's own sum."""
    volume = nibabel.load(path)
    values = np.asarray(volume.dataobj)
    to_voxels = np.linalg.inv(np.diag([-1, -1, 1, 1]) @ volume.affine)  # NIfTI is RAS, and DICOM is LPS.
    points = image.grid.points(np.indices(image.grid.shape).reshape(3, -1).T)
    voxels = np.rint(points @ to_voxels[:3, :3].T + to_voxels[:3, 3]).astype(int)
    inside = ((voxels >= 0) & (voxels < values.shape)).all(axis=1)
    found = np.full(len(voxels), np.nan, np.float32)
    found[inside] = values[tuple(voxels[inside].T)]
    return found.reshape(image.grid.shape), float(values.sum())


def sarcoma(root: Path) -> None:
    rows = []
    for entry, image, mask in ingested(root / "dicom", "GTV_Mass*"):
        patient, kind, *_ = Path(entry["file"]).parts
        paths = [root / "nifti" / patient / f"{kind}_{part}.nii.gz" for part in ("image", "mask")]
        if not all(path.exists() for path in paths):
            print(f"no NIfTI to compare with: {patient} {kind}")
            continue
        (values, _), (theirs, voxels) = (nifti_on(image, path) for path in paths)
        ours = np.stack([image.read(at) for at in range(len(mask))])
        rows.append(
            {
                "patient": patient,
                "kind": kind,
                "dice": 2 * (mask & (theirs > 0)).sum() / (mask.sum() + voxels),
                "only_ours": (mask & ~(theirs > 0)).sum(),
                "only_theirs": voxels - (mask & (theirs > 0)).sum(),
                "image_error": np.nanmax(np.abs(ours - values)),
                "not_covered": np.isnan(values).mean(),
            }
        )
    table = pd.DataFrame(rows)
    print(table.nsmallest(10, "dice").to_string(index=False))
    summary = table.groupby("kind").agg(
        series=("dice", "size"),
        lowest=("dice", "min"),
        median=("dice", "median"),
        below_99=("dice", lambda values: (values < 0.99).sum()),
        image_error=("image_error", "max"),
        not_covered=("not_covered", "max"),
    )
    print(summary.to_string())


def against_shapely(folder: Path, name: str) -> None:
    import shapely

    for entry, image, mask in ingested(folder, name):
        structures = pydicom.dcmread(folder / entry["segs"][0]["file"])
        (number,) = (one.ROINumber for one in structures.StructureSetROISequence if one.ROIName == name)
        (drawn,) = (one for one in structures.ROIContourSequence if one.ReferencedROINumber == number)
        theirs = np.zeros_like(mask)
        sources = [pydicom.dcmread(folder / file, stop_before_pixels=True) for file in image.source["files"]]
        heights = np.array([source.ImagePositionPatient[2] for source in sources], float)
        for contour in drawn.ContourSequence:
            points = np.array(contour.ContourData, float).reshape(-1, 3)
            index = np.abs(heights - points[0, 2]).argmin()
            source = sources[index]
            if list(source.ImageOrientationPatient) != [1, 0, 0, 0, 1, 0]:
                raise SystemExit("This comparison is written for plain axial slices.")
            x = source.ImagePositionPatient[0] + np.arange(source.Columns) * source.PixelSpacing[1]
            y = source.ImagePositionPatient[1] + np.arange(source.Rows) * source.PixelSpacing[0]
            polygon = shapely.Polygon(points[:, :2])
            theirs[index] ^= shapely.intersects_xy(polygon, x[None], y[:, None])
        print(
            f"{name}: {mask.sum()} voxels, by shapely {theirs.sum()}, {(mask ^ theirs).sum()} differ, "
            f"Dice {dice(mask, theirs):.5f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("against", choices=["sarcoma", "shapely"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("structure", nargs="?", default="GTV-1")
    arguments = parser.parse_args()
    if arguments.against == "sarcoma":
        sarcoma(arguments.folder)
    else:
        against_shapely(arguments.folder, arguments.structure)
