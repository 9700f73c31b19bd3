"""A mask lands on the right voxels, or its series is refused."""

import numpy as np
import pytest
from dicom_factory import AXIAL, Scan, named_uid, save
from scipy.spatial.transform import Rotation

from lesionprobe.base.errors import InputError

PRONE = (-1, 0, 0, 0, -1, 0)


def position(seg, frame=0):
    return seg.PerFrameFunctionalGroupsSequence[frame].PlanePositionSequence[0].ImagePositionPatient


def shift(seg, axis, mm):
    for frame in range(seg.NumberOfFrames):
        position(seg, frame)[axis] = round(position(seg, frame)[axis] + mm, 6)


def set_axes(seg, axes):
    seg.SharedFunctionalGroupsSequence[0].PlaneOrientationSequence[0].ImageOrientationPatient = list(axes)


def assert_refused(found, scan, cause):
    row = found.row(scan)
    assert row.status == "refused" and not row.labelled
    assert f"{scan.name}-seg" in row.reason and cause in row.reason, row.reason
    assert scan.uid not in set(found.slices.series_uid)
    with pytest.raises(InputError, match="refused"):
        found.mask(scan)


@pytest.mark.parametrize("seed", range(48))
@pytest.mark.slow
def test_any_geometry_and_encoding_gives_the_mask_back(study, seed):
    rng = np.random.default_rng(seed)
    oblique = Rotation.random(random_state=seed).as_matrix()[:2].ravel()
    axes = [AXIAL, PRONE, (-1, 0, 0, 0, 1, 0), (0, 1, 0, 0, 0, -1), oblique, oblique][rng.integers(6)]
    shape = tuple(rng.integers((3, 7, 7), (7, 20, 20)).tolist())
    heights = np.cumsum(rng.choice([0.6, 1.25, 5, 40], shape[0]))
    scan = Scan("A", "", shape, axes, rng.uniform(0.4, 2, 2), heights, rng.choice([0, 0.3]), seed)
    top, bottom, left, right = rng.integers(0, (3, 3, 2, 3))
    down, across = rng.choice([1, -1], 2)

    def view(plane):
        plane = plane[top : shape[1] - bottom, left : shape[2] - right][::down, ::across]
        return plane.T if seed % 2 else plane

    second = np.zeros(shape, bool)
    second[[0, 2], 2:-2, 2:-2] = True
    kind = ["BINARY", "FRACTIONAL", "LABELMAP"][seed % 3]
    segments = {"one": scan.lesion, "two": second & ~scan.lesion if kind == "LABELMAP" else second}
    if rng.random() < 0.25:
        scan.make_enhanced(rng.permutation(shape[0]).tolist())
    seg = scan.seg(segments, kind, view, rng.random() < 0.7, rng.random() < 0.5, shuffle=rng)
    save(seg, study.folder / "seg")
    for piece, number in zip(scan.slices, rng.permutation(len(scan.slices)), strict=True):
        piece.InstanceNumber = int(number)
        save(piece, study.folder / "été à l'hôpital" / f"image {rng.integers(10**9)}")

    found = study.ingest()
    np.testing.assert_array_equal(found.values(), scan.values)
    np.testing.assert_array_equal(found.readers(), np.sum(list(segments.values()), axis=0))
    mask = found.mask()
    np.testing.assert_allclose(mask.grid.origins, scan.origins, atol=1e-5)
    for annotation, volume in zip(mask.annotations, segments.values(), strict=True):
        np.testing.assert_array_equal(mask.voxels(annotation), np.argwhere(volume))
        index, row, column = np.nonzero(volume)
        within = row.mean() * scan.spacing[0] * scan.down + column.mean() * scan.spacing[1] * scan.right
        np.testing.assert_allclose(annotation.centroid, scan.origins[index].mean(axis=0) + within, atol=1e-4)


def stretch(seg):
    seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing = [0.75, 0.9]


def repeat_frame(seg):
    seg.PerFrameFunctionalGroupsSequence[1] = seg.PerFrameFunctionalGroupsSequence[0]


def renumber(seg):
    seg.SegmentSequence[0].SegmentNumber = 5


FAULTS = {
    "half a pixel aside": (lambda seg: shift(seg, 0, 0.45), "mm from the image's"),
    "beside the image": (lambda seg: shift(seg, 0, 90), "outside the image"),
    "partly beside the image": (lambda seg: shift(seg, 0, -1.8), "outside the image"),
    "between slices": (lambda seg: shift(seg, 2, 1), "no slice at"),
    "on the wrong slice": (lambda seg: shift(seg, 2, 2.5), "names the source slice"),
    "another spacing": (stretch, "mm from the image's"),
    "turned in plane": (lambda seg: set_axes(seg, (0.8, 0.6, 0, -0.6, 0.8, 0)), "orientation"),
    "coronal": (lambda seg: set_axes(seg, (1, 0, 0, 0, 0, -1)), "not parallel"),
    "no orientation": (lambda seg: set_axes(seg, ()), "no position, orientation"),
    "zero orientation": (lambda seg: set_axes(seg, [0] * 6), "perpendicular"),
    "another frame": (lambda seg: seg.update({"FrameOfReferenceUID": "1.2.3"}), "frame of reference"),
    "another patient": (lambda seg: seg.update({"PatientID": "Z"}), "of patient Z"),
    "frames overlap": (repeat_frame, "frames overlap"),
    "segment not described": (renumber, "does not describe"),
    "too few pixels": (lambda seg: seg.update({"PixelData": seg.PixelData[:-4]}), "bytes of pixel data"),
    "too many pixels": (lambda seg: seg.update({"PixelData": seg.PixelData * 2}), "bytes of pixel data"),
    "huge frames": (lambda seg: seg.update({"Rows": 65535}), "limits"),
    "countless frames": (lambda seg: seg.update({"NumberOfFrames": 2 * 10**9}), "limits"),
    "frames miscounted": (lambda seg: seg.update({"NumberOfFrames": 1}), "describes 2"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
def test_a_faulty_seg_refuses_its_whole_series_and_no_other(study, scan, fault):
    damage, cause = FAULTS[fault]
    seg, other = scan.seg(), Scan("B")
    damage(seg)
    study.add(scan, seg, scan.seg(name="sound"))
    study.add(other, other.seg())
    found = study.ingest(missing_mask="negative", repair_orientation=True)
    assert_refused(found, scan, cause)
    np.testing.assert_array_equal(found.readers(other), other.lesion)
    assert cause in found.check()


def test_rounding_within_the_tolerance_is_accepted(study, scan):
    seg = scan.seg()
    shift(seg, 0, 0.05)
    shift(seg, 2, -0.05)
    study.add(scan, seg)
    np.testing.assert_array_equal(study.ingest().readers(), scan.lesion)
    assert_refused(study.ingest(tolerance_mm=0.01), scan, "no slice at")


@pytest.mark.parametrize(("references", "cause"), [(True, "is missing"), (False, "no slice at")])
def test_a_missing_slice_is_refused(study, scan, references, cause):
    study.add(scan, scan.seg(references=references))
    (study.folder / "A" / "2.dcm").unlink()
    assert_refused(study.ingest(), scan, cause)


def test_lost_orientation_is_refused_unless_repair_is_asked_for(study):
    scan = Scan(axes=PRONE)
    seg = scan.seg()
    set_axes(seg, AXIAL)
    study.add(scan, seg)
    assert_refused(study.ingest(), scan, "cohort.repair_orientation")
    found = study.ingest(repair_orientation=True)
    np.testing.assert_array_equal(found.readers(), scan.lesion)
    assert "repaired" in found.row().reason


@pytest.mark.parametrize("flaw", ["origin", "size", "spacing", "references"])
def test_repair_needs_everything_else_to_match(study, flaw):
    scan = Scan(axes=PRONE)
    seg = scan.seg(
        view=lambda plane: plane[:-1] if flaw == "size" else plane, references=flaw != "references"
    )
    set_axes(seg, AXIAL)
    shift(seg, 0, 0.9 * (flaw == "origin"))
    if flaw == "spacing":
        stretch(seg)
    study.add(scan, seg)
    assert_refused(study.ingest(repair_orientation=True), scan, "frame 1")


def test_repair_leaves_a_truly_transposed_seg_alone(study):
    scan = Scan(shape=(4, 8, 8), axes=(0, 1, 0, 1, 0, 0), spacing=(1, 1))
    study.add(scan, scan.seg(view=np.transpose))
    np.testing.assert_array_equal(study.ingest(repair_orientation=True).readers(), scan.lesion)


def test_the_config_says_which_segments_are_lesions(study, scan):
    lung = np.ones_like(scan.lesion)
    study.add(scan, scan.seg({"Left Lung": lung, "Tumour": scan.lesion, "Rib": ~scan.lesion}))
    found = study.ingest()
    assert (found.readers() == 2).all() and found.mask().organ(0) is None
    np.testing.assert_array_equal(study.ingest(organ_segments=["*LUNG", "rib"]).readers(), scan.lesion)
    filters = {"lesion_segments": ["tum*"], "organ_segments": ["*lung"]}
    found = study.ingest(**filters)
    np.testing.assert_array_equal(found.readers(), scan.lesion)
    assert found.mask().organ(0).all() and found.mask().lesion_slices == [1, 2]
    assert "Rib: unused" in found.check(**filters)
    for key in filters:
        with pytest.raises(InputError, match=f"'liver' in cohort.{key} matches no segment"):
            found.check(**{key: ["liver"]})


@pytest.mark.parametrize(("inside", "outside"), [(128, 127), (1, 0)])
def test_fractional_is_thresholded(study, scan, inside, outside):
    study.add(scan, scan.seg({"lesion": np.where(scan.lesion, inside, outside)}, "FRACTIONAL"))
    found = study.ingest()
    np.testing.assert_array_equal(found.readers(), scan.lesion)
    assert "FRACTIONAL" in found.row().reason


def test_a_threshold_never_empties_a_segment(study, scan):
    study.add(scan, scan.seg({"sure": scan.lesion * 255, "faint": scan.lesion * 60}, "FRACTIONAL"))
    assert_refused(study.ingest(), scan, "would empty segment 2")
    np.testing.assert_array_equal(study.ingest(fractional_threshold=0.2).readers(), scan.lesion * 2)


def test_without_references_the_one_series_that_fits_is_chosen(study, scan):
    other = Scan(name="2", spacing=(0.5, 0.5))
    study.add(scan, scan.seg(references=False))
    study.add(other)
    found = study.ingest()
    np.testing.assert_array_equal(found.readers(scan), scan.lesion)
    assert not found.mask(other).labelled


def test_without_references_two_series_that_fit_are_both_refused(study, scan):
    study.add(scan, scan.seg(references=False))
    study.add(Scan(name="2"))
    found = study.ingest(missing_mask="negative")
    assert_refused(found, scan, "2 of the 2 possible series")
    assert set(found.series.status) == {"refused"}


def test_a_series_beside_an_unpaired_seg_is_never_negative(study, scan):
    study.add(scan, Scan(name="absent").seg())
    found = study.ingest()
    assert found.row().status == "ok" and not found.row().labelled
    assert "A-seg.dcm: its source series is absent" in found.check()
    assert "cannot count as negative" in study.ingest(missing_mask="negative").row().reason


@pytest.mark.slow
def test_a_seg_cut_anywhere_never_leaves_its_series_negative(study):
    scan = Scan(shape=(3, 6, 5))
    (path,) = study.add(scan, scan.seg())
    whole = path.read_bytes()
    outcomes = set()
    for length in [*range(0, len(whole), 23), len(whole) - 2]:
        path.write_bytes(whole[:length])
        found = study.ingest(missing_mask="negative")
        with pytest.raises(InputError, match=r"A-seg\.dcm") as error:
            found.check()
        outcomes.add((found.row().status, "cohort.ignore" in str(error.value)))
    assert outcomes == {("ok", True), ("refused", False)}


def test_ignoring_a_ruined_seg_lets_the_run_go_on(study, scan):
    (path,) = study.add(scan, scan.seg())
    path.write_bytes(path.read_bytes()[:400])
    assert "Read 1 series" in study.ingest(ignore=["*-seg.dcm"]).check()


def test_two_different_segs_with_one_uid_are_refused(study, scan):
    study.add(scan, scan.seg(), scan.seg({"lesion": ~scan.lesion}))
    assert_refused(study.ingest(), scan, "other content")


def test_a_seg_that_names_the_series_but_foreign_slices_is_refused(study, scan):
    seg = scan.seg()
    source = seg.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0].SourceImageSequence[0]
    source.ReferencedSOPInstanceUID = named_uid("foreign")
    study.add(scan, seg)
    assert_refused(study.ingest(), scan, "is missing")
