"""The target `ingest` on many pictures. Then one CT beside SimpleITK's reader, and the scan of many files."""

import argparse
import re
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
import zarr
from picture_cohort import snakemake, write_pictures
from timing import best_of, hardware, timed

from lesionprobe.ingest.dicom.index_dicom import scan_cohort
from lesionprobe.ingest.ingest_image import ingest_image
from lesionprobe.phantoms.phantom_dicom import write_phantom


def write_series(folder: Path, model: pydicom.Dataset, slices: int, series: int = 1) -> Path:
    """Copies of one uncompressed slice, each with its own position and UID."""
    folder.mkdir()
    for number in range(slices * series):
        model.SeriesInstanceUID, model.SOPInstanceUID = f"1.2.{number // slices + 1}", f"1.3.{number + 1}"
        model.ImagePositionPatient[2] = number % slices
        model.save_as(folder / f"{number}.dcm")
    return folder


def ours(folder: Path) -> int:
    """Scan and store a folder's one series. Returns the process's peak memory in kB."""
    with tempfile.TemporaryDirectory() as name:
        scan_cohort(folder, Path(name, "cohort.json"))
        ingest_image(next(Path(name).glob("*.image.json")), Path(name, "image.zarr"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def simple_itk(folder: Path) -> None:
    values = sitk.GetArrayFromImage(
        sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))
    )
    with tempfile.TemporaryDirectory() as name:
        zarr.create_array(name, data=values.astype(np.int16), chunks=(1, *values.shape[1:]))


def many_pictures(folder: Path, count: int) -> float:
    """Seconds for the whole target on two cores, overlays included. Then again with one picture changed."""
    write_pictures(folder, count)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, log = timed(snakemake, folder, "ingest", "-c2")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert len(list(folder.glob("results/overlays/*.png"))) == count
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    jobs = len(re.findall(r"^Finished jobid", log, re.M))
    (folder / "pictures/0.png").touch()
    again = timed(snakemake, folder, "ingest", "-c2")[0]
    print(
        f"{count:,} pictures: {seconds:.1f} s, {cpu:.1f} CPU s, {jobs} jobs; "
        f"after a change to one: {again:.1f} s"
    )
    return seconds


def large_series(root: Path) -> None:
    write_phantom(root / "phantom", patients=1, slices=6, size=512)
    model = pydicom.dcmread(next(root.glob("phantom/*/ct/*")))
    usual = write_series(root / "usual", model, 300)
    times = best_of(3, ours=lambda: ours(usual), peer=lambda: simple_itk(usual))
    print(
        f"300 slices: {times['ours']:.2f} s, SimpleITK and zarr {times['peer']:.2f} s "
        f"({times['peer'] / times['ours']:.2f}×)"
    )
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        print(
            "1,500 slices: "
            f"{pool.submit(ours, write_series(root / 'long', model, 1500)).result() / 1e6:.2f} GB"
        )
    model.set_pixel_data(np.zeros((8, 8), np.uint16), "MONOCHROME2", 12)
    few, many = write_series(root / "few", model, 100, 5), write_series(root / "many", model, 100, 50)
    times = best_of(
        2, few=lambda: scan_cohort(few, root / "a/index"), many=lambda: scan_cohort(many, root / "b/index")
    )
    print(
        f"scan of 500 files: {times['few']:.2f} s, of 5,000: {times['many']:.2f} s "
        f"({times['many'] / times['few']:.1f}×)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, nargs="*", default=[256, 2560], help="sizes of cohorts")
    parser.add_argument("--no-ct", action="store_true", help="stop after the pictures")
    arguments = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        times = [many_pictures(Path(scratch, str(count)), count) for count in arguments.pictures]
        if len(times) > 1:
            print(f"The last cohort took {times[-1] / times[0]:.1f}× as long as the first")
        if not arguments.no_ct:
            large_series(Path(scratch))
