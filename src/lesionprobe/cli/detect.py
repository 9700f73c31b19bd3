"""`lesionprobe detect`."""

import argparse
import tempfile
from pathlib import Path

from lesionprobe.base.errors import InputError


def add_command(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Rank lesion candidates in one image. Writes a table, a contact sheet, a DICOM-SEG, a DICOM "
        "Parametric Map and NIfTI. For research only."
    )
    parser.add_argument(
        "path", metavar="SERIES", type=Path, help="a folder of DICOM files, or a NIfTI, NRRD or PNG file"
    )
    parser.add_argument(
        "--model",
        metavar="DIR",
        type=Path,
        required=True,
        help="a fitted detector: results/detector of the target `detect`",
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="where to write")
    parser.add_argument("--series", metavar="UID", help="which series, if the folder holds several")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--force", action="store_true", help="replace an earlier result in --out")
    parser.add_argument(
        "--trust-code",
        action="store_true",
        help="let the detector import the anatomy or encoder that it names",
    )
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from lesionprobe.api.detector import read_and_apply
    from lesionprobe.detection.candidates import TABLE
    from lesionprobe.detection.exports.export import FILES, ExportSettings, export_series
    from lesionprobe.detection.fitted_detector import Detector

    earlier = [options.out / name for name in FILES if (options.out / name).exists()]
    if earlier and not options.force:
        raise InputError(f"{earlier[0]} exists. Give another --out, or --force to replace it.")
    detector = Detector(options.model, options.device, trust=getattr(options, "trust_code", False))
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {options.out}: {error.strerror}.") from error
    with tempfile.TemporaryDirectory() as scratch:
        image, found = read_and_apply(detector, options.path, Path(scratch), options.series)
        for path in earlier:
            path.unlink()
        candidates, notes = export_series(image, found, options.out, ExportSettings())
    print(
        f"{len(candidates.table)} candidates in {options.out / TABLE}.",
        *(f"Note: {note}." for note in notes),
        sep="\n",
    )
