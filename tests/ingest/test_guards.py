import numpy as np
import pytest
import SimpleITK as sitk
from dicom_factory import ingest
from PIL import Image

from lesionprobe.evaluation.nodules import find_nodules
from lesionprobe.report.findings import findings

RNG = np.random.default_rng(0)


def cohort(folder, rows, header="patient,image,mask"):
    """Each row has arrays for its files. Those of two axes become PNGs, and the others NIfTI."""
    lines = [header]
    for patient, *cells in rows:
        for place, values in enumerate(cells):
            if isinstance(values, np.ndarray):
                cells[place] = f"{id(values)}-{patient}-{place}.{'png' if values.ndim == 2 else 'nii'}"
                if values.ndim == 2:
                    Image.fromarray(values).save(folder / cells[place])
                else:
                    sitk.WriteImage(sitk.GetImageFromArray(values), folder / cells[place])
        lines.append(",".join([patient, *cells]))
    (folder / "sheet.csv").write_text("\n".join(lines))
    return ingest(folder / "sheet.csv", folder / "out")


def noise(*shape):
    return RNG.integers(0, 255, shape, np.uint8)


def box(shape, *sides):
    mask = np.zeros(shape, np.uint8)
    mask[sides] = 1
    return mask


def warned(found):
    series = found.series.query("series != ''")
    return dict(zip(series.patient, series.reason.str.extract("warning: (.*)")[0].fillna(""), strict=True))


def test_the_same_pixels_under_two_patients_are_named_whatever_the_format(tmp_path):
    picture, volume, own = noise(20, 30), noise(4, 20, 30), noise(20, 30)
    volume[0], volume[2] = 0, picture
    other = np.concatenate([volume[:1], noise(3, 20, 30)])  # Only its empty slice is alike.
    found = cohort(
        tmp_path,
        [("A", picture, ""), ("B", volume, ""), ("C", other, ""), ("D", own, ""), ("D", own.copy(), "")],
    )
    warnings = warned(found)
    assert warnings["A"].startswith("it has the same pixels as patient B")
    assert warnings["B"].startswith("1 of its slices have the same pixels as patient A")
    assert warnings["C"] == warnings["D"] == ""
    assert "Warnings: 2" in found.check()
    report = findings({"series": found.series, "claims": []})["Warnings about the data"]
    assert [line[:2] for line in report] == ["A,", "B,"]


def test_a_blank_image_and_a_mask_of_nearly_all_are_warned_of(tmp_path):
    shape = (3, 20, 30)
    rows = [
        ("flat", np.full(shape, 7, np.int16), "", "MR"),
        ("z-scored", RNG.normal(size=shape).astype(np.float32), "", "CT"),
        ("covered", noise(*shape), box(shape, 1, slice(1, None)), "MR"),
        ("sound", noise(*shape), box(shape, 1, slice(5, None)), "CT"),
    ]
    warnings = warned(cohort(tmp_path, rows, "patient,image,mask,modality"))
    assert "blank after scaling" in warnings["flat"] and "-1000 to 400 is shown" in warnings["z-scored"]
    assert "covers 95% of a slice" in warnings["covered"] and warnings["sound"] == ""


def test_ct_that_was_saved_with_an_offset_is_refused(tmp_path):
    values = noise(20, 30) + np.uint16(32000)
    found = cohort(
        tmp_path, [("A", values, "", "CT"), ("B", values + 1, "", "MR")], "patient,image,mask,modality"
    )
    assert found.series.status.tolist() == ["refused", "ok"] and "offset" in found.series.reason[0]


@pytest.mark.parametrize(("second", "readers"), [("Ann", 1), ("Bo", 2)])
def test_overlapping_masks_count_once_for_each_reader(tmp_path, second, readers):
    image = noise(20, 30)
    masks = box((20, 30), slice(2, 8), slice(2, 8)), box((20, 30), slice(6, 12), slice(6, 12))
    found = cohort(
        tmp_path, [("A", image, masks[0], "Ann"), ("A", image, masks[1], second)], "patient,image,mask,reader"
    )
    assert found.readers().max() == readers and found.row().lesion_voxels == 68
    assert find_nodules(found.image(), found.mask()).readers.tolist() == [readers]


def test_touching_labels_of_one_file_are_one_readers(tmp_path):
    labels = box((3, 20, 30), 1, slice(2, 8), slice(2, 8)) + 2 * box((3, 20, 30), 1, slice(8, 9), slice(2, 8))
    found = cohort(tmp_path, [("A", noise(3, 20, 30), labels)])
    assert find_nodules(found.image(), found.mask()).readers.tolist() == [1]
