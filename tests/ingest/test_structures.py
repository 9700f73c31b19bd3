"""RT structure sets, against pixels that are known from the shapes drawn."""

import numpy as np
import pytest
from dicom_factory import Scan, item, named_uid, new_file, save
from pydicom import uid

from lesionprobe.base.errors import InputError
from lesionprobe.ingest.dicom.contours import fill_contours
from lesionprobe.ingest.dicom.index_dicom import scan_cohort
from lesionprobe.ingest.manifests import read_index


def box(top, left, bottom, right):
    """Around the pixels [top:bottom, left:right]."""
    return np.array([[top, left], [top, right], [bottom, right], [bottom, left]]) - 0.5


def boxes(*sides):
    """Each box flips its pixels."""
    pixels = np.zeros((9, 7), bool)
    for top, left, bottom, right in sides:
        pixels[top:bottom, left:right] ^= True
    return pixels


OUTER, HOLE, ISLAND, ACROSS = (1, 1, 8, 6), (2, 2, 7, 5), (4, 3, 5, 4), (0, 4, 3, 7)
GTV = {"GTV": [(1, box(*HOLE))]}


def test_holes_islands_keyholes_and_overlaps():
    def fill(*sides, xor=False):
        return fill_contours([box(*one) for one in sides], (9, 7), xor).pixels

    np.testing.assert_array_equal(fill(ISLAND, OUTER, HOLE), boxes(OUTER, HOLE, ISLAND))
    np.testing.assert_array_equal(fill(OUTER, OUTER), boxes(OUTER))
    np.testing.assert_array_equal(fill(OUTER, ACROSS), boxes(OUTER) | boxes(ACROSS))
    np.testing.assert_array_equal(fill(OUTER, ACROSS, xor=True), boxes(OUTER, ACROSS))
    keyhole = np.vstack([box(*OUTER), box(*OUTER)[:1], box(*HOLE)[:1], box(*HOLE)[::-1]])
    np.testing.assert_array_equal(fill_contours([keyhole], (9, 7)).pixels, boxes(OUTER, HOLE))


def test_a_centre_on_the_path_is_inside_on_every_side():
    diamond = np.array([[1, 3], [4, 6], [7, 3], [4, 0]]) + 1e-4
    rows, columns = np.indices((9, 7))
    np.testing.assert_array_equal(
        fill_contours([diamond], (9, 7)).pixels, abs(rows - 4) + abs(columns - 3) <= 3
    )


def test_only_the_chosen_structure_is_drawn_on_an_oblique_image(study):
    scan = Scan(axes=(0.6, 0.8, 0, 0.48, -0.36, -0.8), tilt=0.2)
    drawn = {"GTV": [(1, box(*OUTER)), (1, box(*HOLE)), (2, box(*ACROSS))], "Body": [(0, box(*OUTER))]}
    structures = scan.structures(drawn | {"Iso": [(1, [[3, 3]])]})
    structures.ROIContourSequence[1].ContourSequence[0].NumberOfContourPoints = 9
    study.add(scan, structures)
    with pytest.raises(InputError, match=r"GTV, Body\. Choose"):
        study.ingest().check()
    found = study.ingest(lesion_segments=["gtv"])
    np.testing.assert_array_equal(found.readers(), [boxes(), boxes(OUTER, HOLE), boxes(ACROSS), boxes()])
    assert found.row().segments == "Body | GTV" and "no segments: Iso" in found.row().reason


@pytest.mark.parametrize("references", [False, "stale"])
def test_a_set_without_usable_slice_references_is_placed_by_position(study, scan, references):
    structures = scan.structures(GTV, references=bool(references))
    for index, piece in enumerate(scan.slices):
        piece.SOPInstanceUID = named_uid("renamed", index)
    study.add(scan, structures)
    found = study.ingest()
    np.testing.assert_array_equal(found.readers()[1], boxes(HOLE))
    assert ("by position alone" in found.row().reason) == bool(references)


def moved(offset):
    def change(dataset):
        contour = dataset.ROIContourSequence[0].ContourSequence[0]
        contour.ContourData = (np.reshape(contour.ContourData, (-1, 3)) + offset).round(4).ravel().tolist()

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (moved([0, 0, 1.25]), "lies on no slice"),
        (moved([0, 0, 2.5]), "names the source slice"),
        (moved([50, 0, 0]), "outside the image"),
        (
            lambda one: one.StructureSetROISequence[0].update({"ReferencedFrameOfReferenceUID": "1.2"}),
            "frame",
        ),
        (lambda one: one.ROIContourSequence[0].update({"ContourSequence": []}), "no closed contour"),
    ],
)
def test_a_set_that_cannot_be_used_refuses_its_series(study, scan, change, cause):
    change(structures := scan.structures(GTV))
    study.add(scan, structures)
    row = study.ingest(missing_mask="negative").row()
    assert row.status == "refused" and "A-seg.dcm" in row.reason and cause in row.reason


@pytest.mark.parametrize("oversized", [False, True])
def test_a_cut_or_oversized_set_stops_no_other_series(study, scan, oversized, monkeypatch):
    (path,) = study.add(scan, scan.structures(GTV))
    study.add(other := Scan("B"))
    if oversized:
        monkeypatch.setattr("lesionprobe.ingest.dicom.headers.MAX_STRUCTURE_BYTES", 500)
    else:
        path.write_bytes(path.read_bytes()[:-30])
    found = study.ingest(missing_mask="negative")
    assert found.row(other).status == "ok" and "Read 1 series" in found.check()
    assert "A-seg.dcm" in found.row(scan).reason
    assert ("limit" if oversized else "cut off") in found.row(scan).reason


def test_a_series_that_may_be_outlined_elsewhere_is_in_doubt(study, scan):
    study.add(scan, scan.structures(GTV))
    beside, drawn_on, with_nifti, healthy = Scan("A", "pet"), Scan("B"), Scan("C"), Scan("D")
    for one in (beside, drawn_on, with_nifti, healthy):
        study.add(one)
    state = new_file(
        uid.GrayscaleSoftcopyPresentationStateStorage,
        Modality="PR",
        SOPInstanceUID=named_uid("state"),
        ReferencedSeriesSequence=[item(SeriesInstanceUID=drawn_on.uid)],
        GraphicAnnotationSequence=[item(GraphicObjectSequence=[item(GraphicData=[1.0, 2.0])])],
    )
    save(state, study.folder / "state")
    (study.folder / "C" / "mask.nii.gz").write_bytes(b"not read")
    scan_cohort(study.folder, study.results / "cohort.json")
    doubts = {one["series_uid"]: one["doubt"] for one in read_index(study.results / "cohort.json")["series"]}
    expected = {beside.uid: "A-seg.dcm", drawn_on.uid: "state", with_nifti.uid: "C/mask.nii.gz"}
    assert doubts == {scan.uid: "", healthy.uid: ""} | expected
